"""Decoding the first frame on one core, while the other loads the rest of the program."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lidhm.core.hologram import Hologram

_HEAD_START_S = 0.01  # the decoder needs Python's lock to get started, and imports would hold it
_NEEDED_LATER = (
    "numpy.ma",
    "numpy.random",
    "numpy.fft",
    "skimage.restoration.unwrap",
    "jinja2",
    "lidhm.pipeline.api",
)


def read_early(
    files: Sequence[Path],
    background: Path | None,
    options: Mapping[str, Any],
    meanwhile: Callable[[], object] = lambda: None,
) -> Iterator["Hologram"]:
    """The files' holograms. A fault in a file is raised only when its hologram is asked for."""
    from lidhm.pipeline.sources import holograms

    frames = holograms(files, options, background)
    helper = ThreadPoolExecutor(1)
    started = [helper.submit(next, frames)]
    helper.shutdown(wait=False)
    wait(started, _HEAD_START_S)
    for module in _NEEDED_LATER:
        import_module(module)
    meanwhile()
    gc.freeze()  # what is loaded stays to the end, so no collection need visit it

    def in_order() -> Iterator["Hologram"]:
        yield started.pop().result()  # popped, so that its pixels can be freed
        yield from frames

    return in_order()
