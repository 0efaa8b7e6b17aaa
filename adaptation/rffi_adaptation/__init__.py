"""Everything that needs torch: networks, training, adaptation and ONNX export."""
