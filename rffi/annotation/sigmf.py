"""Decisions as SigMF annotations."""

from collections.abc import Iterable
from typing import Any

from rffi.decisions.decision import Burst, Decision
from rffi.dsp.tuning import Tuning
from rffi.framing.downconverter import USABLE_SHARE
from rffi.recordings.formats.sigmf.editor import replace_guesses
from rffi.recordings.formats.sigmf.guesses import GENERATOR, models_comment
from rffi.recordings.formats.sigmf.schema import EDGE_KEYS, EMITTER_KEY, GUESS_KEY, MODULATION_KEY
from rffi.recordings.recording import Recording


def annotate(recording: Recording, decisions: Iterable[Decision]) -> None:
    """Put `decisions` in the metadata of `recording`, in place of any earlier ones."""
    replace_guesses(recording, (annotation_of(each, recording.tuning_at(each.start_sample)) for each in decisions))


def shown_label(decision: Decision) -> str | None:
    """The emitter, or the modulation if no emitter model was asked. A rejected burst has none."""
    return decision.modulation or None if decision.reason == "no_emitter_model" else decision.emitter


def annotation_of(decision: Decision, tuning: Tuning) -> dict[str, Any]:
    """`decision`, on input at `tuning`, as an annotation that the reader knows for a model's guess."""
    label = shown_label(decision)
    entry: dict[str, Any] = {
        "core:sample_start": decision.start_sample,
        "core:sample_count": decision.sample_count,
        **dict(zip(EDGE_KEYS, edges_hz(decision, tuning), strict=True)),
        "core:label": label,
        "core:generator": GENERATOR,
        GUESS_KEY: label or "",
        EMITTER_KEY: decision.emitter,
        MODULATION_KEY: decision.modulation or None,
        "rffi:nearest": decision.nearest,
        "rffi:confidence": decision.confidence,
        "rffi:reason": decision.reason,
        "rffi:model": decision.model,
        "rffi:claimed": decision.claimed,
        "rffi:claim": decision.claim,
    }
    entry["core:comment"] = models_comment(entry)
    return {key: value for key, value in entry.items() if value is not None}


def edges_hz(burst: Burst, tuning: Tuning) -> tuple[float, float]:
    """Absolute where `tuning`, that of the input, is known. A burst without a bandwidth, like a window, fills it."""
    centre_hz = tuning.frequency_hz or 0.0
    if burst.bandwidth_hz is None:
        return centre_hz - USABLE_SHARE * tuning.rate_hz / 2, centre_hz + USABLE_SHARE * tuning.rate_hz / 2
    carrier_hz = centre_hz + burst.frequency_offset_hz if burst.frequency_hz is None else burst.frequency_hz
    return round(carrier_hz - burst.bandwidth_hz / 2, 1), round(carrier_hz + burst.bandwidth_hz / 2, 1)
