"""Count malaria-infected red cells in a lensless hologram. For research use only."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from lidhm.assay.dose_response import DoseResponse
    from lidhm.assay.growth import Growth
    from lidhm.calibration.record import Calibration
    from lidhm.cells.measurement import Measurement
    from lidhm.core.errors import (
        CalibrationError,
        CancelledError,
        FileError,
        LidhmError,
        SettingError,
        UnusableFrameError,
    )
    from lidhm.core.hologram import Hologram
    from lidhm.core.settings import Settings
    from lidhm.optics.results import Focus, NoFocusError
    from lidhm.pipeline.api import analyze, calibrate, train
    from lidhm.pipeline.batch import analyze_many
    from lidhm.pipeline.batch.result import Batch
    from lidhm.pipeline.imaging import find_focus, reconstruct, refocus
    from lidhm.pipeline.reconstruction import Reconstruction
    from lidhm.pipeline.result import Result
    from lidhm.pipeline.sources import read_hologram
    from lidhm.report.rows import Row

__all__ = [
    "Batch",
    "Calibration",
    "CalibrationError",
    "CancelledError",
    "DoseResponse",
    "FileError",
    "Focus",
    "Growth",
    "Hologram",
    "LidhmError",
    "Measurement",
    "NoFocusError",
    "Reconstruction",
    "Result",
    "Row",
    "SettingError",
    "Settings",
    "UnusableFrameError",
    "analyze",
    "analyze_many",
    "calibrate",
    "find_focus",
    "read_hologram",
    "reconstruct",
    "refocus",
    "train",
]

_HOMES = {
    "assay.dose_response": "DoseResponse",
    "assay.growth": "Growth",
    "calibration.record": "Calibration",
    "cells.measurement": "Measurement",
    "core.errors": "CalibrationError CancelledError FileError LidhmError SettingError UnusableFrameError",
    "core.hologram": "Hologram",
    "core.settings": "Settings",
    "optics.results": "Focus NoFocusError",
    "pipeline.api": "analyze calibrate train",
    "pipeline.batch": "analyze_many",
    "pipeline.batch.result": "Batch",
    "pipeline.imaging": "find_focus reconstruct refocus",
    "pipeline.reconstruction": "Reconstruction",
    "pipeline.result": "Result",
    "pipeline.sources": "read_hologram",
    "report.rows": "Row",
}

if not TYPE_CHECKING:  # a type checker would otherwise accept any misspelt name

    def __getattr__(name: str) -> Any:
        """Load NumPy and OpenCV on first use, so that `lidhm --help` is instant."""
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"lidhm.{home}"), name)
        raise AttributeError(f"module 'lidhm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
