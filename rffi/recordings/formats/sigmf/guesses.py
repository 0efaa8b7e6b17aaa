"""Which keys of a guess are the model's, and which the user added."""

from typing import Any

import msgspec

from rffi.recordings.formats.sigmf.schema import EDGE_KEYS, EMITTER_KEY, GUESS_KEY, MODULATION_KEY

GENERATOR = "gr-rffi"

_VERDICT_KEYS = {"core:label", "rffi:nearest", "rffi:confidence", "rffi:reason", "rffi:model"}
_BOX_KEYS = {"core:sample_start", "core:sample_count", *EDGE_KEYS}
_MODELS_KEYS = _VERDICT_KEYS | _BOX_KEYS | {EMITTER_KEY, GUESS_KEY, MODULATION_KEY}


def models_comment(guess: dict[str, Any]) -> str:
    """The `core:comment` that follows from the other keys of `guess`."""
    confidence = guess.get("rffi:confidence")
    if guess.get("core:label") and isinstance(confidence, int | float):
        return f"Model {guess.get('rffi:model')}: confidence {confidence:.2f}"
    return f"Model {guess.get('rffi:model')}: {guess.get('rffi:reason')}; nearest is {guess.get('rffi:nearest')}"


def users_part(guess: dict[str, msgspec.Raw]) -> dict[str, msgspec.Raw]:
    """The keys that no model writes, and the comment and generator if they were edited."""
    verdict = {key: msgspec.json.decode(guess[key]) for key in _VERDICT_KEYS & guess.keys()}
    written = {"core:comment": models_comment(verdict), "core:generator": GENERATOR}
    return {
        key: text
        for key, text in guess.items()
        if key not in _MODELS_KEYS and (key not in written or msgspec.json.decode(text) != written[key])
    }
