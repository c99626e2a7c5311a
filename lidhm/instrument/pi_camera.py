"""The Raspberry Pi HQ camera through picamera2: raw, unpacked and at full resolution."""

import re
from collections.abc import Mapping
from typing import Any

from lidhm.instrument import device
from lidhm.instrument.parts import BUSY, NO_CAMERA, Frame, InstrumentError

MODEL = "imx477"
SIZE_PX = (4056, 3040)
PIXEL_UM = 1.55


class PiCamera:
    def __init__(self) -> None:
        self._camera = _acquire()
        try:
            self._configure()
        except Exception:
            self.close()
            raise

    def _configure(self) -> None:
        configuration = self._camera.create_still_configuration(
            main={"size": (640, 480)},  # unused, so kept small
            raw={"format": "SRGGB12", "size": SIZE_PX},
            sensor={"output_size": SIZE_PX, "bit_depth": 12},
            buffer_count=2,
        )
        self._camera.configure(configuration)
        # A request is adjusted without an error. A suffix on the format means packed or lossy.
        raw = self._camera.camera_configuration()["raw"]
        granted = re.fullmatch(r"S(BGGR|RGGB|GRBG|GBRG)(12|16)", raw["format"])
        found = f"{raw['format']} at {raw['size'][0]} × {raw['size'][1]}"
        if not granted or tuple(raw["size"]) != SIZE_PX:
            raise InstrumentError(
                f"The camera offers {found}, not whole, uncompressed raw frames. "
                "Update it with 'sudo apt full-upgrade'."
            )
        self._bayer = granted[1]
        self._spare_bits = int(granted[2]) - 12  # a Pi 5 puts the 12 bits at the top of 16
        self.name = f"Raspberry Pi HQ camera, {found}"

    def start(self, exposure_us: int, gain: float) -> None:
        self._camera.set_controls(
            {"AeEnable": False, "ExposureTime": exposure_us, "AnalogueGain": float(gain)}
        )
        self._camera.start()

    def frame(self, timeout_s: float, *, fresh: bool) -> Frame:
        with self._camera.captured_request(wait=timeout_s, flush=fresh or None) as request:
            padded_rows, metadata = request.make_array("raw"), request.get_metadata()
        return Frame(
            pixels=padded_rows.view("<u2")[:, : SIZE_PX[0]] >> self._spare_bits,
            bayer=self._bayer,
            black_level=metadata["SensorBlackLevels"][1] / 16,  # stated on the 16-bit scale by both Pis
            exposure_us=metadata["ExposureTime"],
            gain=metadata["AnalogueGain"],
        )

    def stop(self) -> None:
        self._camera.stop()

    def close(self) -> None:
        self._camera.cancel_all_and_flush()  # else close waits behind a capture that timed out
        self._camera.close()

    def sidecar(self) -> Mapping[str, Any]:
        return {"pixel_um": PIXEL_UM, "capture": {"sensor_retouching": device.sensor_retouching()}}


def _acquire() -> Any:
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as error:  # ValueError: it was built for another NumPy
        raise InstrumentError(
            f"No camera can be used, because picamera2 does not load ({error}). On a Raspberry Pi, "
            "run install.sh; elsewhere, use --simulate."
        ) from error
    models = [camera["Model"] for camera in Picamera2.global_camera_info()]
    if not models:
        raise InstrumentError(NO_CAMERA)
    if MODEL not in models:
        raise InstrumentError(f"lidhm needs the HQ camera ({MODEL}), but found {', '.join(models)}.")
    try:
        return Picamera2(models.index(MODEL))
    except (RuntimeError, IndexError) as error:
        if "acquire" in str(error.__cause__ or error.__context__):  # the latter before picamera2 0.3.35
            raise InstrumentError(BUSY) from error
        raise InstrumentError(NO_CAMERA) from error
