"""Parses and normalizes labels. They are strings: `1.10` is not `1.1`, but `1.0` is `1`."""

import re
from difflib import get_close_matches
from functools import lru_cache

import polars as pl

from cpa.data.markup import ERROR_CELL_REGEX

NON_PATTERN_LABELS = ["x", "u"]
"""`x` means that the node is not this verb, and `u` that it is unclassifiable."""
PLACEHOLDERS = ["", "_", "-", "--", "–", "—", ".", "?", "na", "n/a", "<na>", "nan", "null", "tbd"]
_MONTH_REGEX = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
DATE_REGEX = (
    rf"(?i)^(?:\d{{4}}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d:\d\d:\d\d"
    rf"|\d\d?[-. ] ?{_MONTH_REGEX}(?:-\d+)?|{_MONTH_REGEX}[- ]\d\d?)$"
)
"""Matches the dates to which a spreadsheet converts labels such as `1.2` or `1-2`."""
HOW_LABELLED_COLUMN, BULK = "how_labelled", "bulk"
"""A column name, and its value for a label that was not verified individually."""
IS_EXPLOITATION_COLUMN = "is_exploitation"
"""The column that overrides the exploitation status inferred from the label."""
_NOTATION_START_REGEX = r"[\[{(]"
_LETTER_SUFFIX_REGEX = r"^(.+)\.([a-z]+)$"
_EXPLOITATION_CODE_REGEX = r"^[acefs]+$"


def clean_label(cell: pl.Expr) -> pl.Expr:
    """Normalize `cell` to a label, or null if it is a placeholder. `-` is a label if `+` occurs."""
    label = cell.str.normalize("NFKC").str.replace_all(r"\s+", " ").str.strip_chars()
    label = label.str.replace(r"\s*\?+$", "").str.replace(r"^(\d+)(?:[.,]0*)?(?:[eE]\+0+)?$", "$1")
    is_blank = label.str.to_lowercase().is_in(PLACEHOLDERS) | label.str.contains(ERROR_CELL_REGEX)
    is_minus = label.is_in(["-", "–", "—", "−"]) & (label == "+").any()
    return pl.when(is_minus).then(pl.lit("-")).when(~is_blank).then(label)


def parse_alternatives(label: pl.Expr) -> pl.Expr:
    """Split `a|b` into accepted labels. Notation, as in `[[Human | Animal]] run`, is not split."""
    is_notation = label.str.contains(_NOTATION_START_REGEX)
    return pl.when(is_notation).then(label.str.split("\n")).otherwise(label.str.split("|"))


def split_alternatives(label: str) -> list[str]:
    """Apply `parse_alternatives` to one `label`. An empty label has no alternatives."""
    return (
        [label] if re.search(_NOTATION_START_REGEX, label) else list(filter(None, label.split("|")))
    )


@lru_cache(maxsize=4096)
def normalize_label(label: str) -> str:
    """Return a key that is equal for labels that differ only in case or leading zeros."""
    key: str = pl.select(_to_label_key(pl.lit(label))).item()
    return key


def list_unique_patterns(cells: pl.Series) -> list[str]:
    """Return the distinct patterns in the labels `cells`, in order of first occurrence."""
    patterns = pl.select(
        parse_alternatives(pl.lit(cells.drop_nulls().unique(maintain_order=True))).explode()
    )
    return patterns.to_series().drop_nulls().unique(maintain_order=True).to_list()


def get_first_alternative(label: pl.Expr) -> pl.Expr:
    return parse_alternatives(label).list.first()


def resolve_patterns(
    lines_table: pl.DataFrame, known_patterns: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Add `pattern` and `is_exploitation` to `lines_table`, from `verb` and the cleaned `label`.

    Labels that differ only in case or leading zeros get one spelling: that in `known_patterns`, or
    else the most frequent. An exploitation such as `1.a` maps to its pattern. A non-null
    `is_marked` overrides the inferred status. `known_patterns` has a nullable `verb` and a
    `pattern`.
    """
    schema = {"verb": pl.String, "pattern": pl.String}
    known_patterns = (
        pl.DataFrame(schema=schema) if known_patterns is None else known_patterns.select(*schema)
    )
    explicit_flag = (
        pl.first("is_marked") if "is_marked" in lines_table.columns else pl.lit(None, pl.Boolean)
    )
    label_counts = lines_table.group_by("verb", "label", maintain_order=True).agg(
        pl.len(), is_marked=explicit_flag
    )
    label_counts = label_counts.drop_nulls("label")
    alternatives = label_counts.with_columns(part=parse_alternatives(pl.col("label"))).explode(
        "part"
    )
    alternatives = alternatives.with_columns(pl.col("part").str.strip_chars())
    alternatives = _add_known_keys(
        alternatives.with_columns(key=_to_label_key(pl.col("part"))), known_patterns
    )
    has_exploitation_code = (
        pl.col("key")
        .str.extract(_LETTER_SUFFIX_REGEX, 2)
        .str.contains(_EXPLOITATION_CODE_REGEX)
        .fill_null(False)
    )
    explicit_status = pl.when(pl.col("is_marked").is_not_null()).then(
        pl.col("is_marked") & has_exploitation_code
    )
    alternatives = alternatives.with_columns(
        is_exploitation=explicit_status.otherwise(_is_exploitation())
    )
    stem = pl.col("key").str.extract(_LETTER_SUFFIX_REGEX, 1)
    original_stem = pl.col("part").str.replace(r"\.\w+$", "")
    alternatives = alternatives.with_columns(
        key=pl.when("is_exploitation").then(stem).otherwise("key"),
        part=pl.when(~pl.col("is_exploitation"))
        .then("part")
        .when(_is_number(stem))
        .then(stem)
        .otherwise(original_stem),
    )
    preferred = pl.Series(
        [*known_patterns["pattern"].unique().sort(), *NON_PATTERN_LABELS], dtype=pl.String
    )
    spellings = dict(
        zip(pl.select(_to_label_key(pl.lit(preferred))).to_series(), preferred, strict=True)
    )
    alternatives = alternatives.with_columns(count=pl.sum("len").over("part"))
    most_frequent = pl.col("part").sort_by("count", descending=True, maintain_order=True).first()
    canonical_spelling = pl.col("key").replace_strict(spellings, default=most_frequent.over("key"))
    alternatives = alternatives.with_columns(
        pl.when(pl.col("part").is_in(preferred.implode()))
        .then("part")
        .otherwise(canonical_spelling)
    )
    resolved = alternatives.group_by("verb", "label").agg(
        pl.col("is_exploitation").any(), pattern=pl.col("part").str.join("|")
    )
    joined = lines_table.drop("pattern", "is_exploitation", strict=False).join(
        resolved, on=["verb", "label"], how="left", nulls_equal=True, maintain_order="left"
    )
    joined = joined.with_columns(pl.col("is_exploitation").fill_null(False))
    return joined.select(*lines_table.columns, pl.exclude(*lines_table.columns))


def _to_label_key(label: pl.Expr) -> pl.Expr:
    return label.str.to_lowercase().str.replace(r"^0+(\d+(?:\.[a-z]+)?)$", "$1")


def _is_number(key: pl.Expr) -> pl.Expr:
    return key.str.contains(r"^\d+$")


def _add_known_keys(alternatives: pl.DataFrame, known_patterns: pl.DataFrame) -> pl.DataFrame:
    """Add `is_known` and `has_known_stem`. A verb not in `known_patterns` matches any key."""
    keys = known_patterns.select("verb", key=pl.col("pattern").str.to_lowercase())
    pairs = keys.select(pl.struct("verb", "key")).to_series().implode()
    shared_keys = keys.filter(pl.col("verb").is_null())["key"].implode()
    is_known_verb = pl.col("verb").is_in(keys["verb"].implode()).fill_null(False)

    def is_known(key: pl.Expr) -> pl.Expr:
        is_known_for_verb = pl.struct("verb", key=key).is_in(pairs) | key.is_in(shared_keys)
        return (
            pl.when(is_known_verb)
            .then(is_known_for_verb)
            .otherwise(key.is_in(keys["key"].implode()))
        )

    stem = pl.col("key").str.replace(_LETTER_SUFFIX_REGEX, "$1")
    return alternatives.with_columns(
        is_known=is_known(pl.col("key")), has_known_stem=is_known(stem)
    )


def _is_exploitation() -> pl.Expr:
    """Infer whether each `key` is a number or another label, followed by an exploitation code.

    The letters denote subpatterns instead if the verb has other letters, as in `1.b`, or if a stem
    has several suffixes and never occurs without one. No series of subpatterns starts at `e`.
    """
    key = pl.col("key")
    stem = key.str.replace(_LETTER_SUFFIX_REGEX, "$1")
    is_label = stem.is_in(key.implode()).over("verb") | pl.col("has_known_stem")
    letters = pl.when(_is_number(stem) | is_label).then(key.str.extract(_LETTER_SUFFIX_REGEX, 2))
    is_code = letters.str.contains(_EXPLOITATION_CODE_REGEX)
    has_other_letters = (~is_code).any().over("verb", _is_number(stem))
    is_only_e = (letters == "e") & is_code.all().over("verb", stem)
    is_subdivided = (letters.is_not_null().all() & (letters.n_unique() > 1)).over("verb", stem)
    is_exploitation_code = is_code & (is_only_e | ~has_other_letters)
    return (is_exploitation_code & ~is_subdivided & ~pl.col("is_known")).fill_null(False)


def find_label_typos(counts: dict[str, int]) -> dict[str, str]:
    """Map each likely typo or uncertain label in one verb's `counts` to a frequent label."""
    frequent_labels = [label for label, count in counts.items() if count > 2]
    typos = {}
    for label, count in counts.items():
        parts = re.sub(r"[()/;+]|\bor\b|,(?= )", " ", label).split()
        candidates = (
            [parts[0]] if parts and parts != [label] and set(parts) <= set(frequent_labels) else []
        )
        if count == 1:
            candidates += [
                frequent_label
                for frequent_label in frequent_labels
                if re.fullmatch(
                    rf"{re.escape(frequent_label)}\W?[^\d.]|{re.escape(frequent_label)},\d", label
                )
            ]
        if count == 1 and label.replace(" ", "").replace("_", "").isalpha():
            candidates += get_close_matches(
                label, frequent_labels, 1, max(0.7, 1 - 1.1 / len(label))
            )
        if candidates:
            typos[label] = candidates[0]
    return typos


def normalize_verb(cell: pl.Expr) -> pl.Expr:
    """Return the lowercase verb in `cell`, without *to* or a POS suffix. Null for a placeholder."""
    verb = cell.str.normalize("NFKC").str.replace_all(r"\s+", " ").str.strip_chars()
    pos_suffix_regex = r"(?:[-._/]|,? \(?)(?:v|verb|v[bv][a-z]?)\.?\)?$"
    verb = verb.str.to_lowercase().str.replace(pos_suffix_regex, "").str.strip_chars("[]*?. ")
    verb = verb.str.replace_all(r"(\p{L})_(\p{L})", "$1 $2")
    return pl.when(~verb.is_in(PLACEHOLDERS)).then(verb.str.replace(r"^to ", ""))
