"""The order of the demo's story. Its commands take minutes, and tests/integration runs the like of them."""

from contextlib import nullcontext

from rffi_cli.runners import demo


def test_demo_ends_by_saying_so_once_its_files_are_gone(monkeypatch, capsys):
    folders = []

    def finish(_story, line, folder):
        folders.append(folder)
        print(line)

    monkeypatch.setattr(demo, "finish", finish)
    monkeypatch.setattr(demo, "started", lambda *_: nullcontext())
    monkeypatch.setattr(demo, "_scores", lambda *_: ((model, model) for model in ["base"] * 3 + ["adapted"] * 5))
    demo.tour()
    *_, listing, _, last = capsys.readouterr().out.splitlines()
    assert listing.startswith("models list") and "done" in last and "walkthrough" in last
    assert not folders[0].exists()
