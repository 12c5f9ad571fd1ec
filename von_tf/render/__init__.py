"""Differentiable pictures of volumes: VON's sketch and PlatonicGAN's three layers."""

from von_tf.render.layers import (
    DENSITY_SCALE,
    absorption,
    emission_absorption,
    sketch,
    visual_hull,
)

__all__ = ["DENSITY_SCALE", "absorption", "emission_absorption", "sketch", "visual_hull"]
