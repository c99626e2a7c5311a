"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the stage's name and the share of it done, 0 to 1. It may raise `CancelledError`."""


def silent(stage: str, done: float) -> None:
    """Report nothing."""


def prefixed(prefix: str, progress: Progress) -> Progress:
    """For one part of a longer work."""
    return lambda stage, done: progress(prefix + stage, done)
