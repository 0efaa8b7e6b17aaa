from rffi_adaptation.training.supervised import Epoch
from rffi_cli.terminal.progress import epoch_progress


def test_a_log_sees_training_while_it_goes_on_but_not_every_epoch(capsys):
    with epoch_progress() as on_epoch:
        on_epoch(Epoch(1, 1000, 1.5, 0.25))
        line = "Training, epoch 1 of 1000: held-out loss 1.500, the network alone names 25.0%\n"
        assert capsys.readouterr().err == line
        for number in range(2, 1001):
            on_epoch(Epoch(number, 1000, 0.5, 0.75))
    lines = capsys.readouterr().err.splitlines()
    assert "epoch 1000 of 1000" in lines[-1] and len(lines) < 100
