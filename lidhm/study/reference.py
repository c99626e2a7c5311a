"""Rebuilding the built-in reference from the simulator: `python -m lidhm.study.reference FILE`."""

import sys

import numpy as np
from msgspec.structs import replace

from lidhm.calibration.record import Calibration
from lidhm.counting.model import CellModel, Cloud, Kind, Role, fit_direction, vectors, younger
from lidhm.files import output, stored
from lidhm.pipeline.judge import build_calibration
from lidhm.simulation import Scene, simulate
from lidhm.study.observe import Observed, as_nominal, observe

SEEDS = range(1_000_000, 1_000_040)
"""Nothing else may use these, so that no figure is measured on what was fitted."""

_ROLES: dict[str, Role] = {
    "trophozoite": "infected",
    "schizont": "infected",
    "heavy": "round",
    "echinocyte": "round",
    "white": "white",
    "doublet": "doublet",
}
# Each is fitted on the kind that lies nearest to healthy cells; schizonts lie far beyond the first.
_DIRECTIONS = {"depleted": "trophozoite", "loaded": "heavy"}
_DONORS = 4


def scenes() -> list[Scene]:
    """Mixed samples from many people, on rigs that differ as real ones would."""
    random = np.random.default_rng(SEEDS[0])
    return [
        Scene(
            seed=seed,
            width_px=1536,
            height_px=1536,
            cells_per_mm2=random.uniform(200, 800),
            mcv_fl=random.uniform(60, 112),
            mchc_g_per_dl=random.uniform(29, 37),
            depth_um=random.uniform(800, 1500),
            depth_spread_um=random.uniform(0, 8),
            wavelength_nm=random.uniform(518, 532),
            bandwidth_nm=random.uniform(26, 42),
            exposure=random.uniform(0.4, 1.4),
            trophozoites_pct=16,
            schizonts_pct=10,
            heavy_pct=12,
            crenated_pct=16,
            white_cells_pct=4,
            doublets_pct=4,
        )
        for seed in SEEDS[_DONORS:]
    ]


def fit_model(fields: list[Observed]) -> CellModel:
    """Each kind's cloud relative to the healthy cells of its own field."""
    centres, points, kinds = [], [], []
    for field in fields:
        usable = field.measurement.cells["label"] != "excluded"
        found, kind = vectors(field.measurement.cells[usable]), field.kinds[usable]
        centres.append(found[kind == "healthy"].mean(axis=0))
        points.append(found - centres[-1])
        kinds.append(kind)
    relative, kind = np.vstack(points), np.concatenate(kinds)
    healthy, donors = relative[kind == "healthy"], Cloud.of(np.array(centres))
    clouds = {name: Kind(role, Cloud.of(relative[kind == name])) for name, role in _ROLES.items()}
    return CellModel(
        origin="simulated cells",
        healthy=Cloud(donors.centre, Cloud.of(healthy).covariance),
        between_donors=donors.covariance,
        kinds=clouds | {"younger": younger(clouds["trophozoite"].cloud, healthy)},
        directions={name: fit_direction(healthy, relative[kind == k]) for name, k in _DIRECTIONS.items()},
    )


def build() -> Calibration:
    model = fit_model([observe(scene)["default"] for scene in scenes()])
    donors = (as_nominal(simulate(Scene(seed=seed)).hologram()) for seed in SEEDS[:_DONORS])
    calibration = build_calibration(donors, "built-in reference", model=model)
    assert calibration.donor and not calibration.refusals
    # The paper's limits and any training must come from a real donor, so the cells are left out.
    return replace(calibration, paper=None, donor=replace(calibration.donor, cells=b""))


if __name__ == "__main__":
    output.write_atomic(sys.argv[1], stored.encode(build()))
