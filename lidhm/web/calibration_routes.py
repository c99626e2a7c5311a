"""Routes for the stored calibrations."""

from typing import Any

from flask import Blueprint, Response
from msgspec import Struct

from lidhm.calibration import store as calibrations
from lidhm.calibration.record import Calibration
from lidhm.core.errors import SettingError
from lidhm.station import donors, intake
from lidhm.web.exchange import answer, body, station

routes = Blueprint("calibrations", __name__)


class Name(Struct, forbid_unknown_fields=True):
    name: str


@routes.get("/calibrations")
def stored() -> Response:
    return answer([described(each) for each in reversed(calibrations.stored())])


@routes.get("/calibrations/damaged")
def damaged() -> Response:
    readable = {each.name for each in calibrations.stored()}
    return answer(sorted({path.stem for path in calibrations.folder().glob("*.json")} - readable))


@routes.put("/calibrations/active")
def put_in_use() -> Response:
    donors.put_in_use(donors.named(body(Name).name))
    station().records.touch()
    return answer(None)


@routes.patch("/calibrations/<name>")
def rename(name: str) -> Response:
    if not (new_name := intake.typed(body(Name).name)):
        raise SettingError("A calibration needs a name.")
    renamed = donors.rename(name, new_name)
    station().records.touch()
    return answer(described(renamed))


@routes.delete("/calibrations/<name>")
def retire(name: str) -> Response:
    donors.retire(name)
    station().records.touch()
    return answer(None)


def described(calibration: Calibration) -> dict[str, Any]:
    names = ("name", "created", "cell_count", "simulated", "outdated")
    usable = not (calibration.refusals or calibration.outdated)
    return {name: getattr(calibration, name) for name in names} | {"usable": usable}
