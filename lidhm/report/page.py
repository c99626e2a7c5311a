"""Self-contained HTML pages. Each template extends `base.html`, and every value is escaped."""

import base64
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from lidhm import __version__
from lidhm.report import wording


def render(template: str, **values: Any) -> str:
    """Fill a file of `templates/`. It also sees `wording`, `version` and the filters below."""
    return _environment().get_template(template).render(values)


def load(*templates: str) -> None:
    """Compile these now, in time that would otherwise be idle."""
    for template in templates:
        _environment().get_template(template)


def data_url(image: bytes, kind: str = "png") -> str:
    """An encoded picture as the `src` of an image."""
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # most pages render once, so compiling them quickly matters more
    )
    environment.globals.update(wording=wording, version=__version__)
    environment.filters.update(
        data_url=data_url,
        percent=wording.percent,
        number=lambda value, decimals=0: f"{value:,.{decimals}f}",
    )
    return environment
