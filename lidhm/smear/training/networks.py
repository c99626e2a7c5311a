"""The layers. Every network returns one logit for each label."""

import torch
from torch import Tensor, nn

from lidhm.smear.inputs import CELL_LEVEL
from lidhm.smear.recipes import Network


def _against_zero(logit: Tensor) -> Tensor:
    """A softmax over (logit, 0) is the logit's sigmoid, so two labels need no path of their own."""
    return torch.cat([logit, torch.zeros_like(logit)], dim=1)


class Compact(nn.Module):
    """Strided convolutions and global pooling. Once trained, it averages four views of each cell."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        before = 3
        for width, stride in ((16, 2), (16, 1), (32, 2), (32, 1), (64, 2), (64, 1), (96, 2), (96, 1)):
            layers += [nn.Conv2d(before, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
            before = width
        self.features = nn.Sequential(*layers)
        self.head = nn.Linear(2 * before, 1)

    def forward(self, batch: Tensor) -> Tensor:
        batch = batch - CELL_LEVEL / 255
        if self.training:
            return _against_zero(self._logit(batch))
        turned = batch.flip(2)
        views = [batch, turned, batch.transpose(2, 3), turned.transpose(2, 3)]
        return _against_zero(torch.stack([self._logit(view) for view in views]).mean(dim=0))

    def _logit(self, batch: Tensor) -> Tensor:
        features = self.features(batch)
        # The maximum keeps one small ring from being averaged away.
        pooled = [nn.functional.avg_pool2d(features, 4), nn.functional.max_pool2d(features, 4)]
        return self.head(torch.cat(pooled, dim=1).flatten(1))


class Binary(nn.Module):
    """Uzun Ozsahin et al. 2022."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.Conv2d(3, 32, 3, padding=1), nn.ReLU()]
        for before, width in ((32, 32), (32, 64), (64, 64)):
            layers += [nn.Conv2d(before, width, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(4096, 64), nn.ReLU(), nn.Linear(64, 1))
        # Keras's defaults, as in the paper. From PyTorch's, this network can sit at chance for epochs.
        for layer in self.layers:
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.get_parameter("bias"))

    def forward(self, batch: Tensor) -> Tensor:
        return _against_zero(self.layers(batch))


class _Block(nn.Module):
    def __init__(self, before: int, width: int, skip: bool = False) -> None:
        super().__init__()
        self.main = nn.Sequential(nn.Conv2d(before, width, 3, padding=1), nn.BatchNorm2d(width))
        self.skip = nn.Conv2d(before, width, 1) if skip else None

    def forward(self, batch: Tensor) -> Tensor:
        summed = self.main(batch) if self.skip is None else self.main(batch) + self.skip(batch)
        # Pooling before a rising activation gives the same numbers for a quarter of the work.
        return nn.functional.leaky_relu(nn.functional.max_pool2d(summed, 2))


class Species(nn.Sequential):
    """Ramos-Briceño et al. 2025."""

    def __init__(self) -> None:
        super().__init__(
            _Block(7, 32),
            _Block(32, 64),
            _Block(64, 128, skip=True),
            _Block(128, 256),
            nn.Flatten(),
            nn.Linear(9216, 256),
            nn.LeakyReLU(),
            nn.Dropout(0.1),
            nn.Linear(256, 3),
        )


NETWORKS: dict[Network, type[nn.Module]] = {"compact": Compact, "binary": Binary, "species": Species}
