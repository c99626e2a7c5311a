"""A simulated camera, LED and button, with slides to put in and faults to try."""

from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np

from lidhm.core.errors import SettingError
from lidhm.files.output import write_atomic
from lidhm.instrument.parts import BUSY, FULL_SCALE, NO_CAMERA, Frame, InstrumentError
from lidhm.instrument.settings import InstrumentSettings

if TYPE_CHECKING:
    from lidhm.simulation import Simulation

SLIDES: dict[str, dict[str, Any]] = {
    "healthy": {"cells_per_mm2": 900},
    "infected": {"cells_per_mm2": 900, "trophozoites_pct": 2, "schizonts_pct": 8},
    "crenated": {"cells_per_mm2": 900, "crenated_pct": 30},
    "crowded": {"cells_per_mm2": 3000},
    "blank": {"cells_per_mm2": 0},
}
FAULTS = ("no_camera", "busy", "no_frame", "hung", "unsettled", "led_dead", "stray_light", "moving")

_SCENE_EXPOSURE_MS = 50  # at which the sensor gives the simulator's own counts, unless the settings say
_STRAY_COUNTS = 900
_READ_NOISE_COUNTS = 3
_HOT_PIXELS, _DEAD_PIXELS = 12, 5
_DRIFT_PX = 2  # in each frame, with the fault "moving"


class Bench:
    """The slide, the LED and the button. The field stays in place until `move_on`."""

    button_problem: str | None = None

    def __init__(
        self, settings: InstrumentSettings, on_press: Callable[[], None] | None, tally: Path
    ) -> None:
        """`tally` keeps the count of a seeded bench's fields: lidhm refuses to count one field twice."""
        self.settings = settings
        self._tally = tally
        self.slide = "healthy"
        self.fault: str | None = None
        self.led_on = False
        self.mended = Event()  # what a hung camera waits for
        self._on_press = on_press
        self._field: Simulation | None = None

    def load_slide(self, name: str) -> None:
        if name not in SLIDES:
            raise SettingError(f"There is no simulated slide {name!r}. Choose from {', '.join(SLIDES)}.")
        if name != self.slide:
            self.slide, self._field = name, None

    def inject(self, fault: str) -> None:
        if fault not in FAULTS:
            raise SettingError(f"There is no simulated fault {fault!r}. Choose from {', '.join(FAULTS)}.")
        self.fault = fault
        self.mended.clear()

    def press(self) -> None:
        if self._on_press:
            self._on_press()

    def render(self) -> "Simulation":
        """The field in view."""
        if self._field is None:
            from lidhm.simulation import simulate
            from lidhm.simulation.scene import Scene

            width_px, height_px = self.settings.simulated_size_px
            scene = Scene(
                seed=self._next_seed(), width_px=width_px, height_px=height_px, **SLIDES[self.slide]
            )
            self._field = simulate(scene)
        return self._field

    def move_on(self) -> None:
        """A capture has ended: bring a new field into view, and mend any fault."""
        self._field = self.fault = None
        self.mended.set()

    def open_camera(self) -> "SimulatedCamera":
        if self.fault == "no_camera":
            raise InstrumentError(NO_CAMERA)
        if self.fault == "busy":
            raise InstrumentError(BUSY)
        return SimulatedCamera(self)

    def claim(self) -> None:
        """There are no pins to take."""

    def light(self, on: bool) -> None:
        self.led_on = on

    def close(self) -> None:
        self.light(False)

    def _next_seed(self) -> int:
        entropy = None
        if self.settings.simulated_seed is not None:
            shown = int(self._tally.read_bytes()) if self._tally.exists() else 0
            write_atomic(self._tally, b"%d" % (shown + 1))
            entropy = [self.settings.simulated_seed, shown]
        return int(np.random.default_rng(entropy).integers(2**31))


class SimulatedCamera:
    name = "Simulated camera"

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._exposure_us, self._gain = 0, 1.0
        self._count = 0  # of frames since the start
        self._closed = Event()
        (width_px, height_px), random = bench.settings.simulated_size_px, np.random.default_rng(0)
        self._hot = random.integers(width_px * height_px, size=_HOT_PIXELS)
        rows, columns = (2 * random.integers(side // 2, size=_DEAD_PIXELS) for side in (height_px, width_px))
        self._dead = rows * width_px + columns + 1  # green ones

    def start(self, exposure_us: int, gain: float) -> None:
        self._exposure_us = exposure_us // 2 if self._bench.fault == "unsettled" else exposure_us
        self._gain, self._count = gain, 0

    def frame(self, timeout_s: float, *, fresh: bool) -> Frame:
        bench, needed_ms = self._bench, self._bench.settings.simulated_exposure_ms
        if bench.fault in ("no_frame", "hung"):
            self._hang()
            raise TimeoutError
        if needed_ms:  # a fresh frame waits for the one under way
            self._closed.wait(1e-6 * self._exposure_us * (2 if fresh and self._count else 1))
        field = bench.render()
        black_level = field.sidecar["black_level"]
        self._count += 1

        # The field has one frame's shot noise in it already, so only read noise is new.
        noise_counts = _READ_NOISE_COUNTS * self._gain
        counts = np.random.default_rng([field.scene.seed, self._count]).random(field.pixels.shape, np.float32)
        counts *= 12**0.5 * noise_counts
        counts += black_level + 0.5 - 3**0.5 * noise_counts
        exposure = self._exposure_us * self._gain / (1000 * (needed_ms or _SCENE_EXPOSURE_MS))
        if bench.led_on and bench.fault != "led_dead":
            drift_px = _DRIFT_PX * self._count if bench.fault == "moving" else 0
            counts += (np.roll(field.pixels, drift_px, 1).astype(np.float32) - black_level) * exposure
        if bench.fault == "stray_light":
            counts += _STRAY_COUNTS * exposure
        counts.flat[self._hot] += 1000
        counts.flat[self._dead] = black_level
        pixels = counts.clip(0, FULL_SCALE, out=counts).astype(np.uint16)
        return Frame(pixels, field.sidecar["bayer"], black_level, self._exposure_us, self._gain)

    def stop(self) -> None:
        """Frames are made on demand, so there is no stream to end."""

    def close(self) -> None:
        self._closed.set()
        self._hang()

    def sidecar(self) -> Mapping[str, Any]:
        return {**self._bench.render().sidecar, "simulated": True, "capture": {"slide": self._bench.slide}}

    def _hang(self) -> None:
        if self._bench.fault == "hung":
            self._bench.mended.wait()
