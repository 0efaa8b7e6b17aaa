"""Finding and naming bursts: across a wide band, with a decoder, and with evidence."""

import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from matplotlib.image import imread

import rffi
from captures import read_capture
from harness import EMITTERS, Suite
from rffi.config.file import load_config
from rffi.framing.decoders import usual_profile
from rffi.recordings.recording import Recording
from rffi.simulation.bands import BANDS
from rffi.simulation.crowd import Crowd, CrowdedScene
from rffi.simulation.scene import Scene
from rffi_blocks.flowgraphs.replay import Replay
from rffi_blocks.flowgraphs.service import Service
from rffi_cli.pictures.plot import Plot
from rows.features.checks import consumed, found, share
from rows.features.inputs import Air, receiver_file
from rows.features.interfaces import Feature


def identifying(
    name: str, inputs: list, models: list[rffi.Model], right: Callable, decoder: str | None = None
) -> Feature:
    def block(recording: Recording) -> list:
        events = []
        Replay(recording, models, events.extend, decoder=decoder).play()
        return events

    options = [word for model in models for word in ("--model", model.name)] + ["--decoder", decoder] * bool(decoder)
    calls = {"library": lambda air: rffi.identify(air, models, decoder=decoder), "block": block}
    return Feature(name, inputs, calls, lambda air: ["identify", air.name, *options, "--json"], right)


def wideband(suite: Suite) -> Iterator[Feature]:
    """A crowded 2 MS/s of ISM band."""
    air = Air(suite, "wide", CrowdedScene(BANDS["ism"], suite.seed, 2e6, crowd=Crowd(1.6e6, overlap=True)), 10, 0.2)
    inputs, model, picture = air.sizes(), air.model("ism"), suite.folder / "features/picture.png"
    samples = {each.name: read_capture(each.name) for each in inputs}

    def from_array(recording: Recording) -> list:
        tuning = air.scene.tuning
        return rffi.find_bursts(rffi.from_array(samples[recording.name], tuning.rate_hz, tuning.frequency_hz), "ism")

    def inspect(recording: Recording) -> list[object]:
        return ["inspect", recording.name, "--profile", "ism", "--json"]

    def draw(recording: Recording) -> list:
        plot = Plot(picture, [recording])
        plot.add(bursts := rffi.find_bursts(recording, "ism"))
        plot.save()
        return bursts

    def drawn(recording: Recording, events: list[dict]) -> float:
        return found(recording, events) * consumed(picture, lambda path: imread(path).std() > 0.05)

    calls = {"library": lambda each: rffi.find_bursts(each, "ism"), "array": from_array}
    yield Feature("inspect 2 MS/s, samples", inputs, calls, inspect, found)
    yield Feature(
        "picture, samples", inputs, {"library": draw}, lambda each: [*inspect(each), "--plot", picture], drawn
    )
    yield identifying("identify 2 MS/s, samples", inputs, [model], partial(share, label=lambda event: event["nearest"]))

    def modulations(recording: Recording, events: list[dict]) -> float:
        sent = replace(recording, annotations=[replace(a, label=a.modulation) for a in recording.annotations])
        return share(sent, events, lambda event: event["modulation"])

    yield identifying("modulation, samples", inputs, [model, air.model("ism", task="modulation")], modulations)
    yield evidence(suite, inputs, model)


def evidence(suite: Suite, inputs: list[Recording], model: rffi.Model) -> Feature:
    """A whole receiver, which saves every burst and keeps its history."""

    def config(recording: Recording) -> Path:
        radio, keep = {"kind": "file", "path": recording.name}, {"enabled": True, "save": "all", "quota_mb": 1e6}
        return receiver_file(recording.data_path.with_suffix(".toml"), model, radio=radio, evidence=keep)

    def saved(recording: Recording, _: list[dict]) -> float:
        state = load_config(config(recording)).state
        starts = [json.loads(path.read_bytes())["captures"][0]["core:global_index"] for path in state.rglob("*-meta")]
        shutil.rmtree(state)
        return min(len(set(starts)), len(recording.annotations)) / max(len(starts), len(recording.annotations))

    calls = {"block": lambda recording: Service(load_config(config(recording))).play()}
    return Feature("evidence, samples", inputs, calls, lambda each: ["run", "--config", config(each), "--json"], saved)


def decoding(suite: Suite) -> Iterator[Feature]:
    """Each decoder, with its claims checked against a model."""
    for band, decoder, bursts, laps in (
        ("sensors", "rtl_433", 10, 1),
        ("wlan", "wifi", 60, 1),
        ("adsb", "adsb", 60, 3),
    ):
        air = Air(suite, band, Scene(BANDS[band], suite.seed), bursts)
        model, senders = (
            air.model(usual_profile(decoder), decoder=decoder),
            {air.scene.identity(k): f"tx{k}" for k in range(EMITTERS)},
        )
        right = partial(share, label=lambda event, senders=senders: event["claim"] and senders.get(event["claimed"]))
        yield identifying(f"claims by {decoder}, samples", air.sizes(laps), [model], right, decoder)
