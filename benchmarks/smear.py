"""The stained-smear figures in docs/smears.md. Run with --help."""

import csv
import time
from collections import Counter, defaultdict
from pathlib import Path

import click
import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from lidhm.files.tables import csv_text
from lidhm.smear.field import analyze_fields
from lidhm.smear.inputs import as_batch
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
    for name, recipe in RECIPES.items():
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
def fields(photos, boxes):
    """Cells found, sensitivity and false alarms on thin smears with BOXES (file,label,x0,y0,x1,y1)."""
    model, tally = Model(), Counter()
    for name, rows in by_file(boxes).items():
        result = analyze_fields([photos / name], model)
        (field,) = result.fields
        counted = np.flatnonzero(field.labels != "excluded")
        found = np.array([field.cells[number].box_px for number in counted])
        shares = overlap(corners(rows).clip(0, read_photo(field.path).shape[1::-1] * 2), found)
        pairs = dict(zip(*linear_sum_assignment(-shares), strict=True))
        tally.update({result.status: 1, "objects counted": len(counted)})
        for box, row in enumerate(rows):
            share = shares[box, pairs[box]] if box in pairs else 0
            kind = {"red blood cell": "healthy", "difficult": "difficult"}.get(row["label"], "infected")
            tally.update({"boxes": 1, kind: 1, "found, overlap 0.3": int(share >= 0.3)})
            if share >= 0.5:
                probability = field.probabilities[counted[pairs[box]]]
                flagged = int(field.labels[counted[pairs[box]]] == "infected")
                tally.update({"found, overlap 0.5": 1, f"{kind} found": 1, f"{kind} flagged": flagged})
                tally[f"{kind} above even odds"] += int(probability >= 0.5)
                if result.estimate:
                    tally.update({f"{kind} found, not withheld": 1, f"{kind} flagged, not withheld": flagged})
        failed = [check.name for check in field.checks + result.checks if not check.passed]
        click.echo(f"{name}: {result.status} {result.estimate or failed}")
    for name, count in sorted(tally.items()):
        click.echo(f"{name}: {count}")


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
