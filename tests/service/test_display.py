import os
import pty
import re
from contextlib import suppress

from rich.console import Console

from rffi.decisions.decision import TrackState
from rffi_cli.terminal.journal import PROBLEMS_EVERY_S, Journal
from rffi_cli.terminal.live import Panel, draw
from services import eventually, health, write_config


def test_journal_sums_problems_up_instead_of_flooding(capsys):
    clock_s = 0.0
    journal = Journal("roof", lambda: clock_s)
    for second in range(round(PROBLEMS_EVERY_S) + 1):
        clock_s = second
        journal([health(samples=second + 1, lost_samples=100 * (second + 1))])
    journal.fell_silent()
    journal.fell_silent()
    assert capsys.readouterr().out.splitlines() == [
        "roof: serving model 3f9a1c",
        "roof: 100 samples lost",
        "roof: 6,000 samples lost",
        "roof: down: it has stopped reporting",
    ]


def test_table_fits_the_terminal_and_shows_strangers_and_labels_as_text():
    names = ["[red]a\x1b[2J", *(f"tx{number}" for number in range(100)), "stranger-1"]
    tracks = [TrackState(None, name, name != "stranger-1", True, None, 0.0, 3, None, 0.0, 0.0) for name in names]
    console = Console(width=80, color_system=None)
    with console.capture() as capture:
        console.print(draw([Panel("roof", health(tracks=tracks, lost_samples=5))], height=24))
    text = capture.get()
    assert len(text.splitlines()) < 24 and "and 86 more" in text
    assert "stranger-1" in text and "[red]a\\x1b[2J" in text and "5 samples lost" in text


def test_run_and_watch_draw_the_table_on_a_terminal(ism, processes, tmp_path):
    config, screens = write_config(tmp_path / "roof.toml", ism, {"speed": 5}), {}
    for name in ("watch", "run"):
        reader, terminal = pty.openpty()
        os.set_blocking(reader, False)
        process = processes.rffi(name, name, "--config", config, stdout=terminal, TERM="xterm")
        processes.callback(os.close, reader)
        os.close(terminal)
        screens[name] = process, reader, bytearray()

    def drawn():
        for _, reader, screen in screens.values():
            with suppress(BlockingIOError):
                screen += os.read(reader, 1 << 16)
        return all(re.search(rb"tx3 +present", screen) for _, _, screen in screens.values())

    eventually(drawn, "both tables")
    for name, (process, _, _) in screens.items():
        processes.stop(name, process)


def test_journal_and_table_say_why_a_stream_cannot_be_used(capsys):
    Journal("roof")([health(model=None, fault=fault) for fault in (None, "wrong rate", "wrong rate", None)])
    assert capsys.readouterr().out.splitlines() == ["roof: unhealthy: wrong rate", "roof: healthy again"]
    Console(width=80, color_system=None).print(draw([Panel("roof", health(fault="wrong rate"))], height=24))
    assert re.search(r"roof  unhealthy .*\nwrong rate\n", capsys.readouterr().out)
