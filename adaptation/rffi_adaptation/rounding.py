"""Rounding a convolution's weights so that their errors cancel on real frames, in the manner of GPTQ.

With each weight rounded to its nearest step, most of an int8 network's error comes from the weights.
"""

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

from rffi.arrays import Floats
from rffi.models.inference import INPUT, open_session

_MOST_STEPS = 64
"""On x86 without VNNI, two products with 8-bit activations must fit in 16 bits."""
_DAMPING = 0.1
"""White noise added to the inputs, as a share of their power, so that errors cancel on other frames too."""


def round_again(int8: bytes, original: bytes, frames: Floats) -> bytes:
    """The network `int8`, with its convolutions' weights taken from `original` and rounded to suit `frames`."""
    model, source = onnx.load_from_string(int8), onnx.load_from_string(original)
    tensors = {tensor.name: tensor for tensor in (*model.graph.initializer, *source.graph.initializer)}
    dequantised = {node.output[0]: node.input for node in model.graph.node if node.op_type == "DequantizeLinear"}
    stored = {
        node.name: dequantised[node.input[1]]
        for node in model.graph.node
        if node.op_type == "Conv" and node.input[1] in dequantised
    }
    convolutions = [node for node in source.graph.node if node.name in stored]
    for node, inputs in zip(convolutions, _inputs_of(convolutions, source, frames), strict=True):
        steps, scales, _ = (tensors[name] for name in stored[node.name])
        weights, windows = numpy_helper.to_array(tensors[node.input[1]]), _windows(node, inputs)
        if len(windows) >= weights[0].size:  # fewer cannot show which inputs go together
            exact = weights.reshape(len(weights), -1) / numpy_helper.to_array(scales)[:, None]
            steps.CopyFrom(numpy_helper.from_array(rounded(exact, windows).reshape(weights.shape), steps.name))
    return model.SerializeToString()


def rounded(weights: Floats, inputs: Floats) -> np.ndarray:
    """int8 near `weights`, [outputs, size], that gives nearly the same products with `inputs`, [count, size].

    Each column in turn is rounded, after it has made up for the errors of those before as far as it can.
    """
    gram = (inputs.T @ inputs).astype(np.float64)
    gram += (_DAMPING * gram.diagonal().mean() + 1e-12) * np.eye(len(gram))
    upper = np.linalg.cholesky(gram[::-1, ::-1])[::-1, ::-1]  # gram = upper @ upper.T
    feedback = np.ascontiguousarray((upper / upper.diagonal()).T, np.float32)
    steps, errors = np.empty((2, *weights.T.shape), np.float32)
    for k, column in enumerate(weights.T):
        steps[k] = np.clip(np.rint(column + feedback[k, :k] @ errors[:k]), -_MOST_STEPS, _MOST_STEPS)
        errors[k] = column - steps[k]
    return steps.T.astype(np.int8)


def _inputs_of(nodes: list[onnx.NodeProto], network: onnx.ModelProto, frames: Floats) -> list[Floats]:
    """What each of `nodes` reads when `network` runs on `frames`. They become outputs of `network`."""
    names = [node.input[0] for node in nodes]
    network.graph.output.extend(map(helper.make_empty_tensor_value_info, dict.fromkeys(names)))
    session = open_session(network.SerializeToString())
    return session.run(names, {INPUT: frames})


def _windows(convolution: onnx.NodeProto, images: Floats) -> Floats:
    """[positions, channels * taps]: all that a 2-D `convolution` sees of `images`, [count, channels, height, width]."""
    settings = {entry.name: entry.ints for entry in convolution.attribute}
    (top, left, bottom, right), (down, across) = settings["pads"], settings["strides"]
    padded = np.pad(images, ((0, 0), (0, 0), (top, bottom), (left, right)))
    windows = sliding_window_view(padded, (1, images.shape[1], *settings["kernel_shape"]))[:, 0, ::down, ::across]
    return windows.reshape(-1, windows[0, 0, 0].size)
