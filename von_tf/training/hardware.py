"""Choosing the devices to train on, and the precision that they are fastest in."""

import contextlib
from pathlib import Path

import tensorflow as tf

from von_tf.errors import UserError


def make_strategy(replicas: int | None, several_processes: bool) -> tf.distribute.Strategy:
    """All the GPUs, or the first `replicas`. With no GPU, that many logical CPUs."""
    gpus = tf.config.list_physical_devices("GPU")
    count = replicas or len(gpus) or 1
    if gpus and count > len(gpus):
        raise UserError(f"--replicas={count}, but only {len(gpus)} GPUs are visible.")
    if several_processes:
        if not gpus and count > 1:
            raise UserError("with TF_CONFIG and no GPU, each process is one of the --replicas.")
        tf.config.set_visible_devices(gpus[:count], "GPU")
        return tf.distribute.MultiWorkerMirroredStrategy()
    if not gpus and count > 1:
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0],
            [tf.config.LogicalDeviceConfiguration()] * count,
        )
    return tf.distribute.MirroredStrategy([f"{'GPU' if gpus else 'CPU'}:{n}" for n in range(count)])


def has_fast_bfloat16() -> bool:
    if gpus := tf.config.list_physical_devices("GPU"):
        details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus]
        return all(detail.get("compute_capability", (0, 0)) >= (8, 0) for detail in details)
    with contextlib.suppress(FileNotFoundError):
        return "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    return False
