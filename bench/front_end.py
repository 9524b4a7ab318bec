"""Benchmark the distilled tagger against spaCy, Wikipedia cleaning, sketches and scaling."""

import shutil

import cpa
from common import iter_paragraphs, list_corpus_files, parse_arguments, run_cli, time_call
from cpa import _core
from cpa.corpus import distillation
from cpa.text.tagger import Tagger
from xopen import xopen

args = parse_arguments(
    __doc__, tenfold={"action": "store_true", "help": "also train on the corpus ten times over"}
)
shutil.rmtree(args.work / "corpus", ignore_errors=True)
prepare_run = run_cli("prepare", args.data / "corpus", "-o", args.work / "corpus")
print(
    f"prepare: {prepare_run}; sketches: "
    f"{run_cli('sketch', 'fire', '--corpus', args.work / 'corpus')}"
)

distilled_tagger, spacy_tagger = cpa.Corpus.load(args.work / "corpus").tagger, Tagger()
texts = list(iter_paragraphs(list_corpus_files(args.data)[-1:]))
seconds, tokens = time_call(lambda: distilled_tagger.tag(texts))
print(f"Tokenizing and tagging on one core: {len(tokens.ids()) / seconds / 1e6:.1f}M tokens/s")
print(
    f"Agreement with spaCy on held-back text: {distilled_tagger.student_parameters.agreement:.2%}"
)

conllu_sentences = (
    (args.data / "ud" / "en_ewt-ud-dev.conllu").read_text(encoding="utf-8").strip().split("\n\n")
)
sentences = [
    conllu_sentence.partition("# text = ")[2].partition("\n")[0]
    for conllu_sentence in conllu_sentences
]
token_rows = [
    [row.split("\t") for row in conllu_sentence.split("\n") if row.partition("\t")[0].isdigit()]
    for conllu_sentence in conllu_sentences
]
gold = _core.Tokens.from_tagged(
    "".join(
        "".join(f"{row[1]}\t{row[4]}\t{row[2]}\n" for row in rows) + "\n" for rows in token_rows
    )
)
corpus_agreement = distillation.compute_agreement(
    texts[::50], spacy_tagger.tag(texts[::50]), distilled_tagger.tag(texts[::50])
)
spacy_tags, distilled_tags = spacy_tagger.tag(sentences), distilled_tagger.tag(sentences)
print(
    "Web treebank, word-tag accuracy: spaCy "
    f"{distillation.compute_agreement(sentences, gold, spacy_tags).tag_agreement:.2%}, "
    f"learned {distillation.compute_agreement(sentences, gold, distilled_tags).tag_agreement:.2%}"
)
treebank_agreement = distillation.compute_agreement(sentences, spacy_tags, distilled_tags)
print(
    "Token boundaries as spaCy's: web treebank "
    f"{treebank_agreement.boundary_agreement:.2%}, corpus "
    f"{corpus_agreement.boundary_agreement:.2%}"
)

with xopen(args.data / "wikipedia" / "enwiki-excerpt.xml.bz2", "rb") as file:
    dump = file.read()
seconds, plain_text = time_call(lambda: _core.wiki_articles(dump, ""))
print(
    f"Wikipedia: {len(dump) / seconds / 1e6:.0f} MB of markup a second on one core, "
    f"{len(plain_text.split()):,} words kept"
)

if args.tenfold:
    single_run, tenfold_run = (
        run_cli(
            "train",
            *list_corpus_files(args.data) * repeat_count,
            "-o",
            args.work / "timed.cpa",
            "--epochs",
            1,
        )
        for repeat_count in (1, 10)
    )
    print(
        f"Raw text to vectors: once {single_run}; ten times over {tenfold_run}; "
        f"{tenfold_run.seconds / single_run.seconds:.1f} times as long"
    )
