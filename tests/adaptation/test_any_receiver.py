"""Harsh receivers, strangers alone, enrolments and claims."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace as changed

from rffi.datasets.corpus import Corpus
from rffi.decisions.aggregator import Aggregator
from rffi.decisions.open_set import OpenSetClassifier
from rffi.evaluation.metrics import Outcome
from rffi.fingerprint.grouping import NO_GROUP, group_cuts
from rffi.fingerprint.likelihood import misfits
from rffi.fingerprint.statistics import Threshold
from rffi.framing.bursts import Framed, Progress
from rffi.models.classifier import Classifier
from rffi.models.correction import retuned
from rffi.models.file import load_model
from rffi.models.inference import Scorer
from rffi.models.manifest import Manifest
from rffi.receiver.monitor import Monitor
from rffi.simulation.hardware import complex_noise
from rffi.simulation.harsh import Distorter, Faults
from rffi_adaptation.auto import refinement
from rffi_adaptation.auto.assignment import assign
from rffi_adaptation.auto.matching import FREE, Heard, match
from rffi_adaptation.auto.refit import refit
from rffi_adaptation.auto.round import adapt
from support import enrol

FEW = refinement.MIN_BURSTS - 4
"""Too few bursts for the CSCNet step, which takes most of a round's time."""


@pytest.fixture(scope="module")
def harsh(wifi):
    receiver = replace(wifi.scene.receiver(1, "harsh"), clock_ppm=wifi.scene.receiver(0).clock_ppm + 8)
    return lambda counts, seed=1: wifi.corpus(counts, seed=seed, receiver=receiver, snr_db=20, multipath=1)


def accepted(model, corpus):
    return OpenSetClassifier(model).of_cuts(corpus.cuts).accepted


def shifted(lab, corpus, shift_hz=9e3):
    return replace(corpus, cuts=retuned(corpus.cuts, shift_hz, lab.profile, lab.tuning.rate_hz))


def test_harsh_faults_do_not_depend_on_how_the_stream_is_divided():
    faults, samples = Faults(np.random.default_rng(0)), complex_noise(4000, np.random.default_rng(1))
    whole, in_parts = (Distorter(faults, 25e6, np.random.default_rng(2)) for _ in range(2))
    heard = whole(samples)
    np.testing.assert_allclose(np.concatenate([in_parts(part) for part in np.split(samples, 4)]), heard, atol=1e-4)
    assert np.abs(heard).max() < 0.9 * np.abs(samples).max()


def test_harsh_receiver_gets_a_model_that_names_its_emitters(wifi, harsh):
    model = adapt(wifi.model, harsh([60] * 4).cuts).model
    before, after = (Outcome(each, harsh([30] * 4, seed=2)).summary() for each in (wifi.model, model))
    assert before.accepted_and_right < 0.3 and after.accuracy > max(before.accuracy + 0.2, 0.85)


def test_limit_on_a_harsh_receiver_is_no_wider_than_its_many_bursts_need(wifi, harsh):
    raw = harsh([100] * 4).cuts
    found = assign(Scorer(wifi.model), raw, np.full(len(raw), FREE))
    statistics = refit(Scorer(wifi.model), wifi.model.manifest, found, raw)
    rows = (found.classes >= 0) & ~found.held
    bursts = found.correction.apply(raw.select(rows), wifi.profile, wifi.tuning.rate_hz).bursts
    within = misfits(statistics, bursts, None, found.classes[rows], day=0).sum(axis=1) <= statistics.threshold.limit()
    assert 0.96 < within.mean() < 0.985


def test_transmitter_that_moves_stays_one_group(wifi):
    rooms = Corpus.join([wifi.corpus([40] * 4, seed=room, multipath=room).labelled() for room in (0, 1)])
    groups = group_cuts(rooms.cuts, wifi.profile, wifi.tuning, 4)
    assert groups.max() == 3 and (groups >= 0).mean() > 0.95
    assert len(set(zip(rooms.labels[groups >= 0], groups[groups >= 0], strict=True))) == 4


def test_each_group_of_an_emitter_gets_its_name(wifi_fixed):
    """The network's profile keeps the path in, so there a transmitter has a group for each room."""
    rooms = Corpus.join([wifi_fixed.corpus([20] * 4, seed=k, multipath=k).labelled() for k in (0, 1)])
    found = assign(Scorer(wifi_fixed.model), rooms.cuts, np.full(len(rooms), FREE))
    named = found.classes >= 0
    assert len(set(found.groups[named])) > len(found.heard)
    assert [f"tx{k}" for k in found.classes[named]] == rooms.labels[named].tolist()


@pytest.mark.parametrize("band", ["wifi", "ism"])
def test_strangers_alone_never_pass_and_the_known_never_fail(request, band):
    lab, rng = request.getfixturevalue(band), np.random.default_rng(0)
    strangers, known, serving = lab.corpus([0] * 4 + [5] * 10, seed=3).labelled(), lab.corpus([10] * 4), lab.model
    passing, recognised = accepted(serving, strangers), accepted(serving, known).mean()
    for seed in range(8):
        heard = strangers.select(np.isin(strangers.labels, rng.choice(np.unique(strangers.labels), 3)))
        result = adapt(lab.model, heard.cuts, serving=serving, seed=seed)
        serving = result.model or serving
        assert not (accepted(serving, strangers) & ~passing).any()
        assert accepted(serving, known).mean() >= recognised - 0.05


def test_asking_again_changes_no_odds_and_a_settled_receiver_needs_more(wifi):
    raw = shifted(wifi, wifi.corpus([FEW] * 3)).cuts
    risks = [adapt(wifi.model, raw, seed=seed).round.figures["risk"] for seed in range(2)]
    fresh, settled = (assign(Scorer(wifi.model), raw, np.full(len(raw), FREE), hz) for hz in (None, 0.0))
    assert risks[0] == risks[1] and settled.risk > 10 * fresh.risk


def test_model_that_does_not_fit_says_so_until_it_does(wifi, harsh, tmp_path):
    def health(model):
        monitor = Monitor(Aggregator())
        monitor.push(Classifier([model]).push(Framed(strangers.cuts, Progress(stream_s=1.0, rate_hz=25e6))))
        return monitor.health(1)

    strangers = harsh([0] * 4 + [FEW] * 3)
    result = adapt(wifi.model, strangers.cuts)
    assert (result.round.verdict, result.round.steps, result.round.settled) == ("waiting", ["provisional"], False)
    result.model.save(tmp_path / "waiting.rffi")
    waiting = load_model(tmp_path / "waiting.rffi")
    assert health(wifi.model).model_fits and not health(waiting).model_fits
    assert adapt(wifi.model, strangers.cuts, serving=waiting).model is None
    back = adapt(wifi.model, wifi.corpus([FEW] * 4).cuts, serving=waiting)
    assert back.model is wifi.model and back.round.settled
    assert enrol(waiting, "new", strangers.cuts, force=True).manifest.fits


def test_model_that_accepts_everything_under_wrong_names_is_corrected(wifi):
    statistics = wifi.model.manifest.statistics
    lax = wifi.model.derive("test", statistics=changed(statistics, threshold=Threshold(1e3, 1)))
    heard = shifted(wifi, wifi.corpus([FEW] * 4), 20e3)
    before, after = (Outcome(model, heard) for model in (lax, adapt(lax, heard.cuts).model))
    assert before.predictions.accepted.all() and before.right.mean() < 0.9 and after.right.mean() > 0.98


def test_stored_model_with_a_guess_beside_it_opens_as_one_that_does_not_fit():
    stored = json.loads(
        zipfile.ZipFile(next(Path(__file__).parents[1].glob("released/format-2/*.rffi"))).read("manifest.json")
    )
    guess = {"correction": {"frequency_hz": 9e3}, "statistics": stored["statistics"], "risk": 0.1}
    plain, marked = (
        Manifest.from_json(json.dumps(stored | more).encode()) for more in ({}, {"fits": False, "provisional": guess})
    )
    assert not marked.fits and marked.fingerprints_json() == plain.fingerprints_json()


@pytest.mark.parametrize("bursts", [0, 8], ids=["silent", "heard"])
@pytest.mark.parametrize("enrolled_hz", [0, 9e3], ids=["enrolled there", "enrolled here"])
def test_enrolled_emitter_is_kept_whichever_receiver_it_was_enrolled_on(ism, bursts, enrolled_hz):
    base = enrol(ism.model, "tx4", shifted(ism, ism.corpus([0] * 4 + [8], seed=5), enrolled_hz).cuts, force=True)
    model = adapt(base, shifted(ism, ism.corpus([8] * 4 + [bursts])).cuts).model
    assert Outcome(model, shifted(ism, ism.corpus([0] * 4 + [10], seed=6))).summary().accepted_and_right >= 0.8


def test_claims_tell_apart_emitters_that_look_alike(wifi):
    statistics = wifi.model.manifest.statistics
    statistics = statistics.take([0, 0, 2, 3])

    def chances(claims):
        heard = Heard(statistics.retuned(7e3), np.zeros((4, 4)), np.full(4, FREE), np.array(claims))
        return match(statistics, 12, heard, np.zeros(4, bool), None).chances[range(4), [1, 0, 2, 3]]

    assert chances([FREE] * 4)[0] == pytest.approx(0.5, abs=0.1) and chances([1, 0, 2, 3]).min() > 0.9


def test_forger_of_a_silent_emitter_is_not_learnt(wifi):
    heard = shifted(wifi, wifi.corpus([FEW, FEW, FEW, 0, 0, FEW])).labelled()
    heard.cuts.bursts["claimed"] = [label.replace("tx5", "tx3").encode() for label in heard.labels]
    result = adapt(wifi.model, heard.cuts)
    later = Outcome(result.model, shifted(wifi, wifi.corpus([20] * 4 + [0, 20], seed=2))).summary()
    assert set(result.round.heard) == {"tx0", "tx1", "tx2"}
    assert later.accepted_and_right > 0.85 and later.strangers_rejected > 0.9


def test_settled_model_is_not_doubted_because_few_bursts_are_grouped_wrongly(wifi, monkeypatch):
    heard = wifi.corpus([3] * 5).labelled()
    everyone_in_one = np.where(heard.labels == "tx4", NO_GROUP, 0)
    monkeypatch.setattr("rffi_adaptation.auto.assignment.group_cuts", lambda *_: everyone_in_one)
    as_tx0 = {"chances": np.eye(4)[:1], "risk": 0.1}
    monkeypatch.setattr("rffi_adaptation.auto.assignment.match", lambda *given: replace(match(*given), **as_tx0))
    result = adapt(wifi.model, heard.cuts, settled=True)
    assert (result.round.verdict, result.model) == ("waiting", None)
