"""Writing ONNX files through tf2onnx, and running them."""

from collections.abc import Callable, Mapping
from pathlib import Path

import onnx
import onnxruntime
import tensorflow as tf
from tf2onnx import optimizer, tf_loader, tfonnx

from von_tf.export import onnx_handlers
from von_tf.export.check import Arrays, Example, verify
from von_tf.export.signatures import Signature

OPSET = 18
# A weight is stored once for each use until merged. Runtimes do the other passes themselves.
_PASSES = {
    "remove_identity": optimizer.IdentityOptimizer,
    "merge_duplication": optimizer.MergeDuplicatedNodesOptimizer,
}


def write(
    paths: Mapping[str, Path], signatures: Mapping[str, Signature], examples: Mapping[str, Example]
) -> float:
    """Writes and checks the signatures that `paths` names. Returns the largest difference."""
    differences = []
    for name, path in paths.items():
        onnx.save(_convert(name, signatures[name], examples[name]), path)
        # tf2onnx can return a broken model without raising.
        onnx.checker.check_model(path, full_check=True)
        differences.append(verify(path.name, load(path), examples[name]))
    return max(differences)


def load(path: Path) -> Callable[[Arrays], Arrays]:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def _convert(name: str, signature: Signature, example: Example) -> onnx.ModelProto:
    function = signature.trace("sparse")
    # A traced function's inputs and outputs are in the order of their names.
    names = sorted(signature.inputs) + sorted(function.structured_outputs)
    inputs = [tensor.name for tensor in function.inputs[: len(signature.inputs)]]
    outputs = [tensor.name for tensor in function.outputs]
    with tf.device("CPU:0"):
        frozen = tf_loader.from_function(function, inputs, outputs)
    with tf.Graph().as_default() as tf_graph:
        tf.import_graph_def(frozen, name="")
    graph = tfonnx.process_tf_graph(
        tf_graph,
        opset=OPSET,
        input_names=inputs,
        output_names=outputs,
        tensors_to_rename=dict(zip(inputs + outputs, names, strict=True)),
        custom_op_handlers=onnx_handlers.HANDLERS,
        custom_rewriter=[onnx_handlers.gather_parts],
    )
    # To catch errors, the optimiser would copy all weights in each pass.
    graph = optimizer.optimize_graph(graph, catch_errors=False, optimizers=_PASSES)
    model = graph.make_model(
        name,
        graph_name=name,
        producer_name="von_tf",
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
    )
    _declare_shapes(model, example.inputs | example.outputs)
    return model


def _declare_shapes(model: onnx.ModelProto, batches: Arrays) -> None:
    """Gives inputs and outputs one name for their first axis, and sizes for all others."""
    for value in [*model.graph.input, *model.graph.output]:
        shape = ["batch", *batches[value.name].shape[1:]]
        value.type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, shape))
