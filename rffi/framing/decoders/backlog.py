"""Bursts that wait for their claims: for as long as it takes from a file, and only briefly behind a radio."""

import time
from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from rffi.framing.bursts import Cuts
from rffi.framing.decoders.base import Decoder, DecoderFailure, Packet

PATIENCE_S = 0.5
_CORE_SHARE = 0.3
"""What a live decoder's thread may use. It shares the interpreter with the radio's, and must not starve that."""
_MAX_WAITING_BYTES = 64 << 20


@dataclass
class _Job:
    cuts: Cuts
    packets: deque[Packet]
    size: int
    due_s: float
    answers: list[str | DecoderFailure] = field(default_factory=list)
    future: Future[None] | None = None


class Backlog:
    """Fills in `claimed`, and counts in `skipped` the bursts that go on without having been read.

    If `live`, the decoder works in a thread of its own, and nothing waits for it. Bursts keep their order.
    """

    def __init__(self, decoder: Decoder, skipped: Counter[str], live: bool) -> None:
        self._decoder, self._skipped = decoder, skipped
        self._worker = ThreadPoolExecutor(1, "rffi-decoder") if live else None
        self._jobs: deque[_Job] = deque()
        self._size = 0
        self._unused_s, self._cpu_s, self._clock_s = PATIENCE_S, 0.0, time.monotonic()

    def add(self, cuts: Cuts, packets: list[Packet]) -> None:
        if self._worker:  # they may be views of the stream
            packets = [packet._replace(values=packet.values.copy()) for packet in packets]
        size = cuts.samples.nbytes + sum(packet.values.nbytes for packet in packets)
        job = _Job(cuts, deque(packets), size, time.monotonic() + PATIENCE_S)
        self._jobs.append(job)
        self._size += size
        if self._worker:
            job.future = self._worker.submit(self._decode, job)
        else:
            self._decode(job)

    def take(self, everything: bool = False) -> list[Cuts]:
        """Those that have been read, or have waited too long. `everything` waits for the others too."""
        ready = []
        while self._jobs:
            job = self._jobs[0]
            left_s = job.due_s - time.monotonic() if self._size <= _MAX_WAITING_BYTES else 0
            if job.future and everything:
                wait([job.future], max(left_s, 0))
            elif job.future and left_s > 0 and not job.future.done():
                break
            ready.append(self._release(self._jobs.popleft()))
        return ready

    def close(self) -> None:
        if self._worker:
            self._worker.submit(self._decoder.close)
        else:
            self._decoder.close()

    def _decode(self, job: _Job) -> None:
        while not self._worker or self._has_time(job):
            try:
                packet = job.packets.popleft()
            except IndexError:
                return
            try:
                job.answers.append(self._decoder(packet))
            except DecoderFailure as failure:
                job.answers.append(failure)

    def _has_time(self, job: _Job) -> bool:
        """Starting on bursts that are nearly overdue would leave a decoder that is behind with nothing to show."""
        cpu_s, clock_s = time.thread_time(), time.monotonic()
        earned_s = _CORE_SHARE * (clock_s - self._clock_s) - (cpu_s - self._cpu_s)
        self._unused_s, self._cpu_s, self._clock_s = min(self._unused_s + earned_s, PATIENCE_S), cpu_s, clock_s
        return self._unused_s > 0 and clock_s < job.due_s - PATIENCE_S / 4

    def _release(self, job: _Job) -> Cuts:
        job.packets.clear()
        self._size -= job.size
        if job.future and not job.future.cancel() and job.future.done():
            job.future.result()
        answers = job.answers[:]
        self._skipped["decoder_slow"] += len(job.cuts) - len(answers)
        self._skipped.update(str(answer) for answer in answers if not isinstance(answer, str))
        read = [(f"{answer}\n" if isinstance(answer, str) else "").encode().partition(b"\n") for answer in answers]
        job.cuts.bursts["claimed"][: len(read)] = [first for first, _, _ in read]
        job.cuts.bursts["also_claimed"][: len(read)] = [others for _, _, others in read]
        return job.cuts
