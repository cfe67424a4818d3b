"""All waiting goes through here, so that a test can let time pass at once."""

import time


def now() -> float:
    return time.monotonic()


def sleep(seconds: float) -> None:
    time.sleep(seconds)
