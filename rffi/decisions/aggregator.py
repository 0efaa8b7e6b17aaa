"""The third stage: scores in, one decision per burst out."""

from itertools import repeat

import numpy as np
from msgspec import UNSET

from rffi.decisions.decision import Decision, burst_columns
from rffi.decisions.rules import DEFAULT_RULE, rule_named
from rffi.decisions.verdicts import REASONS, judge
from rffi.errors import RffiError
from rffi.models.classifier import Scored
from rffi.models.manifest import Manifest


class Aggregator:
    """Combines the frames of each burst by `rule`, and rejects all but the share `accept` of known bursts.

    Without `accept`, the share that the model was trained with holds. `file` is copied into each decision.
    """

    def __init__(self, rule: str = DEFAULT_RULE, accept: float | None = None, file: str | None = None) -> None:
        self._rule, self._accept, self.file = rule_named(rule), check_accept(accept), file
        self._manifests: dict[str, Manifest] = {}

    def push(self, batch: Scored) -> list[Decision]:
        """Batches hold whole bursts, so nothing is held back."""
        self._manifests = {
            entry.model: Manifest.from_json(entry.manifest) if entry.manifest else self._manifests[entry.model]
            for entry in batch.scores
        }
        if not len(batch.bursts):
            return []
        judged = {}
        for entry in batch.scores:
            manifest = self._manifests[entry.model]
            verdicts = judge(manifest, batch.bursts, entry.logits, entry.embeddings, self._rule, self._accept)
            judged[manifest.task] = manifest, verdicts, np.array(manifest.labels, object)[verdicts.nearest]

        manifest, verdicts, nearest = judged.get("emitter") or judged["modulation"]
        reasons = REASONS[verdicts.reason] if "emitter" in judged else np.full(len(nearest), "no_emitter_model", object)
        emitters = np.where(reasons.astype(bool), None, nearest)  # type: ignore[call-overload]
        modulations = judged["modulation"][2].tolist() if "modulation" in judged else repeat(UNSET)
        columns = [
            emitters.tolist(),
            nearest.tolist(),
            verdicts.confidence.round(3).tolist(),
            reasons.tolist(),
        ]
        return list(map(Decision, *burst_columns(batch.bursts, self.file), *columns, repeat(manifest.id), modulations))


def check_accept(accept: float | None) -> float | None:
    if accept is not None and not 0 < accept < 1:
        raise RffiError(f"accept is {accept}, but it is a share of known bursts. Give one between 0 and 1, like 0.98.")
    return accept
