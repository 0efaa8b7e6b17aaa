"""Burst records can carry text and gain fields, and what was stored before still opens."""

import msgspec
import numpy as np
import pytest

from rffi.decisions.decision import Burst, burst_columns, from_columns
from rffi.framing.bursts import BURST, Cuts
from rffi.framing.wire import PADDING, Unpacker, pack

FIELDS = [(name, BURST[name].base.str, BURST[name].shape) for name in BURST.names]


def stored(fields, layout=None):
    """Two bursts, as a version with `fields` would have written them."""
    bursts = np.zeros(2, fields)
    bursts["start"], bursts["frames"] = [5, 9], 1
    layout = (
        " ".join(":".join([name, kind, *map(str, shape)]) for name, kind, shape in fields) if layout is None else layout
    )
    return PADDING + msgspec.msgpack.encode({"bursts": [layout, 0, bursts.tobytes()], "samples": [1, 4, bytes(64)]})


def test_text_stays_with_its_burst_through_the_stream_and_into_the_event():
    cuts = Cuts.of_frames(np.ones((3, 4), np.complex64))
    cuts.bursts["claimed"] = ["Büro-7".encode(), b"", ("a" + "ü" * 40).encode()]
    read = Unpacker(Cuts).one(pack(Cuts.join([cuts, cuts]).select(np.array([3, 1, 2]))))
    events = msgspec.to_builtins(from_columns(Burst, burst_columns(read.bursts), file="air"))
    assert [event.get("claimed") for event in events] == ["Büro-7", None, "a" + "ü" * 31]


@pytest.mark.parametrize("data", [stored(FIELDS[:10], 0), stored(FIELDS[:10]), stored([*FIELDS, ("later", "<f8", ())])])
def test_cuts_stored_with_fewer_or_more_fields_open(data):
    bursts = Unpacker(Cuts).one(data).bursts
    assert bursts.dtype == BURST and bursts["start"].tolist() == [5, 9] and bursts["claimed"].tolist() == [b"", b""]


@pytest.mark.parametrize(
    "fields", [FIELDS[1:], [*FIELDS, ("later", "|O8", ())], [*FIELDS, FIELDS[0]], [*FIELDS, ("x", "<f3", ())]]
)
def test_damaged_layout_is_refused(fields):
    with pytest.raises(msgspec.DecodeError):
        Unpacker(Cuts).one(
            stored(FIELDS, " ".join(":".join([name, kind, *map(str, shape)]) for name, kind, shape in fields))
        )
