"""`lidhm serve`."""

import os

import click

port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8080,
    show_default=True,
    metavar="N",
    help="0 picks a free one.",
)


@click.command("serve")
@click.option("--simulate", is_flag=True, help="Use a simulated camera, LED and button.")
@port_option
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="Where to listen. Any address but loopback needs a password in the variable LIDHM_PASSWORD.",
)
def command(simulate: bool, port: int, host: str) -> None:
    """Run the touch screen and the HTTP API."""
    from lidhm.station.station import open_station
    from lidhm.web.access import check_listening
    from lidhm.web.app import serve

    def ready(port: int) -> None:
        address = f"[{host}]" if ":" in host else host
        click.echo(f"lidhm is at http://{address}:{port}/" + (" (simulated)" if simulate else ""))

    password = os.environ.get("LIDHM_PASSWORD") or None
    check_listening(host, password)
    with open_station(simulate=simulate) as station:
        for notice in station.notices:
            click.echo(notice, err=True)
        serve(station, host, port, password, ready)
