"""A ReLU network with two hidden layers over real inputs and embedded tokens, trained by AdamW."""

from typing import NamedTuple

import numpy as np

from annot.classifiers.logistic import expit
from annot.numeric.arrays import Float32Array, UInt16Array
from annot.numeric.jit import jit_kernel
from annot.numeric.simd import LANE_COUNT, add_f32, load, splat, store

# The embedding kernels hold a row of the first layer in exactly two SIMD vectors.
FIRST_LAYER_WIDTH = 2 * LANE_COUNT
SECOND_LAYER_WIDTH = LANE_COUNT

_TRAINING_BATCH_SIZE = 256
_PREDICTION_BATCH_SIZE = 2048
_PEAK_LEARNING_RATE = 3e-3
_WARMUP_STEPS = 50
_WEIGHT_DECAY = 1.5
_EMBEDDING_DECAY = 12.0
_TOKEN_DROPOUT = 0.1
# Without this floor, an input that is nearly constant in training would have huge standardized
# values whenever it does vary.
_MIN_STANDARD_DEVIATION = 0.7


class Network(NamedTuple):
    """The parameters of a network whose output is added to its first input to give log odds.

    The field names are keys in stored models.

    Attributes:
        embedding: For each token, a vector that is added to the first layer's pre-activations.
        first: The weights of the first hidden layer.
        first_bias: The biases of the first hidden layer.
        second: The weights of the second hidden layer.
        second_bias: The biases of the second hidden layer.
        last: The weights of the output unit.
        last_bias: The bias of the output unit.
    """

    embedding: Float32Array
    first: Float32Array
    first_bias: Float32Array
    second: Float32Array
    second_bias: Float32Array
    last: Float32Array
    last_bias: Float32Array

    @staticmethod
    def get_parameter_shapes(input_count: int, vocabulary_size: int) -> list[tuple[int, ...]]:
        """Return each field's shape, for `input_count` real inputs and `vocabulary_size` tokens."""
        return [
            (vocabulary_size, FIRST_LAYER_WIDTH),
            (input_count, FIRST_LAYER_WIDTH),
            (FIRST_LAYER_WIDTH,),
            (FIRST_LAYER_WIDTH, SECOND_LAYER_WIDTH),
            (SECOND_LAYER_WIDTH,),
            (SECOND_LAYER_WIDTH,),
            (1,),
        ]

    def predict_log_odds(self, inputs: Float32Array, token_ids: UInt16Array) -> Float32Array:
        """Return the log odds of each example, which is a row of `inputs` and of `token_ids`."""
        log_odds = inputs[:, 0].copy()
        for start in range(0, len(inputs), _PREDICTION_BATCH_SIZE):
            batch = slice(start, start + _PREDICTION_BATCH_SIZE)
            log_odds[batch] += self._run_forward_pass(inputs[batch], token_ids[batch])[-1]
        return log_odds

    def _run_forward_pass(
        self, inputs: Float32Array, token_ids: UInt16Array
    ) -> tuple[Float32Array, Float32Array, Float32Array]:
        """Return the activations of the two hidden layers and of the output unit."""
        first_hidden = inputs @ self.first
        first_hidden += self.first_bias
        _add_embeddings(
            self.embedding.reshape(-1, LANE_COUNT), token_ids, first_hidden.reshape(-1, LANE_COUNT)
        )
        second_hidden = np.maximum(first_hidden, 0, out=first_hidden) @ self.second
        second_hidden += self.second_bias
        outputs = np.maximum(second_hidden, 0, out=second_hidden) @ self.last + self.last_bias
        return first_hidden, second_hidden, outputs


class TrainingSet(NamedTuple):
    """The examples that a network trains on, one per row of each array.

    Attributes:
        inputs: The real inputs. The first is the log odds that the network learns to correct.
        token_ids: Row indices of the embedding. 0 is padding.
        labels: 1 for a positive example and 0 for a negative one.
        weights: The weight of each example in the loss.
        offsets: Minus the log of the probability with which a negative like this example was
            sampled. It is added to the log odds in training, to correct for the subsampling.
    """

    inputs: Float32Array
    token_ids: UInt16Array
    labels: Float32Array
    weights: Float32Array
    offsets: Float32Array


def train_network(
    examples: TrainingSet, vocabulary_size: int, epochs: int, rng: np.random.Generator
) -> Network:
    """Train a network on the weighted log loss, with weight decay and token dropout.

    Args:
        examples: The training set. Its `inputs` are standardized in place.
        vocabulary_size: The number of rows of the embedding.
        epochs: The number of passes over the examples.
        rng: The source of the initial weights, the order of the examples and the dropout.

    Returns:
        A network for unstandardized inputs: the standardization is folded into its first layer.
    """
    inputs, input_count = examples.inputs, examples.inputs.shape[1]
    baseline_log_odds = inputs[:, 0] + examples.offsets
    means = inputs.mean(axis=0)
    scales = np.maximum(inputs.std(axis=0), np.float32(_MIN_STANDARD_DEVIATION))
    inputs -= means
    inputs /= scales
    shapes = Network.get_parameter_shapes(input_count, vocabulary_size)
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    # The three networks are views of rows of one array, which `_apply_adam_step` updates at once.
    optimizer_state = np.zeros((5, ends[-1]), np.float32)
    network, gradients, decay_rates = (
        Network(*map(np.reshape, np.split(row, ends[:-1]), shapes)) for row in optimizer_state[:3]
    )
    for layer in (network.first, network.second):
        layer[:] = rng.normal(0, len(layer) ** -0.5, layer.shape)
    network.last[:] = rng.normal(0, 0.02, SECOND_LAYER_WIDTH)
    decay_rates.embedding[:] = _EMBEDDING_DECAY
    decay_rates.first[:] = decay_rates.second[:] = _WEIGHT_DECAY
    order = np.concatenate([rng.permutation(len(inputs)) for _ in range(epochs)])
    batches = np.array_split(order, max(1, len(order) // _TRAINING_BATCH_SIZE))
    # Each step uses a different slice of one dropout mask.
    mask_shape = (16 * _TRAINING_BATCH_SIZE, examples.token_ids.shape[1])
    keep_mask = rng.random(mask_shape) >= _TOKEN_DROPOUT
    for step, batch in enumerate(batches, 1):
        mask_start = step * 97 % (len(keep_mask) - len(batch))
        token_ids = examples.token_ids[batch] * keep_mask[mask_start : mask_start + len(batch)]
        compute_gradients(
            network,
            gradients,
            inputs[batch],
            token_ids,
            baseline_log_odds[batch],
            examples.labels[batch],
            examples.weights[batch],
        )
        # A linear warm-up, a plateau, and a linear decay over the second half of the steps.
        rate_factor = min(step / _WARMUP_STEPS, 1, 2 * (1 - step / (len(batches) + 1)))
        learning_rate = np.float32(_PEAK_LEARNING_RATE * rate_factor)
        _apply_adam_step(optimizer_state, learning_rate, np.float32(1 / (1 - 0.995**step)))
    first_weights = network.first / scales[:, None]
    return network._replace(
        embedding=network.embedding * np.float32(1 - _TOKEN_DROPOUT),
        first=first_weights,
        first_bias=network.first_bias - means @ first_weights,
    )


def compute_gradients(
    network: Network,
    gradients: Network,
    inputs: Float32Array,
    token_ids: UInt16Array,
    baseline_log_odds: Float32Array,
    labels: Float32Array,
    weights: Float32Array,
) -> None:
    """Compute the gradient of a batch's mean weighted log loss, by backpropagation.

    Args:
        network: The current parameters.
        gradients: The output, with the shapes of `network`. The padding token's gradient is 0.
        inputs: The real inputs, one row per example.
        token_ids: The tokens, one row per example.
        baseline_log_odds: The log odds to which each example's output is added.
        labels: 1 for each positive example and 0 for each negative one.
        weights: The weight of each example.
    """
    first_hidden, second_hidden, outputs = network._run_forward_pass(inputs, token_ids)
    output_delta = (expit(outputs + baseline_log_odds) - labels) * weights / np.float32(len(labels))
    gradients.last[:], gradients.last_bias[:] = output_delta @ second_hidden, output_delta.sum()
    second_delta = output_delta[:, None] * network.last * (second_hidden > 0)
    gradients.second[:], gradients.second_bias[:] = (
        first_hidden.T @ second_delta,
        second_delta.sum(axis=0),
    )
    first_delta = (second_delta @ network.second.T) * (first_hidden > 0)
    gradients.first[:], gradients.first_bias[:] = inputs.T @ first_delta, first_delta.sum(axis=0)
    gradients.embedding[:] = 0
    _accumulate_embedding_gradients(
        first_delta.reshape(-1, LANE_COUNT), token_ids, gradients.embedding.reshape(-1, LANE_COUNT)
    )
    gradients.embedding[:1] = 0


@jit_kernel
def _add_embeddings(embedding: Float32Array, token_ids: UInt16Array, sums: Float32Array) -> None:
    """Add the embeddings of each example's tokens to its row of `sums`.

    `embedding` and `sums` are reshaped to two SIMD vectors per token and per example.
    """
    for example in range(len(token_ids)):
        low_half = high_half = splat(np.float32(0))
        for token in token_ids[example]:
            low_half, high_half = (
                add_f32(low_half, load(embedding, 2 * token)),
                add_f32(high_half, load(embedding, 2 * token + 1)),
            )
        store(sums, 2 * example, add_f32(low_half, load(sums, 2 * example)))
        store(sums, 2 * example + 1, add_f32(high_half, load(sums, 2 * example + 1)))


@jit_kernel
def _accumulate_embedding_gradients(
    deltas: Float32Array, token_ids: UInt16Array, gradients: Float32Array
) -> None:
    """Add each example's row of `deltas` to the rows of `gradients` for its tokens.

    `deltas` and `gradients` are reshaped to two SIMD vectors per example and per token.
    """
    for example in range(len(token_ids)):
        low_half, high_half = load(deltas, 2 * example), load(deltas, 2 * example + 1)
        for token in token_ids[example]:
            store(gradients, 2 * token, add_f32(low_half, load(gradients, 2 * token)))
            store(gradients, 2 * token + 1, add_f32(high_half, load(gradients, 2 * token + 1)))


@jit_kernel
def _apply_adam_step(
    state: Float32Array, learning_rate: np.float32, bias_correction: np.float32
) -> None:
    """Apply one AdamW update, with beta1 = 0.9 and beta2 = 0.995.

    Args:
        state: An array of shape (5, parameter_count), whose rows are the parameters, their
            gradients, their decay rates, and the first and second moment estimates.
        learning_rate: The step size.
        bias_correction: The factor for the second moments. The first moments are not corrected.
    """
    parameters, gradients, decay_rates = state[0], state[1], state[2]
    first_moments, second_moments = state[3], state[4]
    # This offset keeps the state of unused parameters out of the slow denormal range.
    gradient_offset = np.float32(1e-12)
    for i in range(np.uint64(len(parameters))):
        gradient = gradients[i] + gradient_offset
        first_moments[i] += np.float32(0.1) * (gradient - first_moments[i])
        second_moments[i] += np.float32(0.005) * (gradient * gradient - second_moments[i])
        step = first_moments[i] / (np.sqrt(second_moments[i] * bias_correction) + np.float32(1e-6))
        parameters[i] -= learning_rate * (step + decay_rates[i] * parameters[i])
