"""The time, as stored files give it."""

from datetime import UTC, datetime


def now() -> str:
    """ISO 8601 in UTC, which sorts as text."""
    return datetime.now(UTC).isoformat(timespec="seconds")
