"""Builds an int8 ONNX graph from the published weights of a BERT or RoBERTa model.

Its output is the mean of the last third of the layers, which best separate word senses. It
takes no mask, so all the rows of a batch must have equal length. Activations are quantized token by
token, so a row's output does not depend on the other rows.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cpa._core import CpaError
from cpa.utils.arrays import Float32Array

GRAPH_VERSION = 2
"""Increment this whenever the same weights would produce a different graph."""
MODEL_TYPES = ("bert", "distilbert", "roberta", "xlm-roberta", "camembert")
# Other names for the same weights, in DistilBERT and in checkpoints that came from TensorFlow.
_WEIGHT_NAME_REPLACEMENTS = {
    r"^(bert|distilbert|roberta)\.": "",
    r"^transformer\.": "encoder.",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
}
_MAX_SEQUENCE_LENGTH = 256
_ONE = np.array(1, np.float32)
_MIN_ACTIVATION_RANGE = np.array(1e-6, np.float32)


def is_supported(config: Mapping[str, Any]) -> bool:
    return (
        config.get("model_type") in MODEL_TYPES
        and config.get("hidden_act", config.get("activation")) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def build_onnx_graph(config: Mapping[str, Any], weights_path: Path, output_path: Path) -> None:
    """Convert the safetensors file `weights_path` to an ONNX file at `output_path`."""
    from onnx import TensorProto, helper, save
    from safetensors import SafetensorError

    try:
        builder = _GraphBuilder(config, _load_weights(weights_path))
        layer_count = config.get("num_hidden_layers") or config["n_layers"]
        hidden_states = [builder.add_embeddings()]
        for layer in range(layer_count):
            hidden_states.append(builder.add_layer(f"encoder.layer.{layer}", hidden_states[-1]))
    except (SafetensorError, KeyError, TypeError) as error:
        raise CpaError(
            f"{weights_path} is damaged, or does not have the weights that its config.json "
            f"promises in 16 or 32 bits ({error}). Delete it, and get a fresh copy."
        ) from error
    mean = builder.add_node("Mean", *hidden_states[-max(1, layer_count // 3) :])
    hidden_size = builder.weights["embeddings.LayerNorm.weight"].size
    input_info = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["line", "piece"])
    output_info = helper.make_tensor_value_info(
        mean, TensorProto.FLOAT, ["line", "piece", hidden_size]
    )
    graph = helper.make_graph(
        builder.nodes, "encoder", [input_info], [output_info], builder.constants
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    save(helper.make_model(graph, opset_imports=opsets, ir_version=8), output_path)


def list_external_files(model_path: Path) -> list[str]:
    """Return the external weight files of `model_path`. Only a small ONNX file can have any."""
    if model_path.stat().st_size > 1 << 24:
        return []
    import onnx
    from google.protobuf.message import DecodeError

    try:
        tensors = onnx.load(model_path, load_external_data=False).graph.initializer
    except DecodeError as error:
        raise CpaError(
            f"{model_path} is damaged or cut short. Delete it, and get a fresh copy."
        ) from error
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    return sorted({entry.value for entry in entries if entry.key == "location"})


def _load_weights(path: Path) -> dict[str, Float32Array]:
    from safetensors.numpy import load_file

    weights = {}
    for name, array in load_file(path).items():
        for pattern, replacement in _WEIGHT_NAME_REPLACEMENTS.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = array.astype(np.float32, copy=False)
    return weights


class _QuantizedTensor(NamedTuple):
    """Names of tensors. A token's activations are about `minimum + step * codes`."""

    codes: str
    step: str
    minimum_and_one: str
    """A last axis of two, so that one product gives both offsets of a dense layer."""


class _GraphBuilder:
    def __init__(self, config: Mapping[str, Any], weights: dict[str, Float32Array]) -> None:
        self.config = config
        self.weights = weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add_node(self, operator: str, *inputs: str | NDArray[np.generic], **attributes: Any) -> str:
        """Append an `operator` node, with array `inputs` as constants. Return its output name."""
        from onnx import helper, numpy_helper

        output_name = f"{operator}{len(self.nodes)}"
        input_names = [
            value if isinstance(value, str) else f"{output_name}.{index}"
            for index, value in enumerate(inputs)
        ]
        for name, value in zip(input_names, inputs, strict=True):
            if isinstance(value, np.ndarray):
                self.constants.append(numpy_helper.from_array(value, name))
        self.nodes.append(helper.make_node(operator, input_names, [output_name], **attributes))
        return output_name

    def add_contrib_node(
        self, operator: str, *inputs: str | NDArray[np.generic], **attributes: Any
    ) -> str:
        return self.add_node(operator, *inputs, domain="com.microsoft", **attributes)

    def add_embeddings(self) -> str:
        # RoBERTa numbers positions from after its padding id.
        is_bert = self.config["model_type"] in ("bert", "distilbert")
        first_position = 0 if is_bert else self.config["pad_token_id"] + 1
        positions = self.weights["embeddings.position_embeddings.weight"][
            first_position : first_position + _MAX_SEQUENCE_LENGTH
        ]
        if (
            token_type_embeddings := self.weights.get("embeddings.token_type_embeddings.weight")
        ) is not None:
            positions = positions + token_type_embeddings[0]
        length = self.add_node("Shape", "input_ids", start=1)
        position_embeddings = self.add_node("Slice", positions, np.zeros(1, np.int64), length)
        embedding_table = self.weights["embeddings.word_embeddings.weight"].astype(np.float16)
        word_embeddings = self.add_node(
            "Cast", self.add_node("Gather", embedding_table, "input_ids"), to=1
        )
        return self.add_residual_layer_norm(
            "embeddings.LayerNorm", word_embeddings, position_embeddings
        )

    def add_layer(self, name: str, hidden_states: str) -> str:
        quantized = self.quantize_tokens(hidden_states)
        query, key, value = (
            self.add_dense(f"{name}.attention.self.{part}", quantized)
            for part in ("query", "key", "value")
        )
        head_count = self.config.get("num_attention_heads") or self.config["n_heads"]
        attended = self.add_contrib_node(
            "MultiHeadAttention", query, key, value, num_heads=head_count
        )
        attended = self.add_dense(f"{name}.attention.output.dense", self.quantize_tokens(attended))
        hidden_states = self.add_residual_layer_norm(
            f"{name}.attention.output.LayerNorm", attended, hidden_states
        )
        intermediate = self.add_dense(
            f"{name}.intermediate.dense", self.quantize_tokens(hidden_states)
        )
        output = self.add_dense(
            f"{name}.output.dense",
            self.quantize_tokens(self.add_contrib_node("Gelu", intermediate)),
        )
        return self.add_residual_layer_norm(f"{name}.output.LayerNorm", output, hidden_states)

    def add_residual_layer_norm(self, name: str, inputs: str, residual: str) -> str:
        scale, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        epsilon = self.config.get("layer_norm_eps", 1e-12)
        total = self.add_node("Add", inputs, residual)
        return self.add_node("LayerNormalization", total, scale, bias, epsilon=epsilon)

    def quantize_tokens(self, activations: str) -> _QuantizedTensor:
        """Quantize `activations` to uint8, with a separate range for each token."""
        minimum = self.add_node("ReduceMin", activations, axes=[-1])
        activation_range = self.add_node(
            "Sub", self.add_node("ReduceMax", activations, axes=[-1]), minimum
        )
        step = self.add_node(
            "Div",
            self.add_node("Max", activation_range, _MIN_ACTIVATION_RANGE),
            np.array(255, np.float32),
        )
        scaled = self.add_node("Div", self.add_node("Sub", activations, minimum), step)
        codes = self.add_node("QuantizeLinear", scaled, _ONE, np.array(0, np.uint8))
        padding = np.array([0, 0, 0, 0, 0, 1], np.int64)
        return _QuantizedTensor(codes, step, self.add_node("Pad", minimum, padding, _ONE))

    def add_dense(self, name: str, inputs: _QuantizedTensor) -> str:
        """x W + b = step (codes W) + minimum (1 W) + b, where W has a scale for each column."""
        matrix = self.weights[f"{name}.weight"]
        scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / 127
        quantized_weights = np.rint(matrix.T / scales).astype(np.int8)
        product = self.add_contrib_node(
            "MatMulIntegerToFloat", inputs.codes, quantized_weights, _ONE, scales
        )
        column_sums = (quantized_weights.sum(axis=0) * scales).astype(np.float32)
        bias = self.weights[f"{name}.bias"]
        offset = self.add_node("MatMul", inputs.minimum_and_one, np.stack([column_sums, bias]))
        return self.add_node("Add", self.add_node("Mul", product, inputs.step), offset)
