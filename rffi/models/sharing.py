"""Lending the Classifier's loaded models to the Aggregator, although only bytes pass between the two blocks."""

import secrets
import threading
from weakref import WeakValueDictionary

from rffi.errors import RffiError
from rffi.models.inference import Scorer

_MAX_UNCLAIMED = 32

_lock = threading.Lock()
_shared: WeakValueDictionary[str, Scorer] = WeakValueDictionary()
_unclaimed: dict[str, Scorer] = {}
"""A model may be swapped out while its first batch is still on its way. This keeps it until then."""


def share_scorer(scorer: Scorer) -> str:
    """The key by which this process can claim `scorer`."""
    key = secrets.token_hex(8)
    with _lock:
        _shared[key] = _unclaimed[key] = scorer
        if len(_unclaimed) > _MAX_UNCLAIMED:
            del _unclaimed[next(iter(_unclaimed))]
    return key


def claim_scorer(key: str) -> Scorer:
    """It stays loaded for as long as the Classifier or a claimant holds it."""
    with _lock:
        scorer = _shared.get(key)
        _unclaimed.pop(key, None)
    if scorer is None:
        raise RffiError("The model of these scores is not loaded. Connect the Aggregator straight to its Classifier.")
    return scorer
