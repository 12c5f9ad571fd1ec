"""Visual Object Networks and PlatonicGAN on TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["Camera", "UserError", "load", "open_dataset", "render"]

if TYPE_CHECKING:
    from von_tf import render
    from von_tf.data.dataset import open_dataset
    from von_tf.errors import UserError
    from von_tf.geometry.camera import Camera
    from von_tf.models.store import load

# Resolved on first use: TensorFlow takes seconds to import, and `--help` does not need it.
_HOMES = {
    "Camera": "von_tf.geometry.camera",
    "UserError": "von_tf.errors",
    "load": "von_tf.models.store",
    "open_dataset": "von_tf.data.dataset",
}


def __getattr__(name: str) -> Any:
    if name == "render":
        return importlib.import_module("von_tf.render")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'von_tf' has no attribute {name!r}")
