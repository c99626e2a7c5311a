"""The staging network's training loop."""

import numpy as np
import torch
from torch import Tensor

from lidhm.core.progress import Progress
from lidhm.smear.examples import Examples
from lidhm.smear.inputs import as_batch
from lidhm.smear.kinds import DEBRIS, KINDS, STAGES, UNINFECTED
from lidhm.smear.recipes import RECIPES
from lidhm.smear.training.batches import Batches, centred
from lidhm.smear.training.resnet import Staging

BATCH = RECIPES["staging"].batch
EPOCH_BATCHES = 200
"""Most cells are easy and healthy, so an epoch is a number of draws and not a pass over the cells."""

_REDRAW = 25
_UNSEEN = 0.1  # the error assumed of a cell until it is drawn


class Tuner:
    """A network, and what it has found hard so far."""

    def __init__(self, network: Staging, data: Examples, seed: int) -> None:
        self.network = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.data, self.seed, self.epochs_run = data, seed, 0
        allowed = data.allowed
        # A cell that was not called infected may still have dirt on it.
        allowed[:, KINDS.index(DEBRIS)] |= (data.labels == UNINFECTED) & ~data.in_field
        self.allowed, self.infected = torch.from_numpy(allowed), torch.from_numpy(data.infected)
        self.errors = np.full(len(allowed), _UNSEEN)

    def tune(self, rows: np.ndarray, epochs: int, learning_rate: float, progress: Progress) -> list[float]:
        """One cycle of AdamW on these rows. Returns each epoch's mean loss."""
        batches = Batches(
            self.data, rows, self.errors, self.seed + self.epochs_run, settling=self.epochs_run > 0
        )
        steps = min(EPOCH_BATCHES, -(-len(rows) // BATCH))
        optimizer = torch.optim.AdamW(self.network.parameters(), learning_rate, weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, learning_rate, epochs * steps + 10, pct_start=0.15, anneal_strategy="linear"
        )
        history = []
        for epoch in range(epochs):
            if self.epochs_run == 2 or (epoch == 0 and self.epochs_run > 2):
                self.survey(rows[self.data.in_field[rows] & (self.errors[rows] == _UNSEEN)])
            self.epochs_run += 1
            self.network.train()
            losses: list[float] = []
            while len(losses) < steps:
                for drawn in batches.drawn(min(_REDRAW, steps - len(losses)), BATCH):
                    loss = self._loss(batches.varied(drawn), drawn)
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.step()
                    schedule.step()
                    losses.append(loss.item())
                    progress(f"Epoch {epoch + 1} of {epochs}", len(losses) / steps)
            history.append(float(np.mean(losses)))
        with torch.no_grad():
            # After few steps, batch norm's running averages still hold the starting weights' statistics.
            torch.optim.swa_utils.update_bn(
                map(batches.varied, batches.drawn(min(steps, 40), BATCH)), self.network
            )
        self.network.eval()
        return history

    def typical(self, rows: np.ndarray) -> np.ndarray:
        """Some of these rows, with every kind among them."""
        return Batches(self.data, rows, self.errors, self.seed).drawn(1, min(len(rows), 256))[0]

    @torch.no_grad()
    def survey(self, rows: np.ndarray) -> None:
        """Find the hard cells among all of these, most of which would otherwise never be drawn."""
        self.network.eval()
        for part in (rows[first : first + 32] for first in range(0, len(rows), 32)):
            batch = torch.from_numpy(as_batch(centred(self.data.patches[part])))
            self._loss(batch.contiguous(memory_format=torch.channels_last), part, memory=0)

    def _loss(self, batch: Tensor, rows: np.ndarray, memory: float = 0.5) -> Tensor:
        """Cross-entropy on the kinds that each label allows, and again on infected or not."""
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            logits = self.network(batch)
        probabilities = logits.float().softmax(dim=1)
        kind = (probabilities * self.allowed[rows]).sum(dim=1)
        parasite = probabilities[:, : len(STAGES)].sum(dim=1)
        side = torch.where(self.infected[rows], parasite, 1 - parasite)
        missed = 1 - torch.where(self.infected[rows], side, kind).detach().numpy()
        self.errors[rows] = memory * self.errors[rows] + (1 - memory) * missed
        # The offsets bound the pull of a wrong label.
        return -(0.5 * (kind + 0.002).log() + (side + 0.02).log()).mean()
