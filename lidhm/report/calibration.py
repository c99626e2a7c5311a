"""A calibration's short report."""

from lidhm.calibration.record import Calibration
from lidhm.files.settings import to_plain
from lidhm.report import page, terminal, wording

_WAVELENGTH = (
    "A hologram cannot show its wavelength, and haemoglobin is in proportion to it. If the donor's blood "
    "count gives another mean cell haemoglobin, the rig check says what is wrong."
)


def as_text(calibration: Calibration) -> str:
    headline, meaning = _verdict(calibration)
    rows = [*_key_figures(calibration), *_origin(calibration)]
    remarks = [*calibration.refusals[:1], *_notes(calibration)]
    return terminal.block(f"{calibration.name}: {headline}", meaning, rows, remarks, ())


def as_html(calibration: Calibration) -> str:
    return page.render(
        "calibration.html",
        calibration=calibration,
        verdict=_verdict(calibration),
        key_figures=_key_figures(calibration),
        origin=_origin(calibration),
        notes=_notes(calibration),
        settings=to_plain(calibration.settings),
    )


def _verdict(calibration: Calibration) -> tuple[str, str]:
    if not calibration.refusals:
        return "Donor accepted", "Samples imaged with the same optics can be judged against this donor."
    fallback = " It still serves the source paper's method (--method paper)." if calibration.paper else ""
    return "Donor refused", f"This donor cannot calibrate the default method.{fallback}"


def _key_figures(calibration: Calibration) -> list[tuple[str, str]]:
    return [
        ("Cells counted", f"{calibration.cell_count:,}"),
        (
            "Mean cell haemoglobin",
            f"{calibration.mch_pg:.1f} pg, if the light is {calibration.settings.wavelength_nm:g} nm",
        ),
        ("Focus", f"{calibration.focus_um:,.1f} µm"),
        *(
            [("A detection must exceed", wording.percent(100 * donor.floor.most))]
            if (donor := calibration.donor)
            else []
        ),
    ]


def _origin(calibration: Calibration) -> list[tuple[str, str]]:
    return [
        ("Frames", ", ".join(source.name for source in calibration.sources)),
        ("Optics", wording.optics(calibration.settings)),
        *([("Trained on", donor.origin)] if (donor := calibration.donor) and donor.origin else []),
        *((check.name, check.found) for check in calibration.checks if check.name.startswith("Accuracy")),
        ("Made", f"{calibration.created[:16].replace('T', ' ')} UTC"),
    ]


def _notes(calibration: Calibration) -> list[str]:
    assumed = (sentence for source in calibration.sources for sentence in source.assumptions)
    lines = (
        [wording.SIMULATED_INPUT] if calibration.simulated else [] if calibration.refusals else [_WAVELENGTH]
    )
    return list(dict.fromkeys([*lines, *assumed]))
