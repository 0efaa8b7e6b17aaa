"""Running a model's network with ONNX Runtime."""

import numpy as np
import onnxruntime

from rffi.arrays import Floats
from rffi.errors import ModelError
from rffi.framing.bursts import Cuts
from rffi.models.conditioning import condition
from rffi.models.file import Model

INPUT, OUTPUTS = "frames", ["logits", "embedding"]

_SAMPLES_PER_CALL = 1 << 15
"""More at once would no longer fit in the processor's cache."""


class Session:
    """An ONNX network from float32 [count, 2, length] to its logits and its embedding."""

    def __init__(self, onnx: bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the Framer needs the other core
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])

    def __call__(self, frames: Floats) -> tuple[Floats, Floats]:
        step = max(1, _SAMPLES_PER_CALL // frames.shape[2])
        parts = [self._run(frames[first : first + step]) for first in range(0, len(frames), step)]
        logits, embeddings = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return logits, embeddings

    def _run(self, frames: Floats) -> list[Floats]:
        return self._session.run(OUTPUTS, {INPUT: frames})


class Scorer:
    """A model, loaded and warmed up: its correction, then its conditioning, then its network."""

    def __init__(self, model: Model, threads: int = 1) -> None:
        self.model, self.manifest = model, model.manifest
        probe = np.random.default_rng(0).standard_normal((2, 2, self.manifest.profile.frame_samples), np.float32)
        try:
            self._session = Session(model.onnx, threads)
            logits, embeddings = self._session(probe)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            cause = str(error).splitlines()[0]
            raise ModelError(f"{model.name}: its network does not run ({cause}). Train it again.") from error
        expected = (2, len(self.manifest.classifier_labels)), (2, len(self.manifest.statistics.whitening))
        if (logits.shape, embeddings.shape) != expected or not np.isfinite(embeddings).all():
            raise ModelError(f"{model.name}: its network does not match its manifest. Train it again.")
        self._nothing = logits[:0], embeddings[:0]

    def correct(self, cuts: Cuts) -> Cuts:
        return self.manifest.correction.apply(cuts, self.manifest.tuning.rate_hz)

    def run(self, corrected: Cuts) -> tuple[Floats, Floats]:
        """The logits and the embedding of each frame."""
        if not len(corrected):
            return self._nothing
        return self._session(condition(corrected, self.manifest.profile, self.manifest.tuning.rate_hz))

    def __call__(self, raw: Cuts) -> tuple[Floats, Floats]:
        return self.run(self.correct(raw) if len(raw) else raw)
