"""The Aggregator of a receiver that others can follow."""

from collections.abc import Callable

from rffi.decisions.decision import StreamEvent
from rffi.decisions.rules import DEFAULT_RULE
from rffi.decisions.tracking.tracks import MIN_SILENCE_S
from rffi.receiver.session import ReceiverSession
from rffi_blocks.aggregator import Aggregator


class ReportingAggregator(Aggregator):
    """An Aggregator that publishes its events and health through `session`, from now until that is closed.

    `at_start` and `at_stop` are called in the block's thread: before its first decision, and after its last.
    """

    def __init__(
        self,
        rule: str = DEFAULT_RULE,
        accept: float | None = None,
        min_silence_s: float = MIN_SILENCE_S,
        session: ReceiverSession | None = None,
    ) -> None:
        super().__init__(rule, accept, min_silence_s, strangers=session.strangers if session else None)
        self.at_start: list[Callable[[], None]] = []
        self.at_stop: list[Callable[[], None]] = []
        self.session = session
        self._reopen: Callable[[], ReceiverSession] | None = None
        self._closed = False
        if session:
            self.listeners.append(self._report)
            session.report_on(self.monitor)

    def close_on_stop(self, reopen: Callable[[], ReceiverSession]) -> None:
        """For flowgraphs that have no owner to close the session. `reopen` serves those that start again."""
        self._reopen = reopen

    def start(self) -> bool:
        if self._closed and self._reopen:
            self.session, self._closed = self._reopen(), False
            self.session.report_on(self.monitor)
        for call in self.at_start:
            call()
        return super().start()

    def stop(self) -> bool:
        self.finished.set()  # `at_stop` may wait for other blocks to be stopped
        for call in self.at_stop:
            call()
        if self.session and self._reopen:
            self.session.close()
            self._closed = True
        return super().stop()

    def _report(self, events: list[StreamEvent]) -> None:
        if self.session:
            self.session.publisher.publish(events)
