"""Writing a SavedModel with its warm-up requests, and running one."""

from collections.abc import Callable, Mapping
from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from von_tf import ops
from von_tf.export.check import Arrays, Example, verify
from von_tf.export.signatures import Signature

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"


def write(
    folder: Path,
    signatures: Mapping[str, Signature],
    examples: Mapping[str, Example],
    backend: ops.Backend,
) -> float:
    """Writes and checks a SavedModel. Returns its largest difference from the examples."""
    functions = {name: signature.trace(backend) for name, signature in signatures.items()}
    functions[tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY] = functions["generate"]
    root = tf.Module()
    root.weights = list({id(v): v for f in functions.values() for v in f.variables}.values())
    tf.saved_model.save(root, str(folder), functions)
    _write_warmup(folder / WARMUP_FILE, examples)
    runners = load(folder)
    return max(verify(f"SavedModel {name}", runners[name], examples[name]) for name in signatures)


def load(folder: Path) -> dict[str, Callable[[Arrays], Arrays]]:
    """Each signature, as a function of arrays."""
    loaded = tf.saved_model.load(str(folder))

    def runner(name: str) -> Callable[[Arrays], Arrays]:
        return lambda inputs: {k: v.numpy() for k, v in loaded.signatures[name](**inputs).items()}

    return {name: runner(name) for name in loaded.signatures}


def _write_warmup(path: Path, examples: Mapping[str, Example]) -> None:
    """TF Serving replays these before it takes traffic, so no client waits for graph optimisers."""
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as writer:
        for name, example in examples.items():
            log = PredictionLog()
            log.predict_log.request.model_spec.signature_name = name
            for key, batch in example.inputs.items():
                log.predict_log.request.inputs[key].CopyFrom(tf.make_tensor_proto(batch[:1]))
            writer.write(log.SerializeToString())
