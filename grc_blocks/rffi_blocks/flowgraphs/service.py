"""The flowgraph of `rffi run --config`, and the watch that is kept on it."""

import threading
from collections.abc import Callable

from rffi.config.file import Config
from rffi.config.radio import EmulatedRadio, FileRadio, HardwareRadio, ZeromqRadio
from rffi.receiver.session import ReceiverSession
from rffi.system import notify
from rffi_blocks.aggregator import Listener
from rffi_blocks.base.block import Block
from rffi_blocks.flowgraphs.graph import Graph
from rffi_blocks.radios.opening import open_radio
from rffi_blocks.receiver import Receiver

STOP_S = 4.0
"""What the blocks get to stop in, and then the receiver to save its state."""

_POLL_S = 0.25
_ANSWER_S = 2.0
"""Longer than a working radio takes between two deliveries."""
_CHECK_SENDER = "Check that its sender sends complex floats, and that `tags` equals the sender's Pass Tags"


class RadioFailure(Exception):
    """The input was sound, but the radio stopped working. A restart may well mend it."""


class Service(Graph):
    """A radio and a Receiver, under systemd's watchdog if there is one."""

    def __init__(self, config: Config, listener: Listener | None = None) -> None:
        super().__init__()
        radio = config.radio
        session = ReceiverSession(
            config
        )  # first, for its lock: a second receiver must touch neither the store nor the radio
        try:
            manifest = session.models[0].manifest
            self.source = open_radio(radio, manifest.input_tuning, manifest.profile.detector.closing_s)
        except BaseException:
            session.close()
            raise
        assert radio
        self._stall_s, self._is_hardware = radio.stall_s, isinstance(radio, HardwareRadio)
        self._remedy = _CHECK_SENDER if isinstance(radio, ZeromqRadio) else "Check its power and its cable"
        stated = [self.source.tuning.rate_hz, self.source.tuning.frequency_hz]
        if isinstance(radio, ZeromqRadio):  # the model's tuning says nothing of what a sender does
            stated = [float(value) if value else None for value in (radio.rate, radio.frequency)]
        self.receiver = Receiver(config, stated[0], stated[1], self.source.live, direct=True, session=session)
        self.receiver.aggregator.listeners += [listener] if listener else []
        self.own(*self.receiver.blocks, *[block for block in [self.source.block] if isinstance(block, Block)])
        self.connect(self.source.block, self.receiver)
        self.stop_requested = False
        """Set this from any thread or signal handler to end `play`."""
        self.failure: BaseException | None = None
        """Set this to make `play` raise it."""
        self.hung = False
        """A thread never came back. Python's own exit would wait for it, so only `os._exit` ends the process."""
        self._may_end = isinstance(radio, FileRadio) and not (isinstance(radio, EmulatedRadio) and radio.repeat)

    def play(self) -> None:
        """Run until a recording ends or a stop is requested. Raises what a block failed with, or `RadioFailure`."""
        try:
            self.start()
            running = _started(self.wait)
            try:
                self._supervise(running)
            finally:
                notify.stopping()
                if self._is_hardware and self._is_silent(running):
                    self.hung = True  # told to stop, the driver of an unplugged USRP aborts the process
                else:
                    _started(super().stop)
                    self._await(running)
        finally:
            self._await(_started(self.receiver.close))
        self.raise_failure()
        if self.hung:
            raise RadioFailure(f"The flowgraph did not stop within {STOP_S:g} s. Check the radio and its cable.")

    def stop(self) -> None:
        self.stop_requested = True
        super().stop()

    def raise_failure(self) -> None:
        super().raise_failure()
        if self.failure:
            raise self.failure

    def _supervise(self, running: threading.Thread) -> None:
        # Samples are counted by the last block, so they prove the whole chain and not only the radio.
        tally, samples, idle_s = self.receiver.aggregator.monitor.tally, 0, 0.0
        while not self.stop_requested:
            running.join(_POLL_S)
            self.raise_failure()
            idle_s += _POLL_S  # not by the clock, which goes on while the process is suspended
            if tally.samples > samples:
                if not samples:
                    notify.ready()
                notify.alive()
                samples, idle_s = tally.samples, 0.0
            if not running.is_alive():
                if self._may_end or self.stop_requested:
                    return
                raise RadioFailure(f"The radio ended its stream. {self._remedy}.")
            if self.source.live and idle_s >= self._stall_s:
                raise RadioFailure(
                    f"The radio has stalled: no samples came through for {self._stall_s:g} s. {self._remedy}, "
                    "or raise `stall_s` under [radio]."
                )

    def _is_silent(self, running: threading.Thread) -> bool:
        tally = self.receiver.aggregator.monitor.tally
        samples = tally.samples
        for _ in range(round(_ANSWER_S / _POLL_S)):
            running.join(_POLL_S)
            if tally.samples > samples or not running.is_alive():
                return False
        return True

    def _await(self, thread: threading.Thread) -> None:
        thread.join(STOP_S)
        self.hung |= thread.is_alive()


def _started(job: Callable[[], None]) -> threading.Thread:
    """`job` in a thread that can be given up on."""
    thread = threading.Thread(target=job, name="rffi-service", daemon=True)
    thread.start()
    return thread
