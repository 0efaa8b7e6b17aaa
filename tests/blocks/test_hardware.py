"""No radio is ever opened: stand-ins take the sources' place, and hold each call against the installed bindings."""

import re
import time
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from gnuradio import gr, soapy, uhd

from rffi.config.file import load_config
from rffi.dsp.tuning import Tuning
from rffi.errors import RffiError
from rffi.system.shipped import shipped
from rffi_blocks.radios import hardware
from rffi_blocks.radios.opening import open_radio
from rffi_blocks.stream.pacing import pace_s

USRP, SOAPY = uhd.usrp_source, soapy.source
MODEL = Tuning(250e3, 433.92e6)
RTLSDR = 'kind = "soapy"', 'driver = "rtlsdr"'


def fits(value, annotation):
    if inner := re.fullmatch(r"(?i)(?:[\w.]*(?:list|sequence))\[(.*)\]", annotation):
        return isinstance(value, list) and all(fits(item, inner[1]) for item in value)
    name = annotation.rsplit(".", 1)[-1].removeprefix("Supports")
    if name.lower() in ("float", "int"):
        return isinstance(value, float | int if name.lower() == "float" else int) and not isinstance(value, bool)
    return name in [kind.__name__ for kind in type(value).__mro__]


def bind(real, method, arguments):
    """`arguments` by name, if a signature in the docstring of the real method takes them."""
    for signature in re.findall(rf"{method}\(self: [\w.]+(.*)\) ->", getattr(real, method).__doc__):
        parameters = re.findall(r", (\w+): ([\w.\[\]]+)( = )?", signature)
        required = sum(not default for *_, default in parameters)
        pairs = list(zip(parameters, arguments, strict=False))
        if required <= len(arguments) <= len(parameters) and all(fits(value, p[1]) for p, value in pairs):
            return {parameter[0]: value for parameter, value in pairs}
    raise AssertionError(f"{real.__name__}.{method} does not take {arguments}")


class StandIn:
    def __init__(self, real, **answers):
        self.real, self.answers, self.calls = real, answers, {}

    def __call__(self, *arguments):
        self.__getattr__("__init__")(*arguments)
        return self

    def __getattr__(self, method):
        def call(*arguments):
            self.calls[method] = bind(self.real, method, arguments)
            if isinstance(answer := self.answers.get(method), Exception):
                raise answer
            return answer(*arguments) if callable(answer) else answer

        return call


@pytest.fixture(autouse=True)
def usrp(monkeypatch):
    stand_in = StandIn(
        USRP,
        get_samp_rate=250e3,
        get_center_freq=433.92e6 + 0.02,
        get_gain=30.0,
        get_antennas=["TX/RX", "RX2"],
        get_clock_sources=["internal", "external"],
        get_mboard_sensor_names=["ref_locked"],
        get_mboard_sensor=uhd.sensor_value_t("Ref", True, "locked", "unlocked"),
    )
    monkeypatch.setattr(uhd, "usrp_source", stand_in)
    return stand_in


class SoapyStandIn(StandIn):
    """Takes settings and gains as gr-soapy's `block_impl.cc` does. An overall gain is shared among all stages."""

    def __init__(self, stages, device_settings, channel_settings=()):
        super().__init__(
            SOAPY,
            get_sample_rate=1.024e6,
            get_frequency=433.9e6,
            get_gain=lambda _: sum(self.gains.values()),
            get_gain_range=lambda _, stage=None: soapy.range_t(0, stages.get(stage, sum(stages.values()))),
            get_setting_info=lambda *channel: [
                SimpleNamespace(key=key) for key in (channel_settings if channel else device_settings)
            ],
            has_gain_mode=True,
            list_antennas=["RX"],
            list_gains=list(stages),
            set_gain=self._set_gain,
            write_setting=self._write_setting,
        )
        self.stages, self.device_settings, self.channel_settings = stages, device_settings, channel_settings
        self.gains, self.settings = dict.fromkeys(stages, 0), {}

    def __call__(self, *arguments):
        super().__call__(*arguments)
        given = self.calls["__init__"]
        self.settings |= {key: value for key, value in pairs_of(given["dev_args"]) if key in self.device_settings}
        for key, value in pairs_of(given["other_settings"][0]):
            if key in self.stages:
                self.gains[key] = float(value)
            else:
                self._write_setting(0, key, value)
        return self

    def _write_setting(self, _, key, value):
        if key not in self.channel_settings:
            raise ValueError(f"Unsupported setting {key} for channel 0")
        self.settings[key] = value

    def _set_gain(self, _, *given):
        share = given[-1] / sum(self.stages.values())
        self.gains |= dict([given]) if len(given) == 2 else {name: share * top for name, top in self.stages.items()}


def pairs_of(text):
    return re.findall(r"(\w+) *= *([^, ]*)", text)


@pytest.fixture(autouse=True)
def dongle(monkeypatch):
    monkeypatch.setattr(soapy, "source", SoapyStandIn({"TUNER": 50}, ["biastee"], ["CALIBRATE"]))
    return soapy.source


@pytest.fixture
def hackrf(dongle, monkeypatch):
    monkeypatch.setattr(soapy, "source", SoapyStandIn({"LNA": 40, "AMP": 14, "VGA": 62}, ["bias_tx"]))
    return soapy.source


@pytest.fixture
def opened(tmp_path):
    def open_table(*lines, model=MODEL):
        (tmp_path / "rx.toml").write_text("\n".join(["[model]", 'path = "m.rffi"', "[radio]", *lines]))
        return open_radio(load_config(tmp_path / "rx.toml").radio, model)

    return open_table


def template(name):
    folders = gr.prefs().get_string("grc", "global_blocks_path", "").split(":")
    folders.append(Path(gr.prefix(), "share/gnuradio/grc/blocks"))  # conda's has no such preference
    return next(path for folder in folders if (path := Path(folder, f"{name}.block.yml")).exists()).read_text()


def test_stand_ins_refuse_what_the_bindings_would():
    for method, arguments in [("set_antenna", (0, "RX2")), ("get_clock_sources", ()), ("set_samp_rate", (1e6, 0))]:
        with pytest.raises(AssertionError, match="does not take"):
            bind(USRP, method, arguments)


def test_every_usrp_setting_reaches_the_call_that_companion_makes_for_it(usrp, opened, caplog):
    before = time.time()
    source = opened(
        *('kind = "uhd"', 'args = "type=b200"', 'antenna = "RX2"', "gain = 30", 'bandwidth = "200k"'),
        *('clock_source = "external"', 'lo_offset = "1M"', 'subdev = "A:A"'),
        *("auto_dc_offset = false", "auto_iq_balance = false"),
    )
    calls = usrp.calls
    assert source.live and source.tuning == Tuning(250e3, 433.92e6 + 0.02) and not caplog.records
    assert (calls["__init__"]["device_addr"], calls["__init__"]["stream_args"].cpu_format) == ("type=b200", "fc32")
    request = calls["set_center_freq"]["tune_request"]
    assert (request.target_freq, request.rf_freq) == (433.92e6, 434.92e6)
    assert calls["set_samp_rate"] == {"rate": 250e3}
    assert calls["set_antenna"] == {"ant": "RX2", "chan": 0}
    assert calls["set_gain"] == {"gain": 30, "chan": 0}
    assert calls["set_bandwidth"] == {"bandwidth": 200e3, "chan": 0}
    assert calls["set_clock_source"] == {"source": "external", "mboard": 0}
    assert calls["set_subdev_spec"] == {"spec": "A:A", "mboard": 0}
    assert calls["set_auto_dc_offset"] == calls["set_auto_iq_balance"] == {"enb": False, "chan": 0}
    assert calls["set_recv_timeout"]["one_packet"] is False
    assert list(calls)[-1] == "set_time_now"
    assert before - 1e-3 <= calls["set_time_now"]["time_spec"].get_real_secs() <= time.time() + 1e-3
    text = template("uhd_usrp_source")
    ours_alone = {name for name in calls if name.startswith("set_") and f".{name}(" not in text}
    assert ours_alone <= {"set_recv_timeout", "set_max_noutput_items"}


@pytest.mark.parametrize(
    ("rate_hz", "closing_s", "gather_s"), [(2e6, 0, 0.01), (2e6, 0.019, 0.08), (25e6, 0.019, 0.021)]
)
def test_samples_gather_for_longer_where_bursts_must_wait_for_a_hang_time(rate_hz, closing_s, gather_s):
    assert pace_s(rate_hz, closing_s) == pytest.approx(gather_s, abs=1e-4)


def test_usrp_without_settings_takes_the_models_tuning_and_half_its_gain(usrp, opened):
    opened('kind = "uhd"')
    assert usrp.calls["set_center_freq"]["tune_request"].target_freq == 433.92e6
    assert usrp.calls["set_normalized_gain"]["norm_gain"] == 0.5
    assert not {"set_antenna", "set_clock_source", "set_bandwidth"} & set(usrp.calls)
    assert not {"set_auto_dc_offset", "set_auto_iq_balance"} & set(usrp.calls)


@pytest.mark.parametrize("name", ["usrp_headless", "usrp_live", "usrp_record"])
def test_usrp_flowgraphs_tune_as_the_manual_records(name, usrp, opened):
    blocks = msgspec.yaml.decode((shipped("flowgraphs") / f"{name}.grc").read_bytes())["blocks"]
    given = {block["name"]: block["parameters"] for block in blocks}
    numbers = {key: float(block["value"]) for key, block in given.items() if block.get("type") == "eng_float"}
    request = eval(given["usrp"]["center_freq0"], {"uhd": uhd}, numbers)
    opened('kind = "uhd"', 'lo_offset = "1M"')
    recorded = usrp.calls["set_center_freq"]["tune_request"]
    assert (request.target_freq, request.rf_freq) == (recorded.target_freq, recorded.rf_freq)


def test_soapy_radio_has_fixed_gain_and_reports_the_tuning_that_it_got(dongle, opened, caplog):
    source = opened(
        *('kind = "soapy"', 'driver = "rtlsdr"', 'args = "serial=1"'),
        *('rate = "1M"', 'frequency = "433.9M"', 'antenna = "RX"', "bandwidth = 8e5"),
    )
    calls = dongle.calls
    assert calls["__init__"] == {
        **{"device": "driver=rtlsdr", "type": "fc32", "nchan": 1, "dev_args": "serial=1"},
        **{"stream_args": "", "tune_args": [""], "other_settings": [""]},
    }
    assert calls["set_sample_rate"] == {"channel": 0, "sample_rate": 1e6}
    assert calls["set_frequency"] == {"channel": 0, "freq": 433.9e6}
    assert calls["set_bandwidth"] == {"channel": 0, "bandwidth": 8e5}
    assert calls["set_antenna"] == {"channel": 0, "name": "RX"}
    assert (calls["set_gain_mode"]["automatic"], calls["set_gain"]["gain"]) == (False, 25)
    assert source.tuning == Tuning(1.024e6, 433.9e6) and "delivers 1.024 MS/s" in caplog.text
    text = template("soapy_custom_source")
    assert all(f".{name}(0, " in text for name in calls if name.startswith("set_"))


def test_settings_reach_the_device_or_its_channel(dongle, opened):
    opened('kind = "soapy"', 'driver = "rtlsdr"', 'args = "serial=1"', 'settings = "biastee=true, CALIBRATE = 2"')
    assert dongle.settings == {"biastee": "true", "CALIBRATE": "2"}
    assert ("serial", "1") in pairs_of(dongle.calls["__init__"]["dev_args"])


@pytest.mark.parametrize(
    ("lines", "gains"),
    [
        (['settings = "LNA=24,VGA=8,bias_tx=true"'], {"LNA": 24, "AMP": 0, "VGA": 8}),
        (['settings = "LNA=24,VGA=8"'], {"LNA": 24, "AMP": 0, "VGA": 8}),
        (['settings = "LNA=8"', "gain = 116"], {"LNA": 8, "AMP": 14, "VGA": 62}),
        ([], {"LNA": 20, "AMP": 0, "VGA": 31}),
    ],
)
def test_stage_gains_are_kept_and_the_rf_amplifier_is_off_unless_asked_for(hackrf, opened, lines, gains, caplog):
    opened('kind = "soapy"', 'driver = "hackrf"', *lines)
    assert hackrf.gains == gains and "no gain" not in caplog.text


@pytest.mark.parametrize(
    ("lines", "model", "message"),
    [
        ([*RTLSDR, 'settings = "bias=true"'], MODEL, "no setting 'bias'. Use one of biastee, CALIBRATE, TUNER"),
        ([*RTLSDR, 'settings = "TUNER=high"'], MODEL, "TUNER has no gain of 'high'. Give 0 to 50 dB"),
        ([*RTLSDR, 'settings = "TUNER=51"'], MODEL, "Give 0 to 50 dB"),
        (['kind = "uhd"', 'antenna = "RX3"'], MODEL, "no antenna 'RX3'. Use one of TX/RX, RX2"),
        (['kind = "uhd"', 'clock_source = "gpsdo"'], MODEL, "no clock_source 'gpsdo'"),
        (['kind = "uhd"'], Tuning(1e6), "has no frequency"),
        (['kind = "uhd"'], None, "has no rate"),
        (['kind = "uhd"', "rate = 0"], MODEL, "rx.toml.*at least 1 S/s"),
        (['kind = "uhd"', "gian = 3"], MODEL, "Did you mean `gain`"),
        (['kind = "soapy"'], MODEL, "rx.toml.*`driver`"),
        (['kind = "zeromq"', 'address = "5555"'], MODEL, "rx.toml.*address"),
    ],
)
def test_bad_settings_are_explained(opened, lines, model, message):
    with pytest.raises(RffiError, match=message):
        opened(*lines, model=model)


def test_missing_usrp_is_one_line_with_a_remedy(usrp, opened):
    usrp.answers["__init__"] = RuntimeError("LookupError: KeyError: No devices found for ----->\nEmpty Device Address")
    with pytest.raises(RffiError, match=r"No devices found for -----> Empty.*uhd_usrp_probe"):
        opened('kind = "uhd"')


def test_unlocked_reference_is_refused(usrp, opened, monkeypatch):
    monkeypatch.setattr(hardware, "_LOCK_POLL_S", 0)
    usrp.answers["get_mboard_sensor"] = uhd.sensor_value_t("Ref", False, "locked", "unlocked")
    with pytest.raises(RffiError, match="does not lock to its external reference"):
        opened('kind = "uhd"', 'clock_source = "external"')
