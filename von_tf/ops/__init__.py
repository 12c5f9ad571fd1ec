"""The ray-marching op. See docs/op.md."""

from von_tf.ops.backend import Backend, active_backend, ray_march, use_backend

__all__ = ["Backend", "active_backend", "ray_march", "use_backend"]
