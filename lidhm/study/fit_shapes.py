"""Fitting a shape to each measured cell: `python -m lidhm.study.fit_shapes TABLE.csv`.

TABLE.csv is the table of Park et al. 2016, with a column `stage`. The fit never sees a cell's stage.
"""

import csv
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from lidhm.simulation import measured
from lidhm.simulation.descriptors import describe, paths_nm
from lidhm.simulation.parts import ALPHA_UM3_PER_PG, OBJECT

_STAGES = {
    "uninfected": "healthy",
    "early trophozoite": "early",
    "late trophozoite": "late",
    "schizont": "schizont",
}
_CREDIT = "# Fitted by lidhm.study.fit_shapes to cells measured by Park et al. 2016, PLoS ONE 11:e0163045."

# How far each descriptor may be out: a constant, and a share of its distance from a value.
_TOLERANCE = {
    "Area": (0, 0.015, 0),
    "Major Axis Length": (0, 0.01, 0),
    "Minor Axis length": (0, 0.01, 0),
    "Max OPL": (0, 0.02, 0),
    "Median OPL": (1, 0.02, 0),
    "Std OPL": (0, 0.015, 0),
    "Skewness": (0.04, 0.02, 0),
    "Kurtosis": (0, 0.03, 0),
    "IQR OPL": (0, 0.03, 0),
    "Upper quartile OPL": (0, 0.015, 0),
    "Centroid vs. center of mass": (0.015, 0.04, 0),
    "Max gradient": (0, 0.04, 0),
    "Mean gradient": (0, 0.03, 0),
    "Upper quartile gradient": (0, 0.03, 0),
    "Min symmetry": (0.002, 0.05, 1),
    "Mean symmetry": (0.002, 0.05, 1),
}
# A plain disc. What the descriptors leave open stays near it, within these shares of each number's range.
_PLAIN = np.array([4, 1, 0.2, 1, 0.2, 0, 0, 0, 0, 0.6, 1.3, 0.6, 0, 0, 1, 0.3, 0])
_LEEWAY = np.array([9, 9, 0.6, 0.4, 0.4, 0.2, 0.2, 0.2, 0.3, 0.3, 0.3, 0.4, 1, 0.3, 0.3, 0.4, 1])
_STARTS, _GOOD_COST = 3, 6.0
_STEP = 0.008  # of a number's range; the outline's pixels make finer differences rough


def fit(row: Mapping[str, float], rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The shape that matches one row of the table best, by regularised least squares, and its cost."""
    low, high = np.transpose(list(measured.LIMITS.values())[:-1])
    mass_pg = row["Optical volume"] / ALPHA_UM3_PER_PG
    plain = (_PLAIN - low) / (high - low)

    def shapes(scaled: np.ndarray) -> np.ndarray:
        return np.c_[low + scaled * (high - low), np.full(len(scaled), mass_pg)]

    def residuals(scaled: np.ndarray) -> np.ndarray:
        objects = np.zeros(len(scaled), OBJECT)
        objects["parts"] = measured.as_parts(shapes(scaled), 0.4)  # off the grid's own axes
        found = describe(paths_nm(objects))
        misses = [
            (found[name] - row[name]) / (constant + share * abs(row[name] - origin))
            for name, (constant, share, origin) in _TOLERANCE.items()
        ]
        return np.c_[np.transpose(misses), (scaled - plain) / _LEEWAY]

    def jacobian(scaled: np.ndarray) -> np.ndarray:
        around = residuals(np.vstack([scaled, scaled + _STEP * np.eye(len(scaled))]))
        return (around[1:] - around[0]).T / _STEP

    fits: list[OptimizeResult] = []
    while len(fits) < _STARTS and all(each.cost > _GOOD_COST for each in fits):
        start = dict(zip(measured.LIMITS, _PLAIN, strict=False)) | {
            "radius_um": np.sqrt(row["Area"] / np.pi) - 0.4,
            "aspect": row["Major Axis Length"] / row["Minor Axis length"],
            "body_share": min(0.7, rng.uniform(0.5, 2) * (1 - row["Min symmetry"])),
            "body_turn_rad": rng.uniform(-1.5, 1.5),
            "grain_share": 0.1 * (1 - row["Min symmetry"]),
            "grain_turn_rad": rng.uniform(-2.5, 2.5),
        }
        scaled = np.clip((np.array(list(start.values())) - low) / (high - low), 0.01, 0.99)
        fits.append(
            least_squares(lambda x: residuals(x[None])[0], scaled, jacobian, (0, 1), ftol=0.01, max_nfev=25)
        )
    best = min(fits, key=lambda each: each.cost)
    return shapes(best.x[None])[0], best.cost


def main(table: Path) -> None:
    rng, lines, costs = np.random.default_rng(0), [_CREDIT, ",".join(["stage", *measured.LIMITS])], []
    with table.open(newline="") as file:
        for row in csv.DictReader(file):
            stage = _STAGES[row.pop("stage")]
            shape, cost = fit({name: float(value) for name, value in row.items()}, rng)
            lines.append(",".join([stage, *(f"{value:.3f}" for value in shape)]))
            costs.append(cost)
    measured.TABLE.write_text("\n".join([*lines, ""]))
    print(f"Fitted {len(costs)} cells. Median cost {np.median(costs):.1f}, worst {max(costs):.1f}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
