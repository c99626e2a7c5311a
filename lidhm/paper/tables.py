"""The source paper's five tables, for one donor and one sample."""

from typing import Any

from msgspec.structs import asdict

from lidhm.paper.rules import Counts, PaperResult


def paper_tables(paper: PaperResult) -> dict[str, list[dict[str, Any]]]:
    """The rows of each, by file name."""
    specific = {(rule.band, rule.feature): rule for rule in paper.feature_specific}
    return {
        "table-1-bands.csv": [
            {"band": rule.band, "feature": rule.feature, "low": rule.limits[0], "high": rule.limits[1]}
            | {"donor_inside_pct": 100 * rule.donor.uninfected / rule.donor.total}
            for rule in paper.feature_specific
        ],
        "table-2-boxes.csv": [
            {"band": rule.band, "anchor": rule.anchor, "feature": name, "min": least, "max": greatest}
            | {"donor_inside_pct": rule.donor_inside_pct[name], "selected": name in paper.features}
            for rule in paper.features_based
            for name, (least, greatest) in rule.box.items()
        ],
        "table-3-feature-specific.csv": [
            {"band": rule.band, "feature": rule.feature}
            | _without_noise(rule.sample)
            | {"noise": rule.sample.unclassified, "donor_infected_pct": rule.donor.infected_of_classified_pct}
            for rule in paper.feature_specific
        ],
        "table-4-features-based.csv": [
            {"band": rule.band, "anchor": rule.anchor, **asdict(rule.sample)}
            | {f"donor_{key}": value for key, value in asdict(rule.donor).items() if key.endswith("_pct")}
            for rule in paper.features_based
        ],
        "table-5-comparison.csv": [
            {"band": rule.band, "anchor": rule.anchor}
            | _classified("specific", specific[rule.band, rule.anchor].sample)
            | _classified("features_based", rule.sample)
            | asdict(rule.comparison)
            for rule in paper.features_based
        ],
    }


def _without_noise(counts: Counts) -> dict[str, Any]:
    return {
        "total": counts.total - counts.unclassified,
        "uninfected": counts.uninfected,
        "infected": counts.infected,
        "infected_pct": counts.infected_of_classified_pct,
    }


def _classified(rule: str, counts: Counts) -> dict[str, Any]:
    return {f"{rule}_uninfected": counts.uninfected, f"{rule}_infected": counts.infected}
