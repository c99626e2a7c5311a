"""The source paper's rules, against the figures that it prints."""

import math

import msgspec
import numpy as np
import pytest

from lidhm.cells.table import FEATURES, new_table
from lidhm.core.errors import CalibrationError
from lidhm.core.settings import Settings
from lidhm.paper import rules as paper


def cells_with(count, **columns):
    cells = new_table(count)
    for name in FEATURES:
        cells[name] = columns.get(name, 1.0)
    return cells


def normal_cells(count, seed):
    random = np.random.default_rng(seed)
    return cells_with(count, **{name: random.normal(10, 1, count) for name in FEATURES})


def specific(result, feature, band="1/e2"):
    return next(rule for rule in result.feature_specific if (rule.feature, rule.band) == (feature, band))


def index_of(phase_rad):
    return 1.34 + phase_rad / (2 * math.pi / 0.525 * 2)


@pytest.mark.parametrize(
    ("feature", "two_sigma", "one_over_e2"),
    [
        ("area_um2", (113.96, 165.56), (121.52, 158.00)),
        ("eccentricity", (0.10, 0.35), (0.13, 0.31)),
        ("extent", (0.71, 0.80), (0.73, 0.79)),
        ("dry_mass_pg", (22.10, 88.61), (31.84, 78.87)),
        ("phase_rad", (0.37, 1.34), (0.51, 1.19)),
        ("refractive_index", (index_of(0.37), index_of(1.34)), (1.36, 1.39)),
    ],
)
def test_table_1_follows_from_one_mean_and_deviation(feature, two_sigma, one_over_e2):
    mean, deviation = np.mean(two_sigma), np.ptp(two_sigma) / 4
    donor = cells_with(2, **{feature: [mean - deviation, mean + deviation]})
    _, result = paper.classify(donor, paper.reference(donor), Settings())
    assert specific(result, feature, "2sigma").limits == pytest.approx(two_sigma, abs=1e-4)
    assert specific(result, feature).limits == pytest.approx(one_over_e2, abs=0.01)


@pytest.mark.parametrize(
    ("anchor", "table_4", "specific_counts", "table_5"),
    [
        ("area_um2", (1972, 897, 174, 901, 16, 9), (1781, 172), (884, 2, 16, 100)),
        ("dry_mass_pg", (1967, 647, 824, 496, 56, 42), (1138, 815), (491, 9, 63, 99)),
        ("phase_rad", (1981, 603, 935, 443, 61, 47), (1028, 925), (425, 10, 69, 98)),
    ],
)
def test_tables_4_and_5(anchor, table_4, specific_counts, table_5):
    reference = paper.reference(cells_with(2, **{anchor: [9, 11]}))
    settings = Settings(paper_anchor=anchor)

    def run(inside, above, below):
        values = np.repeat([10, 20, 1], [inside, above, below])
        return paper.classify(cells_with(values.size, **{anchor: values}), reference, settings)[1]

    features_based = run(*table_4[1:4]).sample
    assert tuple(round(value) for value in msgspec.structs.astuple(features_based)) == table_4
    # The paper counted Table 5's feature-specific columns on another set of cells.
    comparison = paper.compare(specific(run(*specific_counts, 0), anchor).sample, features_based)
    assert tuple(round(value) for value in msgspec.structs.astuple(comparison)) == table_5


def test_the_rule_finds_infection_in_healthy_blood_and_says_so():
    donor = normal_cells(200_000, 1)
    _, result = paper.classify(normal_cells(200_000, 2), paper.reference(donor), Settings())
    for band, expected_pct in ("1/e2", 8.5), ("2sigma", 2.3):
        rule = specific(result, "phase_rad", band)
        assert rule.sample.infected_of_classified_pct == pytest.approx(expected_pct, abs=0.4)
        assert rule.donor.infected_of_classified_pct == pytest.approx(expected_pct, abs=0.4)
    assert result.donor.infected_of_all_pct == pytest.approx(7.9, abs=0.4)


def test_sphericity_is_reversed():
    reference = paper.reference(cells_with(2, sphericity=[0.8, 0.9], extent=[0.8, 0.9]))
    values = [0.1, 0.1, 0.1, 0.85, 0.85, 1.0]
    _, result = paper.classify(cells_with(6, sphericity=values, extent=values), reference, Settings())
    assert msgspec.structs.astuple(specific(result, "sphericity").sample)[1:4] == (2, 3, 1)
    assert msgspec.structs.astuple(specific(result, "extent").sample)[1:4] == (2, 1, 3)


def test_two_steps_label_a_copy_and_leave_excluded_cells_alone():
    # The last donor cell is outside the phase band, so its area does not widen the box.
    donor = cells_with(5, phase_rad=[1, 1.1, 1.2, 1.1, 3], area_um2=[40.1, 45, 50.7, 45, 90])
    cells = cells_with(
        7, phase_rad=[1, 1.2, 1.1, 5, -2, np.nan, 5], area_um2=[40.1, 50.7, 80, 45, 45, 45, 45]
    )
    cells["label"][-1] = "excluded"
    labelled, result = paper.classify(cells, paper.reference(donor), Settings())
    assert labelled["label"].tolist() == [
        *["uninfected"] * 2,
        *["unclassified", "infected", "unclassified", "unclassified", "excluded"],
    ]
    assert result.sample.total == 6
    assert cells["label"][0] == "unclassified"

    labelled, _ = paper.classify(cells, paper.reference(donor), Settings(paper_features=("phase_rad",)))
    assert labelled["label"][2] == "uninfected"


def test_each_variant_counts_the_same_whether_chosen_or_not():
    reference, cells = paper.reference(normal_cells(300, 3)), normal_cells(300, 4)
    rules = paper.classify(cells, reference, Settings())[1].features_based
    assert len(rules) == 8
    for rule in rules:
        labelled, result = paper.classify(
            cells, reference, Settings(paper_band=rule.band, paper_anchor=rule.anchor)
        )
        assert (result.sample, result.donor) == (rule.sample, rule.donor)
        assert np.count_nonzero(labelled["label"] == "infected") == rule.sample.infected


def test_reference_is_stored_exactly_without_unusable_cells():
    donor = normal_cells(50, 5)
    donor["label"][0], donor["extent"][1] = "excluded", np.nan
    stored = msgspec.json.decode(msgspec.json.encode(paper.reference(donor)), type=paper.PaperReference)
    for name in FEATURES:
        assert np.array_equal(stored.cells[name], donor[name][2:])


def test_damaged_reference_is_refused():
    with pytest.raises(msgspec.ValidationError, match="cut short"):
        msgspec.json.decode(b'{"rows": "AAAA"}', type=paper.PaperReference)


def test_no_cells():
    with pytest.raises(CalibrationError, match="No cell"):
        paper.reference(new_table(0))
    _, result = paper.classify(new_table(0), paper.reference(normal_cells(9, 6)), Settings())
    assert result.sample == paper.Counts(0, 0, 0, 0, None, None)
