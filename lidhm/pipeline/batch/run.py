"""Running a batch: skip what is already done, do the rest, and summarise."""

import dataclasses
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Literal, Unpack

from lidhm.assay import experiment
from lidhm.calibration.record import Calibration
from lidhm.core import memory
from lidhm.core.errors import FileError, LidhmError
from lidhm.core.progress import Progress, silent
from lidhm.files import output, settings
from lidhm.files.formats import count_frames
from lidhm.files.listing import image_files
from lidhm.pipeline.api import chosen_donor
from lidhm.pipeline.batch import folders, plan
from lidhm.pipeline.batch.cluster import Cluster, ClusterError
from lidhm.pipeline.batch.processes import Processes, worth_starting
from lidhm.pipeline.batch.result import Batch
from lidhm.pipeline.batch.sheet import Sheet, read_sheet
from lidhm.pipeline.batch.work import Outcome, Task, perform
from lidhm.pipeline.options import AnyPath, Options, flattened
from lidhm.pipeline.sources import paths
from lidhm.report import overview
from lidhm.report.rows import Row

Perform = Callable[[Task], Outcome]


def analyze_many(
    inputs: AnyPath | Iterable[AnyPath],
    out: AnyPath,
    *,
    samples: AnyPath | None = None,
    calibration: Calibration | AnyPath | None = None,
    background: AnyPath | None = None,
    figures: bool = False,
    jobs: int | Literal["auto"] | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Batch:
    """Analyse many samples into one folder. One that is there already, unchanged, is not analysed again.

    Parameters
    ----------
    inputs : path or paths
        Files and folders. Each frame is a sample, unless the sheet pools it with others. With a sheet,
        this may be empty.
    out : path
        Gets a folder for each sample, `summary.csv`, `cells.csv` and `overview.html`.
    samples : path, optional
        A sample sheet, as CSV or .xlsx. Doses in it give curves, and cultures with times give growth.
    jobs : int or "auto", optional
        How many samples to analyse at once, each in a process of its own. "auto" takes as many as the
        cores and the memory allow, if the batch is long enough to gain by it.
    scheduler : str, optional
        The address of a Dask cluster to analyse them on.
    calibration, background, figures, progress, **options
        As for `analyze`.

    Returns
    -------
    Batch
        A list with a `Row` for each sample. One that cannot be read has the status "error".

    Examples
    --------
    >>> batch = lidhm.analyze_many(["sample.png", "missing.png"], "study", calibration="healthy.json")
    >>> [row.status for row in batch]
    ['detected', 'error']
    """
    out, blank, keywords = Path(out), None if background is None else paths(background)[0], flattened(options)
    shared = {**keywords, "rig": settings.rig_profile(keywords)}
    donor = chosen_donor(calibration)
    if blank:
        count_frames(blank)  # if it is unreadable, say so once and not on every row
    files = image_files(paths(inputs), blank)
    sheet = read_sheet(Path(samples), files) if samples else Sheet(plan.separate_samples(files))
    if not (planned := plan.by_folder(sheet.samples)):
        raise FileError("No holograms were given.")
    output.check_writable(out)
    if out / overview.CELLS in output.result_files(out):
        raise FileError(
            f"{out} holds one sample's report, which a batch would replace. Choose another folder."
        )
    content = cache(folders.content)  # a stack's pages share one file, and all samples one background

    def row_for(folder: str, perform: Perform) -> Row:
        sample = planned[folder]
        task = Task(sample.inputs, {**shared, **sample.settings}, sample.calibration or donor, blank, figures)
        row = _complete(task, out / folder, perform, content)
        return dataclasses.replace(
            row,
            file="; ".join(map(str, sample.inputs)),
            sample=sample.name,
            microscope_pct=sample.microscope_pct,
            smear=sample.smear,
            sheet=sample.sheet,
            report=f"{folder}/report.html" if row.summary else "",
        )

    if jobs == "auto":
        frames = [path for sample in planned.values() for path, _ in sample.inputs]
        jobs = None if scheduler else worth_starting(frames)
    rows, stage = {}, f"Analysing {len(planned):,} samples"
    progress(stage, 0.0)
    with closing(_spread(row_for, list(planned), jobs, scheduler)) as finished:
        for folder, row in finished:
            # Not in a worker's thread, where cancelling the batch also looks like a failure.
            rows[folder] = row if row.summary else _without_report(row, out / folder)
            progress(stage, len(rows) / len(planned))
    return _summarise({folder: rows[folder] for folder in planned}, sheet, out)


def _summarise(rows: dict[str, Row], sheet: Sheet, out: Path) -> Batch:
    observations = [
        experiment.Observation(row.sample, sample.condition, row.reading)
        for row, sample in zip(rows.values(), sheet.samples, strict=True)
    ]
    curves, cultures = experiment.dose_responses(observations), experiment.cultures(observations)
    found = overview.Overview(list(rows.values()), curves, cultures, sheet.start, sheet.notes)
    with output.staged(out) as scratch:
        found.write(scratch)
        if tables := {
            out / folder / overview.CELLS: row.sample for folder, row in rows.items() if row.summary
        }:
            folders.join_cells(tables, scratch / overview.CELLS)
    return Batch(found)


def _spread(
    row_for: Callable[[str, Perform], Row], names: Sequence[str], jobs: int | None, scheduler: str | None
) -> Generator[tuple[str, Row], None, None]:
    """The row of each sample's folder, as it is finished."""
    if not scheduler and min(jobs or 1, len(names)) == 1:
        yield from ((folder, row_for(folder, perform)) for folder in names)
        return
    workers = Cluster(scheduler, jobs) if scheduler else Processes(min(jobs or 1, len(names)))
    threads = ThreadPoolExecutor(workers.slots, "lidhm-batch")
    finished: SimpleQueue[Future] = SimpleQueue()  # unlike as_completed, its wait is safe against Ctrl-C
    try:
        for folder in names:
            future = threads.submit(lambda name: (name, row_for(name, workers.perform)), folder)
            future.add_done_callback(finished.put)
        yield from (finished.get().result() for _ in names)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        workers.close()
        threads.shutdown()


def _complete(task: Task, folder: Path, perform: Perform, content: folders.Content) -> Row:
    """The task's row: from the report in `folder` if that is still right, else from a new one."""
    try:
        made_from = folders.fingerprint(task, content)
        if summary := folders.earlier(folder, made_from):
            return Row(summary=summary, reused=True)
        outcome = perform(task)
        folders.write(folder, outcome, made_from)
        return Row(summary=outcome.summary)
    except ClusterError:
        raise
    except LidhmError as error:
        return Row(error=str(error))
    except Exception as error:  # whatever one sample does, the others still get their turn
        if memory.ran_out(error):
            return Row(error="There was not enough memory. Try fewer --jobs, or --roi.")
        return Row(error=f"A fault in lidhm stopped the analysis: {error!r}.")


def _without_report(row: Row, folder: Path) -> Row:
    """The row of a sample that failed, once no earlier report stands in its folder to contradict it."""
    try:
        moved = folders.set_aside(folder)
    except FileError as error:
        moved = f"Any earlier report of it no longer holds. {error}"
    return dataclasses.replace(row, error=f"{row.error} {moved}".strip())
