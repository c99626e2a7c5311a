"""The staging network: the first three stages of ResNet-18 (He et al. 2016), started from ImageNet."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from lidhm.core.errors import FileError
from lidhm.files.access import read_bytes
from lidhm.smear.kinds import KINDS
from lidhm.smear.patches import SIDE_PX

_MAX_BYTES = 200_000_000


class _Residual(nn.Module):
    """Its parts are named as in the published weights."""

    def __init__(self, before: int, width: int) -> None:
        super().__init__()
        stride = width // before
        self.conv1, self.bn1 = nn.Conv2d(before, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = nn.Conv2d(width, width, 3, 1, 1, bias=False), nn.BatchNorm2d(width)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend([nn.Conv2d(before, width, 1, stride, bias=False), nn.BatchNorm2d(width)])

    def forward(self, batch: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(batch)).relu_()))
        return (change + self.downsample(batch)).relu_()


class Staging(nn.Module):
    """One residual block of each stage, then pooling over the cell's own mask."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(4, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(_Residual(64, 64))
        self.layer2 = nn.Sequential(_Residual(64, 128))
        self.layer3 = nn.Sequential(_Residual(128, 256))
        self.head = nn.Linear(2 * (128 + 256), len(KINDS))

    def start_from(self, path: Path) -> None:
        """Take the layers that it shares with a ResNet-18 in a safetensors file. The mask starts unseen."""
        try:
            weights = safetensors.torch.load(read_bytes(path, _MAX_BYTES))
            weights["conv1.weight"] = functional.pad(weights["conv1.weight"], (0, 0, 0, 0, 0, 1))
            own = self.state_dict()
            self.load_state_dict(own | {name: weights[name] for name in own if not name.startswith("head")})
        except (safetensors.SafetensorError, KeyError, RuntimeError) as error:
            raise FileError(f"{path} is not a ResNet-18 in the safetensors format.") from error
        with torch.no_grad():
            # Batch norm undoes any scale, but Adam's steps do not: all filters should learn at one pace.
            for layer in self.modules():
                if isinstance(layer, nn.Conv2d):
                    layer.weight /= layer.weight.flatten(1).norm(dim=1).mean()

    def forward(self, batch: Tensor) -> Tensor:
        stem = self.bn1(functional.max_pool2d(self.conv1(batch - 0.5), 3, 2, 1)).relu_()
        fine = self.layer2(self.layer1(stem))
        near, pooled = functional.avg_pool2d(batch[:, 3:], 17, 8, 8), []
        for features, stride in ((fine, 8), (self.layer3(fine), 16)):
            # Each feature is centred on a multiple of its stride.
            mask = near[..., :: stride // 8, :: stride // 8].to(features.dtype)
            own, side = features * mask, SIDE_PX // stride
            # The maximum keeps one small ring from being averaged away.
            pooled += [functional.avg_pool2d(own, side), functional.max_pool2d(own, side)]
        return self.head(torch.cat(pooled, dim=1).flatten(1))
