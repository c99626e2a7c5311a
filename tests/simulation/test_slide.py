"""The objects, and how they are laid out."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from lidhm.simulation import Scene, objects, parts, slide

AXIS_UM = np.arange(-64, 65, dtype=np.float32) / 5


def made(kind, count=4000, **fields):
    return objects.make(kind, count, Scene(**fields), np.random.default_rng(0))


def mass_pg(things):
    return things["parts"]["mass_pg"].sum(axis=1)


def diameter_um(things):
    return 2 * things["parts"]["radius_um"][:, 0]


@pytest.mark.parametrize(
    "kind",
    [
        *objects.IMAGINED,
        *objects.MEASURED,
        "irregular",
        "lumpy",
        "small",
        "ghost",
        "fragment",
        "pigment",
        "merozoite",
        "doublet",
        "white",
        "platelet",
        "dust",
        "bead",
    ],
)
def test_what_is_drawn_has_its_mass_and_stays_within_its_reach(kind):
    things = made(kind, 40)
    mass, _ = parts.draw(things, AXIS_UM)
    assert mass.sum(axis=(1, 2)) / 25 == pytest.approx(mass_pg(things), rel=1e-3)
    assert mass.min() == 0
    assert not mass[np.hypot(AXIS_UM, AXIS_UM[:, None]) > parts.reach_um(things)[:, None, None]].any()


def test_healthy_cells_have_the_usual_indices():
    assert mass_pg(made("healthy")).mean() == pytest.approx(90 * 0.33, rel=0.01)
    cells = made("healthy", ideal_discs=True)
    assert mass_pg(cells).mean() == pytest.approx(90 * 0.33, rel=0.01)
    assert mass_pg(cells).std() / mass_pg(cells).mean() == pytest.approx(np.hypot(0.11, 0.04), rel=0.05)
    assert diameter_um(cells).mean() == pytest.approx(7.7, rel=0.01)
    assert diameter_um(cells).std() / diameter_um(cells).mean() == pytest.approx(0.055, rel=0.05)
    assert diameter_um(made("disc", mcv_fl=60)) == pytest.approx(diameter_um(cells) * np.cbrt(60 / 90))


def test_the_disc_is_that_of_evans_and_fung_and_absorbs_by_beers_law():
    cell = made("disc", 1)
    disc = cell["parts"][:, 0]
    density = 0.33  # pg/fL
    disc["absorbance_um2"] *= 94 * density / disc["mass_pg"]
    disc["radius_um"], disc["aspect"], disc["dimple"], disc["mass_pg"] = 3.91, 1, 1, 94 * density
    mass, attenuation = parts.draw(cell, AXIS_UM)
    thickness_um = mass[0] / density
    assert (thickness_um[64, 64], thickness_um.max()) == pytest.approx((0.81, 2.58), rel=0.015)
    optical_density = 31_000 * (330 / 64_500) * thickness_um.max() * 1e-4
    assert np.exp(-2 * attenuation.max()) == pytest.approx(10**-optical_density, rel=1e-4)


def test_round_schizonts_are_light_and_small_and_mostly_pass_pi():
    schizonts, healthy = made("round"), made("disc")
    assert mass_pg(schizonts).mean() / mass_pg(healthy).mean() == pytest.approx(0.65, rel=0.02)
    assert diameter_um(schizonts).mean() / diameter_um(healthy).mean() == pytest.approx(0.835, rel=0.02)
    peaks = parts.draw(schizonts[:200], AXIS_UM)[0].max(axis=(1, 2)) * 2 * np.pi / 0.525 * 0.2
    assert np.mean(peaks > np.pi) > 0.75


def test_kinds_come_in_the_shares_asked_for():
    scene = Scene(cells_per_mm2=1000, schizonts_pct=20, rings_pct=5, crenated_pct=40)
    kinds = slide.sample(scene, 0, np.random.default_rng(0))["kind"]
    cells = 1000 * 4056 * 3040 * (1.55e-3 * 0.99) ** 2
    for kind, share in {
        "schizont": 0.2,
        "ring": 0.05,
        "echinocyte": 0.3,
        "healthy": 0.75 * (0.6 - 0.022),
        "tilted": 0.75 * 0.005,
        "merozoite": 0.2 * 0.02 * 16,
        "doublet": 0.01,
    }.items():
        assert abs(np.sum(kinds == kind) - share * cells) < 4 * np.sqrt(share * cells)


def test_crowded_objects_touch_but_do_not_overlap():
    scene = Scene(width_px=400, height_px=400, cells_per_mm2=5000)
    things = slide.sample(scene, 0, np.random.default_rng(0))
    one, other = np.triu_indices(len(things), 1)
    reach_um = parts.reach_um(things)
    distances_um = pdist(np.column_stack([things["x_px"], things["y_px"]])) * scene.sample_pixel_um
    assert -1e-5 < (distances_um - reach_um[one] - reach_um[other]).min() < 0.1


def test_depth_follows_the_tilt_and_the_spread():
    scene = Scene(tilt_um_per_mm=(8, -5), depth_spread_um=30)
    things = slide.sample(scene, 0, np.random.default_rng(0))
    x_mm, y_mm = (things["x_px"] - 2027.5) * 1.5345e-3, (things["y_px"] - 1519.5) * 1.5345e-3
    off_plane_um = things["z_um"] - (1000 + 8 * x_mm - 5 * y_mm)
    assert (off_plane_um.mean(), off_plane_um.std()) == pytest.approx((0, 30), abs=1)
