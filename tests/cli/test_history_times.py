import json

from rffi.history.records import ModelChange
from rffi_cli.terminal.history import write_json_lines


def test_times_have_microseconds_even_on_a_whole_second(capsys):
    changes = [ModelChange(receiver="roof", time_s=time_s, model="a", previous=None) for time_s in (60, 60.25)]
    write_json_lines(changes, ["time"])
    times = [json.loads(line)["time"] for line in capsys.readouterr().out.splitlines()]
    assert times == ["1970-01-01T00:01:00.000000Z", "1970-01-01T00:01:00.250000Z"]
