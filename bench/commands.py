"""Time each command and its Python API equivalent on small, typical and tenfold inputs."""

import shutil

import cpa
import polars as pl
from common import (
    get_or_train_vectors,
    iter_paragraphs,
    list_corpus_files,
    parse_arguments,
    prepare_starter_cache,
    run_cli,
    run_python,
)

args = parse_arguments(__doc__)
prepare_starter_cache(args)
output_directory, vectors_path = args.work / "commands", str(get_or_train_vectors(args))
shutil.rmtree(output_directory, ignore_errors=True)
output_directory.mkdir()
all_lines = cpa.read_concordance(args.data / "framenet" / "train.tsv").table
paragraphs = list(iter_paragraphs(list_corpus_files(args.data)[2:5]))
questions = str(args.data / "wordtests" / "questions-words.txt")
SIZES = {"small": (200, 50_000), "usual": (2_500, 2_000_000), "tenfold": (25_000, 20_000_000)}
"""The labelled line count and the text's word count for each size."""
DRAFT_SAMPLE_SIZES = {"small": 50, "usual": 250, "tenfold": 2000}
VERBS = {"small": "scrape", "usual": "seize", "tenfold": "raise"}

# Pairs of a command and its Python equivalent. Placeholders are filled in for each size.
JOBS = {
    "prepare": ("prepare {text} -o {corpus}", "cpa.prepare({text}, {corpus} + '2')"),
    "train": (
        "train {corpus} -o {new_vectors} --epochs 1",
        "cpa.Vectors.train({corpus}, {new_vectors}, epochs=1)",
    ),
    "sketch": (
        "sketch make --corpus {corpus}",
        "s = cpa.Sketches.of({corpus} + '2'); s.collocates('make'); s.similar('make')",
    ),
    "vectors similar": (
        "vectors similar {new_vectors} make",
        "cpa.Vectors.load({new_vectors}).similar('make')",
    ),
    "vectors analogy": (
        "vectors analogy {new_vectors} {questions}",
        "cpa.Vectors.load({new_vectors}).analogy({questions})",
    ),
    "vectors export": (
        "vectors export {new_vectors} -o {export}",
        "cpa.Vectors.load({new_vectors}).export({export})",
    ),
    "fit": (
        "fit {lines} --vectors {vectors} -o {model}",
        "cpa.Model.fit({lines}, vectors={vectors}).save({model})",
    ),
    "eval": (
        "eval {lines} --vectors {vectors} --html {html}",
        "cpa.write_html(cpa.evaluate({lines}, vectors={vectors}), {html})",
    ),
    "audit": ("audit {lines} --vectors {vectors}", "cpa.audit({lines}, vectors={vectors})"),
    "show": ("show abandon -m {model}", "cpa.Model.load({model}).entry('abandon')"),
    "tag lines": (
        "tag {lines} -m {model} -o {workbook}",
        "cpa.write_table(cpa.Model.load({model}).predict({lines}), {workbook})",
    ),
    "tag --explain": (
        "tag {lines} -m {model} --explain",
        "cpa.Model.load({model}).predict({lines}, explain=True)",
    ),
    "tag, finishing": (
        "tag {partial} --vectors {vectors} -o {workbook}",
        "cpa.write_table(cpa.finish({partial}, vectors={vectors}).table, {workbook})",
    ),
    "audit, one verb": (
        "audit {one_verb} --vectors {vectors}",
        "cpa.audit({one_verb}, vectors={vectors})",
    ),
    "concordance": (
        "concordance {verb} --corpus {full_corpus} --sample {count} -o {workbook}",
        "cpa.write_table(cpa.find_lines({verb}, {full_corpus}, sample=int({count})), {workbook})",
    ),
    "draft": (
        "draft --corpus {full_corpus} --verb {verb} --sample {draft_size} -o {draft}",
        "cpa.draft(corpus={full_corpus}, verbs={verb}, sample=int({draft_size}), output={draft})",
    ),
    "show --corpus": (
        "show -m {draft} --corpus {full_corpus} -o {entry}",
        "cpa.write_entries({draft}, {entry}, corpus={full_corpus})",
    ),
    "label, to its address": (
        "label {partial} --project {project} --no-browser",
        "cpa.label({partial}, project={project} + '2', browser=False).close()",
    ),
    "tag a corpus": (
        "tag {corpus} -m {model} -o {table}",
        "cpa.Model.load({model}).tag_files({corpus}, {table})",
    ),
    "tag --fast": (
        "tag {text} -m starter --fast -o {table}",
        "cpa.Model.load('starter').tag_files({text}, {table}, fast=True)",
    ),
    "tag prose, by spaCy": (
        "tag {tenth} -m {spacy_tagged} -o {table}",
        "cpa.Model.load({spacy_tagged}).tag_files({tenth}, {table})",
    ),
    "tag prose": (
        "tag {text} -m {model} -o {table}",
        "cpa.Model.load({model}).tag_files({text}, {table})",
    ),
}
FILE_SUFFIXES = {
    "text": ".txt",
    "lines": ".parquet",
    "partial": "-partly.parquet",
    "corpus": "",
    "new_vectors": ".cpa",
    "export": ".vec",
    "model": "-model.cpa",
    "html": ".html",
    "workbook": ".xlsx",
    "table": ".tsv",
    "one_verb": "-one.parquet",
    "tenth": "-tenth.txt",
    "draft": "-draft.cpa",
    "entry": "-entry.html",
    "project": ".project",
}

cpa.Model.fit(all_lines.head(2500)).save(output_directory / "plain.cpa")
files = {}
for size, (line_count, word_count) in SIZES.items():
    files[size] = {
        name: str(output_directory / f"{size}{suffix}") for name, suffix in FILE_SUFFIXES.items()
    } | {
        "vectors": vectors_path,
        "questions": questions,
        "full_corpus": str(args.work / "corpus"),
        "spacy_tagged": str(output_directory / "plain.cpa"),
        "verb": VERBS[size],
        "count": str(line_count),
        "draft_size": str(DRAFT_SAMPLE_SIZES[size]),
    }
    (output_directory / f"{size}.txt").write_text(
        "\n".join(paragraphs)[: 6 * word_count], encoding="utf-8"
    )
    (output_directory / f"{size}-tenth.txt").write_text(
        "\n".join(paragraphs)[: 6 * word_count // 10], encoding="utf-8"
    )
    all_lines.head(line_count).write_parquet(files[size]["lines"])
    pl.concat(
        cpa.find_lines(verb, args.work / "corpus", sample=line_count // 10).with_columns(
            verb=pl.lit("do"), pattern=pl.lit(verb), node=pl.lit("did")
        )
        for verb in ["get", "put", "set", "run", "turn", "call", "move", "lead", "play", "write"]
    ).write_parquet(files[size]["one_verb"])
    all_lines.head(line_count).with_columns(
        pl.when(pl.int_range(pl.len()) % 4 == 0).then("pattern")
    ).write_parquet(files[size]["partial"])


def clear_encoder_cache():
    (args.work / "cache" / "encoded-lines-2.sqlite").unlink(missing_ok=True)


print(f"| | {' | '.join(SIZES)} |\n|---|---|---|---|")
for job, (command_template, python_code) in JOBS.items():
    cells = []
    for paths in files.values():
        clear_encoder_cache()
        cli_run = run_cli(*(word.format(**paths) for word in command_template.split()))
        clear_encoder_cache()
        api_run = run_python(
            "-c",
            "import cpa; "
            + python_code.format(**{name: repr(path) for name, path in paths.items()}),
        )
        cells.append(
            f"{cli_run.seconds:.1f} / {api_run.seconds:.1f} s, "
            f"{max(cli_run.megabytes, api_run.megabytes):,.0f} MB"
        )
    print(f"| `{job}` | {' | '.join(cells)} |")
print(f"`demo`: {run_cli('demo')}")
