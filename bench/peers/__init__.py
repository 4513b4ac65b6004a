"""Times attnkit beside PyTorch, oneDNN, ONNX Runtime and ggml: see docs/performance.md."""
