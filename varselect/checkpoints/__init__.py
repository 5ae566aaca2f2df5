"""Checkpoints of any kind of model: their folders, their weights, ONNX and the Hub."""
