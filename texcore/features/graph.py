"""Writing a network as an ONNX graph."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from texcore.arrays import Array
from texcore.features.runtime import CPU, Session, providers


class Graph:
    def __init__(self) -> None:
        self._nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = []
        self._constants: dict[str, Array] = {}

    def __call__(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """Add a node, and name its output. An input is a name or a constant; `com.microsoft.X` is a runtime extra."""
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: str | Array, **attributes: Any) -> list[str]:
        outputs = [f"node{len(self._nodes)}.{index}" for index in range(count)]
        self._nodes.append((operator, [self._name(value) for value in inputs], outputs, attributes))
        return outputs

    def quantised_linear(self, values: str, weight: Array, scale: Array, bias: Array) -> str:
        """From 8-bit weights and each column's scale. Only the CPU's provider can multiply them as they are."""
        if providers()[0] == CPU:
            return self("com.microsoft.DynamicQuantizeMatMul", values, weight, scale, "", bias)
        return self("Add", self("MatMul", values, weight * scale), bias)

    def compile(self, inputs: Mapping[str, Sequence[int | str]], outputs: Sequence[str]) -> Session:
        """A function from float32 inputs of those shapes, by keyword, to the outputs."""
        return Session(functools.partial(self._serialised, inputs, outputs))

    def _serialised(self, inputs: Mapping[str, Sequence[int | str]], outputs: Sequence[str]) -> bytes:
        from onnx import TensorProto, helper, numpy_helper  # slow to import

        nodes = []
        for operator, taken, given, attributes in self._nodes:
            domain, _, name = operator.rpartition(".")
            nodes.append(helper.make_node(name, taken, given, domain=domain, **attributes))
        graph = helper.make_graph(
            nodes,
            "backbone",
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            [numpy_helper.from_array(value, name) for name, value in self._constants.items()],
        )
        versions = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        model: bytes = helper.make_model(graph, ir_version=9, opset_imports=versions).SerializeToString()
        return model

    def _name(self, value: str | Array) -> str:
        if isinstance(value, str):
            return value
        name = f"constant{len(self._constants)}"
        self._constants[name] = np.ascontiguousarray(value)
        return name
