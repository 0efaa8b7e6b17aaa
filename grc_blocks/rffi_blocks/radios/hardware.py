"""Setting up radios through gr-uhd and gr-soapy. Each is imported only when it is asked for."""

import logging
import time
from contextlib import suppress
from typing import Any

from rffi.config.radio import HardwareRadio, SoapyRadio, UhdRadio
from rffi.dsp.tuning import Tuning
from rffi.errors import RffiError
from rffi_blocks.stream.pacing import pace_s

log = logging.getLogger(__name__)

_LOCK_TRIES, _LOCK_POLL_S = 50, 0.1
_READ_TIMEOUT_S = 0.1
_RF_AMPLIFIER = "AMP"
"""A HackRF's, which half its gain would turn on. A transmitter nearby can overload or damage it."""


def open_usrp(radio: UhdRadio, rate_hz: float, frequency_hz: float, closing_s: float = 0.0) -> tuple[Any, Tuning]:
    """The source block, and the tuning that the USRP really has. Its clock is set to the host's time."""
    from gnuradio import uhd

    usrp = uhd.usrp_source(radio.args, uhd.stream_args(cpu_format="fc32", channels=[0]))
    if radio.clock_source:
        _check_choice("clock_source", radio.clock_source, usrp.get_clock_sources(0))
        usrp.set_clock_source(radio.clock_source, 0)
        if radio.clock_source != "internal":
            _await_reference(usrp, radio.clock_source)
    if radio.subdev:
        usrp.set_subdev_spec(radio.subdev, 0)
    usrp.set_samp_rate(rate_hz)
    usrp.set_center_freq(uhd.tune_request(frequency_hz, float(radio.lo_offset or 0)), 0)
    if radio.antenna:
        _check_choice("antenna", radio.antenna, usrp.get_antennas(0))
        usrp.set_antenna(radio.antenna, 0)
    if radio.bandwidth:
        usrp.set_bandwidth(radio.bandwidth, 0)
    if radio.gain is None:
        usrp.set_normalized_gain(0.5, 0)
    else:
        usrp.set_gain(radio.gain, 0)
    _note_gain(radio, usrp.get_gain(0))
    if radio.auto_dc_offset is not None:
        usrp.set_auto_dc_offset(radio.auto_dc_offset, 0)
    if radio.auto_iq_balance is not None:
        usrp.set_auto_iq_balance(radio.auto_iq_balance, 0)
    tuning = Tuning(usrp.get_samp_rate(), usrp.get_center_freq(0))
    # Reading packet by packet wakes the Framer too often. Filling its whole buffer would delay decisions.
    usrp.set_recv_timeout(_READ_TIMEOUT_S, False)
    usrp.set_max_noutput_items(max(round(pace_s(tuning.rate_hz, closing_s) * tuning.rate_hz), 1024))
    usrp.set_time_now(uhd.time_spec(time.time()), uhd.ALL_MBOARDS)  # last: a new rate may change the tick rate
    return usrp, tuning


def open_soapy(radio: SoapyRadio, rate_hz: float, frequency_hz: float) -> tuple[Any, Tuning]:
    """The source block, and the tuning that the radio really has."""
    from gnuradio import soapy

    # gr-soapy applies a device's settings from its arguments, and refuses them in its own list of settings.
    arguments = ",".join(filter(None, [radio.args, radio.settings]))
    source = soapy.source(f"driver={radio.driver}", "fc32", 1, arguments, "", [""], [""])
    stage_gains = _apply_settings(source, radio.named_settings())
    source.set_sample_rate(0, rate_hz)
    if radio.bandwidth:
        source.set_bandwidth(0, radio.bandwidth)
    if radio.antenna:
        _check_choice("antenna", radio.antenna, source.list_antennas(0))
        source.set_antenna(0, radio.antenna)
    source.set_frequency(0, frequency_hz)
    if source.has_gain_mode(0):
        source.set_gain_mode(0, False)  # automatic gain would move the noise floor and reshape each burst's start
    _set_gains(source, radio, stage_gains)
    return source, Tuning(source.get_sample_rate(0), source.get_frequency(0))


def _apply_settings(source: Any, settings: dict[str, str]) -> dict[str, float]:
    """Write those of the channel. Returns the gains among them, in dB by amplifier stage."""
    stages, stage_gains = source.list_gains(0), {}
    of_device = [setting.key for setting in source.get_setting_info()]
    of_channel = [setting.key for setting in source.get_setting_info(0)]
    for key, value in settings.items():
        _check_choice("setting", key, [*of_device, *of_channel, *stages])
        if key in stages:
            stage_gains[key] = _stage_gain(key, value, source.get_gain_range(0, key))
        elif key in of_channel:
            source.write_setting(0, key, value)
    return stage_gains


def _stage_gain(stage: str, value: str, gains: Any) -> float:
    with suppress(ValueError):
        if gains.minimum() <= float(value) <= gains.maximum():
            return float(value)
    raise RffiError(f"[radio]: {stage} has no gain of {value!r}. Give {gains.minimum():g} to {gains.maximum():g} dB.")


def _set_gains(source: Any, radio: SoapyRadio, stage_gains: dict[str, float]) -> None:
    """The overall gain comes first, because the driver shares it out among all stages."""
    if radio.gain is not None:
        source.set_gain(0, radio.gain)
        _note_gain(radio, source.get_gain(0))
    elif not stage_gains:
        gains = source.get_gain_range(0)
        source.set_gain(0, (gains.minimum() + gains.maximum()) / 2)
        if _RF_AMPLIFIER in source.list_gains(0):
            source.set_gain(0, _RF_AMPLIFIER, 0.0)
    for stage, gain_db in stage_gains.items():
        source.set_gain(0, stage, gain_db)


def _check_choice(key: str, value: str, offered: list[str]) -> None:
    if value not in offered:
        raise RffiError(f"[radio]: this radio has no {key} {value!r}. Use one of {', '.join(offered)}.")


def _note_gain(radio: HardwareRadio, gain_db: float) -> None:
    if radio.gain is not None and abs(gain_db - radio.gain) > 1:
        log.warning("The radio has no gain of %g dB, and uses %g dB.", radio.gain, gain_db)


def _await_reference(usrp: Any, name: str) -> None:
    """An unlocked reference shifts every carrier, and with it every fingerprint."""
    if "ref_locked" not in usrp.get_mboard_sensor_names(0):
        return
    for _ in range(_LOCK_TRIES):
        if usrp.get_mboard_sensor("ref_locked", 0).to_bool():
            return
        time.sleep(_LOCK_POLL_S)
    raise RffiError(f"[radio]: the USRP does not lock to its {name} reference. Connect it, or leave out clock_source.")
