"""Running a batch: skip what is already done, do the rest, and summarise."""

import hashlib
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lidhm import __version__
from lidhm.calibration import store as calibrations
from lidhm.calibration.record import Calibration
from lidhm.core.errors import FileError, LidhmError
from lidhm.core.progress import Progress, silent
from lidhm.files import output, settings, stored
from lidhm.files.formats import count_frames, file_sha256
from lidhm.files.images import image_files
from lidhm.pipeline.batch import plan, sheet
from lidhm.pipeline.batch.cluster import Cluster, ClusterError
from lidhm.pipeline.batch.processes import Processes
from lidhm.pipeline.batch.work import Outcome, Task, perform
from lidhm.report import overview
from lidhm.report.overview import Row

RECEIPT = ".lidhm-receipt.json"
FORMAT_VERSION = 1

Perform = Callable[[Task], Outcome]


class Receipt(Struct, kw_only=True):
    """Kept with a sample's report: what it was made from, and its row of the summary."""

    format_version: int = FORMAT_VERSION
    fingerprint: str
    row: Row


def analyze_many(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    samples: str | Path | None = None,
    calibration: Calibration | str | Path | None = None,
    background: str | Path | None = None,
    figures: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> list[Row]:
    """Analyse files and folders into `out`: a folder for each sample, summary.csv and an overview page.

    Each frame is a sample, unless the sheet `samples` pools it with others. A sample that cannot be read
    gets a row with the status "error". One that `out` already holds, unchanged, is not analysed again.
    `jobs` samples run at once in processes of their own, or on the Dask cluster at `scheduler`.
    """
    out, background = Path(out), Path(background) if background else None
    options = {"rig": settings.rig_profile(options), **settings.given(options)}
    donor = calibrations.chosen(calibration)
    if background:
        count_frames(background)  # if it is unreadable, say so once and not on every row
    files = image_files([inputs] if isinstance(inputs, str | Path) else inputs, background)
    planned = plan.by_folder(
        sheet.read_samples(Path(samples), files) if samples else plan.separate_samples(files)
    )
    if not planned:
        raise FileError("No holograms were given.")
    output.check_writable(out)
    content = cache(_content)  # a stack's pages share one file, and all samples one background

    def row_for(folder: str, perform: Perform) -> Row:
        sample = planned[folder]
        task = Task(sample.inputs, options, sample.calibration or donor, background, figures)
        row = _complete(task, out / folder, perform, content)
        return replace(
            row,
            file="; ".join(map(str, sample.inputs)),
            sample=sample.name,
            microscope_pct=sample.microscope_pct,
            report="" if row.status == "error" else f"{folder}/report.html",
        )

    rows, stage = {}, f"Analysing {len(planned):,} samples"
    progress(stage, 0.0)
    with closing(_spread(row_for, list(planned), jobs, scheduler)) as finished:
        for folder, row in finished:
            rows[folder] = row
            progress(stage, len(rows) / len(planned))
    in_order = [rows[folder] for folder in planned]
    with output.staged(out) as scratch:
        overview.write(in_order, scratch)
    return in_order


def _spread(
    row_for: Callable[[str, Perform], Row], folders: Sequence[str], jobs: int | None, scheduler: str | None
) -> Generator[tuple[str, Row], None, None]:
    """Each folder's row, as it is finished."""
    if not scheduler and min(jobs or 1, len(folders)) == 1:
        yield from ((folder, row_for(folder, perform)) for folder in folders)
        return
    workers = Cluster(scheduler, jobs) if scheduler else Processes(min(jobs or 1, len(folders)))
    threads = ThreadPoolExecutor(workers.slots, "lidhm-batch")
    finished: SimpleQueue[Future] = SimpleQueue()  # unlike as_completed, its wait is safe against Ctrl-C
    try:
        for folder in folders:
            future = threads.submit(lambda name: (name, row_for(name, workers.perform)), folder)
            future.add_done_callback(finished.put)
        yield from (finished.get().result() for _ in folders)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        workers.close()
        threads.shutdown()


def _complete(task: Task, folder: Path, perform: Perform, content: Callable[[Path], list[str]]) -> Row:
    """The task's row: from the report in `folder` if that is still right, else from a new one."""
    try:
        fingerprint = _fingerprint(task, content)
        with suppress(FileError):
            receipt = stored.read(folder / RECEIPT, Receipt, FORMAT_VERSION)
            if receipt.fingerprint == fingerprint and output.is_intact(folder):
                return replace(receipt.row, reused=True)
        outcome = perform(task)
        receipt = Receipt(fingerprint=fingerprint, row=outcome.row)
        _write(folder, outcome.files | {RECEIPT: stored.encode(receipt)})
        return outcome.row
    except ClusterError:
        raise
    except Exception as error:  # whatever one sample does, the others still get their turn
        cause = str(error) if isinstance(error, LidhmError) else f"The analysis failed: {error!r}."
        return Row(status="error", reasons=cause)


def _write(folder: Path, files: dict[str, bytes]) -> None:
    with output.staged(folder) as scratch:
        for name, data in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(data)


def _content(image: Path) -> list[str]:
    sidecar = settings.sidecar_path(image)
    return [ascii(image.name), file_sha256(image), file_sha256(sidecar) if sidecar.exists() else ""]


def _fingerprint(task: Task, content: Callable[[Path], list[str]]) -> str:
    frames = [(content(path), page) for path, page in task.inputs]
    blank = task.background and content(task.background)
    options = sorted(task.options.items())  # the order on the command line changes nothing
    made_from = (__version__, frames, blank, options, task.calibration, task.figures)
    return hashlib.sha256(stored.encode(made_from)).hexdigest()
