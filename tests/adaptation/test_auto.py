from dataclasses import replace

import numpy as np
import pytest
from msgspec.structs import replace as changed

from rffi.enrolment.emitters import remove
from rffi.evaluation.metrics import Outcome
from rffi.framing.bursts import VALUE, Cuts
from rffi.models.correction import Correction, filter_cuts, retuned, shift_cuts
from rffi.models.inference import Scorer
from rffi_adaptation.adapter.buffer import Buffer
from rffi_adaptation.auto.assignment import assign
from rffi_adaptation.auto.gate import Gate, Metrics, objection
from rffi_adaptation.auto.matching import FREE, UNSURE
from rffi_adaptation.auto.mixer import fit_mixer
from rffi_adaptation.auto.refit import refit
from rffi_adaptation.auto.round import adapt
from support import enrol, events, rffi


@pytest.fixture(scope="module")
def roof(wifi):
    """What a HackRF, 10 ppm from the training receiver, hears."""
    receiver = replace(wifi.scene.receiver(1, "hackrf"), clock_ppm=wifi.scene.receiver(0).clock_ppm + 10)
    return lambda counts, seed=1, lab=wifi: lab.corpus(counts, seed=seed, receiver=receiver)


@pytest.fixture(params=["wifi", "wifi_fixed"])
def lab(request):
    """A model that rests on measurements, and one that rests on its network."""
    return request.getfixturevalue(request.param)


def scores(model, roof, **where):
    return Outcome(model, roof([40] * 4 + [0, 0, 20, 20], seed=2, **where)).summary()


def test_even_traffic_restores_naming_and_keeps_rejecting(lab, roof):
    result = adapt(lab.model, roof([80] * 4, lab=lab).cuts)
    before, after = scores(lab.model, roof, lab=lab), scores(result.model, roof, lab=lab)
    assert before.accepted_and_right < 0.1
    assert after.accuracy > 0.98 and after.accepted_and_right > 0.9 and after.strangers_rejected > 0.9
    assert result.model.manifest.correction.frequency_hz == pytest.approx(-24_620, abs=500)
    assert ("cscnet.score" in result.round.figures) == (lab.profile.embedding_weight > 0)
    assert f"{result.round.figures[result.round.steps[-1] + '.accepted']:.0%}" in result.round.reason


@pytest.mark.parametrize("counts", [[300, 0, 60, 20], [60, 60, 0, 60, 50, 50]], ids=["skewed", "strangers"])
def test_silent_emitters_are_carried_along(lab, roof, counts):
    result = adapt(lab.model, roof(counts, lab=lab).cuts)
    assert set(result.round.heard) == {f"tx{k}" for k in range(4) if counts[k]}
    assert min(score.accuracy for score in scores(result.model, roof, lab=lab).labels if score.known) > 0.9


def test_shift_in_a_measurement_carries_over_to_a_silent_emitter(wifi, roof):
    def biased(corpus):
        corpus.cuts.bursts["rise_2us_percent"][..., VALUE] += 9
        return corpus

    model, silent = adapt(wifi.model, biased(roof([30, 30, 30])).cuts).model, roof([0, 0, 0, 30], seed=2)
    assert Outcome(model, silent).summary().accepted_and_right < 0.5
    assert Outcome(model, biased(silent)).summary().accepted_and_right > 0.9


@pytest.mark.parametrize(
    ("counts", "missing"),
    [([0, 200], "a second one"), ([0] * 4 + [60] * 3, "clearly match"), ([1, 1], "only 2 burst")],
)
def test_thin_evidence_waits_and_says_what_is_missing(wifi, roof, counts, missing):
    result = adapt(wifi.model, roof(counts).cuts)
    assert result.round.verdict == "waiting" and missing in result.round.reason
    assert (result.model or wifi.model).manifest.correction == Correction()


def test_anchors_settle_what_one_emitter_leaves_open(wifi, roof):
    result = adapt(wifi.model, roof([0, 200]).cuts, anchors=roof([0, 5], seed=3))
    assert scores(result.model, roof).accuracy > 0.9


@pytest.mark.parametrize("strangers", [[0, 30], [30, 30]])
def test_anchor_in_no_group_does_not_let_a_stranger_pass_for_an_emitter(wifi, strangers):
    heard = wifi.corpus([0] * 5 + strangers)
    result = adapt(wifi.model, heard.cuts, anchors=wifi.corpus([1], seed=4))
    before, after = (Outcome(model, heard).predictions.accepted for model in (wifi.model, result.model or wifi.model))
    assert result.round.verdict == "waiting" and not (after & ~before).any()


@pytest.mark.parametrize("elsewhere", [False, True])
def test_anchors_that_disagree_have_the_last_word(wifi, roof, elsewhere):
    def swapped(corpus):
        names = [{"tx0": "tx1", "tx1": "tx0"}.get(label, label) for label in corpus.labels]
        return replace(corpus, labels=np.array(names, object))

    hear = roof if elsewhere else wifi.corpus
    result = adapt(wifi.model, hear([12] * 4, seed=1).cuts, anchors=swapped(hear([5, 5], seed=3)))
    assert Outcome(result.model, swapped(hear([20] * 4, seed=2))).summary().accuracy > 0.9


def test_model_in_use_that_lacks_an_emitter_of_the_base_is_replaced(wifi, roof):
    """As when it was pinned while a new base came."""
    result = adapt(wifi.model, roof([30, 0, 30, 30]).cuts, serving=remove(wifi.model, "tx1"))
    assert result.round.verdict == "accepted" and result.model.manifest.labels == wifi.model.manifest.labels


def test_same_receiver_keeps_the_base_and_returns_to_it(wifi):
    heard = wifi.corpus([60] * 4, seed=4).cuts
    assert adapt(wifi.model, heard).round.verdict == "unchanged"
    assert not adapt(wifi.model, heard, settled=True).round.figures  # it has not even grouped the bursts
    stale = wifi.model.derive("correction", correction=Correction(frequency_hz=20e3))
    assert adapt(wifi.model, heard, serving=stale).model is wifi.model


def test_enrolled_emitter_survives_adaptation(lab, roof):
    base = enrol(lab.model, "tx4", lab.corpus([0] * 4 + [20], seed=5).cuts)
    result = adapt(base, roof([60] * 5, lab=lab).cuts)
    assert Outcome(result.model, roof([0] * 4 + [40], seed=6, lab=lab)).summary().accepted_and_right > 0.85


def test_gate_refuses_swapped_lax_and_forgetful_candidates(wifi_fixed, roof):
    raw = roof([40, 40, 40, 0, 0, 40], lab=wifi_fixed).cuts
    anchors = np.full(len(raw), FREE)
    assignment = assign(Scorer(wifi_fixed.model), raw, anchors)
    fitted = refit(Scorer(wifi_fixed.model), wifi_fixed.model.manifest, assignment, raw)

    def objection_to(statistics, anchors=anchors):
        gate = Gate(raw, assignment, anchors)
        models = (
            wifi_fixed.model.derive("test", correction=assignment.correction, statistics=s)
            for s in (statistics, fitted)
        )
        return objection(*map(gate.measure, models))

    assert objection_to(fitted.take([1, 0, 2, 3])) == "scores no better"
    assert "anchor" in objection_to(fitted.take([1, 0, 2, 3]), np.where(assignment.classes == 0, 0, FREE))
    assert "silent" in objection_to(fitted.take([0, 1, 2, 2]))
    assert "strangers" in objection_to(changed(fitted, threshold=changed(fitted.threshold, median=1e5)))


def test_mixer_fit_finds_the_image_and_dc_that_were_added(wifi):
    clean = wifi.corpus([150] * 4, seed=7).cuts
    before = fit_mixer(clean)
    after = fit_mixer(Cuts(clean.bursts, (clean.samples + 0.05j * clean.samples.conj() + 0.01).astype("c8")))
    assert complex(*after.image) - complex(*before.image) == pytest.approx(0.05j, abs=0.012)
    assert complex(*after.dc) == pytest.approx(0.01, abs=0.001)


def test_correction_undoes_what_it_describes(wifi):
    clean = wifi.corpus([2]).cuts
    heard = shift_cuts(Cuts(clean.bursts, filter_cuts(clean.samples, np.array([0, 0, 1]))), 9e3, 25e6)
    undone = Correction(9e3, taps=((1, 0), (0, 0), (0, 0))).apply(heard, wifi.profile, 25e6)
    np.testing.assert_allclose(undone.samples[:, :-1], clean.samples[:, :-1], atol=1e-3)
    np.testing.assert_allclose(undone.bursts["offset_hz"], clean.bursts["offset_hz"], atol=0.01)


def test_buffer_keeps_the_rare_and_the_recent_and_survives_a_restart(wifi, tmp_path):
    buffer, rare = Buffer(wifi.model, 100, max_age_s=1000), wifi.corpus([0, 10]).cuts
    buffer.add(rare, 0)
    for time_s in range(1, 11):
        buffer.add(wifi.corpus([100], seed=time_s).cuts, time_s)
    cuts, times_s = buffer.contents()
    assert len(cuts) == 100 and (times_s == 0).sum() == 10 and np.median(times_s) == 10

    buffer.save(tmp_path / "buffer")
    restarted = Buffer(wifi.model, 100, max_age_s=1000)
    restarted.load(tmp_path / "buffer")
    assert sorted(restarted.contents()[0].bursts["start"]) == sorted(cuts.bursts["start"])
    restarted.expire(1000.5)
    assert len(restarted) == 90


def test_buffer_takes_no_partial_burst_and_none_of_another_band(ism):
    buffer, cuts = Buffer(ism.model, 100, max_age_s=1000), ism.corpus([9]).cuts
    cuts.bursts["partial"][:3] = True
    cuts.bursts["offset_hz"][3:] += np.repeat([434e6, 1e6], 3)
    for first, stop in [(0, 2), (2, 9)]:
        buffer.add(cuts.between(first, stop), np.arange(first, stop))
    assert buffer.contents()[1].tolist() == [6, 7, 8]


def test_jammed_bursts_do_not_pull_a_fingerprint_off_the_clean_ones(ism):
    def moved(counts, **conditions):
        corpus = ism.corpus(counts, **conditions)
        return replace(corpus, cuts=retuned(corpus.cuts, 9e3, ism.profile, ism.tuning.rate_hz))

    model = adapt(ism.model, Cuts.join([moved([6] * 4).cuts, moved([12] * 4, seed=1, snr_db=0).cuts])).model
    assert Outcome(model, moved([10] * 4, seed=2)).summary().accepted_and_right > 0.9


def test_command_writes_the_model_unchanged_when_it_hears_only_noise(wifi, tmp_path):
    np.random.default_rng(0).standard_normal(100_000, "f4").tofile(tmp_path / "quiet_25Msps.cf32")
    line = ("adapt", tmp_path / "quiet_25Msps.cf32", "--model", wifi.model_path, "--out", tmp_path / "new")
    assert events(*line)[0]["verdict"] == "waiting"
    assert (tmp_path / "new").read_bytes() == wifi.model_path.read_bytes()
    assert "Waiting on 0 bursts" in rffi(*line).stdout


def test_no_score_makes_up_for_rejecting_the_emitters():
    before = Metrics(0.72, 0.97, None, None, 1.0, 0.3)
    assert "fewer of the emitters'" in objection(Metrics(0.81, 0.90, None, None, 1.0, 0.3), before)
    assert not objection(Metrics(0.81, 0.96, None, None, 1.0, 0.3), before)


@pytest.mark.parametrize(("strangers_per_emitter", "is_refused"), [(1 / 5, False), (1, True)])
def test_strangers_that_pass_are_weighed_against_emitters_by_their_number(strangers_per_emitter, is_refused):
    before = Metrics(-0.3, 0.05, None, None, 1.0, strangers_per_emitter)
    assert bool(objection(Metrics(0.4, 0.85, None, None, 0.0, strangers_per_emitter), before)) == is_refused


@pytest.mark.parametrize("joined", [["tx1"], ["tx1", "tx2"]])
def test_emitters_that_grouping_has_joined_are_not_learnt_as_one(wifi, monkeypatch, joined):
    heard = wifi.corpus([30] * 4, seed=5)
    others, anchors = np.isin(heard.labels, joined), np.where(heard.labels == "tx0", 0, FREE)
    groups = np.unique(np.where(others, "tx0", heard.labels), return_inverse=True)[1]
    monkeypatch.setattr("rffi_adaptation.auto.assignment.group_cuts", lambda *_: groups)
    found = assign(Scorer(wifi.model), heard.cuts, anchors)
    assert (found.classes[others] == UNSURE).mean() > 0.9 and (found.classes[heard.labels == "tx0"] == 0).all()
    assert not found.held[found.classes == UNSURE].any()
