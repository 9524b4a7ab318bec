"""Runs a transformer over the subword tokens around each node."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from cpa._core import CpaError, has_vnni
from cpa.features.encoder.checkpoint import SUPPORTED_MODELS_HINT, EncoderCheckpoint
from cpa.utils import executors, limits
from cpa.utils.arrays import Float32Array

type Context = tuple[str, str, str]
type InputIds = tuple[int, ...]
_MAX_BATCH_TOKENS = 384
_MAX_HIDDEN_SIZE = 8192
"""A wider output is taken to be logits over the vocabulary."""


class Transformer:
    def __init__(self, checkpoint: EncoderCheckpoint) -> None:
        # Otherwise ONNX Runtime writes a device id and uploads events as soon as it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        import tokenizers

        onnxruntime.disable_telemetry_events()  # in case the caller imported it first
        self._max_context_tokens = checkpoint.max_context_tokens
        # Another program's graph may quantize a whole batch with one scale.
        self._max_batch_tokens = 1 if checkpoint.is_onnx else _MAX_BATCH_TOKENS
        options = onnxruntime.SessionOptions()
        # One batch per core is faster than several threads per batch.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        if not has_vnni():
            # This halves the speed on x86-64, but without VNNI the fast kernel overflows.
            options.add_session_config_entry("session.x64quantprecision", "1")
        tokenizer_path, model_path = map(str, checkpoint.prepare_runtime_files())
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(tokenizer_path).compile()
            self._session = onnxruntime.InferenceSession(
                model_path, options, ["CPUExecutionProvider"]
            )
            start_id, end_id = self._tokenizer.encode("", padding=None).ids
            self._start_ids, self._end_ids = (start_id,), (end_id,)
            sample_output = self._compute_hidden_states([self._start_ids + self._end_ids])
        except Exception as error:  # neither library has one class for a bad file
            raise CpaError(
                f"Could not run the encoder {checkpoint.name}: {error}. {SUPPORTED_MODELS_HINT}"
            ) from error
        output_name = self._session.get_outputs()[0].name
        if (
            sample_output.ndim != 3
            or sample_output.shape[2] > _MAX_HIDDEN_SIZE
            or "logits" in output_name
        ):
            raise CpaError(
                f"{checkpoint.name} gives {output_name}, not a vector for each token. "
                f"{SUPPORTED_MODELS_HINT}"
            )

    def encode(self, contexts: Sequence[Context]) -> Iterator[tuple[list[int], Float32Array]]:
        """Yield batches of indices into `contexts`, with each node's mean token embedding.

        Nodes with the same input ids, such as those of one sentence, share a forward pass.
        """
        nodes_by_input: dict[InputIds, list[tuple[int, slice]]] = defaultdict(list)
        for index, (input_ids, node_slice) in enumerate(self.tokenize_contexts(contexts)):
            nodes_by_input[input_ids].append((index, node_slice))

        def encode_batch(batch: list[InputIds]) -> tuple[list[int], Float32Array]:
            outputs = zip(batch, self._compute_hidden_states(batch), strict=True)
            embeddings = {
                index: hidden_states[node_slice].mean(axis=0)
                for input_ids, hidden_states in outputs
                for index, node_slice in nodes_by_input[input_ids]
            }
            return list(embeddings), np.array(list(embeddings.values()))

        with executors.open_thread_pool(limits.get_core_count()) as pool:
            yield from pool.map(
                encode_batch, _batch_by_length(list(nodes_by_input), self._max_batch_tokens)
            )

    def tokenize_contexts(self, contexts: Sequence[Context]) -> Iterator[tuple[InputIds, slice]]:
        """Yield the input ids of each of `contexts`, and the slice of its node's tokens."""
        window_size = self._max_context_tokens
        # Tokenizers that mark the start of a word need the space before the node.
        texts = [
            text
            for left, node, right in contexts
            for text in (left.strip(), " " + node if left.strip() else node, right.rstrip())
        ]
        encodings = self._tokenizer.encode_batch(
            texts, add_special_tokens=False, padding=None, truncation=None
        )
        token_ids = [tuple(encoding.ids) for encoding in encodings]
        for left, node, right in zip(token_ids[::3], token_ids[1::3], token_ids[2::3], strict=True):
            node = node[:window_size]
            if len(left) + len(node) + len(right) > 2 * window_size + 1:
                left, right = left[-window_size:], right[:window_size]
            node_start = 1 + len(left)
            yield (
                self._start_ids + left + node + right + self._end_ids,
                slice(node_start, node_start + (len(node) or 1)),
            )

    def _compute_hidden_states(self, batch: list[InputIds]) -> Float32Array:
        input_ids = np.array(batch, np.int64)
        available_inputs = {
            "input_ids": input_ids,
            "attention_mask": input_ids * 0 + 1,
            "token_type_ids": input_ids * 0,
        }
        inputs = {spec.name: available_inputs[spec.name] for spec in self._session.get_inputs()}
        return np.asarray(self._session.run([self._session.get_outputs()[0].name], inputs)[0])


def _batch_by_length(sequences: list[InputIds], max_tokens: int) -> Iterator[list[InputIds]]:
    """Yield batches of `sequences` of equal length, which need no padding."""
    by_length = defaultdict(list)
    for input_ids in sequences:
        by_length[len(input_ids)].append(input_ids)
    for length, same_length in sorted(by_length.items(), reverse=True):
        batch_size = max(1, max_tokens // length)
        yield from (
            same_length[start : start + batch_size]
            for start in range(0, len(same_length), batch_size)
        )


load_transformer = lru_cache(maxsize=1)(Transformer)
