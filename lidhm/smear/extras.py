"""The optional frameworks, and whether they are installed."""

from importlib.util import find_spec

from lidhm.core.errors import LidhmError

_MODULES = {"smear": ("onnxruntime",), "smear-train": ("onnxruntime", "onnx", "safetensors", "torch")}


def installed(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def require(extra: str) -> None:
    if not installed(extra):
        raise LidhmError(
            f"This needs the {extra} extra. In lidhm's folder, install it with: pip install '.[{extra}]'"
        )
