"""A USRP that is unplugged goes silent, and aborts the process when it is told to stop."""

import sys

UNPLUGGED_USRP = """
import os, sys, time
from rffi.dsp.tuning import Tuning
from rffi_blocks import emulated_radio
from rffi_blocks.radios import opening
from rffi_cli.main import main

class Usrp(emulated_radio.EmulatedRadio):
    def step(self, out):
        if self.nitems_written(0) < 100_000:
            return super().step(out)
        time.sleep(0.01)
        return 0

    def stop(self):
        os.abort()

assert opening.open_usrp  # if it has moved, stop here: the real one would search the network for radios
opening.open_usrp = lambda _, rate, frequency, __: (Usrp(sys.argv[1]), Tuning(rate, frequency))
main(sys.argv[2:])
"""


def test_unplugged_usrp_ends_the_receiver_with_status_1_and_a_remedy(ism, processes, tmp_path):
    config = tmp_path / "roof.toml"
    config.write_text(f'state_dir = "state"\n[model]\npath = "{ism.model_path}"\n[radio]\nkind = "uhd"\nstall_s = 2')
    receiver = processes.start("run", sys.executable, "-c", UNPLUGGED_USRP, ism.air, "run", "--config", config)
    assert receiver.wait(120) == 1 and "its cable" in processes.err("run")
