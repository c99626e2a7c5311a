import io

import pytest

from lidhm.core.errors import SettingError
from lidhm.web.access import check_listening
from lidhm.web.app import create_app

# The test client opens no socket: these only label its requests.
ELSEWHERE = {"environ_base": {"REMOTE_ADDR": "192.0.2.7"}, "base_url": "http://192.0.2.1:8080"}
PASSWORD = "schöne-zellen"


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "localhost.other.example"},
    ],
)
def test_another_page_can_neither_read_nor_act(api, headers):
    assert api.send("GET", "records", headers=headers).status_code == 403
    assert api.send("POST", "captures", headers=headers).status_code == 403
    assert api.get("status")["job"] is None


def test_the_interface_can_be_linked_to_but_not_framed(api):
    page = api.client.get("/", headers={"Sec-Fetch-Site": "cross-site"}, buffered=True)
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert api.send("GET", "records", headers={"Origin": "http://localhost"}).status_code == 200


def test_another_computer_needs_the_password_and_the_instruments_screen_does_not(station):
    client = create_app(station, PASSWORD).test_client()
    asked = client.get("/api/records", **ELSEWHERE)
    assert (asked.status_code, asked.www_authenticate.type) == (401, "basic")
    assert client.get("/api/records", environ_base=ELSEWHERE["environ_base"]).status_code == 401
    assert client.get("/api/records", auth=("me", PASSWORD), **ELSEWHERE).status_code == 200
    answers = [client.get("/api/records", auth=("me", "wrong"), **ELSEWHERE).status_code for _ in range(11)]
    assert answers == [401] * 10 + [429]
    assert client.get("/api/records").status_code == 200


def test_listening_beyond_loopback_is_refused_without_a_good_password():
    with pytest.raises(SettingError, match="LIDHM_PASSWORD"):
        check_listening("0.0.0.0", None)
    with pytest.raises(SettingError, match="at least 8"):
        check_listening("0.0.0.0", "short")
    check_listening("0.0.0.0", PASSWORD)
    check_listening("::1", None)


def test_an_upload_has_a_size_limit(api):
    api.client.application.config["MAX_CONTENT_LENGTH"] = 1000
    refused = api.client.post("/api/uploads", data={"frame": (io.BytesIO(bytes(2000)), "large.png")})
    assert (refused.status_code, "too large" in refused.json["error"]) == (413, True)


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("POST", "captures", {"sample": "A"}, 400),
        ("POST", "captures", {"sample_id": "A" * 65}, 400),
        ("POST", "captures", {"add_to": 1, "sample_id": "B"}, 400),
        ("POST", "captures", {"add_to": 10**30}, 400),
        ("POST", "captures", [], 400),
        ("POST", "uploads", None, 400),
        ("GET", "records?limit=0", None, 400),
        ("GET", "records/1", None, 404),
        ("GET", f"records/{10**30}", None, 404),
        ("GET", "records/1/automatic/label.json", None, 404),
        ("GET", "jobs/0", None, 404),
        ("GET", "exports/results.csv", None, 409),
        ("PUT", "calibrations/active", {"name": "../instrument.toml"}, 400),
        ("POST", "device/move-frames", {"drive": "..", "older_than_days": 0}, 404),
    ],
)
def test_a_bad_request_gets_one_line(api, method, path, body, status):
    refused = api.send(method, path, body)
    assert refused.status_code == status
    assert len(refused.json["error"].splitlines()) == 1
