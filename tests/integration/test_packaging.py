"""The wheel, away from the checkout. Its dependencies are borrowed from this environment."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Hides the modules that the first argument names, as if they were not installed.
PROGRAM = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1].split()))
sys.path = ["site", *(entry for entry in sys.path if "site-packages" in entry or not entry.startswith(sys.argv[2]))]
import rffi_cli.main
assert "site" in rffi_cli.main.__file__
rffi_cli.main.main(sys.argv[3:])
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return folder


def run(folder, line, without=""):
    command = [sys.executable, "-c", PROGRAM, without, str(ROOT), *line.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def test_wheel_works_without_gnu_radio_and_identifies_without_torch(installed):
    assert (installed / "site/rffi/_shipped/grc_blocks/grc/rffi_framer.block.yml").is_file()
    for line in ("simulate a --emitters 2 --bursts 20", "train a --profile wifi --out m --epochs 1"):
        assert run(installed, line, without="gnuradio pmt").returncode == 0
    identified = run(installed, "identify a --model m --json", without="gnuradio pmt torch").stdout
    assert identified.count('"decision"') == 40
    assert run(installed, "run --input a --model m --json", without="torch").stdout == identified

    refused = run(installed, "run --input a --model m", without="gnuradio pmt")
    assert refused.returncode == 2 and "apt install gnuradio" in refused.stderr
    refused = run(installed, "train a --profile wifi --out n", without="torch")
    assert refused.returncode == 2 and "[train]" in refused.stderr
