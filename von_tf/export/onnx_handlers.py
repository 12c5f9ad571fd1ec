"""Translations, in place of tf2onnx's own, of ops that ONNX Runtime would run slowly or wrongly.

A handler adds standard ONNX nodes that compute the same, and makes its own node an Identity.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from tf2onnx import utils
from tf2onnx.graph import Graph, Node


def _node(graph: Graph, op: str, *inputs: str | list[int] | np.ndarray, **attributes: Any) -> str:
    """Adds a node and returns its output. An input is a tensor's name, or a constant."""
    names = [
        value
        if isinstance(value, str)
        else graph.make_const(utils.make_name("constant"), np.asarray(value)).output[0]
        for value in inputs
    ]
    return graph.make_node(op, names, attr=attributes).output[0]


def _transposed_conv3d(graph: Graph, node: Node) -> str:
    """A 4³ kernel of stride 2, as one matrix product from 2³ input cells to 2³ output cells.

    Along an axis, out[2j - 1 + p] = x[j - 1] w[p + 2] + x[j] w[p], for p in (0, 1).
    """
    kernel, features = node.inputs[1].get_tensor_value(as_list=False), node.input[2]
    form = kernel.shape[:3], list(node.get_attr_value("strides")), node.get_attr_str("padding")
    utils.make_sure(form == ((4, 4, 4), [1, 2, 2, 2, 1], "SAME"), "no translation for %s", form)
    filters, channels = kernel.shape[3:]
    x, y, z = cells = [side + 1 for side in graph.get_shape(features)[1:4]]
    features = _node(graph, "Pad", features, [0, 1, 1, 1, 0] * 2)
    for axis in (3, 2, 1):
        pair = [_node(graph, "Slice", features, [i], [i + cells[axis - 1]], [axis]) for i in (1, 0)]
        features = _node(graph, "Concat", *pair, axis=4)
    matrix = kernel.reshape(*[2] * 6, filters, channels).transpose(0, 2, 4, 7, 1, 3, 5, 6)
    blocks = _node(graph, "MatMul", features, matrix.reshape(8 * channels, 8 * filters))
    blocks = _node(graph, "Reshape", blocks, [-1, x, y, z, 2, 2, 2 * filters])
    blocks = _node(graph, "Transpose", blocks, perm=[0, 1, 4, 2, 5, 3, 6])
    volume = _node(graph, "Reshape", blocks, [-1, 2 * x, 2 * y, 2 * z, filters])
    return _node(graph, "Slice", volume, [1] * 3, [-1] * 3, [1, 2, 3])


def _gather(graph: Graph, node: Node) -> str:
    """Gather copies single numbers with a call each; GatherElements does it in a loop."""
    values, indices, _ = node.input
    utils.make_sure(not node.get_attr_value("batch_dims"), "no translation for batch_dims")
    if graph.get_rank(values) != 1:
        return _node(graph, "Gather", values, indices, axis=node.inputs[2].get_tensor_value())
    found = _node(graph, "GatherElements", values, _node(graph, "Reshape", indices, [-1]))
    return _node(graph, "Reshape", found, _node(graph, "Shape", indices))


def _select(graph: Graph, node: Node) -> str:
    """tf2onnx multiplies by the condition, which lets a NaN through from the side not taken."""
    return _node(graph, "Where", *node.input)


def _handler(translate: Callable[[Graph, Node], str]) -> tuple[Callable[..., None], list[str]]:
    def handle(graph: Graph, node: Node, *_: Any) -> None:
        graph.replace_inputs(node, [translate(graph, node)])
        node.type = "Identity"

    return handle, []


HANDLERS = {
    "Conv3DBackpropInputV2": _handler(_transposed_conv3d),
    "GatherV2": _handler(_gather),
    "SelectV2": _handler(_select),
}
