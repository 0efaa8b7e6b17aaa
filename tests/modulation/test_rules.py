import math

import numpy as np
import pytest

from rffi.decisions.predictions import softmax
from rffi.decisions.rules import RULES, rule_named
from rffi.errors import RffiError
from rffi.framing.bursts import BURST

# Two bursts. In the first, two frames lean to label 0 and one is sure of label 1.
PROBABILITIES = np.array([[0.5, 0.4, 0.1], [0.5, 0.3, 0.2], [0.01, 0.9, 0.09], [0.2, 0.2, 0.6]])
LOGITS = np.log(PROBABILITIES) + np.array([[3.0], [-1.0], [0.0], [7.0]])
BURSTS = np.zeros(2, BURST)
BURSTS["frames"] = 3, 1
CONFUSION = np.array([[0.9, 0.01, 0.09], [0.1, 0.8, 0.1], [0.5, 0.3, 0.2]])


def test_vote_gives_each_labels_share_of_the_frames():
    np.testing.assert_allclose(RULES["vote"](LOGITS, BURSTS, None), [[2 / 3, 1 / 3, 0], [0, 0, 1]])


def test_log_probability_multiplies_the_frames_probabilities():
    scores = RULES["log-probability"](LOGITS, BURSTS, None)
    products = np.array([0.0025, 0.108, 0.0018])
    np.testing.assert_allclose(softmax(3 * scores[0]), products / 0.1123)
    np.testing.assert_allclose(softmax(scores[1]), [0.2, 0.2, 0.6])


def test_multinomial_is_the_likelihood_of_the_votes():
    scores = RULES["multinomial"](LOGITS, BURSTS, CONFUSION)
    orders = math.comb(3, 1)  # of the votes 0, 0 and 1
    np.testing.assert_allclose(orders * np.exp(3 * scores[0]), [0.0243, 0.024, 0.225])
    np.testing.assert_allclose(np.exp(scores[1]), [0.09, 0.1, 0.2])


def test_rules_can_each_name_another_label():
    named = {name: rule(LOGITS, BURSTS, CONFUSION)[0].argmax() for name, rule in RULES.items()}
    assert named == {"vote": 0, "log-probability": 1, "multinomial": 2}


def test_multinomial_without_a_confusion_matrix_is_a_vote():
    assert RULES["multinomial"](LOGITS, BURSTS, None).argmax(axis=1).tolist() == [0, 2]


def test_unknown_rule_is_refused_with_the_choices():
    with pytest.raises(RffiError, match="log-probability, vote, multinomial"):
        rule_named("mean")
