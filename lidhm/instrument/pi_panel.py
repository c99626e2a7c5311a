"""The LED and the button on the Raspberry Pi's header, through rpi-lgpio."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from lidhm.core.home import cache_folder
from lidhm.instrument.parts import InstrumentError

# Broadcom numbers. firmware_config/config.txt and systemd/lidhm.service name the LED's pin too.
LED_PIN = 17
BUTTON_PIN = 27
_STEADY_MS = 20  # how long a press must last, so the customary 200 would lose short ones


class PiPanel:
    def __init__(self, on_press: Callable[[], None] | None) -> None:
        self._on_press = on_press
        self._gpio: Any = None
        self._watching = False
        self.button_problem: str | None = None

    def claim(self) -> None:
        if not self._gpio:
            gpio = _import_gpio()
            try:
                gpio.setmode(gpio.BCM)
                gpio.setup(LED_PIN, gpio.OUT, initial=gpio.LOW)
            except Exception as error:  # lgpio.error derives from nothing narrower
                raise InstrumentError(
                    f"The LED's pin cannot be used ({error}). Stop any other program that uses it, "
                    "and check that this user is in the group gpio."
                ) from error
            self._gpio = gpio
        if self._on_press and not self._watching:
            self._watch_button(self._gpio, self._on_press)

    def _watch_button(self, gpio: Any, on_press: Callable[[], None]) -> None:
        def on_edge(pin: int) -> None:
            # lgpio reports an edge after the wait without reading the pin again, so a spike would pass.
            if gpio.input(pin) == gpio.LOW:
                on_press()

        try:
            gpio.setup(BUTTON_PIN, gpio.IN, pull_up_down=gpio.PUD_UP)
            gpio.add_event_detect(BUTTON_PIN, gpio.FALLING, on_edge, _STEADY_MS)
        except Exception as error:
            self.button_problem = f"The button does not work ({error}). Touch Capture instead."
        else:
            self._watching, self.button_problem = True, None

    def light(self, on: bool) -> None:
        try:
            self._gpio.output(LED_PIN, on)
        except Exception as error:
            raise InstrumentError(f"The LED cannot be switched ({error}). Restart the instrument.") from error

    def close(self) -> None:
        if self._gpio:
            self.light(False)
            self._gpio.cleanup([LED_PIN, BUTTON_PIN] if self._watching else [LED_PIN])
            self._gpio, self._watching = None, False


def _import_gpio() -> Any:
    before = Path.cwd()
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        os.chdir(cache_folder())  # importing lgpio makes a pipe in the working directory
        from RPi import GPIO
    except (ImportError, RuntimeError, OSError) as error:
        raise InstrumentError(
            f"The LED and the button cannot be used, because rpi-lgpio does not load ({error}). "
            "On a Raspberry Pi, run install.sh."
        ) from error
    finally:
        with suppress(PermissionError):  # sudo can start in a folder that the service's user cannot enter
            os.chdir(before)
    return GPIO
