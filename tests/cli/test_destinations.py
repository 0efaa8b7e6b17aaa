"""`--out`, `--plot` and `--report` replace only what can be made again."""

import shutil
import zipfile
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from rffi.errors import RffiError
from rffi.models.file import load_model
from rffi_cli.arguments.destinations import check_output
from support import refusal, rffi

FROZEN = Path(__file__).parents[1] / "released/format-1"
WRITERS = {
    "train": "train ism --profile ism --out",
    "adapt": "adapt ism --model ism.rffi --out",
    "finetune": "finetune ism --model ism.rffi --out",
    "enroll": "enroll --remove tx0 --model ism.rffi --out",
    "wrap": "wrap absent.onnx --labels a,b --profile ism --rate 250k --out",
    "inspect": "inspect ism --profile ism --plot",
    "identify": "identify ism --model ism.rffi --plot",
    "evaluate": "evaluate ism --model ism.rffi --report",
}
NAMES = {"inspect": "mine.png", "identify": "mine.png", "evaluate": "mine.html"}


@pytest.mark.parametrize("command", WRITERS)
def test_foreign_file_and_unwritable_place_are_refused_before_any_work(tmp_path, command):
    out = tmp_path / NAMES.get(command, "usrp_samples.dat")
    out.write_bytes(b"precious")
    assert "not written by rffi" in refusal(*WRITERS[command].split(), out, cwd=FROZEN)
    assert "cannot be written" in refusal(*WRITERS[command].split(), out / "below" / out.name, cwd=FROZEN)
    assert out.read_bytes() == b"precious" and list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("command", ["enroll", "inspect", "evaluate"])
def test_force_replaces_a_foreign_file_and_our_own_needs_none(tmp_path, command):
    out = tmp_path / NAMES.get(command, "model")
    out.write_bytes(b"precious")
    rffi(*WRITERS[command].split(), out, "--force", cwd=FROZEN)
    assert out.stat().st_size > 1000
    rffi(*WRITERS[command].split(), out, cwd=FROZEN)


def test_files_that_only_resemble_ours_are_kept(tmp_path):
    Figure().savefig(tmp_path / "mine.png")
    (tmp_path / "mine.html").write_text("<!DOCTYPE html><title>Evaluation of model trains</title>")
    (tmp_path / "roof.toml").write_text('[model]\npath = "m"')
    with zipfile.ZipFile(tmp_path / "captures.zip", "w") as archive:
        archive.writestr("manifest.json", '{"format": 1}')
    shutil.copy(FROZEN / "ism.rffi", tmp_path / "protected").chmod(0o444)
    for path in tmp_path.iterdir():
        with pytest.raises(RffiError, match="--force"):
            check_output(path, [])


def test_force_replaces_neither_an_input_nor_a_stored_model(tmp_path):
    store = shutil.copytree(FROZEN / "state/models", tmp_path / "models", symlinks=True)
    with pytest.raises(RffiError, match="is an input"):
        check_output(FROZEN / "ism.rffi", [FROZEN / "ism.rffi"], force=True)
    with pytest.raises(RffiError, match="models import"):
        check_output(store / "current.rffi", [], force=True)


@pytest.mark.parametrize("command", ["train", "adapt", "finetune", "enroll", "wrap"])
def test_model_is_not_replaced_by_one_that_lacks_its_enrolment(tmp_path, command):
    out = shutil.copy(FROZEN / "enrolled.rffi", tmp_path / "home.rffi")
    assert "holds the enrolled gate" in refusal(*WRITERS[command].split(), out, cwd=FROZEN)
    assert "gate" in load_model(out).manifest.labels


def test_model_is_replaced_by_one_that_has_its_enrolment_too(tmp_path):
    out = shutil.copy(FROZEN / "enrolled.rffi", tmp_path / "home.rffi")
    rffi("enroll", "--remove", "tx0", "--model", FROZEN / "enrolled.rffi", "--out", out)
    assert load_model(out).manifest.labels == ("tx1", "tx2", "gate")


def test_names_and_identities_change_in_place_as_discover_and_the_manual_advise(tmp_path):
    home = shutil.copy(FROZEN / "enrolled.rffi", tmp_path / "home.rffi")
    rffi("enroll", "--model", home, "--out", home, "--rename", "gate=porch", "--identity", "Oregon-SL109H-77=porch")
    manifest = load_model(home).manifest
    assert manifest.labels == ("tx0", "tx1", "tx2", "porch") and manifest.identities["Oregon-SL109H-77"] == "porch"


@pytest.mark.parametrize("change", ["--remove tx0", "ism --name gate"])
def test_no_fingerprint_changes_in_place(tmp_path, change):
    home = shutil.copy(FROZEN / "enrolled.rffi", tmp_path / "home.rffi")
    line = "enroll", *change.split(), "--rename", "tx1=shed", "--model", home, "--out", home, "--force"
    assert "is an input" in refusal(*line, cwd=FROZEN)
    assert home.read_bytes() == (FROZEN / "enrolled.rffi").read_bytes()


def test_names_do_not_change_in_place_in_a_store(tmp_path):
    current = shutil.copytree(FROZEN / "state/models", tmp_path / "models", symlinks=True) / "current.rffi"
    assert "models import" in refusal("enroll", "--model", current, "--out", current, "--rename", "tx1=shed")


def test_experiment_checks_its_folder_before_it_starts(tmp_path):
    (tmp_path / "file").touch()
    assert "cannot be written" in refusal("experiment", "transfer", "--out", tmp_path / "file/results")
