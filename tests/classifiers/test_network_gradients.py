"""The network's forward pass and gradients, against a reference implementation."""

import numpy as np
import pytest

from annot.classifiers.network import Network, compute_gradients


def test_compute_gradients_equals_finite_differences():
    rng, shapes = np.random.default_rng(0), Network.get_parameter_shapes(5, 9)
    network, gradients = (
        Network(*(rng.normal(0, 0.2, shape).astype(np.float32) for shape in shapes))
        for _ in range(2)
    )
    inputs = rng.normal(size=(20, 5)).astype(np.float32)
    token_ids = rng.integers(1, 9, (20, 3), np.uint16)
    labels, weights = rng.integers(2, size=20).astype(np.float32), rng.random(20, np.float32)

    def compute_reference_loss(parameters):
        embeddings = parameters.embedding[token_ids].sum(axis=1)
        hidden = np.maximum(inputs @ parameters.first + parameters.first_bias + embeddings, 0)
        hidden = np.maximum(hidden @ parameters.second + parameters.second_bias, 0)
        log_odds = inputs[:, 0] + hidden @ parameters.last + parameters.last_bias
        assert network.predict_log_odds(inputs, token_ids) == pytest.approx(log_odds, abs=1e-3)
        return (weights * (np.logaddexp(0, log_odds) - labels * log_odds)).mean()

    compute_gradients(network, gradients, inputs, token_ids, inputs[:, 0], labels, weights)
    float64_network = Network(*(layer.astype(np.float64) for layer in network))
    for name, layer in float64_network._asdict().items():
        step = rng.normal(0, 1e-6, layer.shape)
        perturbed = float64_network._replace(**{name: layer + step})
        change = compute_reference_loss(perturbed) - compute_reference_loss(float64_network)
        assert change == pytest.approx((getattr(gradients, name) * step).sum(), rel=0.01)
