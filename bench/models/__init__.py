"""Whole models under `attnkit.torch.accelerate`, beside their peers."""
