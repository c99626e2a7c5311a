"""The stained-smear figures in docs/smears.md. Run with --help."""

import csv
import shutil
import time
from collections import Counter, defaultdict
from pathlib import Path

import click
import cv2
import numpy as np

from lidhm.files.tables import csv_text
from lidhm.smear.examples import RED_CELL
from lidhm.smear.field import analyze_fields
from lidhm.smear.inputs import as_batch
from lidhm.smear.kinds import STAGES
from lidhm.smear.model import Model, Runner
from lidhm.smear.photos import read_photo

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.group()
def main():
    """Measure the smear extra."""


@main.command()
def speed():
    """ONNX Runtime against plain PyTorch: the same network and crops, one thread each, taking turns."""
    import torch

    from lidhm.core.progress import silent
    from lidhm.smear.recipes import RECIPES
    from lidhm.smear.splits import Split
    from lidhm.smear.training.export import exported
    from lidhm.smear.training.fit import fit

    torch.set_num_threads(1)
    pictures = np.random.default_rng(0).integers(30, 255, (16, 120, 120, 3), np.uint8)
    for name in ("compact", "binary", "species"):
        recipe = RECIPES[name]
        crops = np.stack([recipe.prepare(picture) for picture in pictures] * (16 if name == "compact" else 4))
        rows = np.arange(len(pictures))
        network = fit(name, crops, rows % 2, Split(rows, rows, rows), 1, 0, silent)[0]
        network.to(memory_format=torch.contiguous_format)  # PyTorch's default
        runner = Runner(exported(network, crops, rows).SerializeToString())

        def plain(size, crops=crops, network=network):
            with torch.inference_mode():
                batches = np.split(crops, len(crops) // size)
                return np.concatenate([network(torch.from_numpy(as_batch(batch))) for batch in batches])

        seconds = defaultdict(list)
        for _ in range(9):
            seconds["onnx"].append(timed(runner.logits, crops))
            for size in (4, 16, 64):
                seconds[size].append(timed(plain, size))
        ours, *theirs = (1000 * np.median(times) / len(crops) for times in seconds.values())
        click.echo(
            f"{name}: {ours:.3f} ms a crop; PyTorch at its best batch size {min(theirs):.3f} ms; "
            f"{min(theirs) / ours:.2f} times as fast"
        )


def timed(function, argument):
    start = time.process_time()
    function(argument)
    return time.process_time() - start


@main.command()
@click.argument("photos", type=FOLDER)
@click.argument("boxes", type=FILE)
@click.argument("groups", nargs=-1)
@click.option("--model", default="thin", help="A model.onnx that did not learn from the GROUPS.")
def fields(photos, boxes, groups, model):
    """Parasites and healthy cells flagged, and the result, for each of the GROUPS in BOXES (default: all)."""
    model, files = Model(model), by_file(boxes)
    for group in groups or sorted({rows[0]["group"] for rows in files.values()}):
        start, tally = time.process_time(), Counter()
        result = analyze_fields([photos / name for name in files if files[name][0]["group"] == group], model)
        seconds = (time.process_time() - start) / len(result.photographs)
        for photograph in result.photographs:
            rows = files[photograph.path.name]
            flagged = [one for one in photograph.readings if one.label == "infected"]
            # A box round a parasite need not hold the centre of its cell.
            slack_px = 0 if any(row["label"] == RED_CELL for row in rows) else 40
            for row, box in zip(rows, corners(rows), strict=True):
                hits = [one.stage for one in flagged if inside(one.cell.centre_px, box, slack_px)]
                kind = "parasites" if row["label"] in STAGES else row["label"]
                tally.update({kind: 1, f"{kind} flagged": bool(hits), "stage right": row["label"] in hits})
            tally.update({"photographs left out": bool(photograph.problems), "flagged": len(flagged)})
        tally["counted"] = sum(not one.excluded_as for one in result.readings)
        click.echo(
            f"{group}: {result.status} {result.count and result.count.total}, {seconds:.2f} s a photograph"
        )
        click.echo("  " + ", ".join(f"{name} {count:d}" for name, count in sorted(tally.items())))


def inside(point, box, slack_px):
    return bool(np.all((box[:2] - slack_px <= point) & (point <= box[2:] + slack_px)))


@main.command()
@click.argument("thick", type=FOLDER)
@click.argument("out", type=click.Path(path_type=Path))
def foreign(thick, out):
    """Fill OUT with pictures that are no thin smear: some THICK smears, scikit-image's samples and noise."""
    from skimage import data

    out.mkdir(parents=True)
    random = np.random.default_rng(0)
    for file in sorted(thick.glob("*.jpg"))[::6]:
        shutil.copy(file, out)
    coloured = (
        "astronaut",
        "coffee",
        "rocket",
        "hubble_deep_field",
        "immunohistochemistry",
        "retina",
        "colorwheel",
    )
    for name in (*coloured, "brick", "grass", "gravel", "camera", "text", "coins", "page"):
        picture = getattr(data, name)()
        if picture.ndim == 2:
            picture = (picture[..., None] * random.uniform(0.6, 1, 3)).astype(np.uint8)
        cv2.imwrite(str(out / f"{name}.png"), picture[..., ::-1])
    for number, side in enumerate((16, 64, 256)):
        noise = random.integers(0, 256, (side, side, 3), np.uint8)
        cv2.imwrite(
            str(out / f"noise{number}.png"), cv2.resize(noise, (512, 512), interpolation=cv2.INTER_CUBIC)
        )


def by_file(path):
    rows = defaultdict(list)
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            rows[row["file"]].append(row)
    return rows


def corners(rows):
    return np.array([[float(row[name]) for name in ("x0", "y0", "x1", "y1")] for row in rows])


def overlap(these, those):
    """Intersection over union, for each pair of boxes."""
    sides = np.minimum(these[:, None, 2:], those[:, 2:]) - np.maximum(these[:, None, :2], those[:, :2])
    shared = sides.clip(0).prod(axis=2)
    first, second = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (these, those))
    return shared / (first[:, None] + second - shared)


@main.command("thick-sets")
@click.argument("crops", type=FOLDER)
@click.argument("photos", type=FOLDER)
@click.argument("boxes", type=FILE)
@click.argument("out", type=click.Path(path_type=Path))
def thick_sets(crops, photos, boxes, out):
    """Make OUT/binary and OUT/species from the Fiocruz thick smears, which label only parasites.

    White cells and background are picked by rule, and the indexes mark them as model-labelled.
    """
    random, index = np.random.default_rng(0), defaultdict(list)

    def add(crop, label, patient, source, *sets):
        for name in sets:
            file = f"{len(index[name])}.png"
            (out / name).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(out / name / file), cv2.cvtColor(crop, cv2.COLOR_RGB2BGR))
            index[name].append({"file": file, "label": label, "patient": patient, "source": source})

    for name, (row,) in by_file(crops / "index.csv").items():
        add(read_photo(crops / name), row["label"], row["patient"], "Fiocruz box", "species")
    for name, rows in by_file(boxes).items():
        photo, patient, parasites = read_photo(photos / name), rows[0]["patient"], corners(rows)
        # The binary set's parasites come from the same photographs, or resolution would give them away.
        for box in parasites:
            add(square(photo, box), "parasitized", patient, "Fiocruz box", "binary")
        for box in white_cells(photo):
            if not overlap(box[None], parasites).any():
                add(
                    square(photo, box),
                    "uninfected",
                    patient,
                    "model-labelled white cell",
                    "binary",
                    "species",
                )
        for size in random.choice(parasites[:, 2:] - parasites[:, :2], 6):
            start = random.uniform(0, photo.shape[1::-1] - size)
            if not overlap((box := np.r_[start, start + size])[None], parasites).any():
                add(square(photo, box), "uninfected", patient, "model-labelled background", "binary")
    for name, rows in index.items():
        (out / name / "index.csv").write_bytes(
            csv_text({key: [row[key] for row in rows] for key in rows[0]}).encode()
        )
        click.echo(f"{name}: {dict(Counter((row['label'], row['source']) for row in rows))}")


def square(photo, box):
    """Cut as the Fiocruz crops were."""
    side = round(1.2 * max(box[2:] - box[:2]))
    left, top = np.clip((box[:2] + box[2:] - side) / 2, 0, np.subtract(photo.shape[1::-1], side)).astype(int)
    return photo[top : top + side, left : left + side]


def white_cells(photo):
    """Boxes of compact patches that are far darker than the film and as large as a nucleus."""
    green = cv2.GaussianBlur(photo[..., 1], (0, 0), 3)
    dark = cv2.morphologyEx(
        (green < 0.3 * np.median(green)).astype(np.uint8), cv2.MORPH_OPEN, np.ones((15, 15))
    )
    for left, top, width, height, area in cv2.connectedComponentsWithStats(dark)[2][1:]:
        if min(width, height) >= 70 and max(width, height) <= 220 and area > 0.55 * width * height:
            yield np.array([left, top, left + width, top + height], float)


if __name__ == "__main__":
    main()
