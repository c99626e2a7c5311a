"""Who may ask: this computer, or somebody with the password, and never another web page."""

import base64
import hashlib
import hmac
import ipaddress
import re
import socket
import time
from collections import deque
from urllib.parse import urlsplit

from flask import Response, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, TooManyRequests, Unauthorized

from lidhm.core.errors import SettingError

LEAST_PASSWORD = 8
_GUESSES_A_MINUTE = 10

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"


def check_listening(host: str, password: str | None) -> None:
    if password is not None and len(password) < LEAST_PASSWORD:
        raise SettingError(f"The password needs at least {LEAST_PASSWORD} characters.")
    if password is None and not _is_loopback(host):
        raise SettingError(f"Listening on {host} needs a password. Put one in the variable LIDHM_PASSWORD.")


class Guard:
    def __init__(self, password: str | None) -> None:
        self._password = password
        self._wrong_at_s: deque[float] = deque(maxlen=_GUESSES_A_MINUTE)
        own_name = socket.gethostname().lower()
        self._names = {own_name, f"{own_name}.local"}

    def __call__(self) -> None:
        """Runs before each request."""
        host = urlsplit(f"//{request.host}").hostname or ""
        # Any other name could be one that a web page has pointed at this address.
        if not (_is_loopback(host) or (self._password and (_address(host) or host in self._names))):
            raise Forbidden("Open the instrument by its own name or its IP address.")
        foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        other_origin = request.origin not in (None, f"{request.scheme}://{request.host}")
        if other_origin or (foreign and request.path != "/"):  # a link to the interface is harmless
            raise Forbidden("Another web page cannot use the instrument.")
        at_the_instrument = _is_loopback(request.remote_addr or "") and _is_loopback(host)
        if not at_the_instrument:
            self._check_password()

    def _check_password(self) -> None:
        wrong = self._wrong_at_s
        if len(wrong) == wrong.maxlen and time.monotonic() - wrong[0] < 60:
            raise TooManyRequests("There have been too many wrong passwords. Wait a minute.")
        if given := request.authorization and request.authorization.password:
            if self._password and hmac.compare_digest(given.encode(), self._password.encode()):
                return
            wrong.append(time.monotonic())
        challenge = WWWAuthenticate("basic", {"realm": "lidhm", "charset": "UTF-8"})
        raise Unauthorized("Give the instrument's password, with any user name.", www_authenticate=challenge)


def protect(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def report_policy(page: str) -> str:
    """A report may load nothing, and run only the module that pages through its flagged cells."""
    script = re.search(r'<script type="module">(.*?)</script>', page, re.DOTALL)
    digest = script and base64.b64encode(hashlib.sha256(script[1].encode()).digest()).decode()
    return f"{_REPORT_POLICY}; script-src 'sha256-{digest}'" if digest else _REPORT_POLICY


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"
