"""The time, as stored files give it."""

from datetime import UTC, datetime


def now() -> str:
    """ISO 8601 in UTC. A Pi's clock can jump, so records are ordered by their numbers instead."""
    return datetime.now(UTC).isoformat(timespec="seconds")
