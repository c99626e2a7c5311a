"""From PyTorch to an ONNX file with 8-bit convolutions."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnxruntime import quantization

from lidhm.smear.inputs import as_batch

_EXAMPLES = 512


class _Examples(quantization.CalibrationDataReader):
    def __init__(self, inputs: np.ndarray) -> None:
        self._feeds = ({"crops": as_batch(one[None])} for one in inputs)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def exported(network: torch.nn.Module, inputs: np.ndarray, rows: np.ndarray) -> onnx.ModelProto:
    """The network for batches of any size. These rows of the inputs set each layer's range."""
    examples = inputs[rows[:: -(-len(rows) // _EXAMPLES)]]
    with TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the newer exporter needs another package
        plain, tidy, small = (Path(folder, f"{stage}.onnx") for stage in ("plain", "tidy", "small"))
        torch.onnx.export(
            network,
            (torch.from_numpy(as_batch(examples[:1])),),
            str(plain),
            input_names=["crops"],
            output_names=["logits"],
            dynamic_axes={"crops": {0: "batch"}, "logits": {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )
        quantization.quant_pre_process(plain, tidy, skip_symbolic_shape=True)
        convolutions = [node for node in onnx.load(tidy).graph.node if node.op_type == "Conv"]
        # With so few channels, the first layer is faster as it is.
        first = [node.name for node in convolutions if node.input[1] == convolutions[0].input[1]]
        quantization.quantize_static(
            tidy,
            small,
            _Examples(examples),
            quant_format=quantization.QuantFormat.QOperator,
            # A Relu is merged into the layer before it, which must be a convolution.
            op_types_to_quantize=["Conv", "Relu", "MaxPool"],
            nodes_to_exclude=first,
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # full 8-bit weights overflow AVX2's sums
        )
        return onnx.load(small)
