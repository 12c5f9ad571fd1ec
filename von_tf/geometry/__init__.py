"""Cameras, framing and shape representations. Nothing here imports TensorFlow on load."""
