from dataclasses import replace

import msgspec
import numpy as np
import pytest
import torch
from scipy.signal import get_window

from rffi.decisions.identify import Identifier
from rffi.errors import RffiError
from rffi.framing.conditioning import condition
from rffi.models.inference import INPUT, OUTPUTS, open_session
from rffi.recordings.opening import open_recording
from rffi_adaptation.networks.registry import build_network, load_network
from rffi_adaptation.networks.resnet import Spectrogram
from rffi_adaptation.training.recipes import recipe_named
from rffi_adaptation.training.trainer import Options, train
from support import Lab


@pytest.fixture(scope="module", params=["compact", "resnet18", "resnet50-stft", "cldnn"])
def lab(request, tmp_path_factory):
    """A briefly trained `model` of each network, on the frames of its paper."""
    folder = tmp_path_factory.mktemp(request.param)
    lab = Lab("bfsk", folder, "spectrogram") if request.param == "resnet50-stft" else Lab("wifi", folder)
    lab.profile = msgspec.structs.replace(lab.profile, max_frames=1)
    lab.model = train(lab.corpus([3, 3]), Options(request.param, recipe=replace(recipe_named("paper"), epochs=1))).model
    return lab


def test_onnx_agrees_with_torch_at_any_batch_size(lab):
    frames = condition(lab.corpus([4, 3], seed=1).cuts, lab.model.manifest.profile, lab.tuning.rate_hz)
    network, session = load_network(lab.model), open_session(lab.model.onnx)
    with torch.no_grad():
        expected = [output.numpy() for output in network(torch.from_numpy(frames))]
    for count in (1, 7, 64):
        rows = np.arange(count) % len(frames)
        for ours, theirs in zip(session.run(OUTPUTS, {INPUT: frames[rows]}), expected, strict=True):
            np.testing.assert_allclose(ours, theirs[rows], atol=1e-4 * np.abs(theirs).max())


def test_network_runs_in_a_flowgraph(lab):
    from rffi_blocks.flowgraphs.replay import Replay

    recording, live = open_recording(lab.record("air", [2, 1], seed=2)), []
    Replay(recording, [lab.model], live.extend).play()
    offline = Identifier([lab.model])(recording)
    assert len(live) == 3 and [(d.start_sample, d.nearest) for d in live] == [
        (d.start_sample, d.nearest) for d in offline
    ]


def test_paper_recipe_scales_from_least_to_greatest_and_asks_the_classifier(lab):
    manifest = lab.model.manifest
    assert (manifest.recipe, manifest.profile.normalise, manifest.nearest_from) == ("paper", "min-max", "classifier")


def count(module):
    return sum(weights.numel() for weights in module.parameters())


def test_resnets_have_the_known_sizes_and_four_dense_layers():
    one, two = build_network("resnet18", 6, 256), build_network("resnet50-stft", 4, 28_000)
    # ResNet50 has 25,557,032 weights, with three input planes and a last layer for 1,000 classes.
    assert count(two.extractor) == 25_557_032 - 2049 * 1000 - 2 * 64 * 49
    convolutions = [layer for layer in one.modules() if isinstance(layer, torch.nn.Conv2d)]
    assert sorted(layer.kernel_size for layer in convolutions) == [(1, 1)] * 3 + [(1, 3)] * 16 + [(1, 7)]
    assert all(sum(isinstance(layer, torch.nn.Linear) for layer in net.classifier) == 4 for net in (one, two))


def test_spectrogram_is_the_windowed_fourier_transform():
    planes = np.random.default_rng(0).normal(size=(1, 2, 1100)).astype(np.float32)
    window, samples = get_window("hann", 256), (planes[0, 0] + 1j * planes[0, 1])[:1024].reshape(4, 256)
    power = np.abs(np.fft.fftshift(np.fft.fft(samples * window), axes=1)) ** 2 / np.square(window).sum()
    np.testing.assert_allclose(Spectrogram(256)(torch.from_numpy(planes))[0, 0], np.log(power.T + 1e-4), atol=1e-3)


def test_cldnn_too_large_for_a_model_file_is_refused():
    with pytest.raises(RffiError, match="shorter frames"):
        build_network("cldnn", 60, 28_000)
