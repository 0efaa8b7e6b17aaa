"""Decisions as SigMF annotations."""

from collections.abc import Iterable, Iterator
from typing import Any

from rffi.decisions.decision import Decision
from rffi.framing.downconverter import USABLE_SHARE
from rffi.models.manifest import Manifest
from rffi.recordings.formats.sigmf.editor import replace_guesses
from rffi.recordings.formats.sigmf.guesses import GENERATOR, models_comment
from rffi.recordings.formats.sigmf.schema import EMITTER_KEY, GUESS_KEY, MODULATION_KEY
from rffi.recordings.recording import Recording


def annotate(recording: Recording, decisions: Iterable[Decision], manifest: Manifest) -> None:
    """Put `decisions`, in order of time, in the metadata of `recording`, in place of any earlier ones."""
    replace_guesses(recording, _entries(recording, decisions, manifest))


def shown_label(decision: Decision) -> str | None:
    """The emitter, or the modulation if no emitter model was asked. A rejected burst has none."""
    return decision.modulation or None if decision.reason == "no_emitter_model" else decision.emitter


def annotation_of(decision: Decision) -> dict[str, Any]:
    """`decision` as an annotation that the reader knows for a model's guess."""
    label = shown_label(decision)
    entry: dict[str, Any] = {
        "core:sample_start": decision.start_sample,
        "core:sample_count": decision.sample_count,
        "core:label": label,
        "core:generator": GENERATOR,
        GUESS_KEY: label or "",
        EMITTER_KEY: decision.emitter,
        MODULATION_KEY: decision.modulation or None,
        "rffi:nearest": decision.nearest,
        "rffi:confidence": decision.confidence,
        "rffi:reason": decision.reason,
        "rffi:model": decision.model,
    }
    entry["core:comment"] = models_comment(entry)
    return {key: value for key, value in entry.items() if value is not None}


def _entries(recording: Recording, decisions: Iterable[Decision], manifest: Manifest) -> Iterator[dict[str, Any]]:
    """Viewers draw a box only if it has edges in frequency. It gets those of the band that the model hears."""
    half_hz = (manifest.profile.bandwidth_hz or USABLE_SHARE * manifest.tuning.rate_hz) / 2
    segments = iter(recording.segments)
    segment = next(segments)
    for decision in decisions:
        while decision.start_sample >= segment.start + segment.count:
            segment = next(segments)
        tuned_hz = segment.tuning.frequency_hz
        centre_hz = manifest.tuning.frequency_hz or tuned_hz if tuned_hz else 0.0
        edges = {"core:freq_lower_edge": centre_hz - half_hz, "core:freq_upper_edge": centre_hz + half_hz}
        yield annotation_of(decision) | edges
