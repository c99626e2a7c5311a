"""Where lidhm keeps things: under `LIDHM_HOME` when it is set, else in the platform's usual folders."""

import os
from pathlib import Path

import platformdirs


def config_folder() -> Path:
    """Settings."""
    return _home() or platformdirs.user_config_path("lidhm")


def data_folder() -> Path:
    """Calibrations and records."""
    return _home() or platformdirs.user_data_path("lidhm")


def cache_folder() -> Path:
    """What can be deleted at any time."""
    return home / "cache" if (home := _home()) else platformdirs.user_cache_path("lidhm")


def _home() -> Path | None:
    return Path(home).expanduser() if (home := os.environ.get("LIDHM_HOME")) else None
