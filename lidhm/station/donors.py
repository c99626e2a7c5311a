"""Which calibration a sample gets. One from simulated blood never judges a real frame."""

from lidhm.calibration import store as calibrations
from lidhm.calibration.record import Calibration
from lidhm.core.errors import CalibrationError
from lidhm.records.index import Index

_SIMULATOR_CHOICE = "simulated calibration"


def named(name: str, *, simulated: bool) -> Calibration:
    """A stored calibration that may judge such a frame. A name from a request is never taken for a path."""
    calibration = next((each for each in calibrations.stored() if each.name == name), None)
    if calibration is None:
        raise CalibrationError(f"The calibration {name} is missing or damaged. Choose another.")
    if calibration.simulated and not simulated:
        raise CalibrationError(
            f"The calibration {name} is simulated, so it cannot judge real blood. Choose another."
        )
    return calibration


def in_use(index: Index, *, simulated: bool) -> str | None:
    """The simulator has a choice of its own, so trying it out leaves the active calibration alone."""
    return index.choice(_SIMULATOR_CHOICE) if simulated else calibrations.active_name()


def use(index: Index, name: str) -> None:
    """For new samples of its own sort, simulated or real."""
    calibration = named(name, simulated=True)
    if calibration.refusals:
        raise CalibrationError(" ".join(calibration.refusals))
    if calibration.simulated:
        index.choose(_SIMULATOR_CHOICE, name)
    else:
        calibrations.activate(name)
