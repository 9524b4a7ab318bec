"""Compare SG throughput with this machine's compute and memory bandwidth limits."""

from concurrent.futures import ThreadPoolExecutor

import cpa
import numpy as np
from common import get_or_train_vectors, parse_arguments, run_cli, time_call

PADDED_DIM, PAIRS_PER_WINDOW, OUTPUTS_PER_PAIR, NEW_ROWS_PER_WINDOW = 320, 5, 6, 3
args = parse_arguments(__doc__)
get_or_train_vectors(args)

matrix = np.ones((4000, 4000), np.float32)
flops = 2 * 4000**3 / min(time_call(lambda: matrix @ matrix)[0] for _ in range(3))
buffers = np.ones((2, 1 << 27), np.float32)
with ThreadPoolExecutor(2) as pool:
    seconds = min(
        time_call(lambda: list(pool.map(lambda buffer: np.add(buffer, 1, out=buffer), buffers)))[0]
        for _ in range(3)
    )
bytes_per_second = buffers.nbytes / seconds

corpus = cpa.Corpus.load(args.work / "corpus")
counts = corpus.open().vocabulary(200_000)[1]
ratio = 1e-3 * counts.sum() / counts
windows_per_word = (counts * np.minimum(1, ratio**0.5 + ratio)).sum() / corpus.word_count
# Each pair of rows takes three multiply-adds for each dimension: a product and two updates. In 16
# bits, an instruction does twice as many as in the matrix product.
compute_bound = (
    2 * flops / (windows_per_word * PAIRS_PER_WINDOW * OUTPUTS_PER_PAIR * PADDED_DIM * 6)
)
memory_bound = bytes_per_second / (windows_per_word * NEW_ROWS_PER_WINDOW * PADDED_DIM * 2)
words_per_second = run_cli(
    "train", corpus.directory, "-o", args.work / "timed.cpa", "--arch", "sg", "--epochs", 1
).words_per_second
print(f"Matrix product: {flops / 1e9:.0f} GFLOP/s, which allows {compute_bound / 1e6:.1f}M words/s")
print(
    f"Updating memory in order: {bytes_per_second / 1e9:.0f} GB/s, "
    f"which allows {memory_bound / 1e6:.1f}M words/s if no row is cached"
)
print(f"SG: {words_per_second / 1e6:.1f}M words/s")
