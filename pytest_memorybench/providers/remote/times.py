"""Formatting times for requests."""

from datetime import datetime, timezone


def in_utc(time: datetime) -> datetime:
    """A time without a zone is read as UTC, so that the machine's zone moves no date."""
    return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)


def rfc3339(time: datetime | None) -> str | None:
    return in_utc(time).isoformat(timespec="seconds").replace("+00:00", "Z") if time else None


def unix_time(time: datetime | None) -> int | None:
    return int(in_utc(time).timestamp()) if time else None
