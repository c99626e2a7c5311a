"""Seeded holograms with a truth table. Shares no propagation code with the solver that it tests."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lidhm.simulation.scene import Scene

__all__ = ["Scene", "Simulation", "simulate"]

if TYPE_CHECKING:
    from lidhm.simulation.frame import Simulation, simulate


def __getattr__(name: str) -> Any:
    """Load NumPy on first use, so that the command line can list a scene's fields without it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("lidhm.simulation.frame"), name)
