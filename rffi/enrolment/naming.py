"""Changing what a model's emitters are called, and which identities are theirs."""

from collections.abc import Mapping

from rffi.errors import ModelError
from rffi.models.file import Model


def renamed(model: Model, names: Mapping[str, str]) -> Model:
    """A child of `model` with each key of `names` called by its value. What claimed the old name still claims it."""
    manifest = model.manifest
    _check_known(model, list(names))
    labels = tuple(names.get(label, label) for label in manifest.labels)
    if shared := [name for name in names.values() if labels.count(name) > 1]:
        raise ModelError(
            f"{model.name}: two emitters would be called {shared[0]!r}. Choose another name. "
            "If they are one device, remove one, and give its identity to the other with --identity."
        )
    freed = iter(sorted(set(manifest.labels) - set(labels)))  # for the network's outputs that no emitter has any more
    outputs = (
        next(freed) if label in labels and label not in manifest.labels else names.get(label, label)
        for label in manifest.classifier_labels
    )
    identities = {label: label for label in names if label not in manifest.identities.values()} | manifest.identities
    return model.derive(
        "rename",
        ", ".join(f"{old} to {new}" for old, new in names.items()),
        labels=labels,
        classifier_labels=tuple(outputs),
        identities={claimed: names.get(label, label) for claimed, label in identities.items()},
    )


def with_identities(model: Model, identities: Mapping[str, str]) -> Model:
    """A child of `model` in which each key of `identities` is also a claim to be the emitter that is its value."""
    _check_known(model, list(identities.values()))
    note = ", ".join(f"{claimed} is {label}" for claimed, label in identities.items())
    return model.derive("identity", note, identities=model.manifest.identities | dict(identities))


def _check_known(model: Model, labels: list[str]) -> None:
    if absent := [label for label in labels if label not in model.manifest.labels]:
        raise ModelError(f"{model.name}: has no emitter {absent[0]!r}. It has {', '.join(model.manifest.labels[:20])}.")
