"""The soak run of `make soak`, in short, and that its checks can fail."""

import sys
from collections import Counter
from dataclasses import replace

from services import ROOT
from support import decision_at

sys.path.append(str(ROOT / "benchmarks"))

from soak.air import Sent
from soak.plan import PLANS
from soak.report import failures, progress_line
from soak.run import FAULTS, KILLS, Result, soak
from soak.scoring import Episode, mistimed, outcomes


def test_services_survive_every_fault(ism, tmp_path):
    result = soak(ism.scene, ism.model_path, PLANS["short"], tmp_path, 0, lambda done: print(progress_line(done)))
    assert list(failures(result)) == []
    assert {episode.fault for episode in result.episodes} > {fault.__name__ for fault in FAULTS + KILLS}
    dropped = sum((episode.dropped for episode in result.episodes), Counter())
    assert dropped["samples_settling"] and result.rounds["failed"]


def decision(start, emitter, time=None, **fields):
    return decision_at(start, 40, emitter, time=time, nearest="a", confidence=1.0, **fields)


def test_each_burst_is_scored_by_the_decisions_that_touch_it():
    sent = [Sent(1000 * number, 100, 0, label) for number, label in enumerate([*"aaaaa", None, None])]
    heard = [(0, "a"), (1000, None), (2000, "b"), (3000, "a"), (3050, "a"), (4500, "a"), (5000, None), (6000, "a")]
    scored = outcomes(sent, [decision(*entry) for entry in heard])
    assert scored == ["right", "rejected", "misnamed", "split", "undecided", "right", "misnamed"]


def test_bursts_that_overlap_are_told_apart_by_band_and_their_claims_are_checked():
    sent = [Sent(0, 100, 0, "a", (10 * band, 10 * band + 5), "id-a", "confirmed") for band in range(5)]
    heard = [(1, "id-a", "confirmed"), (11, "id-b", "unverified"), (21, "id-a", "mismatch"), (31, None, None)]
    decisions = [decision(0, "a", frequency_hz=hz, claimed=claimed, claim=claim) for hz, claimed, claim in heard]
    assert outcomes(sent, decisions) == ["right", "misread", "misjudged", "right", "undecided"]


def test_decision_off_the_radios_clock_is_noticed():
    heard = [decision(500, "a", time) for time in ("1970-01-01T00:00:01.500000Z", "1970-01-01T00:00:01.501000Z")]
    assert mistimed(Sent(0, 100, 10**9, "a"), heard, 1000) == 1


def test_leak_slow_recovery_unbalanced_books_and_a_deaf_decoder_each_fail_the_run():
    good = Episode("zeros", Counter(), Counter(right=40), Counter(right=4000), Counter(), [], {"disk MB": 10})
    episodes = [good] * (2 * len(FAULTS) - 1)
    assert not list(failures(Result([*episodes, good])))
    for change in (
        {"usage": {"disk MB": 12}},
        {"first": Counter(right=30, rejected=10)},
        {"discrepancies": ["1 of 2"]},
        {"claims": Counter(confirmed=30, unread=10)},
    ):
        assert len(list(failures(Result([*episodes, replace(good, **change)])))) == 1
