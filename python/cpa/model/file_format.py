"""The stored format of models, and the migrations from older versions.

| Key | Content |
|---|---|
| `method`, `settings` | The classifier's name and hyperparameters |
| `blocks`, `state` | Its feature groups and fitted parameters |
| `fast` | `blocks` and `state` of the variant without the encoder, or null |
| `patterns` | The inventory |
| `vectors`, `tagger` | As in a vectors file. The vectors may be null |
| `collocates`, `examples`, `confusions`, `drafted` | The tables of `EntryData` |
| `fingerprints` | Hashes of the training lines |
| `credits` | Attribution text |
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cpa._core import CpaError
from cpa.entries.entry_data import EMPTY_CONFUSIONS, EMPTY_DRAFTED_PARTS
from cpa.storage import container
from cpa.storage.container import StateDict
from cpa.utils.arrays import Float32Array

_MAX_LISTED_VERBS = 5


def _migrate_v1_to_v2(old_state: StateDict) -> StateDict:
    """Version 1 stored the settings of all methods, and did not list its feature groups."""
    method, settings, state = old_state["method"], old_state["settings"], dict(old_state["state"])
    layout_by_method: dict[str, tuple[list[str], list[str]]] = {
        "frequent": ([], []),
        "random": (["reach", "definition_weight"], ["context"]),
        "prototype": (["reach", "definition_weight"], ["context"]),
        "svm": ([], ["dependencies"]),
        "bootstrap": (["min_score", "min_diff"], ["arguments"]),
        "blend": (["encoder"], _infer_blend_feature_groups(old_state)),
    }
    options, feature_groups = layout_by_method[method]
    if method == "random":
        state["seed"] = settings["seed"]
    if method == "blend":
        state["verb_lines"] = _count_lines_per_verb(old_state["patterns"])
        intercept, slope = state.pop("calibration")
        state["sharpness"] = np.exp(intercept + slope * np.log(state["verb_lines"] / 50))
    if "encoder" in feature_groups:
        checkpoint = {"revision": None, "hash": None, "is_onnx": True, "reach": 40}
        state["encoder"] = state["encoder"] | {"source": checkpoint | {"name": settings["encoder"]}}
    return {
        name: old_state[name] for name in ("method", "patterns", "vectors", "tagger", "credits")
    } | {
        "settings": {name: settings[name] for name in options},
        "blocks": feature_groups,
        "state": state,
        "fast": None,
        "collocates": old_state["entries"]["collocates"],
        "examples": old_state["entries"]["examples"],
        "fingerprints": np.zeros(0, np.uint64),
    }


def _infer_blend_feature_groups(old_state: StateDict) -> list[str]:
    pooled = ["left", "right", "next", "topic", "subject", "object", "oblique", "theme"]
    encoder = ["encoder"] if old_state["settings"]["encoder"] else []
    return [*(pooled if old_state["vectors"] else []), *encoder, "cues"]


def _count_lines_per_verb(patterns: Any) -> Float32Array:
    totals = patterns.select("verb", "lines").group_by("verb", maintain_order=True).sum()
    return np.asarray(totals["lines"].to_numpy(), np.float32)


def _migrate_v2_to_v3(old_state: StateDict) -> StateDict:
    """Version 2 stored no sources, exploitations, confusions or drafts."""
    null_string = pl.lit(None, pl.String)
    return _migrate_blend_v2_to_v3(old_state) | {
        "examples": old_state["examples"].with_columns(
            source=null_string, exploitation=null_string
        ),
        "confusions": EMPTY_CONFUSIONS,
        "drafted": EMPTY_DRAFTED_PARTS,
    }


def _migrate_blend_v2_to_v3(old_state: StateDict) -> StateDict:
    """Version 2 had no novelty or projection, and P(unseen) > 0 only for one-pattern verbs."""
    if old_state["method"] != "blend":
        return old_state
    class_counts = (
        old_state["patterns"].group_by("verb", maintain_order=True).len()["len"].to_numpy()
    )

    def migrate_parameters(state: StateDict) -> StateDict:
        encoder = state.get("encoder") or None
        return {name: state[name] for name in ("dense", "cues", "sharpness")} | {
            "encoder": encoder and encoder | {"projection": None},
            "unseen": (class_counts == 1) / (state["verb_lines"] + 2),
            "novelty": None,
        }

    fast = old_state["fast"] and old_state["fast"] | {
        "state": migrate_parameters(old_state["fast"]["state"])
    }
    return old_state | {"state": migrate_parameters(old_state["state"]), "fast": fast}


MODEL_FORMAT = container.FileFormat("model", [_migrate_v1_to_v2, _migrate_v2_to_v3])


def check_no_verbs_lost(path: Path, verbs: Collection[str], force: bool) -> None:
    """Raise `CpaError` if `path` is another type of file, or a model with verbs not in `verbs`.

    `force` skips the check of the verbs.
    """
    MODEL_FORMAT.check_replaceable(path)
    previous = None if force else MODEL_FORMAT.load_previous(path)
    if previous and (lost_verbs := sorted(set(previous["patterns"]["verb"]) - set(verbs))):
        listed = ", ".join(lost_verbs[:_MAX_LISTED_VERBS])
        if len(lost_verbs) > _MAX_LISTED_VERBS:
            listed += f" and {len(lost_verbs) - _MAX_LISTED_VERBS:,} more"
        raise CpaError(
            f"{path} has verbs that the new model lacks: {listed}. Choose another output, or add "
            "--force to replace it."
        )
