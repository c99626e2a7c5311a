"""What `lidhm smear train` and `lidhm smear evaluate` write and print."""

from pathlib import Path

from lidhm.files import stored
from lidhm.files.tables import csv_text
from lidhm.report import wording
from lidhm.smear.evaluation import Epoch, Evaluation, Trained
from lidhm.smear.report import charts, crops

FORMAT_VERSION = 1


def write_trained(trained: Trained, folder: Path) -> None:
    """The models, groups.csv if there is one, and what `write` writes."""
    (folder / "model.onnx").write_bytes(trained.model)
    for fold, model in enumerate(trained.of_folds, 1):
        (folder / f"fold-{fold}.onnx").write_bytes(model)
    if trained.groups:
        (folder / "groups.csv").write_bytes(csv_text(trained.groups).encode(errors="replace"))
    write(trained.evaluation, folder, trained.histories)


def write(evaluation: Evaluation, folder: Path, histories: list[list[Epoch]] | None = None) -> None:
    """metrics.json, predictions.csv, confusion.png, roc.png and, after training, learning.png."""
    data, labels = evaluation.data, evaluation.labels
    metrics = {"format_version": FORMAT_VERSION, "labels": labels, **stored.plain(evaluation.scores)}
    if histories:
        metrics["epochs"] = histories
        charts.learning(histories, folder / "learning.png")
    (folder / "metrics.json").write_bytes(stored.encode(metrics))
    table = crops.columns(data.files, labels, evaluation.probabilities)
    table |= {"truth": [labels[number] for number in data.truth], "patient": data.patients}
    (folder / "predictions.csv").write_bytes(csv_text(table).encode(errors="replace"))
    charts.confusion(evaluation, folder / "confusion.png")
    charts.roc(evaluation, folder / "roc.png")


def as_text(evaluation: Evaluation) -> str:
    scores = evaluation.scores
    tested = f"{wording.count(scores.crops, 'crop')} of {wording.count(scores.patients, 'patient')}"
    lines = [f"On {tested} that the model never saw, with 95% intervals:"]
    lines += [
        f"  {name.replace('_', ' '):24}{figure.value_pct:6.2f}%  ({wording.interval(figure.ci95_pct)})"
        for name, figure in scores.figures.items()
    ]
    if evaluation.left_out:
        lines.append(
            f"Left out: {wording.count(evaluation.left_out, 'crop')} of patients that it learnt from."
        )
    return "\n".join(lines)
