"""Every setting of an analysis, with its unit and its limits. The defaults are the source paper's rig."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Bayer = Literal["BGGR", "RGGB", "GRBG", "GBRG", "none"]
Method = Literal["default", "paper"]
Band = Literal["1/e2", "2sigma"]
Anchor = Literal["phase_rad", "area_um2", "dry_mass_pg", "refractive_index"]
Feature = Literal[
    "area_um2", "eccentricity", "extent", "sphericity", "dry_mass_pg", "refractive_index", "phase_rad"
]
Depth = Annotated[float, Meta(ge=5, le=500_000)]
Pixels = Annotated[int, Meta(ge=0)]


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One flat table: a key is the same in a rig profile, a sidecar, an option and `result.json`."""

    # The rig.
    wavelength_nm: Annotated[
        float, Meta(ge=200, le=2000, description="Centre wavelength of the light, in nm")
    ] = 525.0
    bandwidth_nm: Annotated[
        float, Meta(ge=0, le=150, description="Full width of its spectrum at half maximum, in nm")
    ] = 32.0
    pixel_um: Annotated[float, Meta(ge=0.05, le=30, description="Pixel pitch of the sensor, in µm")] = 1.55
    source_mm: Annotated[
        float, Meta(ge=1, description="From the pinhole to the sensor, in mm; inf for a plane wave")
    ] = 100.0
    medium_index: Annotated[
        float, Meta(ge=1, le=2, description="Refractive index of the gap between sample and sensor")
    ] = 1.0

    # The sensor. None means: work it out from the file.
    bayer: Annotated[Bayer | None, Meta(description="Colour order of a raw mosaic, or none")] = None
    black_level: Annotated[Annotated[float, Meta(ge=0)] | None, Meta(description="Counts in the dark")] = None
    white_level: Annotated[
        Annotated[float, Meta(gt=0)] | None, Meta(description="Counts at which a pixel saturates")
    ] = None

    # Where to look.
    z_range_um: Annotated[
        tuple[Depth, Depth], Meta(description="Least and greatest depth to search for the sample, in µm")
    ] = (300.0, 3000.0)
    z_um: Annotated[Depth | None, Meta(description="Depth of the sample, in µm; skips the search")] = None
    roi: Annotated[
        tuple[Pixels, Pixels, Pixels, Pixels] | None,
        Meta(description="Analyse only this region: x, y, width and height in sensor pixels"),
    ] = None

    # The cells.
    method: Annotated[Method, Meta(description="lidhm's own method, or the source paper's")] = "default"
    mount: Annotated[
        Literal["wet", "dry"], Meta(description="Cells in liquid, or a dried film, which gives only masses")
    ] = "wet"
    alpha_ml_per_g: Annotated[
        float, Meta(ge=0.1, le=0.3, description="Refractive increment of dry mass, in mL/g")
    ] = 0.2
    thickness_um: Annotated[
        float, Meta(ge=0.5, le=20, description="Cell thickness that turns phase into an index, in µm")
    ] = 2.0
    diluent_index: Annotated[
        float, Meta(ge=1, le=1.6, description="Refractive index of the liquid around the cells")
    ] = 1.34
    phase_statistic: Annotated[Literal["mean", "peak"], Meta(description="Which phase stands for a cell")] = (
        "mean"
    )
    red_cells_per_ul: Annotated[
        Annotated[float, Meta(ge=1000, le=1.5e7)] | None,
        Meta(description="Red cells per µL of the undiluted sample, to report parasites per µL"),
    ] = None
    haematocrit_pct: Annotated[
        Annotated[float, Meta(ge=1, le=80)] | None,
        Meta(description="Haematocrit of the undiluted sample, in %, in place of a red-cell count"),
    ] = None

    # Constants that the source paper leaves open.
    pcof_window_px: Annotated[
        int, Meta(ge=3, le=51, description="Window of the support mask's phase variance, in pixels")
    ] = 5
    pcof_factor: Annotated[
        float, Meta(gt=0, le=1000, description="The support is where variance exceeds this times its median")
    ] = 5.0
    threshold_window_px: Annotated[
        int, Meta(ge=5, le=201, description="Window of the adaptive threshold, in pixels")
    ] = 25
    threshold_offset_rad: Annotated[
        float, Meta(gt=0, le=3, description="A cell stands this far above the window's mean phase, in rad")
    ] = 0.3
    overlap_area_ratio: Annotated[
        float, Meta(gt=1, le=10, description="Paper method: an area over this times the median is an overlap")
    ] = 1.8
    paper_band: Annotated[Band, Meta(description="Paper method: the healthy band")] = "1/e2"
    paper_anchor: Annotated[Anchor, Meta(description="Paper method: the feature that decides")] = "phase_rad"
    paper_features: Annotated[
        tuple[Feature, ...], Meta(min_length=1, description="Paper method: the features of the healthy box")
    ] = ("area_um2", "eccentricity", "extent", "sphericity", "dry_mass_pg", "phase_rad")
