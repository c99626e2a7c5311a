"""The training loop."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from lidhm.core.progress import Progress
from lidhm.smear.evaluation import Epoch
from lidhm.smear.inputs import as_batch
from lidhm.smear.recipes import RECIPES, Network
from lidhm.smear.splits import Split
from lidhm.smear.training.augment import AUGMENTATIONS
from lidhm.smear.training.networks import NETWORKS


def fit(
    name: Network,
    inputs: np.ndarray,
    truth: np.ndarray,
    split: Split,
    epochs: int,
    seed: int,
    progress: Progress,
) -> tuple[nn.Module, list[Epoch]]:
    """Train a new network. The same seed gives the same weights on the same processor and thread count."""
    recipe = RECIPES[name]
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network = NETWORKS[name]().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    steps = -(-len(split.train) // recipe.batch)
    optimizer = torch.optim.AdamW(
        network.parameters(), recipe.learning_rate, weight_decay=0.05 if recipe.one_cycle else 0, foreach=True
    )
    schedule = None
    if recipe.one_cycle:
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, recipe.learning_rate, epochs * steps + 1)

    def batch_of(rows: np.ndarray, augmented: bool) -> Tensor:
        batch = torch.from_numpy(as_batch(inputs[rows]))
        batch = AUGMENTATIONS[name](batch) if augmented else batch
        return batch.contiguous(memory_format=torch.channels_last)

    def scored(rows: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """The mean loss, and the sums of loss and of right answers."""
        logits, wanted = network(batch_of(rows, network.training)), torch.from_numpy(truth[rows]).long()
        loss = nn.functional.cross_entropy(logits, wanted)
        return loss, np.array([loss.item() * len(rows), (logits.argmax(1) == wanted).sum().item()])

    history: list[Epoch] = []
    for epoch in range(epochs):
        network.train()
        stage = f"Epoch {epoch + 1} of {epochs}"
        if history:
            stage += f" ({history[-1].validation_accuracy:.1%} right in validation)"
        trained = np.zeros(2)
        for step, rows in enumerate(np.array_split(random.permutation(split.train), steps)):
            loss, sums = scored(rows)
            trained += sums
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if schedule:
                schedule.step()
            progress(stage, (step + 1) / steps)

        with torch.no_grad():
            # After few steps, batch norm's running averages still hold the starting weights' statistics.
            if epoch == epochs - 1:
                sample = _chunks(random.permutation(split.train)[:4096])
                torch.optim.swa_utils.update_bn((batch_of(rows, True) for rows in sample), network)
            network.eval()
            validated = np.sum([scored(rows)[1] for rows in _chunks(split.validation)], axis=0)
        history.append(
            Epoch(*(trained / len(split.train)).tolist(), *(validated / len(split.validation)).tolist())
        )
        since_best = epoch - np.argmin([past.validation_loss for past in history])
        if recipe.patience is None or since_best == 0:
            kept = copy.deepcopy(network)
        elif since_best >= recipe.patience:
            break
    return kept, history


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, -(-len(rows) // 64))
