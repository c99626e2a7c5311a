"""What a healthy donor's blood looks like on one rig."""

from msgspec import Struct, field

from lidhm.core.hologram import Source
from lidhm.core.quality import Check
from lidhm.core.settings import Settings
from lidhm.counting.donor import Donor
from lidhm.paper.rules import PaperReference

FORMAT_VERSION = 2
"""Version 1 differs only in its `donor`, which holds too little for today's model and is not read."""


class Calibration(Struct, frozen=True, kw_only=True):
    """Everything that both methods need from the donor. Stored as JSON."""

    format_version: int = FORMAT_VERSION
    name: str
    created: str  # ISO 8601, UTC
    settings: Settings
    sources: tuple[Source, ...]  # the donor's frames, then anything that it was trained on
    cell_count: int
    focus_um: float
    mch_pg: float
    checks: tuple[Check, ...]
    donor: Donor | None = field(default=None, name="census")  # for the default method; None if refused
    paper: PaperReference | None

    def __repr__(self) -> str:
        state = "refused" if self.refusals else "outdated" if self.outdated else "accepted"
        return f"<Calibration {self.name!r}: {self.cell_count:,} cells, {state}>"

    @property
    def refusals(self) -> tuple[str, ...]:
        """Why this donor cannot calibrate the default method; empty if it can."""
        return tuple(check.advice for check in self.checks if not check.passed)

    @property
    def simulated(self) -> bool:
        return any(source.simulated for source in self.sources)

    @property
    def outdated(self) -> bool:
        """Whether it was made for an earlier model of a cell, and now serves only the paper's method."""
        return self.format_version < FORMAT_VERSION

    def may_judge(self, *, simulated: bool) -> bool:
        """A donor that is simulated never judges a real frame."""
        return simulated or not self.simulated
