"""From a torch network, or a user's ONNX graph, to the network in a model file."""
