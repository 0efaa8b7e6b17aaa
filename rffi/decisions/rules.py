"""Ways to combine the frames of a burst. Each gives [bursts, labels] from the frames' [frames, labels] logits."""

from collections.abc import Callable

import numpy as np

from rffi.dsp.arrays import Floats, Records
from rffi.errors import RffiError
from rffi.framing.bursts import burst_mean

Rule = Callable[[Floats, Records, Floats | None], Floats]


def log_probability(logits: Floats, bursts: Records, confusion: Floats | None = None) -> Floats:
    """Summed log-probabilities, per frame. The softmax's denominator is the same for all labels, so it is left out."""
    return burst_mean(bursts, logits)


def vote(logits: Floats, bursts: Records, confusion: Floats | None = None) -> Floats:
    """The share of frames that put each label first."""
    return burst_mean(bursts, (logits.argmax(axis=1)[:, None] == np.arange(logits.shape[1])).astype(np.float64))


def multinomial(logits: Floats, bursts: Records, confusion: Floats | None = None) -> Floats:
    """The log-likelihood of the votes, per frame, were they drawn from each label's row of `confusion`."""
    votes = vote(logits, bursts)
    return votes if confusion is None else votes @ np.log(confusion).T


RULES: dict[str, Rule] = {"log-probability": log_probability, "vote": vote, "multinomial": multinomial}
DEFAULT_RULE = "log-probability"


def rule_named(name: str) -> Rule:
    if name not in RULES:
        raise RffiError(f"{name}: no such aggregation rule. Use one of {', '.join(RULES)}.")
    return RULES[name]
