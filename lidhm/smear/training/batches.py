"""Batches for the staging network: rare kinds and hard cells drawn often, each in a new guise."""

import cv2
import numpy as np
import torch
from torch import Tensor

from lidhm.smear import examples, patches
from lidhm.smear.examples import UNSTAGED, Examples
from lidhm.smear.kinds import DEBRIS, FOREIGN, UNINFECTED, WHITE_CELL

_SHARES = {
    UNSTAGED: 0.21,
    "crop": 0.21,
    UNINFECTED: 0.27,
    "ring": 0.085,
    "trophozoite": 0.045,
    "schizont": 0.045,
    "gametocyte": 0.045,
    WHITE_CELL: 0.02,
    DEBRIS: 0.03,
    FOREIGN: 0.04,
}
_CROPS = UNSTAGED, "crop"
_EMPTIED = "trophozoite", "schizont", "gametocyte"
_LOG_RATIO = (patches.KNEE * np.sinh((np.arange(256) - patches.MIDDLE) / patches.LEVELS)).astype(np.float32)
_DEEPER = np.array([0.35, 1, 0.5], np.float32)  # how the stain absorbs red, green and blue
_GREY = np.full((3, 3), 1 / 3)  # the part of a colour that has no hue
_SQUARE = np.ones((3, 3), np.uint8)
_MARGIN_PX = (examples.SIDE_PX - patches.SIDE_PX) // 2


def centred(wide: np.ndarray) -> np.ndarray:
    """The network's view of stacked examples."""
    return wide[:, _MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX]


class Batches:
    """Within its kind, an example is drawn by how wrong the network last was about it.

    While `settling`, crops are drawn more often, more evenly and more as they are. Their hard cases are
    mostly wrong labels, which a longer run would learn by heart.
    """

    def __init__(
        self, data: Examples, rows: np.ndarray, errors: np.ndarray, seed: int, settling: bool = False
    ) -> None:
        self.data, self.errors, self.random = data, errors, np.random.default_rng(seed)
        self.settling = settling
        self.shares = _SHARES | (dict.fromkeys(_CROPS, 0.36) if settling else {})
        strata = np.where((data.labels == UNINFECTED) & ~data.in_field, "crop", data.labels)[rows]
        self.strata = {name: rows[strata == name] for name in _SHARES if name in strata}
        self.surroundings = rows[data.in_field[rows] & np.isin(strata, (UNINFECTED, DEBRIS))]

    def drawn(self, count: int, size: int) -> np.ndarray:
        """The rows of the next `count` batches."""
        total, parts = sum(self.shares[name] for name in self.strata), []
        for name, rows in self.strata.items():
            # Errors are capped, since the worst are wrong labels. The floor is what keeps easy cells in play.
            floor = {UNINFECTED: 0.01, FOREIGN: 0.02}.get(name, 0.3)
            if name in _CROPS:
                floor = 0.2 if self.settling else 0.05
            weights = np.minimum(self.errors[rows], 0.3) + floor
            wanted = int(np.ceil(count * size * self.shares[name] / total))
            parts.append(self.random.choice(rows, wanted, p=weights / weights.sum()))
        return self.random.permutation(np.concatenate(parts))[: count * size].reshape(count, size)

    def varied(self, rows: np.ndarray) -> Tensor:
        """As the network takes them, with channels last in memory."""
        batch = torch.from_numpy(np.stack([self._varied(row) for row in rows])).permute(0, 3, 1, 2)
        batch[:, :3] = (patches.MIDDLE + patches.LEVELS * torch.asinh(batch[:, :3] / patches.KNEE)) / 255
        return batch.clamp_(0, 1)

    def _varied(self, row: int) -> np.ndarray:
        random, in_field = self.random, self.data.in_field[row]
        patch = self.data.patches[row]
        light, mask = cv2.LUT(patch[..., :3], _LOG_RATIO), patch[..., 3:] / np.float32(255)
        if self.data.labels[row] == FOREIGN:  # these may have any colours
            light = light[..., random.permutation(3)]
        elif in_field and (chance := random.random()) < 0.25:
            light = self._overstained(light, mask, self.data.labels[row])
        elif in_field and chance < 0.5:  # on some slides a ring's cell stains as deeply as a gametocyte
            light += cv2.blur(mask, (5, 5))[..., None] * random.uniform(-0.4, 0.15) * _DEEPER
        # Most crops stay as they are, or the network would learn their usual look less well.
        strength = 1.0 if in_field or random.random() < (0.25 if self.settling else 0.45) else 0.0
        if in_field and random.random() < 0.12 and (inside := mask[..., 0] > 0.9).any():
            light = mask * (light - np.median(light[inside], axis=0)) + (1 - mask) * patches.GLASS
        elif not in_field and strength and len(self.surroundings) and random.random() < 0.6:
            around = cv2.LUT(self.data.patches[random.choice(self.surroundings), ..., :3], _LOG_RATIO)
            if random.random() < 0.6:  # only its inside is grafted, so that no cut edge gives it away
                light = around + cv2.blur(cv2.erode(mask, _SQUARE), (3, 3))[..., None] * light
            else:
                light = mask * light + (1 - mask) * around
        layers = self._moved(np.dstack([light, mask]).astype(np.float32), strength)
        if strength:
            layers[..., :3] = self._restained(np.ascontiguousarray(layers[..., :3]))
        return layers

    def _overstained(self, light: np.ndarray, mask: np.ndarray, label: str) -> np.ndarray:
        """Too much eosin darkens haemoglobin alone, so that a cell that has lost it looks pale."""
        random, own = self.random, cv2.blur(mask, (5, 5))[..., None]
        clear = np.clip(cv2.blur(light[..., 1], (3, 3)) / patches.GLASS, 0, 1)[..., None]
        if label in _EMPTIED:
            tint = np.median(light[own[..., 0] >= own.max()], axis=0)
            light = light - own * tint * random.uniform(0.3, 1)
            clear = np.maximum(clear, own * random.uniform(0.2, 0.8))
        return light + clear * random.uniform(0.2, 0.9) * _DEEPER

    def _moved(self, layers: np.ndarray, strength: float) -> np.ndarray:
        random = self.random
        angle = np.pi / 2 * (random.integers(4) + strength * random.random() * random.integers(2))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        stretch = np.exp(strength * random.uniform(-0.15, 0.17)) * np.diag([1, random.choice([-1, 1])])
        linear = turn @ (stretch + strength * random.uniform(-0.07, 0.07, (2, 2)))
        shift = (examples.SIDE_PX - 1) / 2 - linear.sum(axis=1) * (patches.SIDE_PX - 1) / 2
        return cv2.warpAffine(
            layers,
            np.c_[linear, shift + strength * random.uniform(-3, 3, 2)],
            (patches.SIDE_PX,) * 2,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    def _restained(self, light: np.ndarray) -> np.ndarray:
        """Another focus, stain and camera. On log ratios, another stain is a mix of the channels."""
        random = self.random
        sharpening = random.uniform(-0.7, 1.2)
        light = cv2.addWeighted(light, 1 + sharpening, cv2.blur(light, (3, 3)), -sharpening, 0)
        mix = (np.eye(3) + random.uniform(-0.2, 0.2, (3, 3))) * np.exp(random.uniform(-0.5, 0.5))
        if random.random() < 0.6:  # parasites are pale magenta in one laboratory, and deep blue in the next
            hue = cv2.Rodrigues(np.full(3, random.normal(0, 0.9) / np.sqrt(3)))[0]
            mix = mix @ (_GREY + np.exp(random.uniform(-0.7, 0.4)) * (hue - _GREY))
            light = light + random.uniform(-0.2, 1.5) * np.minimum(light + 0.05, 0)
        light = cv2.transform(light, np.c_[mix, random.uniform(-0.03, 0.03, 3)])
        return (
            light
            + random.random(light.shape, np.float32) * (grain := 0.04 * random.random() ** 2)
            - grain / 2
        )
