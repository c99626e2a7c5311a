"""How good a model is. Cells of one patient are alike, so every uncertainty is counted in patients."""

import numpy as np
from msgspec import Struct
from scipy import special

_RESAMPLES = 2000


class Rate(Struct, frozen=True):
    """So many flagged of so many counted. Fewer, fractional counts stand for a less certain rate."""

    flagged: float
    counted: float

    @property
    def share(self) -> float:
        return self.flagged / self.counted


class Figure(Struct, frozen=True):
    value_pct: float
    ci95_pct: tuple[float, float]


class Scores(Struct, frozen=True):
    crops: int
    patients: int
    confusion: list[list[int]]  # a row for each true label, a column for each predicted one
    figures: dict[str, Figure]


def score(truth: np.ndarray, predicted: np.ndarray, patients: np.ndarray, labels: tuple[str, ...]) -> Scores:
    """Each figure that these crops define, with its interval."""
    names, patient = np.unique(patients, return_inverse=True)
    confusions = np.zeros((len(names), len(labels), len(labels)), int)
    np.add.at(confusions, (patient, truth, predicted), 1)
    drawn = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLES)
    resampled = _shares(np.tensordot(drawn, confusions, 1), labels)
    figures = {}
    for name, (share, count) in _shares(confusions.sum(axis=0), labels).items():
        if np.isfinite(share):
            low, high = np.nanpercentile(resampled[name][0], [2.5, 97.5])
            # Resampling few patients, or no errors, gives too narrow an interval. Clopper-Pearson bounds it.
            right, wrong = share * count, (1 - share) * count
            low = min(low, special.betaincinv(right, wrong + 1, 0.025) if right else 0)
            high = max(high, special.betaincinv(right + 1, wrong, 0.975) if wrong else 1)
            figures[name] = Figure(100 * float(share), (100 * float(low), 100 * float(high)))
    return Scores(len(truth), len(names), confusions.sum(axis=0).tolist(), figures)


def _shares(confusion: np.ndarray, labels: tuple[str, ...]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each figure and the count behind it, for one confusion matrix or a stack of them."""
    right = np.diagonal(confusion, axis1=-2, axis2=-1)
    true, called = confusion.sum(axis=-1), confusion.sum(axis=-2)
    total = true.sum(axis=-1)
    with np.errstate(invalid="ignore"):
        recall, precision, f1 = right / true, right / called, 2 * right / (true + called)
    shares = {
        "accuracy": (right.sum(axis=-1) / total, total),
        "balanced_accuracy": (recall.mean(axis=-1), total),
    }
    for number, label in enumerate(labels):
        shares[f"{label}_recall"] = recall[..., number], true[..., number]
        shares[f"{label}_precision"] = precision[..., number], called[..., number]
        shares[f"{label}_f1"] = f1[..., number], true[..., number]
    return shares


def rate_between_slides(flagged: np.ndarray, patients: np.ndarray) -> Rate:
    """The share flagged on a slide not yet seen, as so few counts that their noise is the slides' spread.

    It is the likeliest beta-binomial. Pooled counts would promise every slide the average rate.
    """
    from scipy import optimize  # slow to import, and only training needs it

    patient = np.unique(patients, return_inverse=True)[1]
    hits, cells = np.bincount(patient, flagged), np.bincount(patient)

    def misfit(logit_and_log: np.ndarray) -> float:
        yes, no = np.exp(logit_and_log[1]) * special.expit([logit_and_log[0], -logit_and_log[0]])
        return -(special.betaln(hits + yes, cells - hits + no) - special.betaln(yes, no)).sum()

    # A patient's cells cannot show a spread much below their own counting noise.
    bounds = np.array([(-9, 9), np.log([2, max(2, min(len(flagged), 3 * np.median(cells)))])])
    start = special.logit((hits.sum() + 0.5) / (cells.sum() + 1)), bounds[1].mean()
    logit, log_count = optimize.minimize(misfit, np.clip(start, *bounds.T), bounds=bounds).x
    return Rate(float(special.expit(logit) * np.exp(log_count)), float(np.exp(log_count)))
