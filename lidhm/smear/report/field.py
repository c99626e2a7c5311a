"""What `lidhm smear field` writes and prints."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from lidhm import __version__
from lidhm.counting.parasitemia import Parasitemia
from lidhm.files import stored
from lidhm.files.tables import csv_text
from lidhm.report import page, wording
from lidhm.report.smear_counts import CAUTIONS, HEADLINES, STAGE_NAMES, Share, SmearCounts, meaning
from lidhm.report.summary import Summary
from lidhm.smear.counting import GROUPS
from lidhm.smear.field import LEFT_OUT, SmearResult, is_confirmed
from lidhm.smear.kinds import INFECTED
from lidhm.smear.report import pictures, tables

if TYPE_CHECKING:
    from lidhm.smear.model import Model

FORMAT_VERSION = 1
SHOWN_PHOTOS = 12
SHOWN_FLAGGED = 300


def write(result: SmearResult, folder: Path, model: "Model | None" = None, name: str = "") -> None:
    """result.json, cells.csv and report.html. With the `model`, the report shows where it looked."""
    summary = as_dict(result)
    (folder / "result.json").write_bytes(stored.encode(summary))
    (folder / "cells.csv").write_bytes(csv_text(tables.cells(result)).encode(errors="replace"))

    candidates = sorted(
        (
            (one, photograph.path)
            for photograph in result.photographs
            for one in photograph.readings
            if one.closeup
        ),
        key=lambda candidate: -candidate[0].probability,
    )
    flagged = [candidate for candidate in candidates if candidate[0].label == INFECTED]
    others = [
        (one, path)
        for one, path in candidates
        if one.label != INFECTED and not (result.count and one.excluded_as == LEFT_OUT)
    ]
    html = page.render(
        "smear_field.html",
        result=result,
        name=name,
        summary=summary,
        figure=result.count and _share(result.count.total).words()["parasitemia"],
        per_ul=_rounded,
        headline=HEADLINES[result.status],
        meaning=_meaning(result),
        cautions=CAUTIONS,
        stages=_stage_rows(result),
        gallery=[
            pictures.candidate(*cell, model if rank < pictures.EXPLAINED else None)
            for rank, cell in enumerate(flagged[:SHOWN_FLAGGED])
        ],
        doubtful=[pictures.candidate(*cell) for cell in others[: pictures.GALLERY]],
        photos=[pictures.marked(photograph) for photograph in result.photographs[:SHOWN_PHOTOS]],
    )
    (folder / "report.html").write_bytes(html.encode(errors="replace"))


def as_dict(result: SmearResult) -> dict[str, Any]:
    count, readings = result.count, result.readings
    flagged = [reading for reading in readings if reading.label == INFECTED]
    confirmed = sum(map(is_confirmed, readings))
    shares: dict[str, Any] = {}
    for name in GROUPS:
        share = count.groups.get(name) if count else None
        shares[f"{name}_pct"], shares[f"{name}_ci95_pct"] = _scaled(share, 100)
        shares[f"{name}_per_ul"], shares[f"{name}_ci95_per_ul"] = _scaled(share, result.red_cells_per_ul)
    total = count.total if count else None
    return {
        "format_version": FORMAT_VERSION,
        "lidhm_version": __version__,
        "status": result.status,
        "reasons": result.reasons,
        **dict(zip(("parasitemia_pct", "ci95_pct"), _scaled(total, 100), strict=True)),
        **dict(
            zip(("parasites_per_ul", "ci95_per_ul"), _scaled(total, result.red_cells_per_ul), strict=True)
        ),
        "red_cells_per_ul": result.red_cells_per_ul,
        "cells_counted": sum(not reading.excluded_as for reading in readings),
        "cells_flagged": len(flagged),
        "cells_flagged_by_stage": {
            stage: sum(one.stage == stage for one in flagged) for stage in result.model.stages
        },
        "cells_confirmed": confirmed,
        "cells_rejected": sum(bool(reading.verdict) for reading in readings) - confirmed,
        **shares,
        "notes": result.notes,
        "cautions": CAUTIONS,
        "checks": result.checks,
        "photographs": [
            {"file": str(one.path), "used": not one.problems, "checks": one.checks}
            for one in result.photographs
        ],
        "model": {
            "name": result.model.name,
            "sha256": result.model.sha256,
            "counting": result.model.card.counting,
        },
    }


def summary_of(result: SmearResult) -> Summary:
    """As a record keeps it."""
    figures, count = stored.plain(as_dict(result)), result.count
    shared = {name: figures[name] for name in Summary.__struct_fields__ if name in figures}
    counts = SmearCounts(
        result.model.name,
        _share(count.total) if count else None,
        {name: _share(each) for name, each in count.groups.items()} if count else {},
    )
    used = sum(not each.problems for each in result.photographs)
    brief = msgspec.convert(shared | {"fields": len(result.photographs), "fields_counted": used}, Summary)
    return msgspec.structs.replace(brief, smear=counts)


def as_text(result: SmearResult) -> str:
    lines, summary = [f"{HEADLINES[result.status]}. {_meaning(result)}"], as_dict(result)
    if result.count:
        lines.append(f"Parasitemia: {_figure(result.count.total, result.red_cells_per_ul)}")
        lines += [f"  {name + ':':16}{figure}" for name, _, figure in _stage_rows(result)]
        lines.append(f"Flagged: {summary['cells_flagged']:,} of {summary['cells_counted']:,} red cells")
    if summary["cells_confirmed"] or summary["cells_rejected"]:
        lines.append(
            f"By eye: {summary['cells_confirmed']:,} confirmed, {summary['cells_rejected']:,} rejected"
        )
    return "\n".join([*lines, *(f"- {line}" for line in (*result.reasons, *result.notes)), "", *CAUTIONS])


def _meaning(result: SmearResult) -> str:
    return meaning(result.status, sum(map(is_confirmed, result.readings)), bool(result.count))


def _share(share: Parasitemia) -> Share:
    return Share(share.detected, float(100 * share.best), (float(100 * share.low), float(100 * share.high)))


def _scaled(
    share: Parasitemia | None, scale: float | None
) -> tuple[float | None, tuple[float, float] | None]:
    if share is None or scale is None:
        return None, None
    return scale * share.best, (scale * share.low, scale * share.high)


def _figure(share: Parasitemia, red_cells_per_ul: float | None) -> str:
    ci95_pct = 100 * share.low, 100 * share.high
    text = (
        wording.parasitemia(100 * share.best, ci95_pct)
        if share.detected
        else f"{wording.interval(ci95_pct)} (95% interval)"
    )
    if red_cells_per_ul is None:
        return text
    best, low, high = (_rounded(red_cells_per_ul * value) for value in (share.best, share.low, share.high))
    return f"{text}; {best} per µL ({low} to {high})" if share.detected else f"{text}; {low} to {high} per µL"


def _rounded(count: float) -> str:
    """To three figures, such as 61,400."""
    return f"{float(f'{count:.3g}'):,.0f}"


def _stage_rows(result: SmearResult) -> list[tuple[str, int, str]]:
    """Each row's name, flagged cells and figure. With nothing detected, stages would only be noise."""
    if not (result.count and result.count.groups and result.count.total.detected):
        return []
    stages = [one.stage for one in result.readings if one.label == INFECTED]
    return [
        (
            name,
            sum(stage in GROUPS[key] for stage in stages),
            _figure(result.count.groups[key], result.red_cells_per_ul),
        )
        for key, name in STAGE_NAMES.items()
    ]
