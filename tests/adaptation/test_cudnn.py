"""What cuDNN demands of a network, checked without a GPU."""

import torch

from rffi_adaptation.networks.registry import build_network


def test_lstm_of_a_network_with_frozen_statistics_is_in_training_mode_when_it_learns():
    torch.manual_seed(0)
    network, frames, modes = build_network("cldnn", 3, 32).eval(), torch.randn(4, 2, 32), []
    network.extractor.lstm.register_forward_hook(lambda lstm, *_: modes.append(lstm.training))
    logits, _ = network(frames)
    with torch.no_grad():
        torch.testing.assert_close(logits, network(frames)[0], atol=1e-4, rtol=0)
    assert modes == [True, False]
    assert not any(layer.training for layer in network.modules())
