"""Random changes to a batch that leave its labels true."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from lidhm.smear.inputs import CELL_LEVEL
from lidhm.smear.recipes import Network


def turned(batch: Tensor) -> Tensor:
    """Flips and quarter turns."""
    for change in (lambda part: part.flip(2), lambda part: part.flip(3), lambda part: part.transpose(2, 3)):
        chosen = torch.rand(len(batch)) < 0.5
        batch[chosen] = change(batch[chosen])
    return batch


def varied(batch: Tensor) -> Tensor:
    """Turn every crop and restain a third. With more, the network learns the usual look less well."""
    batch, third = turned(batch), -(-len(batch) // 3)
    batch[:third] = _restained(batch[:third])
    return batch


def _restained(batch: Tensor) -> Tensor:
    """Another shape, focus, stain and camera, for inputs from `inputs.normalised`."""
    count = len(batch)
    angle = torch.rand(count) * 2 * torch.pi
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(count, 2, 2)
    # Mostly shrink: enlarging would push a parasite at the rim out of the picture.
    stretch = torch.eye(2) * 1.06 + _spread(0.08, count, 2, 2)
    affine = torch.cat([turn @ stretch, _spread(0.04, count, 2, 1)], dim=2)
    grid = functional.affine_grid(affine, list(batch.shape), align_corners=False)
    light = functional.grid_sample(batch - CELL_LEVEL / 255, grid, padding_mode="border", align_corners=False)

    blurred = functional.conv2d(light, torch.full((3, 1, 3, 3), 1 / 9), padding=1, groups=3)
    light += _spread(1, count, 1, 1, 1) * (light - blurred)
    # On log ratios, another stain or colour filter is a mix of the channels.
    mix = (torch.eye(3) + _spread(0.15, count, 3, 3)) * _spread(0.35, count, 1, 1).exp()
    light = (mix @ light.flatten(2)).view(batch.shape)
    return light + torch.randn(batch.shape[1:]) * _spread(0.01, count, 1, 1, 1) + CELL_LEVEL / 255


def _spread(reach: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(-reach, reach)


AUGMENTATIONS: dict[Network, Callable[[Tensor], Tensor]] = {
    "compact": varied,
    "binary": turned,
    "species": lambda batch: batch,
}
