"""Right on infected blood, quiet on healthy blood, and silent where it cannot know."""

import dataclasses
from pathlib import Path

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

import lidhm
from lidhm.calibration import store as calibrations
from lidhm.pipeline.judge import build_calibration, judge, keep_calibration

FIRST_FORMAT = Path(__file__).with_name("written-by-0.1.0")


def late_stage_pct(truth):
    """Of the cells that are clear of the edge."""
    truth = truth[np.maximum(abs(truth["x_px"] - 511.5), abs(truth["y_px"] - 511.5)) < 511.5 - 56]
    infected = np.isin(truth["kind"], ["trophozoite", "schizont", "round", "heavy"])
    return 100 * infected.sum() / (infected | np.isin(truth["kind"], ["healthy", "echinocyte", "ring"])).sum()


@pytest.mark.parametrize(
    ("traits", "within"),
    [
        ({"schizonts_pct": 3}, 0.25),
        ({"schizonts_pct": 89}, 0.05),
        ({"schizonts_pct": 100}, 0.03),
        ({"trophozoites_pct": 100}, 0.03),
        ({"round_pct": 89, "ideal_discs": True}, 0.05),
        ({"heavy_pct": 89}, 0.05),
        ({"heavy_pct": 6}, 0.25),
        ({"trophozoites_pct": 60}, 0.1),
        ({"schizonts_pct": 6, "mcv_fl": 65}, 0.25),
    ],
    ids=str,
)
def test_infected_blood_is_detected_at_its_level(lab, traits, within):
    result = judge([lab.field(**traits)], lab.donor())
    assert result.status == "detected"
    assert result.parasitemia_pct == pytest.approx(late_stage_pct(lab.simulated(**traits).truth), rel=within)


@pytest.mark.parametrize(
    "traits",
    [
        {},
        {"mcv_fl": 60},
        {"mcv_fl": 110},
        {"depth_spread_um": 10},
        {"white_cells_pct": 4, "platelets_pct": 30, "dust_pct": 6},
        {"depth_um": 1300, "exposure": 0.4},
    ],
    ids=str,
)
def test_healthy_blood_is_quiet(lab, traits):
    result = judge([lab.field(**traits)], lab.donor())
    assert result.status == "not_detected" and result.parasitemia_pct < 0.4 and result.ci95_pct[1] > 0
    assert result.blood.mch_pg == pytest.approx(0.95 * 0.33 * traits.get("mcv_fl", 90), rel=0.05)
    excluded = result.cells["label"] == "excluded"
    assert (result.cells["reason"][excluded] != "").all() and np.isfinite(
        result.cells["score"][~excluded]
    ).all()


@pytest.mark.parametrize(
    ("traits", "advice"),
    [
        ({"round_pct": 100}, "heavily infected"),
        ({"heavy_pct": 100}, "heavily infected"),
        ({"cells_per_mm2": 0, "beads_per_mm2": 300}, "not blood"),
        ({"beads_per_mm2": 40, "bead_diameter_um": 5.2}, "not blood"),
        ({"crenated_pct": 20}, "crenated, more than the donor"),
        ({"crenated_pct": 15, "heavy_pct": 12}, "Crenated cells hide"),
        ({"elongated_pct": 15}, "abnormal"),
        ({"depth_spread_um": 35}, "settle"),
        ({"stray_light_pct": 20}, "stray light"),
        ({"cells_per_mm2": 150}, "Too few red cells"),
        ({"cells_per_mm2": 10}, "Too few red cells"),
        ({"cells_per_mm2": 2600, "exposure": 0.8, "width_px": 512, "height_px": 512}, "Dilute"),
        ({"sharpen": 1.5, "jpeg_quality": 90}, "processed here and raw there"),
        ({"wavelength_nm": 630}, "630 here and 525 there"),
    ],
    ids=str,
)
def test_what_cannot_be_known_is_withheld_with_advice(lab, traits, advice):
    result = judge([lab.field(**traits)], lab.donor())
    assert (result.status, result.parasitemia_pct, result.ci95_pct) == ("withheld", None, None)
    assert len(result.reasons) == 1 and advice in result.reasons[0]


def test_oval_particles_of_many_sizes_are_not_a_pure_culture(lab, monkeypatch):
    def ovals(kind, whole, scene, rng):
        size = rng.lognormal(0, 0.1, len(whole))
        whole["radius_um"], whole["mass_pg"] = 2.75 * size, 17.5 * size**3
        whole["aspect"] = rng.uniform(1, 1.6, len(whole))

    donor = lab.donor()
    monkeypatch.setattr("lidhm.simulation.objects._other", ovals)
    result = judge([lab.field(cells_per_mm2=0, beads_per_mm2=900, width_px=640, height_px=640)], donor)
    assert result.status == "withheld" and "not blood" in result.reasons[0]


def test_stored_blood_calibrates_and_its_schizonts_are_detected(lab):
    donor = lab.donor(crenated_pct=20)
    assert judge([lab.field(crenated_pct=20)], donor).status == "not_detected"
    result = judge([lab.field(crenated_pct=30, schizonts_pct=5)], donor)
    true_pct = late_stage_pct(lab.simulated(crenated_pct=30, schizonts_pct=5).truth)
    assert result.status == "detected" and result.ci95_pct[0] < true_pct < result.ci95_pct[1]


def test_with_no_donor_the_simulated_reference_serves_only_a_healthy_majority(lab):
    result = judge([lab.field(schizonts_pct=3)], None)
    assert result.status == "detected" and result.calibration.simulated and "simulated" in result.notes[0]
    for traits in ({"schizonts_pct": 89}, {"wavelength_nm": 630}):
        result = judge([lab.field(**traits)], None)
        assert (
            result.status == "withheld"
            and "no calibration" in result.reasons[0]
            and result.cells_counted > 1000
        )
    assert "crenated" in judge([lab.field(crenated_pct=20)], None).reasons[0]
    crowded = lab.field(cells_per_mm2=2600, exposure=0.8, width_px=512, height_px=512)
    assert "Dilute" in judge([crowded], None).reasons[0]


def test_a_simulated_donor_never_judges_a_real_frame(lab):
    field = lab.field(schizonts_pct=3)
    result = judge([dataclasses.replace(field, source=replace(field.source, simulated=False))], lab.donor())
    assert result.status == "withheld" and "is simulated" in result.reasons[0]


@pytest.mark.parametrize(
    "changed",
    [{"threshold_offset_rad": 0.4}, {"threshold_window_px": 9}, {"bandwidth_nm": 10}, {"source_mm": 20}],
    ids=str,
)
def test_a_sample_must_be_measured_as_its_donor_was(lab, changed):
    field = lab.field(schizonts_pct=3)
    result = judge([dataclasses.replace(field, settings=replace(field.settings, **changed))], lab.donor())
    assert result.status == "withheld" and f"{next(iter(changed))} is" in result.reasons[0]


def test_a_threshold_that_loses_light_cells_is_refused_in_a_donor_too(lab):
    donor = lidhm.calibrate(lab.simulated().hologram(), threshold_offset_rad=1.0)
    assert "loses the lightest cells" in donor.refusals[0]


def test_a_dried_film_gives_masses_and_no_number(lab):
    wet, dry = (
        lidhm.analyze(lab.simulated().hologram(), calibration=lab.donor(), mount=mount)
        for mount in ("wet", "dry")
    )
    assert dry.status == "withheld" and "dried film" in dry.reasons[0]
    assert dry.cells["dry_mass_pg"] == pytest.approx(wet.cells["dry_mass_pg"] * 0.2 / 0.43, rel=1e-4)


@pytest.mark.parametrize(
    ("other", "why"), [({"schizonts_pct": 10, "seed": 3}, "infected"), ({"mcv_fl": 60}, "pg")]
)
def test_fields_that_cannot_be_one_sample_are_not_pooled(lab, other, why):
    result = judge([lab.field(seed=7), lab.field(**other)], lab.donor())
    assert (
        result.status == "withheld"
        and "cannot be of one sample" in result.reasons[0]
        and why in result.reasons[0]
    )


def test_a_few_heavy_cells_are_inside_the_interval_detected_or_not(lab):
    for pct in (0.6, 2):
        low, high = judge([lab.field(heavy_pct=pct)], lab.donor()).ci95_pct
        assert low <= late_stage_pct(lab.simulated(heavy_pct=pct).truth) <= high


def test_cropping_a_frame_by_a_pixel_hardly_moves_its_count(lab):
    hologram = lab.simulated(trophozoites_pct=17).hologram()
    whole, cropped = (
        lidhm.analyze(hologram, calibration=lab.donor(), roi=(0, 0, side, side)).parasitemia_pct
        for side in (1024, 1023)
    )
    assert cropped == pytest.approx(whole, abs=0.4)


def test_pooling_adds_fields_but_not_repeats_or_bad_frames(lab):
    first, second = lab.field(), lab.field(seed=7)
    again, blank = lab.field(noise_seed=1, shift_px=(23.4, -11)), lab.field(cells_per_mm2=0)
    one, two, many = (
        judge(fields, lab.donor())
        for fields in ([first], [first, second], [first, again, blank, second, second])
    )
    assert two.cells_counted > 1.8 * one.cells_counted
    five = judge([first, *(lab.field(seed=seed) for seed in range(7, 11))], lab.donor())
    assert five.ci95_pct[1] < 0.6 * one.ci95_pct[1]
    assert (many.cells_counted, many.ci95_pct) == (two.cells_counted, two.ci95_pct)
    assert sum("counted once" in note for note in many.notes) == 2 and "left out" in " ".join(many.notes)


def test_verdicts_move_the_count_and_leave_the_models_word_alone(lab):
    fields = [lab.field(schizonts_pct=3)]
    automatic = judge(fields, lab.donor())
    flagged = automatic.cells["cell"][automatic.cells["label"] == "infected"]
    confirmed, rejected, cleared = (
        judge(fields, lab.donor(), {(0, cell): infected for cell in cells})
        for cells, infected in ((flagged[:18], True), (flagged[:5], False), (flagged, False))
    )
    assert rejected.parasitemia_pct < automatic.parasitemia_pct <= confirmed.parasitemia_pct
    assert (confirmed.cells_confirmed, rejected.cells_rejected, cleared.status) == (18, 5, "not_detected")
    for name in ("label", "probability", "score"):
        np.testing.assert_array_equal(cleared.cells[name], automatic.cells[name])


def test_parasites_per_microlitre_need_a_count_or_a_haematocrit(lab):
    field = lab.field(schizonts_pct=3)
    plain, counted, spun = (
        judge([dataclasses.replace(field, settings=replace(field.settings, **given))], lab.donor())
        for given in ({}, {"red_cells_per_ul": 4e6}, {"haematocrit_pct": 36})
    )
    assert plain.parasites_per_ul is None
    assert counted.parasites_per_ul == pytest.approx(4e4 * plain.parasitemia_pct)
    assert spun.parasites_per_ul == pytest.approx(counted.parasites_per_ul, rel=0.08)  # 36% of 90 fL cells


@pytest.mark.parametrize(
    ("traits", "why"),
    [
        ({"cells_per_mm2": 150}, "too small"),
        ({"cells_per_mm2": 10}, "too small"),
        ({"schizonts_pct": 3}, "looks infected"),
        ({"heavy_pct": 6}, "looks infected"),
        ({"trophozoites_pct": 100}, "not healthy discs"),
        ({"mcv_fl": 60}, "implausible"),
    ],
    ids=str,
)
def test_an_unfit_donor_is_refused_but_serves_the_papers_method(lab, traits, why):
    donor = build_calibration([lab.simulated(**traits).hologram()], "unfit")
    assert why in " ".join(donor.refusals)
    assert "refused" in judge([lab.field()], donor).reasons[0]
    result = lidhm.analyze(lab.simulated().hologram(), calibration=donor, method="paper")
    assert result.status == "withheld" and result.paper.sample.total > 1000


def test_a_refused_donor_is_not_made_active_even_if_none_is(lab):
    assert (
        lidhm.calibrate(lab.simulated(schizonts_pct=3).hologram()).refusals and calibrations.active() is None
    )


def test_a_simulated_donor_does_not_displace_a_real_one(lab):
    real = replace(lab.donor(), name="real", sources=(replace(lab.donor().sources[0], simulated=False),))
    for calibration in (real, lab.donor()):
        calibrations.keep(calibration, None)
    assert calibrations.active_name() == "real"


def test_a_calibration_cannot_become_an_images_sidecar(lab, tmp_path):
    cv2.imwrite(str(tmp_path / "donor.png"), lab.simulated().pixels)
    with pytest.raises(lidhm.LidhmError, match=r"sidecar of donor\.png"):
        lidhm.calibrate(tmp_path / "donor.png", out=tmp_path / "donor.json")
    assert not (tmp_path / "donor.json").exists()


def test_a_calibrations_page_is_never_an_earlier_ones(lab, tmp_path):
    keep_calibration(lab.donor(), tmp_path / "lot.json")
    (tmp_path / "lot.json").unlink()
    lidhm.calibrate(lab.simulated(schizonts_pct=3).hologram(), out=tmp_path / "lot.json")
    assert "Donor refused" in (tmp_path / "lot.json.html").read_text("utf-8")


def test_a_calibration_of_the_first_format_serves_only_the_papers_method(lab):
    old = calibrations.load(FIRST_FORMAT / "calibration.json")
    result = judge([lab.field()], old)
    assert old.outdated and result.status == "withheld" and "Calibrate again" in result.reasons[0]
    by_paper = lidhm.analyze(lab.simulated().hologram(), calibration=old, method="paper")
    assert by_paper.paper.donor.total > 1000 and all(check.passed for check in by_paper.checks)


def test_a_refused_donor_does_not_displace_an_accepted_one(lab):
    good = lidhm.calibrate(lab.simulated(seed=901).hologram(), name="lot")
    bad = lidhm.calibrate(lab.simulated(schizonts_pct=3).hologram(), name="lot")
    assert (good.name, bad.name, calibrations.active()) == ("lot", "lot-2", good)
    assert "Donor refused" in calibrations.report_path(bad, None).read_text("utf-8")
    assert lidhm.analyze(lab.simulated().hologram()).calibration.name == "lot"
