import random
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from cpa import CpaError
from cpa.storage import container
from safetensors.numpy import load_file
from support import raises_cpa_error, write_file

MODEL_FORMAT = container.FileFormat("model")
STATE = {
    "array": np.arange(6, dtype="f4").reshape(2, 3),
    "inner": {"text": "é" * 5000, "none": None},
    "table": pl.DataFrame({"a": ["x"]}),
}


def save_state():
    MODEL_FORMAT.save(Path("file"), STATE)
    return Path("file").read_bytes()


def is_intact(state):
    return (
        (state["array"] == STATE["array"]).all()
        and state["inner"] == STATE["inner"]
        and state["table"].equals(STATE["table"])
    )


def test_save_round_trips_as_standard_safetensors():
    save_state()
    assert is_intact(MODEL_FORMAT.load(Path("file")))
    assert load_file("file")["model.array"].shape == (2, 3)


def test_load_rejects_file_truncated_at_any_offset():
    content = save_state()
    for length in [*range(0, len(content), 97), len(content) - 1]:
        with raises_cpa_error("damaged"):
            MODEL_FORMAT.load(write_file(f"cut{length}", content[:length]))


def test_load_never_returns_altered_content_after_bit_flip():
    content, rng, error_count = save_state(), random.Random(1), 0
    for offset in [*range(900), *range(900, len(content), 53)]:
        corrupted = bytearray(content)
        corrupted[offset] ^= 1 << rng.randrange(8)
        try:
            assert is_intact(MODEL_FORMAT.load(write_file(f"changed{offset}", bytes(corrupted))))
        except CpaError:
            error_count += 1
    assert error_count > 1000


def test_load_reports_wrong_file_type_or_newer_version():
    save_state()
    with raises_cpa_error("is a model file, but a vectors file is needed"):
        container.FileFormat("vectors").load(Path("file"))
    container.FileFormat("model", [dict]).save(Path("file"), STATE)
    with raises_cpa_error("has format 2.*Upgrade"):
        MODEL_FORMAT.load(Path("file"))


def test_save_overwrites_only_same_file_type():
    assert save_state() == save_state()
    for path, file_type in [
        (write_file("thesis", "mine"), "model"),
        (Path("file"), "vectors"),
        (Path(), "model"),
    ]:
        with raises_cpa_error("Choose another name"):
            container.FileFormat(file_type).save(path, {})
    assert Path("thesis").read_text() == "mine"


def test_load_runs_each_migration_once_from_stored_version():
    migrations = [lambda state, name=name: {"steps": state["steps"] + name} for name in "ab"]
    for version, expected in enumerate(["ab", "b", ""]):
        container.FileFormat("model", migrations[:version]).save(Path("file"), {"steps": ""})
        assert container.FileFormat("model", migrations).load(Path("file")) == {"steps": expected}


def test_cache_read_returns_none_if_missing_stale_or_corrupt():
    cache = container.CacheFormat("sketches", cache_version=2)
    assert cache.load_if_valid(Path("file")) is None
    for cache_version, expected in [(1, None), (3, None), (2, {"a": 1})]:
        container.CacheFormat("sketches", cache_version).write(Path("file"), {"a": 1})
        assert cache.load_if_valid(Path("file")) == expected
    assert cache.load_if_valid(write_file("cut", Path("file").read_bytes()[:-30])) is None


@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]
)
def test_load_round_trips_every_dtype(dtype):
    array = np.arange(3).astype(dtype)
    MODEL_FORMAT.save(Path("file"), {"array": array})
    loaded = MODEL_FORMAT.load(Path("file"))["array"]
    assert loaded.dtype == array.dtype and np.array_equal(loaded, array)


@pytest.mark.parametrize("use_mmap", [True, False])
def test_load_memory_maps_only_when_enabled(use_mmap, monkeypatch):
    monkeypatch.setattr(container, "USE_MEMORY_MAP", use_mmap)
    save_state()
    state = MODEL_FORMAT.load(Path("file"))
    mapped_paths = [region.path for region in psutil.Process().memory_maps()]
    assert (str(Path("file").resolve()) in mapped_paths) == use_mmap
    MODEL_FORMAT.save(Path("file"), state)
    assert is_intact(MODEL_FORMAT.load(Path("file")))
