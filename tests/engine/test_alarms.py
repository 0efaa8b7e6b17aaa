"""Forgers raise the alarm, and nothing else does. Emitters 0 and 2 of the simulated 433 MHz band have resonators."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rffi
from rffi.config.file import load_config
from rffi.decisions.aggregator import Aggregator
from rffi.decisions.decision import Changed, Left, Mismatch, MismatchEnded, ReceiverMoved, only_decisions
from rffi.decisions.open_set import OpenSetClassifier
from rffi.decisions.tracking.turns import Recent
from rffi.decisions.tracking.watches import SavedStates
from rffi.framing.bursts import VALUE, Cuts, Framed, Progress
from rffi.framing.wire import Unpacker, pack
from rffi.models.classifier import Classifier
from rffi.models.correction import Correction
from rffi.receiver.keeper import Keeper
from rffi.receiver.monitor import Monitor
from support import events, hear, refusal
from support import rffi as command

PPM_HZ = 433.92


@pytest.fixture(scope="module")
def sent(ism):
    """The bursts of an emitter at `times_s`, which claim to be `name`, or else itself."""
    pools = [ism.corpus([0] * k + [12], seed=9).labelled().cuts for k in range(4)]
    pools = [cuts.select(OpenSetClassifier(ism.model).of_cuts(cuts).distance < 0.7) for cuts in pools]

    def sent(emitter, times_s, ppm=0.0, db=0.0, name=None):
        rng = np.random.default_rng(len(times_s))
        cuts = pools[emitter].select(rng.integers(len(pools[emitter]), size=len(times_s)))
        bursts = cuts.bursts
        bursts["stream_s"], bursts["claimed"] = times_s, f"tx{emitter}" if name is None else name
        bursts["offset_hz"] = np.median(bursts["offset_hz"]) + PPM_HZ * (ppm + rng.normal(0, 0.2, len(cuts)))
        bursts["snr_db"] = 20 + db + rng.normal(0, 0.7, len(cuts))
        return cuts

    return sent


def minutes(first, stop):
    return 60.0 * np.arange(first, stop)


def replayed(first, count):
    return minutes(first, first + count) + np.random.default_rng(count).uniform(5, 55, count)


def of(kind, told):
    return [event for event in told if type(event) is kind]


def claims(told):
    return [decision.claim for decision in only_decisions(told)]


def restarted(aggregator):
    again = Aggregator()
    again.tracker.watches.restore(Unpacker(SavedStates).one(pack(aggregator.tracker.watches.saved())))
    return again


def test_drifted_sensor_is_confirmed_after_a_restart_a_swap_a_rename_and_a_long_silence(ism, sent):
    first = Aggregator()
    before = hear(ism.model, [sent(0, minutes(0, 120), np.linspace(0, 50, 120))], 7200, aggregator=first)
    swapped = rffi.enroll(None, ism.model.derive("test", correction=Correction(2e3)), rename={"tx0": "porch"})
    after = hear(swapped, [sent(0, 4000 + minutes(0, 5), 50)], 5000, aggregator=restarted(first))
    assert set(claims(before + after)) == {"confirmed"} and {d.emitter for d in only_decisions(after)} == {"porch"}
    assert set(claims(hear(ism.model, [sent(0, minutes(0, 3), 50)], 200))) == {"unverified"}


def test_one_lasting_step_is_one_change_and_the_name_follows(ism, sent):
    told = hear(ism.model, [sent(0, minutes(0, 10)), sent(0, minutes(10, 40), 45)], 3000)
    (change,) = of(Changed, told)
    assert claims(told) == ["confirmed"] * 10 + ["unverified"] * 3 + ["confirmed"] * 27 and not of(Mismatch, told)
    assert {d.reason for d in only_decisions(told)[10:13]} == {"changed"} and change.followed
    assert change.explanation[0].name == "carrier_ppm" and "carrier is 4" in change.summary


@pytest.mark.parametrize("minute", [0, 5, 20])
def test_hourly_sensor_that_outruns_its_state_each_night_is_one_sender(ism, sent, minute):
    hours = np.arange(7 * 24) + minute / 60
    nights = sent(0, 3600 * hours, 50 * np.maximum(np.sin(2 * np.pi * hours / 24), 0))
    assert "mismatch" not in claims(hear(ism.model, [nights], 3600 * hours[-1] + 60))


def test_step_that_the_device_could_not_make_is_one_alarm_that_ends(ism, sent):
    told = hear(ism.model, [sent(0, minutes(0, 5)), sent(0, minutes(5, 45), 95)], 4000)
    (alarm,), (ended,) = of(Mismatch, told), of(MismatchEnded, told)
    assert claims(told)[5:] == ["mismatch"] * 40 and not of(Changed, told)
    assert (alarm.track, alarm.cause, alarm.bursts, ended.bursts) == ("tx0", "impossible", 4, 40)
    assert alarm.forger == ended.forger == only_decisions(told)[-1].track == "unknown-1"


@pytest.mark.parametrize(("ppm", "db"), [(2, 0), (15, 0), (45, 0), (0, 4), (0, -4)])
def test_replay_beside_its_victim_is_caught_and_only_it_is_accused(ism, sent, ppm, db):
    victim, forger = sent(0, minutes(0, 40)), sent(0, replayed(20, 15), ppm, db)
    forger.bursts["start"] = -1
    told = hear(ism.model, [victim, forger], 4000)
    (alarm,), forged = of(Mismatch, told), [d for d in only_decisions(told) if d.start_sample < 0]
    assert alarm.cause == "two_senders" and len(of(MismatchEnded, told)) == 1
    assert {(d.claim, d.emitter, d.track) for d in forged[6:]} == {("mismatch", None, alarm.forger)}
    assert {d.claim for d in only_decisions(told) if d.start_sample >= 0} == {"confirmed"}


def test_neither_level_nor_schedule_accuses_alone(ism, sent):
    door = sent(0, minutes(0, 60), db=6 * (np.arange(60) // 2 % 2))
    assert not of(Mismatch, hear(ism.model, [door], 4000))
    assert not of(Mismatch, hear(ism.model, [sent(0, minutes(0, 60)), sent(0, replayed(20, 30))], 4000))


@pytest.mark.parametrize("how", ["waiting", "flooding", "creeping"])
def test_forger_gains_no_name_while_its_victim_is_on_the_air(ism, sent, how):
    times_s = 1200 + 5.0 * np.arange(360) if how == "flooding" else replayed(20, 100)
    forger = sent(0, times_s, np.linspace(0, 30, 100) if how == "creeping" else 40)
    forger.bursts["start"] = -1
    told = hear(ism.model, [sent(0, minutes(0, 120)), forger], 7200)
    assert len(of(Mismatch, told)) == 1 and not of(Changed, told)
    assert not any(d.emitter for d in [d for d in only_decisions(told) if d.start_sample < 0][25:])
    assert {d.emitter for d in only_decisions(told) if d.start_sample >= 0} == {"tx0"}


def test_victim_that_returns_takes_its_name_back_and_the_forger_is_accused(ism, sent):
    victim, forger = sent(0, np.r_[minutes(0, 10), minutes(30, 45)]), sent(0, replayed(10, 35), 40)
    stray = sent(0, [1500.0], -50)  # which must not make it forget who had the name
    told = hear(ism.model, [victim, forger, stray], 2700)
    (alarm,) = of(Mismatch, told)
    assert len(of(Changed, told)) == 1 and alarm.frequency_offset_hz > victim.bursts["offset_hz"][0] + 30 * PPM_HZ


@pytest.mark.parametrize("first", [0, 30])
def test_receiver_that_is_off_is_told_once_and_raises_no_alarm(ism, sent, first):
    parts = [sent(k, minutes(0, 90) + 7 * k, 30 * (np.arange(90) >= first)) for k in range(4)]
    told = hear(ism.model, parts, 5400)
    (moved,) = of(ReceiverMoved, told)
    assert moved.shift_ppm == pytest.approx(30, abs=3) and not of(Mismatch, told) and not of(Changed, told)
    assert set(claims(told)[-100:]) == {"confirmed"}


def test_change_without_an_identity_waits_for_the_operator(ism, sent):
    aggregator = Aggregator()
    told = hear(
        ism.model, [sent(0, minutes(0, 9), name=""), sent(0, minutes(9, 40), 45, name="")], 2400, aggregator=aggregator
    )
    assert [change.followed for change in of(Changed, told)] == [False] and not only_decisions(told)[-1].emitter
    assert aggregator.tracker.watches.pending_changes == ["tx0"]
    aggregator.tracker.watches.settle("tx0", accept=True)
    later = hear(ism.model, [sent(0, minutes(41, 45), 45, name="")], 2700, aggregator=aggregator)
    assert {decision.emitter for decision in only_decisions(later)} == {"tx0"}


def test_rename_ends_no_visit(ism, sent):
    aggregator, renamed = Aggregator(), rffi.enroll(None, ism.model, rename={"tx0": "porch"})
    hear(ism.model, [sent(0, minutes(0, 5))], 240, aggregator=aggregator)
    assert not of(Left, hear(renamed, [sent(0, minutes(5, 7))], 360, aggregator=aggregator))
    assert [(t.track, t.id, t.bursts) for t in aggregator.tracker.tracks.states()] == [("porch", "tx0", 7)]


@given(st.integers(1, 40))
def test_batch_sizes_change_no_alarm_and_no_change(ism, sent, size):
    parts = [sent(0, minutes(0, 20)), sent(0, replayed(5, 8), 15), sent(2, minutes(0, 20), 45 * (np.arange(20) > 6))]
    assert hear(ism.model, parts, 2000, size) == hear(ism.model, parts, 2000)


@given(st.integers(0, 999), st.sampled_from([0.2, 1.5, 6]), st.sampled_from([0.01, 60]))
def test_one_sender_that_scatters_and_wanders_is_never_taken_for_two(seed, sigma, period_s):
    rng, recent = np.random.default_rng(seed), Recent()
    carriers = sigma * (rng.standard_t(6, 200) + np.cumsum(rng.normal(0, 0.3, 200)))
    assert not any(recent.add(k * period_s, ppm, rng.normal(20, 3), sigma) for k, ppm in enumerate(carriers))


def test_sender_that_chatters_has_no_schedule_to_be_off():
    for seed in range(40):
        rng, recent = np.random.default_rng(seed), Recent()
        slots, levels_db = np.flatnonzero(rng.random(60) < 0.46), rng.normal(20, 2, 60)
        heard = [(30.0 * lap + slot / 2, levels_db[slot] + rng.normal(0, 0.05)) for lap in range(30) for slot in slots]
        assert not any(recent.add(time_s, 0.0, level_db, 0.3) for time_s, level_db in heard if rng.random() > 0.02)


@pytest.mark.parametrize(("ppm", "verdict", "claim"), [(95, "--accept", "confirmed"), (45, "--refuse", "mismatch")])
def test_one_command_accepts_or_refuses_and_the_receiver_obeys_at_its_start(ism, sent, tmp_path, ppm, verdict, claim):
    path = tmp_path / "home.toml"
    path.write_text(f'state_dir = "state"\n[model]\npath = "{ism.model_path}"')

    def run(*parts):
        keeper, monitor = Keeper(load_config(path), 250e3), Monitor(Aggregator())
        monitor.aggregator.tracker.watches.restore(keeper.states)
        keeper.keep(monitor, stopped=False)
        cuts = Cuts.join(parts)
        told = monitor.push(Classifier([ism.model]).push(Framed(cuts, Progress(stream_s=cuts.bursts["stream_s"][-1]))))
        keeper.keep(monitor, stopped=True)
        return told, monitor.health(1)

    _, health = run(sent(0, minutes(0, 6)), sent(0, minutes(6, 14), ppm))
    (case,) = events("changes", "--config", path)
    assert (case["event"], case["track"]) == ("mismatch" if health.alarms else "changed", "tx0")
    assert "These have: tx0" in refusal("changes", "--config", path, verdict, "tx1")
    command("changes", "--config", path, verdict, "tx0")
    told, health = run(sent(0, minutes(0, 3), ppm))
    assert Counter(claims(told)) == {claim: 3} and [a.cause for a in health.alarms] == ["refused"] * (
        claim == "mismatch"
    )
    assert not list((tmp_path / "state").glob("verdict*"))


def test_forger_beside_its_living_victim_is_accepted_only_by_force_and_a_refusal_hides_no_alarm(ism, sent, tmp_path):
    path = tmp_path / "home.toml"
    path.write_text(f'state_dir = "state"\n[model]\npath = "{ism.model_path}"')
    keeper, monitor = Keeper(load_config(path), 250e3), Monitor(Aggregator())
    hear(ism.model, [sent(0, minutes(0, 20)), sent(0, replayed(10, 9), 15)], 1200, aggregator=monitor.aggregator)
    hear(rffi.enroll(None, ism.model, rename={"tx0": "a"}), [sent(0, [1200.0])], 1200, aggregator=monitor.aggregator)
    keeper.keep(monitor, stopped=True)
    assert "still on the air" in refusal("changes", "--config", path, "--accept", "a")
    command("changes", "--config", path, "--refuse", "a")
    (alarm,) = events("changes", "--config", path)
    assert alarm["summary"].startswith("A second sender takes turns with a: its carrier is")
    command("changes", "--config", path, "--accept", "a", "--force")
    assert not events("changes", "--config", path)


def test_forced_accept_ousts_the_sender_that_the_model_was_trained_on_though_both_share_a_carrier(ism, sent, tmp_path):
    def both(first_s):
        old, new = sent(1, first_s + np.array([0, 0.5, 1, 1.5])), sent(1, first_s + np.arange(4, 9))
        new.bursts["deviation_hz"][..., VALUE] *= 1.5
        return [old, new]

    path = tmp_path / "home.toml"
    path.write_text(f'state_dir = "state"\n[model]\npath = "{ism.model_path}"')
    keeper, monitor = Keeper(load_config(path), 250e3), Monitor(Aggregator())
    (alarm,) = of(Mismatch, hear(ism.model, both(0), 10, aggregator=monitor.aggregator))
    keeper.keep(monitor, stopped=True)
    assert alarm.cause == "impossible" and "still on the air" in refusal("changes", "--config", path, "--accept", "tx1")
    command("changes", "--config", path, "--accept", "tx1", "--force")
    keeper.keep(monitor, stopped=False)
    told = hear(ism.model, both(10) + both(20), 30, aggregator=monitor.aggregator)
    assert claims(told) == (["mismatch"] * 4 + ["confirmed"] * 5) * 2
    assert [alarm.cause for alarm in of(Mismatch, told)] == ["refused"]


def test_alarm_stays_open_while_a_forger_goes_on_from_another_carrier(ism, sent):
    forged = [sent(1, replayed(5, 10), 150), sent(1, replayed(15, 60), 300)]
    told = hear(ism.model, [sent(1, minutes(0, 75)), *forged], 75 * 60)
    assert len(of(Mismatch, told)) == 1 and not of(MismatchEnded, told)


@pytest.mark.parametrize(("away_ppm", "verdict", "alarms"), [(150, "mismatch", 1), (1e6, "unverified", 0)])
def test_radio_that_is_tuned_to_another_band_accuses_nobody(ism, sent, away_ppm, verdict, alarms):
    batch = Framed(sent(1, minutes(0, 8), away_ppm), Progress(rate_hz=ism.tuning.rate_hz, live=True))
    told = Aggregator().push(Classifier([ism.model]).push(batch))
    assert claims(told) == [verdict] * 8 and len(of(Mismatch, told)) == alarms
    assert not any(decision.emitter for decision in only_decisions(told))
