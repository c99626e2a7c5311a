"""A progress bar on the terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from lidhm.core.progress import Progress, silent


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Draw on stderr and vanish when done. Logs and pipes get nothing."""
    if not sys.stderr.isatty():
        yield silent
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}% |{bar:30}| {elapsed}, {remaining} left"
    with tqdm(total=1.0, bar_format=layout, leave=False, miniters=0, smoothing=0) as bar:

        def show(stage: str, done: float) -> None:
            if stage != bar.desc:
                bar.set_description_str(stage, refresh=False)
                bar.reset()
            bar.update(min(done, 1.0) - bar.n)

        yield show
