"""Count malaria-infected red cells in a lensless hologram. For research use only."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["LidhmError", "Result", "Settings", "analyze", "analyze_many", "calibrate", "reconstruct", "train"]

if TYPE_CHECKING:
    from lidhm.core.errors import LidhmError
    from lidhm.core.settings import Settings
    from lidhm.diagnosis.result import Result
    from lidhm.pipeline.api import analyze, calibrate, reconstruct, train
    from lidhm.pipeline.batch import analyze_many

_HOMES = {
    "analyze_many": "pipeline.batch",
    "LidhmError": "core.errors",
    "Settings": "core.settings",
    "Result": "diagnosis.result",
}


def __getattr__(name: str) -> Any:
    """Load NumPy and FFTW on first use, so that `lidhm --help` is instant."""
    if name not in __all__:
        raise AttributeError(f"module 'lidhm' has no attribute {name!r}")
    return getattr(import_module(f"lidhm.{_HOMES.get(name, 'pipeline.api')}"), name)
