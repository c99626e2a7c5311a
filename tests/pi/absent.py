"""Stands in for the modules that picamera2 imports and only a Raspberry Pi has. No camera is attached."""

import sys
from unittest.mock import MagicMock


def stand_in(name):
    module = MagicMock()
    module.CameraManager.singleton().cameras = []
    for path in (name, f"{name}.core", f"{name}.camdefs"):
        sys.modules[path] = module
