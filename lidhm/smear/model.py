"""A trained network, run by ONNX Runtime."""

import hashlib
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import cv2
import msgspec
import numpy as np
import onnxruntime
from scipy import special

from lidhm.core.errors import FileError
from lidhm.files.access import read_bytes
from lidhm.smear.card import FORMAT_VERSION, METADATA_KEY, Card
from lidhm.smear.inputs import as_batch
from lidhm.smear.kinds import KINDS, STAGES, parasite_probability
from lidhm.smear.patches import MIDDLE
from lidhm.smear.recipes import RECIPES
from lidhm.smear.segment import cut_out

SHIPPED = {path.stem: path for path in Path(__file__).with_name("models").glob("*.onnx")}
MAX_MODEL_BYTES = 200_000_000
BATCH = 16  # small enough for the layers to stay in the processor's cache

_PATCHES = 9
_PLAINLY_UNINFECTED = 0.9
_NO_SIGN = np.log(0.01)  # odds that fall further than this show nothing of a parasite


class Runner:
    """The layers alone."""

    def __init__(self, content: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # what it logs, it also raises
        # Between batches the time goes to reading crops, which waiting threads would only slow.
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])

    def logits(self, inputs: Iterable[np.ndarray]) -> np.ndarray:
        """A row for each prepared crop."""
        return self._in_batches(self._run, inputs)

    def probabilities(self, inputs: Iterable[np.ndarray], turned: bool = False) -> np.ndarray:
        """With `turned`, a cell that is not plainly uninfected gets the mean of its eight flips and turns."""
        return special.softmax(self._in_batches(self._turned if turned else self._run, inputs), axis=1)

    def _run(self, batch: np.ndarray) -> np.ndarray:
        return self.session.run(None, {"crops": as_batch(batch)})[0]

    def _turned(self, batch: np.ndarray) -> np.ndarray:
        logits = self._run(batch)
        for row in np.flatnonzero(special.softmax(logits, axis=1)[:, -1] < _PLAINLY_UNINFECTED):
            views = [np.rot90(side, turns) for side in (batch[row], batch[row, ::-1]) for turns in range(4)]
            logits[row] = (logits[row] + self._run(np.stack(views[1:])).sum(axis=0)) / len(views)
        return logits

    def _in_batches(
        self, run: Callable[[np.ndarray], np.ndarray], inputs: Iterable[np.ndarray]
    ) -> np.ndarray:
        waiting, rows = iter(inputs), []
        while batch := list(islice(waiting, BATCH)):
            rows.append(run(np.stack(batch)))
        return np.concatenate(rows) if rows else np.zeros((0, len(KINDS)), np.float32)


class Model:
    """A shipped model by its name, or a file from `lidhm smear train`."""

    def __init__(self, source: str | Path = "thin") -> None:
        path = SHIPPED.get(str(source), Path(source))
        content = read_bytes(path, MAX_MODEL_BYTES)
        self.name, self.sha256 = path.name, hashlib.sha256(content).hexdigest()
        try:
            self.runner = Runner(content)
            stated = msgspec.json.decode(
                self.runner.session.get_modelmeta().custom_metadata_map[METADATA_KEY]
            )
            newer = stated["format_version"] > FORMAT_VERSION
            if not newer:
                self.card = msgspec.convert(stated, Card)
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise FileError(f"{path} is damaged, or is not a model from `lidhm smear train`.") from error
        if newer:
            raise FileError(f"{path} is from a newer lidhm. Update lidhm.")
        self.labels, self.prepare = RECIPES[self.card.network].labels, RECIPES[self.card.network].prepare
        self.stages = STAGES if self.card.network == "staging" else ()

    def framed(self, crop: np.ndarray) -> np.ndarray:
        """The crop as the training crops were cut."""
        return cut_out(crop) if self.stages or self.card.counting else crop

    def classify(self, crops: Iterable[np.ndarray]) -> np.ndarray:
        """For each framed crop, the probability of each label."""
        return self.of_labels(self.probabilities(map(self.prepare, crops)))

    def probabilities(self, prepared: Iterable[np.ndarray]) -> np.ndarray:
        """Of each of the network's own outputs."""
        return self.runner.probabilities(prepared, turned=bool(self.stages))

    def of_labels(self, probabilities: np.ndarray) -> np.ndarray:
        if not self.stages:
            return probabilities[:, : len(self.labels)]
        parasite = parasite_probability(probabilities)
        return np.c_[parasite, 1 - parasite]

    def evidence(self, whole: np.ndarray) -> np.ndarray:
        """Where the network sees a parasite in a prepared crop: how far the log odds fall under paint.

        This is occlusion sensitivity (Zeiler and Fergus 2014). Unlike Grad-CAM, it needs no gradients.
        """
        side, plain = len(whole), np.median(whole, axis=(0, 1))
        if self.stages:  # the mask stays
            plain = np.dstack([np.full((side, side, 3), float(MIDDLE)), whole[..., 3]])
        across = np.linspace(0, side, _PATCHES + 2)[1:-1, None] - np.arange(side)
        bumps = np.exp(
            -((across / (side / 7)) ** 4)
        )  # soft, or the patch's own edge would look like something
        covers = (bumps[:, None, :, None] * bumps[None, :, None, :]).reshape(-1, side, side)
        covered = (np.rint(whole + cover[..., None] * (plain - whole)).astype(np.uint8) for cover in covers)
        logits = self.runner.logits([whole, *covered])
        odds = np.maximum(logits[:, logits[0, :-1].argmax()] - logits[:, -1], _NO_SIGN)
        fall = np.tensordot(np.maximum(odds[0] - odds[1:], 0), covers, 1) / np.maximum(covers.sum(axis=0), 1)
        return cv2.GaussianBlur(fall, (0, 0), side / 32)
