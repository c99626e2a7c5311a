"""How the instrument captures: `instrument.toml` in the settings folder, where every key is optional."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from lidhm.core.home import config_folder

Side = Annotated[int, Meta(ge=256, le=4056, multiple_of=2)]


class InstrumentSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    version: Annotated[int, Meta(ge=1, le=1)] = 1
    frames: Annotated[int, Meta(ge=1, le=16)] = 4  # the sum of sixteen 12-bit frames fills 16 bits
    max_exposure_ms: Annotated[float, Meta(ge=20, le=20_000)] = 3000.0
    camera_timeout_s: Annotated[float, Meta(ge=0.05, le=60)] = 5.0  # beyond the exposure itself
    simulated_size_px: tuple[Side, Side] = (1536, 1152)  # width, height
    simulated_seed: Annotated[int, Meta(ge=0)] | None = None
    simulated_exposure_ms: Annotated[float, Meta(ge=1, le=100_000)] | None = (
        None  # frames then take their time
    )


def load() -> tuple[InstrumentSettings, str | None]:
    """The settings and None, or the defaults and what is wrong with the file."""
    path = config_folder() / "instrument.toml"
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=InstrumentSettings), None
    except FileNotFoundError:
        return InstrumentSettings(), None
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        return InstrumentSettings(), f"{path} cannot be used, so the default settings apply: {error}"
