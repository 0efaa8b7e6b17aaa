"""Episodes, after each of which what went in, what came out and what was counted must agree."""

import time
from collections import Counter
from collections.abc import Callable

from rffi.decisions.decision import Decision
from rffi_hub.pooling.coincidences import HOLD_S
from soak.plan import CHECKED_SLOTS, RECOVERY_SLOTS
from soak.scoring import Episode, mistimed, outcomes
from soak.stream import Stream

Fault = Callable[[Stream], None]
Pairs = dict[str, tuple[int, int]]
"""For each check, what there is and what is due."""

_PAGES = ("/", "/visits", "/mismatches", "/receivers")


class Books:
    def __init__(self, stream: Stream) -> None:
        self._stream, self._heard = stream, len(stream.rig.decisions)
        self._hub_behind = _difference(stream.rig.published, self._settled_hub())
        """What the hub's totals lacked when they were last compared. It may have started after the receiver."""

    def episode(self, fault: Fault, slots: int, with_hub: bool) -> Episode:
        """The hub's totals take seconds to settle, so they are compared only `with_hub`, for all episodes since."""
        stream, rig = self._stream, self._stream.rig
        rig.decisions.clear()
        stream.sent.clear()
        end, skipped, running = stream.slots + slots, Counter(stream.health.skipped), dict(rig.running)
        fault(stream)
        during: Counter[str] = Counter()
        restarted = {name for name, process in running.items() if rig.running[name] is not process}
        if "receiver" in restarted:  # its totals and its count of samples start again
            during, skipped, self._heard = Counter(outcomes(stream.sent, rig.decisions)), Counter(), 0
            rig.decisions.clear()
            stream.sent.clear()
        stream.play(RECOVERY_SLOTS)
        stream.drain()
        pairs = self._hub_after_kill(restarted) if restarted & {"receiver", "hub"} else {}
        struck, calm_from, before_calm = len(stream.sent), len(rig.decisions), Counter(stream.health.skipped)
        stream.play(max(CHECKED_SLOTS, end - stream.slots))
        stream.drain()

        health, scored = stream.health, outcomes(stream.sent, rig.decisions)
        calm, decided = Counter(scored[struck:]), rig.decisions[calm_from:]
        in_calm = Counter(health.skipped) - before_calm
        self._heard += len(rig.decisions)
        stream.wait(lambda: rig.metric("rffi_bursts_total", receiver="roof") == health.bursts, "the exporter to agree")
        pairs |= {
            "samples taken, of those sent": (health.samples, stream.radio.position),
            "samples counted as lost, of those lost": (health.lost_samples, stream.radio.lost),
            "decisions published, of bursts counted": (self._heard, health.bursts),
            "bursts named or rejected, of those counted": (
                sum(health.decisions.values()) + sum(health.rejected.values()),
                health.bursts,
            ),
            "calm bursts decided or shed, of those sent": (len(decided) + in_calm["overload"], calm.total()),
            "calm decisions that have a burst to themselves": (
                calm.total() - calm["undecided"] - calm["split"],
                len(decided),
            ),
            "calm decisions with the radio's time": (
                len(decided) - mistimed(stream.sent[struck], decided, stream.air.tuning.rate_hz),
                len(decided),
            ),
            "pages that the hub serves": (sum(bool(rig.page(path)) for path in _PAGES), len(_PAGES)),
        }
        if rig.config.decoder:
            pairs |= _claims(decided, calm, in_calm)
        if with_hub:
            pairs |= self._hub_totals()
            pairs["emitters that have a page"] = (
                sum(bool(rig.page(f"/emitter?name={name}")) for name in health.decisions),
                len(health.decisions),
            )
        return Episode(
            fault=fault.__name__,
            during=during + Counter(scored[:struck]),
            first=Counter(scored[struck:][:CHECKED_SLOTS]),
            calm=calm,
            dropped=Counter(health.skipped) - skipped,
            discrepancies=[f"{what}: {got:,} of {due:,}" for what, (got, due) in pairs.items() if got != due],
            usage=rig.usage(),
            claims=Counter(decision.claim or "unread" for decision in decided if rig.config.decoder),
        )

    def _hub_totals(self) -> Pairs:
        """Since the last kill, it must have stored every event."""
        stored, published = self._settled_hub(), self._stream.rig.published
        pairs = {
            f"{key} at the hub": (stored[key] + self._hub_behind[key], published[key]) for key in {*stored, *published}
        }
        self._hub_behind = _difference(published, stored)
        return pairs

    def _hub_after_kill(self, killed: set[str]) -> Pairs:
        """The hub must count what it missed while it was away. A killed receiver's last events may reach only some."""
        before, self._hub_behind = self._hub_behind, _difference(self._stream.rig.published, self._settled_hub())
        missed, counted = self._hub_behind["decisions"] - before["decisions"], before["lost"] - self._hub_behind["lost"]
        if "hub" not in killed:
            return {}
        return {"decisions that the hub missed and counts as lost": (min(counted, missed), max(missed, 0))}

    def _settled_hub(self) -> Counter[str]:
        """Its totals under the keys of `Rig.published`, and the events that it counts as `lost`."""
        rig, settled_s = self._stream.rig, time.time() + HOLD_S + 1
        self._stream.wait(lambda: rig.hub.report.heard_s > settled_s, "the hub to store its decisions")
        hub = rig.hub
        totals = {"decisions": hub.report.decisions, "mismatches": hub.mismatches, "lost": hub.lost}
        return Counter({name: hub.named[name] for name in self._stream.health.decisions} | totals)


def _difference(due: Counter[str], got: Counter[str]) -> Counter[str]:
    return Counter({key: due[key] - got[key] for key in {*due, *got}})


def _claims(decided: list[Decision], calm: Counter[str], skipped: Counter[str]) -> Pairs:
    """A burst that is shed may have been counted as unread too."""
    read = sum(decision.claimed is not None for decision in decided)
    counted = sum(count for reason, count in skipped.items() if reason.startswith("decoder_"))
    return {
        "calm decisions with a claim, or counted as unread": (min(read + counted, len(decided)), len(decided)),
        "calm claims that are what was sent": (read - calm["misread"], read),
    }
