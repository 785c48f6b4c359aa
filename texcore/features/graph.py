"""Writing a network as an ONNX graph, and running it on the calling thread."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from texcore.arrays import Array, Floats

Run = Callable[..., list[Floats]]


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

    def compile(self, inputs: Mapping[str, Sequence[int | str]], outputs: Sequence[str]) -> Run:
        """A function from float32 inputs of those shapes, by keyword, to the outputs. Threads may share it."""
        # Imported here because they take long, and most commands and methods never need them.
        import onnxruntime
        from onnx import TensorProto, helper, numpy_helper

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
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # It would keep a plan for every shape of region.
        model = helper.make_model(graph, ir_version=9, opset_imports=versions).SerializeToString()
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return lambda **values: session.run(outputs, values)

    def _name(self, value: str | Array) -> str:
        if isinstance(value, str):
            return value
        name = f"constant{len(self._constants)}"
        self._constants[name] = np.ascontiguousarray(value)
        return name
