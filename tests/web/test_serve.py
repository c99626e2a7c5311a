import socket

import pytest
from click.testing import CliRunner

from lidhm.cli import main
from tests.web.service import serving


@pytest.mark.skipif(not hasattr(socket, "AF_UNIX"), reason="systemd's socket needs Unix")
def test_systemd_hears_of_the_start_the_life_and_the_end(home):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path := str(home / "s"))
        systemd.settimeout(60)
        with serving(home, NOTIFY_SOCKET=path) as (process, _):
            assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
        assert b"STOPPING=1" in iter(lambda: systemd.recv(99), None)
    assert process.returncode == 0


def test_a_port_in_use_gets_one_line(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = CliRunner().invoke(main, ["serve", "--simulate", "--port", str(taken.getsockname()[1])])
    assert (refused.exit_code, refused.output.startswith("lidhm: Cannot listen on 127.0.0.1")) == (2, True)
