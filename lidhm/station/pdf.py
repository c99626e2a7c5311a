"""A report as a PDF, printed by the Chromium that draws the instrument's screen."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from time import monotonic

from lidhm.core.progress import Progress
from lidhm.instrument import device
from lidhm.instrument.parts import InstrumentError

_PATIENCE_S = 500  # under the time after which the worker counts as stuck
_OPTIONS = ("--headless", "--disable-gpu", "--disable-background-networking", "--no-pdf-header-footer")


def printer() -> str | None:
    return shutil.which("chromium") or shutil.which("chromium-browser")


def from_html(page: bytes, progress: Progress) -> bytes:
    """`page` must be one of lidhm's own, which have no scripts and load nothing."""
    if not (chromium := printer()):
        raise InstrumentError("A PDF needs Chromium, which this computer lacks. Save the report as HTML.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        source, target = Path(folder, "report.html"), Path(folder, "report.pdf")
        source.write_bytes(page)
        # Chromium's sandbox cannot start for root, or inside the stricter one of lidhm.service.
        confined = os.geteuid() == 0 or "NoNewPrivs:\t1" in (device.read("proc/self/status") or "")
        options = [*_OPTIONS, f"--user-data-dir={folder}/profile", f"--print-to-pdf={target}"]
        _run([chromium, *options, *["--no-sandbox"] * confined, source.as_uri()], folder, progress)
        if not (target.exists() and (pdf := target.read_bytes()).rstrip().endswith(b"%%EOF")):
            raise InstrumentError("The PDF could not be made. Try again, or save the report as HTML.")
    return pdf


def _run(command: list[str], home: str, progress: Progress) -> None:
    environment = os.environ | {"HOME": home, "TMPDIR": home}
    environment.pop("NOTIFY_SOCKET", None)
    start_s = monotonic()
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, start_new_session=True
    ) as browser:
        try:
            while browser.poll() is None and monotonic() - start_s < _PATIENCE_S:
                progress("Making the PDF", 0)
                with suppress(subprocess.TimeoutExpired):
                    browser.wait(0.1)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(browser.pid, signal.SIGKILL)  # with its helpers
