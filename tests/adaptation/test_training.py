from dataclasses import replace

import numpy as np
import pytest

from rffi.datasets.corpus import Corpus
from rffi.errors import RecordingError, RffiError
from rffi.evaluation.metrics import Outcome
from rffi_adaptation.networks.registry import build_network, load_network
from rffi_adaptation.training.recipes import Recipe
from rffi_adaptation.training.splitting import hold_out
from rffi_adaptation.training.trainer import Options, train
from support import Lab

BRIEF = replace(Recipe(), epochs=1, epoch_frames=(256, 256))


@pytest.mark.parametrize("band", ["wifi", "ism"])
def test_model_names_its_emitters_and_rejects_strangers(request, band):
    lab = request.getfixturevalue(band)
    result = Outcome(lab.model, lab.corpus([30] * 4 + [10], seed=5)).summary()
    assert result.found == 1 and result.accuracy >= 0.98
    assert result.accepted_and_right >= 0.9 and result.strangers_rejected >= 0.9


def test_default_network_is_compact_whatever_the_frame_length(wifi):
    for network in (load_network(wifi.model), build_network("compact", 6, 28_000)):
        assert 20_000 < sum(weights.numel() for weights in network.parameters()) < 100_000


def test_seed_decides_the_model():
    corpus = Lab("wifi").corpus([10, 10])
    ids = [train(corpus, Options(recipe=BRIEF, seed=seed)).model.id for seed in (1, 1, 2)]
    assert ids[0] == ids[1] != ids[2]


def test_training_stops_early_when_nothing_improves():
    epochs, stuck = [], replace(BRIEF, epochs=40, patience=2, learning_rate=1e-2, anneal=False)
    corpus = Lab("wifi").corpus([40])
    train(replace(corpus, labels=np.resize(np.array(["a", "b"], object), 40)), Options(recipe=stuck), epochs.append)
    assert len(epochs) < 40 and min(epochs, key=lambda epoch: epoch.loss) == epochs[-3]


def test_whole_recordings_are_held_out_where_there_are_enough():
    lab = Lab("wifi")
    corpus = Corpus.join([lab.corpus([3, 4 * (seed == 0)], seed=seed) for seed in range(8)])
    held = hold_out(corpus, 0.25, np.random.default_rng(0))
    first = corpus.labels == "tx0"
    assert set(corpus.sources[first & held]) == {6, 7} and set(corpus.sources[first & ~held]) == set(range(6))
    assert held[~first].sum() == 1


def test_one_modulation_and_a_missing_device_are_refused():
    with pytest.raises(RecordingError, match="1 label"):
        train(Lab("wifi").corpus([5]), Options(task="modulation"))
    with pytest.raises(RffiError, match="--device cuda:99"):
        train(Lab("wifi").corpus([5, 5]), Options(device="cuda:99"))
