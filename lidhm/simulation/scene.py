"""What to simulate: the sample, the rig and the exposure. The defaults are the source paper's rig."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from lidhm.core.errors import SettingError

Seed = Annotated[int, Meta(ge=0)]
Side = Annotated[int, Meta(ge=32, le=8192)]
Percent = Annotated[float, Meta(ge=0, le=100)]
Slope = Annotated[float, Meta(ge=-30, le=30)]
Shift = Annotated[float, Meta(ge=-256, le=256)]


class Scene(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The same scene always gives the same pixels."""

    seed: Annotated[Seed, Meta(description="Chooses the objects on the slide")] = 0
    noise_seed: Annotated[Seed, Meta(description="Change it to expose the same field again")] = 0
    rig_seed: Annotated[Seed, Meta(description="Chooses the shading, pixel gains and dust on the sensor")] = 0
    width_px: Annotated[Side, Meta(description="Width of the frame, in pixels")] = 4056
    height_px: Annotated[Side, Meta(description="Height of the frame, in pixels")] = 3040

    # The sample.
    cells_per_mm2: Annotated[
        float, Meta(ge=0, le=5000, description="Single red cells per mm²; 0 for a blank frame")
    ] = 250.0
    mcv_fl: Annotated[float, Meta(ge=40, le=150, description="Mean red-cell volume, in fL")] = 90.0
    mchc_g_per_dl: Annotated[
        float, Meta(ge=20, le=45, description="Mean haemoglobin concentration in a cell, in g/dL")
    ] = 33.0
    cell_width: Annotated[
        float,
        Meta(ge=0.7, le=1.4, description="Width of a red cell, relative to the usual one for its volume"),
    ] = 1.0
    ideal_discs: Annotated[
        bool, Meta(description="Draw healthy cells as the disc of Evans and Fung, not as measured ones")
    ] = False
    rings_pct: Annotated[Percent, Meta(description="Ring stages, in % of single red cells")] = 0.0
    trophozoites_pct: Annotated[Percent, Meta(description="Trophozoites, in % of single red cells")] = 0.0
    schizonts_pct: Annotated[Percent, Meta(description="Schizonts, in % of single red cells")] = 0.0
    round_pct: Annotated[
        Percent, Meta(description="Infected cells that are light and evenly round, in % of single red cells")
    ] = 0.0
    heavy_pct: Annotated[
        Percent, Meta(description="Infected cells that gained mass, in % of single red cells")
    ] = 0.0
    crenated_pct: Annotated[Percent, Meta(description="Echinocytes, in % of uninfected red cells")] = 0.2
    elongated_pct: Annotated[Percent, Meta(description="Sickle-like cells, in % of uninfected ones")] = 0.0
    small_pct: Annotated[Percent, Meta(description="Small, even discs, in % of uninfected red cells")] = 0.3
    irregular_pct: Annotated[
        Percent, Meta(description="Cells that vary more than measured ones, in % of uninfected red cells")
    ] = 1.0
    lumpy_pct: Annotated[
        Percent, Meta(description="Lopsided cells of full mass, in % of uninfected ones")
    ] = 0.1
    tilted_pct: Annotated[
        Percent, Meta(description="Cells that lean or stand on edge, in % of uninfected ones")
    ] = 0.5
    cupped_pct: Annotated[Percent, Meta(description="Cup-shaped cells, in % of uninfected ones")] = 0.3
    debris_pct: Annotated[Percent, Meta(description="Ghosts and fragments per 100 single red cells")] = 0.4
    burst_pct: Annotated[
        Percent, Meta(description="Burst schizonts, as free pigment and merozoites, per 100 whole ones")
    ] = 2.0
    doublets_pct: Annotated[Percent, Meta(description="Overlapping pairs per 100 single red cells")] = 1.0
    white_cells_pct: Annotated[Percent, Meta(description="White cells per 100 single red cells")] = 0.2
    platelets_pct: Annotated[Percent, Meta(description="Platelets per 100 single red cells")] = 5.0
    dust_pct: Annotated[Percent, Meta(description="Specks in the sample per 100 single red cells")] = 0.5
    beads_per_mm2: Annotated[float, Meta(ge=0, le=5000, description="Clear beads per mm²")] = 0.0
    bead_diameter_um: Annotated[float, Meta(ge=1, le=30, description="Diameter of a bead, in µm")] = 6.0
    bead_index_step: Annotated[
        float, Meta(gt=0, le=0.3, description="Refractive index of a bead less that of the liquid")
    ] = 0.05

    # Where the slide lies.
    depth_um: Annotated[
        float, Meta(ge=100, le=10_000, description="From the sample to the sensor at the centre, in µm")
    ] = 1000.0
    tilt_um_per_mm: Annotated[
        tuple[Slope, Slope], Meta(description="Change of depth along x and along y, in µm per mm")
    ] = (0.0, 0.0)
    depth_spread_um: Annotated[
        float, Meta(ge=0, le=100, description="Standard deviation of depth among unsettled cells, in µm")
    ] = 0.0
    shift_px: Annotated[
        tuple[Shift, Shift], Meta(description="Move the slide along x and along y, in pixels")
    ] = (0.0, 0.0)

    # The rig.
    wavelength_nm: Annotated[
        float, Meta(ge=380, le=800, description="Centre wavelength of the light, in nm")
    ] = 525.0
    bandwidth_nm: Annotated[
        float, Meta(ge=0, le=100, description="Full width of its spectrum at half maximum, in nm")
    ] = 32.0
    pixel_um: Annotated[float, Meta(ge=0.8, le=6, description="Pixel pitch of the sensor, in µm")] = 1.55
    source_mm: Annotated[
        float, Meta(ge=20, description="From the pinhole to the sensor, in mm; inf for a plane wave")
    ] = 100.0
    pinhole_um: Annotated[float, Meta(ge=0, le=1000, description="Diameter of the pinhole, in µm")] = 50.0
    shading_pct: Annotated[
        float, Meta(ge=0, le=80, description="Fall of the light towards the corners, in %")
    ] = 15.0
    stray_light_pct: Annotated[Percent, Meta(description="Light that carries no hologram, in % of all")] = 0.0
    glare_pct: Annotated[
        Percent, Meta(description="Light that the sensor's glass spreads into a veil, in % of all")
    ] = 0.0
    crosstalk_pct: Annotated[
        float, Meta(ge=0, le=80, description="A pixel's light that goes to its four neighbours, in %")
    ] = 0.0
    flicker_pct: Annotated[
        float, Meta(ge=0, le=50, description="Amplitude of bright and dark bands of rows, in %")
    ] = 0.0
    sensor_dust_per_mm2: Annotated[
        float, Meta(ge=0, le=1000, description="Specks per mm² on the sensor's cover glass")
    ] = 0.0

    # The camera.
    exposure: Annotated[
        float, Meta(ge=0, le=100, description="Relative exposure: 1 gives 1,600 of 3,839 counts")
    ] = 1.0
    monochrome: Annotated[bool, Meta(description="A sensor with no colour filters")] = False
    processed: Annotated[bool, Meta(description="8-bit sRGB, as a camera application saves it")] = False
    sharpen: Annotated[
        float, Meta(ge=0, le=5, description="Strength of the application's sharpening; implies processed")
    ] = 0.0
    jpeg_quality: Annotated[
        Annotated[int, Meta(ge=1, le=100)] | None,
        Meta(description="Pass the picture through JPEG at this quality; implies processed"),
    ] = None

    @property
    def magnification(self) -> float:
        return 1 / (1 - self.depth_um / (1000 * self.source_mm))

    @property
    def sample_pixel_um(self) -> float:
        """A pixel's width, seen in the plane of the sample."""
        return self.pixel_um / self.magnification

    @property
    def infected_pct(self) -> float:
        return self.rings_pct + self.trophozoites_pct + self.schizonts_pct + self.round_pct + self.heavy_pct

    @property
    def odd_pct(self) -> dict[str, float]:
        """Uninfected cells that are not plain discs. The rarer kinds give way to crenated and long ones."""
        asked = {"echinocyte": self.crenated_pct, "elongated": self.elongated_pct}
        rare = {
            kind: getattr(self, f"{kind}_pct") for kind in ("small", "irregular", "lumpy", "tilted", "cupped")
        }
        room = min(1, max(0, 100 - sum(asked.values())) / (sum(rare.values()) or 1))
        return asked | {kind: room * pct for kind, pct in rare.items()}

    @property
    def is_processed(self) -> bool:
        return self.processed or self.sharpen > 0 or self.jpeg_quality is not None


def checked(scene: Scene) -> Scene:
    """The scene in plain Python numbers, or a SettingError: a Struct's constructor checks no limits."""
    plain: dict[str, Any] = msgspec.to_builtins(scene, enc_hook=lambda number: number.item())
    try:
        scene = msgspec.convert(plain, Scene)
    except msgspec.ValidationError as error:
        problem, _, field = str(error).partition(" - at `$.")
        raise SettingError(f"Cannot simulate this {field.rstrip('`')}: {problem.lower()}.") from None
    if scene.infected_pct > 100 + 1e-9:
        raise SettingError(f"The infected stages add up to {scene.infected_pct:g}%, which is over 100%.")
    if scene.crenated_pct + scene.elongated_pct > 100 + 1e-9:
        raise SettingError("crenated_pct and elongated_pct add up to over 100%.")
    if scene.monochrome and scene.is_processed:
        raise SettingError("A processed picture is in colour, so it cannot come from a monochrome sensor.")
    return scene
