"""`lidhm smear`. Its frameworks are optional, and load only when a command runs."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lidhm.cli import INVALID_FRAME
from lidhm.cli.options import PATH
from lidhm.cli.progress import progress_bar
from lidhm.cli.serve import port_option
from lidhm.core.errors import LidhmError
from lidhm.smear.extras import require

if TYPE_CHECKING:
    from lidhm.smear.model import Model
    from lidhm.smear.recipes import Network
    from lidhm.station.smear_intake import SmearOrder
    from lidhm.station.station import Station

_out = click.option("--out", type=PATH, required=True, metavar="DIR", help="Folder for the results.")
_red_cells = click.option(
    "--red-cells-per-ul",
    type=float,
    metavar="N",
    help="The blood's red-cell count, such as 4.5e6, for parasites per µL.",
)


def _model(shipped: str = "thin, thick") -> Callable[[Callable], Callable]:
    text = f"{shipped}, or a model.onnx from `lidhm smear train`."
    return click.option("--model", default="thin", show_default=True, metavar="FILE", help=text)


@click.group("smear", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """Look for parasites in photographs of stained smears.

    Needs the extra lidhm[smear]; training needs lidhm[smear-train].
    """
    if context.invoked_subcommand is None:
        require("smear")
        click.echo(context.get_help())


@command.command()
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="PATH...")
@_out
@_model()
def cells(paths: tuple[Path, ...], out: Path, model: str) -> None:
    """Classify crops that each show one cell.

    Each PATH is an image or a folder of them. Writes predictions.csv and report.html.
    """
    loaded = _ready(model, out)
    from lidhm.files.output import staged
    from lidhm.smear.crops import classify_crops
    from lidhm.smear.report import crops as report

    with progress_bar() as progress:
        result = classify_crops(paths, loaded, progress)
    with staged(out) as folder:
        report.write(result, folder)
    click.echo(f"{report.as_text(result)}\nLabels: {out / 'predictions.csv'}")


@command.command()
@click.argument("photos", nargs=-1, required=True, type=PATH, metavar="PHOTO...")
@_out
@_model("thin")
@_red_cells
@click.option(
    "--verdicts", type=PATH, metavar="FILE", help="A cells.csv with its verdict column filled in by eye."
)
def field(
    photos: tuple[Path, ...], out: Path, model: str, red_cells_per_ul: float | None, verdicts: Path | None
) -> None:
    """Count and stage infected red cells in photographs of one thin smear.

    All the photographs are pooled as fields of one slide. Writes result.json, cells.csv and report.html.
    """
    loaded = _ready(model, out)
    from lidhm.files.output import staged
    from lidhm.smear.field import analyze_fields
    from lidhm.smear.report import field as report
    from lidhm.smear.report.tables import write_boxes
    from lidhm.smear.verdicts import read_verdicts

    judged = read_verdicts(verdicts) if verdicts else []
    with progress_bar() as progress:
        result = analyze_fields(photos, loaded, progress, verdicts=judged, red_cells_per_ul=red_cells_per_ul)
    with staged(out) as folder:
        report.write(result, folder, loaded)
        if judged:
            write_boxes(result, folder)
    click.echo(f"{report.as_text(result)}\nReport: {out / 'report.html'}")
    if result.status == "invalid":
        raise click.exceptions.Exit(INVALID_FRAME)


@command.command()
@click.argument("photos", nargs=-1, type=PATH, metavar="[PHOTO]...")
@click.option("--sample-id", default="", metavar="TEXT", help="What the smear is called in the records.")
@click.option("--operator", default="", metavar="TEXT", help="Who made it.")
@_red_cells
@_model("thin")
@port_option
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def review(photos: tuple[Path, ...], model: str, port: int, no_browser: bool, **asked: Any) -> None:
    """Confirm, reject or restage the cells of one thin smear in a browser.

    The photographs become a record, which keeps each verdict at once. The same photographs open the same
    record again, and with none the history opens. Stop it with Ctrl-C.
    """
    import webbrowser

    from lidhm.station.smear_intake import SmearOrder
    from lidhm.station.station import open_station
    from lidhm.web.app import serve

    def ready(port: int) -> None:
        address = f"http://127.0.0.1:{port}/#/{screen}"
        click.echo(f"Review at {address}\nEach verdict is kept at once. Stop with Ctrl-C.")
        if not no_browser:
            webbrowser.open(address)

    order = SmearOrder(**asked)
    if not photos and (order != SmearOrder() or model != "thin"):
        raise click.UsageError("Name the photographs that these options are for.")
    with open_station(simulate=False) as station:
        for notice in station.notices:
            click.echo(notice, err=True)
        screen = f"records/{_record_of(station, order, photos, model)}/cells" if photos else "history"
        station.warm = True  # no hologram is waiting for its FFT plans
        serve(station, "127.0.0.1", port, None, ready)


@command.command()
@click.argument("records", nargs=-1, type=click.IntRange(1, 2**62), metavar="[RECORD]...")
@_out
def export(records: tuple[int, ...], out: Path) -> None:
    """Write the verdicts on reviewed smears as a set to train the staging network on.

    Takes the records with these numbers, or else all. Writes boxes.csv and the photographs.
    """
    from lidhm.files.output import check_writable, staged
    from lidhm.report.wording import count
    from lidhm.station import smear_exports
    from lidhm.station.station import open_station

    check_writable(out)
    with open_station(simulate=False) as station:
        index = station.records.index
        chosen = [index.get(number) for number in dict.fromkeys(records)] or index.search()[::-1]
        found = smear_exports.training_set(station, chosen)
        with staged(out) as folder:
            for name, content in smear_exports.files(found):
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(content)
    click.echo(f"{count(found.verdicts, 'verdict')} on {count(len(found.photographs), 'photograph')}: {out}")


@command.command()
@click.argument("folder", type=PATH)
@_out
@click.option(
    "--network",
    type=click.Choice(["compact", "staging", "binary", "species"]),
    default="compact",
    show_default=True,
    help="compact tells infected from not; staging is the shipped thin-smear network; "
    "binary and species are the two papers'.",
)
@click.option("--folds", type=click.IntRange(1), default=1, metavar="N", help="Cross-validate in N folds.")
@click.option(
    "--epochs", type=click.IntRange(1), metavar="N", help="At most N epochs, not the network's own."
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32), default=0, metavar="N", help="For the split and the weights."
)
@click.option("--start", type=PATH, metavar="FILE", help="Staging: start from this ResNet-18 (.safetensors).")
@click.option(
    "--leave-out", multiple=True, metavar="NAME", help="Staging: test on this group or whole set. Repeatable."
)
def train(
    folder: Path, out: Path, network: "Network", folds: int, epochs: int | None, seed: int, **staging: Any
) -> None:
    """Train a network on labelled cells, split by patient.

    FOLDER holds crops and an index.csv with the columns file, label and patient. For staging it may hold
    several such folders, and folders of photographs with a boxes.csv. Writes model.onnx, metrics.json,
    predictions.csv and charts.
    """
    if network != "staging" and any(staging.values()):
        raise LidhmError("--start and --leave-out are for --network staging.")
    require("smear-train")
    from lidhm.files.output import check_writable, staged
    from lidhm.smear.examples import read_examples
    from lidhm.smear.report import scores as report
    from lidhm.smear.training import train as training
    from lidhm.smear.training.staging import train_staging

    # Hours of training must not end at a file that is in the way.
    if out.is_dir() and any(out.iterdir()):
        raise LidhmError(f"{out} is not empty. Give each training run a folder of its own.")
    check_writable(out)
    with progress_bar() as progress:
        if network == "staging":
            examples = read_examples(folder, progress)
            trained = train_staging(
                examples, folds=folds, epochs=epochs, seed=seed, progress=progress, **staging
            )
        else:
            trained = training.train(
                folder, network, folds=folds, epochs=epochs, seed=seed, progress=progress
            )
    with staged(out) as scratch:
        report.write_trained(trained, scratch)
    click.echo(f"{report.as_text(trained.evaluation)}\nModel: {out / 'model.onnx'}")


@command.command()
@click.argument("folder", type=PATH)
@_out
@_model()
def evaluate(folder: Path, out: Path, model: str) -> None:
    """Score a model on labelled crops of patients that it never saw.

    FOLDER is laid out as for train. Writes metrics.json, predictions.csv and charts.
    """
    loaded = _ready(model, out)
    from lidhm.files.output import staged
    from lidhm.smear import evaluation
    from lidhm.smear.report import scores as report

    with progress_bar() as progress:
        result = evaluation.evaluate(folder, loaded, progress)
    with staged(out) as scratch:
        report.write(result, scratch)
    click.echo(f"{report.as_text(result)}\nMetrics: {out / 'metrics.json'}")


def _record_of(station: "Station", order: "SmearOrder", photos: tuple[Path, ...], model: str) -> int:
    """The number of these photographs' record, which is made and analysed if they have none."""
    require("smear")
    from lidhm.files.listing import image_files
    from lidhm.smear.photos import check_present
    from lidhm.smear.report.field import as_text
    from lidhm.station import smear_intake

    check_present(files := image_files(photos))
    kept = smear_intake.keep_model(station.records, model)
    if record := smear_intake.stored_before(station.records, order, files, kept):
        click.echo(f"These photographs are record {record.number}, which has kept its verdicts.")
        return record.number
    with progress_bar() as progress:
        opened = list(map(smear_intake.Photo.at, files))
        number, request = smear_intake.store_photographs(station.records, order, opened, kept, progress)
        pooled = station.analyse(number, request, progress)
    click.echo(f"{as_text(pooled.result)}\n\nStored as record {number}.")
    if pooled.result.status == "invalid":
        raise click.exceptions.Exit(INVALID_FRAME)
    return number


def _ready(model: str, out: Path) -> "Model":
    """The model, once it is known that the results can be written."""
    require("smear")
    from lidhm.files.output import check_writable
    from lidhm.smear.model import Model

    check_writable(out)
    return Model(model)
