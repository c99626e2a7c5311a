"""Errors that a user can act on. Each message is one line that names the cause."""


class LidhmError(Exception):
    """Base of every error that lidhm raises on purpose."""


class FileError(LidhmError):
    """A file cannot be read or written."""


class SettingError(LidhmError):
    """A setting is unknown, out of range or in the wrong unit."""


class UnusableFrameError(LidhmError):
    """The frame was read, but is blank, saturated or has no focus."""


class CalibrationError(LidhmError):
    """A calibration cannot be made, found or used."""


class CancelledError(LidhmError):
    """Raised by a progress callback to stop the work."""
