"""Running the validation study: simulate every sample, and judge it by both methods."""

import itertools
import multiprocessing
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from msgspec import Struct

from lidhm.calibration.record import Calibration
from lidhm.core.progress import Progress
from lidhm.core.settings import Method
from lidhm.diagnosis.result import Status
from lidhm.optics.tiles import set_threads
from lidhm.pipeline.judge import calibration_of, judge
from lidhm.study.observe import Observed, observe
from lidhm.study.plan import FIELDS_POOLED, Sample

Field = dict[Method, Observed]

_METHODS: tuple[Method, ...] = ("default", "paper")
_POOLED_RUNS, _POOLED_DONORS = 40, 10


class Run(Struct, frozen=True, kw_only=True):
    """One judgement of some fields of a sample."""

    group: str
    name: str
    fields: int
    late_stage_pct: float  # in the blood from which the fields were drawn
    infected_pct: float  # with the rings
    status: Status
    parasitemia_pct: float | None
    ci95_pct: tuple[float, float] | None
    paper_pct: float | None
    counted: dict[str, int]  # by true kind
    flagged: dict[str, int]
    paper_counted: dict[str, int]
    paper_flagged: dict[str, int]


def observe_all(samples: Sequence[Sample], jobs: int, progress: Progress) -> list[list[Field]]:
    scenes = [scene for sample in samples for scene in sample.scenes]
    fields = []
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(jobs, context, set_threads, (1,)) as workers:
        for field in workers.map(observe, scenes, itertools.repeat(_METHODS)):
            fields.append(field)
            progress("Simulating and measuring", len(fields) / len(scenes))
    remaining = iter(fields)
    return [list(itertools.islice(remaining, len(sample.scenes))) for sample in samples]


def judge_all(
    samples: Sequence[Sample], observed: Sequence[list[Field]], progress: Progress
) -> Iterator[Run]:
    """Each field alone against a one-field donor, then pools of fields against as large a donor."""
    random = np.random.default_rng(0)
    donor = observed[0]

    def drawn(fields: list[Field], count: int) -> list[Field]:
        return [fields[n] for n in random.choice(len(fields), count, replace=False)]

    single = itertools.cycle([_calibration([field]) for field in donor])
    pooled = itertools.cycle(_calibration(drawn(donor, FIELDS_POOLED)) for _ in range(_POOLED_DONORS))
    for done, (sample, fields) in enumerate(zip(samples[1:], observed[1:], strict=True)):
        progress("Judging", done / len(samples))
        for field in fields:
            yield _run(sample, [field], next(single))
        if sample.group == "confounders" and len(fields) > 1:
            yield _run(sample, fields, next(single))
        if len(fields) > FIELDS_POOLED and sample.scenes[0].schizonts_pct <= 0.2:
            for _ in range(_POOLED_RUNS):
                yield _run(sample, drawn(fields, FIELDS_POOLED), next(pooled))


def _calibration(fields: Sequence[Field]) -> Calibration:
    default, paper = ([field[method].measurement for field in fields] for method in _METHODS)
    return calibration_of(default, paper, "simulated donor")


def _run(sample: Sample, fields: Sequence[Field], calibration: Calibration) -> Run:
    results, counts = [], []
    for method in _METHODS:
        results.append(judge([field[method].measurement for field in fields], calibration))
        kinds, labels = np.concatenate([field[method].kinds for field in fields]), results[-1].cells["label"]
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
        parasitemia_pct=ours.parasitemia_pct,
        ci95_pct=ours.ci95_pct,
        paper_pct=paper.paper.sample.infected_of_classified_pct if paper.paper else None,
        counted=counts[0],
        flagged=counts[1],
        paper_counted=counts[2],
        paper_flagged=counts[3],
    )
