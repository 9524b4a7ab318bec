"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

Texts = Annotated[
    list[str],
    Argument(
        metavar="TEXT...", help="Files or folders of text, compressed or not, or a prepared corpus."
    ),
]
LineFiles = Annotated[
    list[str], Argument(metavar="LINES...", help="Concordances with a column of labels.")
]
Tagger = Annotated[
    str,
    Option(
        metavar="auto|spacy|none",
        help=(
            "auto: spaCy, or for a large corpus a tagger that spaCy teaches. none: "
            "the text is already split on white space."
        ),
    ),
]
SpacyModel = Annotated[
    str | None,
    Option(metavar="NAME", help="spaCy model's name or folder.  [default: en_core_web_sm]"),
]
TableOutput = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="A .csv, .tsv, .xlsx, .jsonl or .parquet file to write.",
    ),
]
Threads = Annotated[int | None, Option(help="[default: all cores]")]
Cluster = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="A Dask scheduler whose workers share this file system."),
]
Patterns = Annotated[
    str | None,
    Option(metavar="FILE", help="A lexicon: verb, pattern, and notation or implicature."),
]
Vectors = Annotated[
    str | None,
    Option(
        metavar="PATH",
        help="Word vectors: cpa's own, a word2vec, fastText or GloVe file, or `starter`.",
    ),
]
METHODS_HELP = "blend, prototype, svm, bootstrap, random or frequent."
Method = Annotated[str | None, Option(metavar="NAME", help=METHODS_HELP + "  [default: blend]")]
Corpus = Annotated[
    str | None, Option(metavar="PATH", help="A prepared corpus, for bootstrap's thesaurus.")
]
Encoder = Annotated[
    str | None,
    Option(
        metavar="NAME", help="`starter`, for the best accuracy, or another transformer for blend."
    ),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=HEADING",
        help="Name a column by heading or number, such as node=Verb or node=3. Repeatable.",
    ),
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook to read.")]
Verb = Annotated[
    str | None, Option(help="Take only this verb. It is also that of lines that name none.")
]
Examples = Annotated[
    int,
    Option(help="Lines of each pattern to keep for entries and explanations. 0: no line, no name."),
]
Force = Annotated[
    bool,
    Option("--force", help="Replace an output or a stopped run that has what this run lacks."),
]
NormalOnly = Annotated[bool, Option("--normal-only", help="Leave out exploitations, such as 1.a.")]
MinConfidence = Annotated[float, Option(help="Abstain below this probability.")]
Reach = Annotated[int | None, Option(help="prototype: z, the words to each side.  [default: 4]")]
DefinitionWeight = Annotated[
    float | None,
    Option(help="prototype: alpha, as a share of the pattern's lines.  [default: 0.2]"),
]
MinScore = Annotated[
    float | None, Option(help="bootstrap: abstain below this score.  [default: 0.3]")
]
MinDiff = Annotated[
    float | None, Option(help="bootstrap: abstain below this lead.  [default: 0.01]")
]


def drop_unset(**options: Any) -> dict[str, Any]:
    """Return the `options` that are not None, so that the library applies its own defaults."""
    return {name: value for name, value in options.items() if value is not None}


def parse_column_roles(columns: list[str] | None) -> dict[str, str]:
    """Parse the `--column ROLE=HEADING` values in `columns` into a role-to-column mapping."""
    column_by_role: dict[str, str] = {}
    for assignment in columns or []:
        role, separator, column_name = assignment.partition("=")
        role = role.strip().lower()
        if not separator or role in column_by_role:
            problem = "repeats a role" if separator else "is not ROLE=HEADING, such as node=Verb"
            raise BadParameter(f"{assignment!r} {problem}.", param_hint="--column")
        column_by_role[role] = column_name
    return column_by_role


def check_not_input(output: str | Path, *inputs: str | None) -> None:
    """Raise `CpaError` if `output` is one of `inputs`, or the file redirected to stdin."""
    from cpa.utils import files

    files.check_not_input(Path(output), [*filter(None, inputs), "/dev/stdin"])
