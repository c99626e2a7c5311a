"""The charts of a training run or an evaluation."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import auc, roc_curve

from lidhm.report.pictures import COLOURS
from lidhm.smear.evaluation import Epoch, Evaluation


def confusion(evaluation: Evaluation, path: Path) -> None:
    counts, labels = np.array(evaluation.scores.confusion), evaluation.labels
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = Figure((5, 4.4), layout="constrained")
    axes = figure.add_subplot(xlabel="Predicted", ylabel="True", title="Patients left out of training")
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(labels)), labels)
    axes.set_yticks(range(len(labels)), labels)
    for (row, column), share in np.ndenumerate(shares):
        text = f"{counts[row, column]:,}\n{share:.1%}"
        axes.text(column, row, text, ha="center", va="center", color="white" if share > 0.6 else "black")
    figure.savefig(path, dpi=130)


def roc(evaluation: Evaluation, path: Path) -> None:
    figure = Figure((5, 4.4), layout="constrained")
    axes = figure.add_subplot(
        xlabel="False alarms", ylabel="Sensitivity", title="Each parasite against the rest"
    )
    axes.plot([0, 1], [0, 1], ":", color="grey", label="chance")
    for number, label in enumerate(evaluation.labels[:-1]):
        if 0 < (own := evaluation.data.truth == number).mean() < 1:
            false, found, _ = roc_curve(own, evaluation.probabilities[:, number])
            axes.plot(false, found, label=f"{label} (area {auc(false, found):.3f})")
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=130)


def learning(histories: list[list[Epoch]], path: Path) -> None:
    """A pair of lines for each fold."""
    figure = Figure((9, 3.8), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
        for history in histories:
            for part, colour in (("train", COLOURS["uninfected"]), ("validation", COLOURS["infected"])):
                values = [getattr(epoch, f"{part}_{measure}") for epoch in history]
                axes.plot(np.arange(len(values)) + 1, values, ".-", color=colour)
        axes.set(xlabel="Epoch", ylabel=measure.capitalize())
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(["training", "validation"])
    figure.savefig(path, dpi=130)
