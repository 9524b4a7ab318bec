"""Time reading a bzip2 dump against `lbzip2 -dc`, which must be installed, then a training run.

The dump repeats the excerpt. bzip2 blocks are much shorter than the excerpt, so the repetition
does not improve compression.
"""

import bz2
import subprocess
import tempfile
from pathlib import Path

import cpa
import numpy as np
from common import parse_arguments, run_cli, time_call
from cpa.corpus import chunking
from cpa.utils import limits

XML_BYTES, PAGES_PER_STREAM, RUN_COUNT = 600_000_000, 100, 3
args = parse_arguments(__doc__)
excerpt = bz2.decompress((args.data / "wikipedia" / "enwiki-excerpt.xml.bz2").read_bytes())
pages_start, pages_end = (
    excerpt.index(b"  <page>"),
    excerpt.rindex(b"</page>\n") + len(b"</page>\n"),
)
head, pages, tail = excerpt[:pages_start], excerpt[pages_start:pages_end], excerpt[pages_end:]
repeat_count = XML_BYTES // len(pages) + 1


def write_single_stream(path):
    with path.open("wb") as file:
        subprocess.run(
            ["lbzip2"], input=head + pages * repeat_count + tail, stdout=file, check=True
        )


def write_multistream(path):
    """Write the format of Wikipedia's multistream dumps."""
    page_list = [page + b"</page>\n" for page in pages.split(b"</page>\n")[:-1]]
    offsets = range(0, len(page_list), PAGES_PER_STREAM)
    streams = b"".join(
        bz2.compress(b"".join(page_list[offset : offset + PAGES_PER_STREAM])) for offset in offsets
    )
    path.write_bytes(bz2.compress(head) + streams * repeat_count + bz2.compress(tail))


def time_lbzip2(path):
    return time_call(
        lambda: subprocess.run(["lbzip2", "-dc", path], stdout=subprocess.DEVNULL, check=True)
    )[0]


def time_cpa(path):
    """Time extracting plain text to disk, the stage of `cpa prepare` before tagging."""
    with tempfile.TemporaryDirectory(dir=args.work) as directory:
        return time_call(
            lambda: chunking.write_chunk_files(
                [path], Path(directory), limits.get_core_count(), True, 1
            )
        )[0]


print(f"{len(pages) * repeat_count / 1e6:.0f} MB of XML")
for layout, write_dump in {
    "one_stream": write_single_stream,
    "many_streams": write_multistream,
}.items():
    path = args.work / f"{layout}.xml.bz2"
    write_dump(path)
    lbzip2_seconds, cpa_seconds = np.median(
        [(time_lbzip2(path), time_cpa(path)) for _ in range(RUN_COUNT)], axis=0
    )
    print(
        f"{layout}: cpa {cpa_seconds:.1f} s, lbzip2 {lbzip2_seconds:.1f} s: "
        f"{cpa_seconds / lbzip2_seconds:.2f} of its time"
    )
run = run_cli("train", path, "-o", args.work / "timed.cpa", "--epochs", 1)
print(
    f"cpa train on it: {run}, "
    f"{cpa.Vectors.load(args.work / 'timed.cpa').training_summary.word_count:,} words"
)
