"""Compare with gensim: training only, end to end, and from compressed text with spaCy's tagging."""

import os
import random
import shutil

import cpa
import numpy as np
from common import (
    WORD_REGEX,
    iter_paragraphs,
    list_corpus_files,
    parse_arguments,
    run_cli,
    run_python,
    time_call,
)
from cpa.text import spacy_model
from gensim.models import KeyedVectors, Word2Vec

DEFAULT_SETTINGS = {"dim": 300, "window": 4, "negative": 5, "threads": 2}
ARCHS, SEEDS = ("sg", "sg-bf"), (1, 2, 3)
VARIANTS = [
    {},
    {"dim": 100},
    {"dim": 512},
    {"window": 10},
    {"negative": 15},
    {"threads": 1},
    {"simd": "avx2"},
]
args = parse_arguments(
    __doc__, variants={"action": "store_true", "help": "time other settings on one file"}
)


def write_tokenized_text(files, name):
    """Write tokenized text, shuffled in blocks: gensim does not shuffle and would score lower."""
    lines = [" ".join(WORD_REGEX.findall(text.lower())) + "\n" for text in iter_paragraphs(files)]
    blocks = ["".join(lines[start : start + 200]) for start in range(0, len(lines), 200)]
    random.Random(1).shuffle(blocks)
    (args.work / f"{name}.txt").write_text("".join(blocks), encoding="utf-8")
    return args.work / f"{name}.txt", cpa.prepare(
        args.work / f"{name}.txt", args.work / name, tagger="none"
    )


def train_gensim(text, dim, window, negative, threads):
    model = Word2Vec(
        sg=1,
        vector_size=dim,
        window=window,
        negative=negative,
        workers=threads,
        sample=1e-3,
        min_count=1,
        max_final_vocab=200_000,
    )
    scan_seconds, _ = time_call(lambda: model.build_vocab(corpus_file=str(text)))
    seconds, _ = time_call(
        lambda: model.train(corpus_file=str(text), total_words=model.corpus_total_words, epochs=1)
    )
    return model.wv, model.corpus_total_words / seconds, scan_seconds + seconds


def train_cpa(source, arch, vocabulary_size, simd="", **settings):
    options = [word for name, value in settings.items() for word in (f"--{name}", value)]
    path = args.work / "timed.cpa"
    run = run_cli(
        "train",
        source,
        "-o",
        path,
        "--arch",
        arch,
        "--epochs",
        1,
        "--max-vocab",
        vocabulary_size,
        *options,
        CPA_SIMD=simd,
    )
    return cpa.Vectors.load(path), run


def format_quality(vectors):
    tests = args.data / "wordtests"
    analogies = vectors.evaluate_word_analogies(
        tests / "questions-words.txt", restrict_vocab=30_000
    )[0]
    similarity = vectors.evaluate_word_pairs(tests / "wordsim353.tsv")[1][0]
    return f"analogies {100 * analogies:.1f}, WordSim-353 {100 * similarity:.1f}"


def benchmark_variants():
    text, corpus = write_tokenized_text(list_corpus_files(args.data)[-1:], "split-part")
    for variant in VARIANTS:
        settings = DEFAULT_SETTINGS | variant
        gensim_vectors, gensim_speed, _ = train_gensim(
            text, **{name: settings[name] for name in DEFAULT_SETTINGS}
        )
        speeds = [
            train_cpa(corpus.directory, arch, len(gensim_vectors), **settings)[1].words_per_second
            for arch in ("sg", "sg-bf")
        ]
        print(
            f"{variant or 'usual'}: gensim {gensim_speed / 1e6:.2f}M words/s, "
            f"SG {speeds[0] / gensim_speed:.1f}x, SG-BF {speeds[1] / gensim_speed:.1f}x"
        )


def format_median_range(values, digits=1):
    """Format `values` as `median (min to max)`."""
    return "{1:.{0}f} ({2:.{0}f} to {3:.{0}f})".format(
        digits, np.median(values), min(values), max(values)
    )


def to_keyed_vectors(vectors):
    """Convert through an export file, which also checks that gensim can read it."""
    vectors.export(args.work / "timed.bin")
    return KeyedVectors.load_word2vec_format(args.work / "timed.bin", binary=True)


def benchmark_training():
    """Compare training throughput, and return gensim's seconds for the full corpus."""
    text, corpus = write_tokenized_text(list_corpus_files(args.data), "split")
    gensim_vectors, gensim_speed, gensim_seconds = train_gensim(text, **DEFAULT_SETTINGS)
    print(
        f"gensim: {corpus.word_count:,} words, {len(gensim_vectors):,} types, "
        f"{gensim_speed / 1e6:.2f}M words/s, "
        f"{format_quality(gensim_vectors)}"
    )
    speeds = {arch: [] for arch in ARCHS}
    for seed in SEEDS:
        for arch in ARCHS:
            vectors, run = train_cpa(
                corpus.directory, arch, len(gensim_vectors), seed=seed, **DEFAULT_SETTINGS
            )
            speeds[arch].append(run.words_per_second)
            print(
                f"  {arch}, seed {seed}: {format_quality(to_keyed_vectors(vectors))}; "
                f"whole command {run}"
            )
    for arch, arch_speeds in speeds.items():
        ratios = np.array(arch_speeds) / gensim_speed
        print(
            f"{arch}: {format_median_range(np.array(arch_speeds) / 1e6)}M words/s, "
            f"{format_median_range(ratios)} times gensim"
        )
    return gensim_seconds


def benchmark_end_to_end():
    """Compare the time from interpreter start to saved vectors."""
    text, corpus = write_tokenized_text(list_corpus_files(args.data)[2:5], "split-part")
    gensim_path = str(args.work / "peer.kv")
    gensim_run = run_python(
        "-c",
        f"from gensim.models import Word2Vec; Word2Vec(corpus_file={str(text)!r}, sg=1, "
        "vector_size=300, window=4, negative=5, workers=2, sample=1e-3, min_count=1, "
        f"max_final_vocab=200_000, epochs=1).wv.save({gensim_path!r})",
    )
    vocabulary_size = len(KeyedVectors.load(gensim_path))
    print(
        f"The whole process on {corpus.word_count:,} words and {vocabulary_size:,} types: "
        f"gensim {gensim_run}"
    )
    runs = [
        [
            train_cpa(text, arch, vocabulary_size, tagger="none", **DEFAULT_SETTINGS)[1].seconds
            for arch in ARCHS
        ]
        for _ in range(5)
    ]
    for arch, seconds in zip(ARCHS, np.array(runs).T, strict=True):
        print(
            f"{arch}: {format_median_range(seconds)} s, "
            f"{format_median_range(gensim_run.seconds / seconds)} times gensim"
        )


def benchmark_compressed_text(gensim_seconds):
    texts = list(iter_paragraphs(list_corpus_files(args.data)))
    sample = args.work / "sample.txt"
    sample.write_text("\n".join(texts[::100]), encoding="utf-8")
    script = (
        "import spacy; "
        f"nlp = spacy.load({spacy_model.locate_spacy_model(spacy_model.DEFAULT_SPACY_MODEL)!r}, "
        "enable=['tok2vec', 'tagger'])\n"
        "for doc in nlp.pipe(open({!r}, encoding='utf-8'), n_process=2, batch_size=128): pass"
    )
    spacy_seconds = 100 * (
        run_python("-c", script.format(str(sample))).seconds
        - run_python("-c", script.format(os.devnull)).seconds
    )
    shutil.rmtree(args.work / "raw.cpa.unfinished", ignore_errors=True)
    arguments = "train", args.data / "corpus", "-o", args.work / "raw.cpa", "--epochs", 1
    runs = [run_cli(*arguments, "--threads", 2) for _ in range(3)]
    seconds = np.array([run.seconds for run in runs])
    agreement = cpa.Vectors.load(args.work / "raw.cpa").tagger.student_parameters.agreement
    print(
        f"From compressed text: cpa {format_median_range(seconds)} s, "
        f"{runs[0].megabytes:,.0f} MB, agreement "
        f"{agreement:.2%}; spaCy {spacy_seconds:.0f} s (100 times a 1% sample) + gensim "
        f"{gensim_seconds:.0f} s; "
        f"{format_median_range((spacy_seconds + gensim_seconds) / seconds)} times"
    )


if args.variants:
    benchmark_variants()
else:
    benchmark_compressed_text(benchmark_training())
    benchmark_end_to_end()
