"""Running the validation study: simulate every sample, and judge it by both methods."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from lidhm.calibration.making import calibration_of
from lidhm.calibration.record import Calibration
from lidhm.core.progress import Progress
from lidhm.core.settings import Method
from lidhm.diagnosis.result import Status
from lidhm.pipeline.judge import judge
from lidhm.simulation import Scene, simulate
from lidhm.study.observe import Observed, in_processes, observe
from lidhm.study.plan import Sample

ByMethod = dict[Method, Observed]

_METHODS: tuple[Method, ...] = ("default", "paper")


class Run(Struct, frozen=True, kw_only=True):
    """One judgement of some fields of a sample."""

    group: str
    name: str
    fields: int
    late_stage_pct: float  # in the blood from which the fields were drawn
    infected_pct: float  # with the rings
    status: Status
    reasons: tuple[str, ...]
    parasitemia_pct: float | None
    ci95_pct: tuple[float, float] | None
    paper_pct: float | None
    counted: dict[str, int]  # by true variant
    flagged: dict[str, int]
    paper_counted: dict[str, int]
    paper_flagged: dict[str, int]


def observe_all(samples: Sequence[Sample], jobs: int, progress: Progress) -> Iterator[list[ByMethod]]:
    """Each sample's fields, as they become ready."""
    fields = in_processes(_observe, [scene for sample in samples for scene in sample.scenes], jobs)
    for done, sample in enumerate(samples):
        progress("Simulating and counting", done / len(samples))
        yield list(itertools.islice(fields, len(sample.scenes)))


def judge_all(samples: Sequence[Sample], observed: Iterator[list[ByMethod]]) -> Iterator[Run]:
    """Each field alone and then a sample's fields together, against one field of the donor."""
    donors = itertools.cycle([_calibration(field) for field in next(observed)])
    for sample, fields in zip(samples[1:], observed, strict=True):
        for some in [*([field] for field in fields), *([fields] if len(fields) > 1 else [])]:
            yield _run(sample, some, next(donors))


def _observe(scene: Scene) -> ByMethod:
    simulation = simulate(scene)
    return {method: observe(simulation, method=method) for method in _METHODS}


def _calibration(field: ByMethod) -> Calibration:
    return calibration_of([field["default"].measurement], [field["paper"].measurement], "simulated donor")


def _run(sample: Sample, fields: Sequence[ByMethod], calibration: Calibration) -> Run:
    results, counts = [], []
    for method in _METHODS:
        results.append(judge([field[method].measurement for field in fields], calibration))
        kinds, labels = (
            np.concatenate([field[method].variants for field in fields]),
            results[-1].cells["label"],
        )
        counts += [
            dict(Counter(kinds[chosen].tolist())) for chosen in (labels != "excluded", labels == "infected")
        ]
    (ours, paper), scene = results, sample.scenes[0]
    return Run(
        group=sample.group,
        name=sample.name,
        fields=len(fields),
        late_stage_pct=scene.infected_pct - scene.rings_pct,
        infected_pct=scene.infected_pct,
        status=ours.status,
        reasons=ours.reasons,
        parasitemia_pct=ours.parasitemia_pct,
        ci95_pct=ours.ci95_pct,
        paper_pct=paper.paper.sample.infected_of_classified_pct if paper.paper else None,
        counted=counts[0],
        flagged=counts[1],
        paper_counted=counts[2],
        paper_flagged=counts[3],
    )
