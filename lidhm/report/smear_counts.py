"""What the summary of a stained smear holds beyond a hologram's, and the words that differ."""

from msgspec import Struct

from lidhm.diagnosis.result import Status
from lidhm.report import wording

# A stain shows rings too, so the hologram's "late-stage" would mislead here.
HEADLINES = {
    "detected": "Parasites detected",
    "not_detected": "Not detected above false alarms",
    "withheld": "Result withheld",
    "invalid": "Unusable photograph",
}
MEANINGS = {
    "detected": "More cells are flagged than false alarms explain.",
    "not_detected": "False alarms could explain every flagged cell. This does not rule malaria out.",
    "withheld": "Cells were found, but no parasitemia can be trusted.",
    "invalid": "No cell could be counted.",
}
CAUTIONS = (
    "A light infection cannot be told from false alarms. Look at the flagged cells.",
    "The model does not name the species.",
    wording.RESEARCH_USE,
)
STAGE_NAMES = {
    "asexual": "Asexual stages",
    "ring": "Rings",
    "trophozoite": "Trophozoites",
    "schizont": "Schizonts",
    "gametocyte": "Gametocytes",
}


class Share(Struct, frozen=True):
    """Of the red cells."""

    detected: bool
    pct: float
    ci95_pct: tuple[float, float]

    def words(self) -> dict[str, str]:
        status = "detected" if self.detected else "not_detected"
        figure = wording.headline_figure(status, self.pct, self.ci95_pct) or ""
        return {"parasitemia": figure, "interval": wording.interval(self.ci95_pct)}


class SmearCounts(Struct, frozen=True):
    model: str
    total: Share | None = None
    stages: dict[str, Share] = {}  # none from a model without stages

    def stage_words(self) -> list[dict[str, str]]:
        """With nothing detected, stages would only be noise."""
        if not (self.stages and self.total and self.total.detected):
            return []
        names = {key: name for key, name in STAGE_NAMES.items() if key != "asexual"}  # a sum of the others
        return [{"name": name, **self.stages[key].words()} for key, name in names.items()]


def meaning(status: Status, confirmed: int, counted: bool) -> str:
    if not confirmed:
        return MEANINGS[status]
    seen = f"{wording.count(confirmed, 'parasite')} confirmed by eye"
    return f"{seen}." if counted else f"{seen}, but no parasitemia can be trusted."
