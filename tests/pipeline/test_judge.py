"""Right on infected blood, quiet on healthy blood, and silent where it cannot know."""

import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

import lidhm
from lidhm.calibration import store as calibrations
from lidhm.pipeline.judge import build_calibration, judge


def late_stage_pct(truth):
    infected = np.isin(truth["kind"], ["trophozoite", "schizont", "heavy"])
    return 100 * infected.sum() / (infected | np.isin(truth["kind"], ["healthy", "echinocyte", "ring"])).sum()


@pytest.mark.parametrize(
    ("traits", "within"),
    [
        ({"schizonts_pct": 3}, 0.25),
        ({"schizonts_pct": 89}, 0.05),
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
        ({"trophozoites_pct": 100}, "heavily infected"),
        ({"schizonts_pct": 100}, "heavily infected"),
        ({"heavy_pct": 100}, "heavily infected"),
        ({"cells_per_mm2": 0, "beads_per_mm2": 300}, "not blood"),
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
    assert advice in " ".join(result.reasons)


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


def test_pooling_adds_fields_but_not_repeats_or_bad_frames(lab):
    first, second = lab.field(), lab.field(seed=7)
    again, blank = lab.field(noise_seed=1, shift_px=(23.4, -11)), lab.field(cells_per_mm2=0)
    one, two, many = (
        judge(fields, lab.donor())
        for fields in ([first], [first, second], [first, again, blank, second, second])
    )
    assert two.cells_counted > 1.8 * one.cells_counted and two.ci95_pct[1] < one.ci95_pct[1]
    assert (many.cells_counted, many.ci95_pct) == (two.cells_counted, two.ci95_pct)
    assert sum("counted once" in note for note in many.notes) == 2 and "left out" in " ".join(many.notes)


def test_an_operator_can_reject_flagged_cells(lab):
    fields = [lab.field(schizonts_pct=3)]
    flagged = (cells := judge(fields, lab.donor()).cells)["cell"][cells["label"] == "infected"]
    assert (
        judge(fields, lab.donor(), {(0, cell): False for cell in flagged[:5]}).cells_flagged
        == len(flagged) - 5
    )
    assert judge(fields, lab.donor(), {(0, cell): False for cell in flagged}).status == "not_detected"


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


def test_a_refused_donor_does_not_displace_an_accepted_one(lab):
    good = lidhm.calibrate(lab.simulated(seed=901).hologram(), name="lot")
    bad = lidhm.calibrate(lab.simulated(schizonts_pct=3).hologram(), name="lot")
    assert (good.name, bad.name, calibrations.active()) == ("lot", "lot-2", good)
    assert "Donor refused" in calibrations.report_path(bad, None).read_text("utf-8")
    assert lidhm.analyze(lab.simulated().hologram()).calibration.name == "lot"
