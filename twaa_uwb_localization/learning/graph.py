"""Networks as ONNX graphs: building one, and running it."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, DTypeLike, NDArray

from twaa_uwb_localization.learning.mlp import Mlp

FORMAT_VERSION = 1
METADATA_KEY = "twaa_uwb_localization"
OPSET, IR_VERSION = 17, 8  # old enough for every supported onnxruntime

# The package's own switch comes too late for a program that imported onnxruntime first.
onnxruntime.disable_telemetry_events()


@dataclass(frozen=True)
class Network:
    """An ONNX file's bytes. Its metadata holds `kind`, `format_version` and what it was made for."""

    onnx: bytes

    @cached_property
    def session(self) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # a pool costs more than it saves
        options.log_severity_level = 4  # failures are raised
        return onnxruntime.InferenceSession(self.onnx, options, providers=["CPUExecutionProvider"])

    @cached_property
    def metadata(self) -> dict[str, Any]:
        return json.loads(self.session.get_modelmeta().custom_metadata_map.get(METADATA_KEY, "{}"))

    def with_metadata(self, **more: Any) -> "Network":
        import onnx  # slow to import

        model = onnx.load_from_string(self.onnx)
        onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(self.metadata | more)})
        return Network(model.SerializeToString())

    def run(self, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """Every output, in the order given to `Graph.build`."""
        return self.session.run(None, inputs)


class Graph:
    """Builds a Network. Values are known by name; every input and output has one row per sample.

    graph = Graph()
    y = graph.op("Mul", graph.mlp(graph.input("x", 3), mlp), 2.0)
    network = graph.build({"y": y}, "example", {"note": "anything JSON can hold"})
    """

    def __init__(self, dtype: DTypeLike = np.float32) -> None:
        import onnx  # slow to import, and running a network does not need it

        self._onnx = onnx
        self._dtype = np.dtype(dtype)
        self._inputs: list[Any] = []
        self._constants: list[Any] = []
        self._nodes: list[Any] = []

    def input(self, name: str, columns: int, dtype: DTypeLike | None = None) -> str:
        self._inputs.append(self._declare(name, columns, dtype))
        return name

    def constant(self, value: ArrayLike) -> str:
        """Floats take the graph's type; integers (axes, shapes, indices) become int64."""
        array = np.asarray(value)
        array = array.astype(self._dtype if array.dtype.kind == "f" else np.int64)
        name = f"constant{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add an ONNX operator. An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = f"{kind.lower()}{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(kind, names, [output], **attributes))
        return output

    def mlp(self, x: str, mlp: Mlp) -> str:
        for layer, (weight, bias) in enumerate(zip(mlp.weights, mlp.biases, strict=True)):
            x = self.op("Gemm", self.op("Tanh", x) if layer else x, weight, bias)
        return x

    def build(self, outputs: dict[str, str], kind: str, metadata: dict[str, Any]) -> Network:
        """`outputs` maps each public name to a value of two dimensions and the graph's type."""
        helper = self._onnx.helper
        renames = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        declared = [self._declare(name, None) for name in outputs]
        graph = helper.make_graph(self._nodes + renames, kind, self._inputs, declared, self._constants)
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
        )
        described = {**metadata, "kind": kind, "format_version": FORMAT_VERSION}
        helper.set_model_props(model, {METADATA_KEY: json.dumps(described)})
        return Network(model.SerializeToString())

    def _declare(self, name: str, columns: int | None, dtype: DTypeLike | None = None) -> Any:
        element = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self._dtype))
        return self._onnx.helper.make_tensor_value_info(name, element, ["n", columns])
