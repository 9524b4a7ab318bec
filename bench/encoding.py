"""Compare the encoder's embeddings and speed with transformers, on the same tokens and cores.

`--peer` is a Python interpreter with torch and transformers, which cpa does not depend on.
"""

import json
import os
import shutil
import subprocess

import cpa
import numpy as np
from common import parse_arguments, time_call
from cpa.features.encoder.checkpoint import EncoderCheckpoint
from cpa.features.encoder.transformer import Transformer
from cpa.text.tagger import Tagger

MODELS = [
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "distilbert/distilbert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
]
LINE_COUNT = 320
REFERENCE_SCRIPT = """
import json, sys, time, numpy, torch, transformers
name, rows, output = sys.argv[1], json.load(sys.stdin), sys.argv[2]
model = transformers.AutoModel.from_pretrained(name).eval()
layers = max(1, (len(model(torch.tensor([rows[0][0]]), output_hidden_states=True).hidden_states) - 1) // 3)
order = sorted(range(len(rows)), key=lambda index: len(rows[index][0]))
embeddings, started = {}, time.perf_counter()
with torch.inference_mode():
    for batch in (order[start : start + 16] for start in range(0, len(order), 16)):
        inputs = [torch.tensor(rows[index][0]) for index in batch]
        pad = lambda tensors, value: torch.nn.utils.rnn.pad_sequence(tensors, True, value)
        ids, mask = pad(inputs, model.config.pad_token_id), pad(list(map(torch.ones_like, inputs)), 0)
        states = model(ids, attention_mask=mask, output_hidden_states=True).hidden_states
        for index, hidden in zip(batch, torch.stack(states[-layers:]).mean(0)):
            embeddings[index] = hidden[rows[index][1] : rows[index][2]].mean(0).numpy()
print(time.perf_counter() - started)
numpy.save(output, [embeddings[index] for index in range(len(rows))])
"""  # noqa: E501
args = parse_arguments(__doc__, peer={"required": True})
os.environ["CPA_CACHE"] = str(args.work / "encoding")
shutil.rmtree(args.work / "encoding", ignore_errors=True)
concordance = cpa.read_concordance(args.data / "senseval3" / "train.tsv")
contexts = concordance.locate_nodes(Tagger())[0][::12][:LINE_COUNT].get_contexts()

for name in MODELS:
    transformer = Transformer(EncoderCheckpoint.find(name))
    seconds, batches = time_call(lambda encoder=transformer: list(encoder.encode(contexts)))
    embeddings = np.concatenate([batch_embeddings for _, batch_embeddings in batches])
    embeddings = embeddings[np.argsort([index for indices, _ in batches for index in indices])]
    rows = [
        (input_ids, node.start, node.stop)
        for input_ids, node in transformer.tokenize_contexts(contexts)
    ]
    output = args.work / "peer.npy"
    reference_seconds = subprocess.check_output(
        [args.peer, "-c", REFERENCE_SCRIPT, name, output], input=json.dumps(rows).encode()
    )
    reference = np.load(output)
    standardized, standardized_reference = (
        (matrix - reference.mean(axis=0)) / reference.std(axis=0)
        for matrix in (embeddings, reference)
    )
    cosines = (
        (standardized * standardized_reference).sum(axis=1)
        / np.linalg.norm(standardized, axis=1)
        / np.linalg.norm(standardized_reference, axis=1)
    )
    print(
        f"{name}: {LINE_COUNT / seconds:.0f} lines/s, "
        f"{float(reference_seconds) / seconds:.1f} times torch; "
        f"cosine of standardized vectors {cosines.mean():.3f}, at least {cosines.min():.3f}"
    )
