"""Ending cleanly when the process is told to end."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP as Ctrl-C, unless the program handles them itself."""
    owner, raised = os.getpid(), False

    def interrupt(number: int, frame: object) -> None:
        nonlocal raised
        if os.getpid() != owner:  # a forked child, which expects to be ended
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)
        # Only once: the signal is often sent to the process and to its group, and the second would cut the cleanup.
        elif not raised:
            raised = True
            raise KeyboardInterrupt

    with contextlib.ExitStack() as restore:
        for name in ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ():
            if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
                restore.callback(signal.signal, number, signal.signal(number, interrupt))
        yield
