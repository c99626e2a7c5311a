"""Versioned JSON for the structs that lidhm keeps."""

import math
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from lidhm.core.errors import FileError
from lidhm.files.access import read_text

Stored = TypeVar("Stored")


def plain(value: Any) -> Any:
    """Dicts, lists and scalars that JSON can hold. It has no infinity or NaN, so those become text."""
    return _finite(msgspec.to_builtins(value, enc_hook=lambda from_numpy: from_numpy.tolist()))


def encode(value: Any) -> bytes:
    """Indented JSON."""
    return msgspec.json.format(msgspec.json.encode(plain(value)), indent=2) + b"\n"


def read(path: str | Path, kind: type[Stored], version: int) -> Stored:
    """Read what `encode` wrote. A `format_version` above `version` is refused."""
    try:
        content = msgspec.json.decode(read_text(Path(path)), type=dict[str, Any])
        found = msgspec.convert(content.get("format_version", version), int, strict=False)
        if found > version:
            raise FileError(
                f"{path} is from a newer lidhm (format {found}; this one reads {version}). Update lidhm."
            )
        return msgspec.convert(content, kind, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise FileError(f"{path} is damaged, or is not a lidhm {kind.__name__.lower()}: {error}.") from error


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
