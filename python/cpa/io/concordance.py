"""Converts any supported file or table to a `Concordance`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import polars as pl

from cpa._core import CpaError
from cpa.data import labels, markup
from cpa.data.dataset import LineDataset
from cpa.data.schemas import make_line_table
from cpa.io import lexicon, spans
from cpa.io.column_inference import find_label_column_candidates, infer_line_columns
from cpa.io.import_report import ImportReport, InputInfo
from cpa.io.locate import locate_nodes
from cpa.io.raw_table import (
    RawTable,
    ReadOptions,
    concatenate_by_role,
    make_text_table,
    normalize_column_name,
)
from cpa.io.readers import TableInput, load_raw_table, select_role_columns
from cpa.io.readers.project import extract_lexicon
from cpa.text.tagger import Tagger

_TEXT_ROLES = ["left", "node", "right", "sentence"]
_MAX_DATE_LABEL_PROPORTION = 0.1


@dataclass(frozen=True)
class Concordance:
    table: pl.DataFrame
    """The input rows and columns, unchanged."""
    lines: pl.DataFrame
    """One row for each row of `table`, with `LINE_SCHEMA`."""
    lexicon: pl.DataFrame
    origins: Sequence[InputInfo]
    requested_verbs: Sequence[str] = ()
    """The verbs given with `--verb`. Empty means all verbs."""
    drafts: pl.DataFrame = field(default_factory=lambda: lexicon.EMPTY_LEXICON)
    """A lexicon of the text that cpa drafted. It is displayed as a draft and never trained on."""

    @cached_property
    def reading(self) -> ImportReport:
        """The import report: the verbs and patterns of the rows, and the skipped rows."""
        return self._locate_without_logging(Tagger(), ())[1]

    def locate_nodes(
        self, tagger: Tagger, known_verbs: Collection[str] = ()
    ) -> tuple[LineDataset, ImportReport]:
        """Return the usable rows, with their row indices as ids, and the import report.

        Logs the report. Ambiguous lemmas resolve to `known_verbs`.
        """
        dataset, report = self._locate_without_logging(tagger, known_verbs)
        report.log()
        return dataset, report

    def with_patterns(self, patterns: TableInput | None) -> Self:
        if patterns is None:
            return self
        table = lexicon.read_pattern_table(patterns)
        merged_lexicon = pl.concat([self.lexicon, extract_lexicon(table)])
        drafts = pl.concat([self.drafts, extract_lexicon(table, is_drafted=True)])
        spellings = pl.concat(part.select("verb", "pattern") for part in (self.lexicon, table))
        return replace(self, lexicon=merged_lexicon, drafts=drafts).match_label_case(spellings)

    def match_label_case(self, patterns: pl.DataFrame) -> Self:
        """Return a copy in which labels that differ from `patterns` only in case match them."""
        return replace(self, lines=labels.resolve_patterns(self.lines, patterns))

    def apply_label_aliases(self, aliases: Mapping[str, str]) -> Self:
        if not aliases:
            return self
        replaced = labels.parse_alternatives(pl.col("label")).list.eval(
            pl.element().replace(aliases)
        )
        return replace(self, lines=self.lines.with_columns(replaced.list.join("|")))

    @property
    def has_labels(self) -> bool:
        return self.lines["pattern"].is_not_null().any()

    def check_labelled(self) -> None:
        if not self.has_labels:
            raise CpaError(
                f"{self.origins[0].name} has no labelled lines. {self.format_label_column_hint()}"
            )

    def check_no_unassigned_label_column(self) -> None:
        """Raise if an unassigned column looks like labels: repeated values and empty cells."""
        columns = self.origins[0].columns
        if "pattern" in columns:
            return
        for column_name in find_label_column_candidates(self.table, columns):
            is_empty = self.table[column_name].cast(pl.String).str.strip_chars().fill_null("") == ""
            if is_empty.any():
                self.check_labelled()

    def format_label_column_hint(self) -> str:
        candidates = find_label_column_candidates(self.table, self.origins[0].columns)
        hint = "Put labels in a column headed `pattern`, or name yours with --column pattern="
        if not candidates:
            return f"{hint}HEADING."
        return f"{hint}HEADING. It could be: {', '.join(candidates[:20])}."

    def _locate_without_logging(
        self, tagger: Tagger, known_verbs: Collection[str]
    ) -> tuple[LineDataset, ImportReport]:
        known_verbs = {*known_verbs, *self.lexicon["verb"].drop_nulls()}
        rows = locate_nodes(self.lines, tagger, known_verbs, self.requested_verbs)
        dataset = LineDataset.from_table(rows, tagger).filter(pl.col("why_set_aside").is_null())
        return dataset, ImportReport.from_rows(
            self.origins, rows, pl.concat([self.lexicon, self.drafts])
        )


type ConcordanceInput = TableInput | Concordance | Iterable[TableInput | Concordance]


def read_concordance(
    source: ConcordanceInput,
    *,
    columns: Mapping[str, str | int] | None = None,
    verb: str | Sequence[str] | None = None,
    sheet: str | None = None,
) -> Concordance:
    """Read concordance lines from files or tables.

    Args:
        source: A path, a polars DataFrame, a concordance, or an iterable of these.
        columns: Maps a role to a column name or 1-based number, as in `{"node": 3}`. Other roles
            are inferred.
        verb: The verb or verbs to read. Lines of other verbs are skipped. A single verb also
            applies to the lines that name none.
        sheet: The name of the worksheet to read, if `source` is a workbook.

    Returns:
        The concordance, with the input rows in `.table` and the import report in `.reading`.
    """
    if not isinstance(columns, Mapping | None) or not isinstance(sheet, str | None):
        raise CpaError('Give columns as in {"node": "Verb"} or {"node": 3}, and a sheet by name.')
    options = ReadOptions({role: str(name) for role, name in (columns or {}).items()}, sheet)
    is_collection = isinstance(source, Iterable) and not isinstance(
        source, str | pl.DataFrame | Mapping
    )
    sources: list[Any] = list(source) if is_collection else [source]  # type: ignore[arg-type]
    if not sources:
        raise CpaError("Give at least one file of lines.")
    parts = [
        part
        if isinstance(part, Concordance)
        else build_concordance(*load_raw_table(part, options), options)
        for part in sources
    ]
    concordance = parts[0] if len(parts) == 1 else _concatenate(parts)
    if sheet and not any(origin.sheets for origin in concordance.origins):
        raise CpaError(
            f"--sheet is for a workbook, and {concordance.origins[0].name} is not one. Drop it."
        )
    if not verb:
        return concordance
    requested_verbs = pl.Series([verb] if isinstance(verb, str) else verb)
    normalized_verbs = (
        pl.select(labels.normalize_verb(pl.lit(requested_verbs))).to_series().drop_nulls()
    )
    return replace(concordance, requested_verbs=normalized_verbs.to_list())


def _concatenate(parts: list[Concordance]) -> Concordance:
    lexicons = pl.concat(part.lexicon for part in parts)
    return Concordance(
        table=concatenate_by_role([(part.table, part.origins[0].table_columns) for part in parts]),
        lines=pl.concat(part.lines for part in parts),
        lexicon=lexicons,
        origins=[origin for part in parts for origin in part.origins],
        requested_verbs=parts[0].requested_verbs,
        drafts=pl.concat(part.drafts for part in parts),
    ).match_label_case(lexicons)


def build_concordance(input_name: str, raw_table: RawTable, options: ReadOptions) -> Concordance:
    """Infer the column roles of `raw_table`, and normalize its text and labels."""
    table = raw_table.table
    if table.is_empty():
        raise CpaError(f"{input_name} has no lines. Add some.")
    if raw_table.lines is not None:
        assert raw_table.lexicon is not None and raw_table.drafts is not None
        origin = InputInfo(
            input_name, len(table), dict(raw_table.role_columns), denied_bits=raw_table.denied_bits
        )
        return Concordance(
            table, raw_table.lines, raw_table.lexicon, [origin], drafts=raw_table.drafts
        )
    raw_table = spans.unpack_annotations(input_name, raw_table, options)
    table = raw_table.table
    roles = infer_line_columns(input_name, table, options, raw_table.has_header)
    if not raw_table.has_header:
        table = table.rename({column_name: role for role, column_name in roles.items()})
    role_columns = roles if raw_table.has_header else {role: role for role in roles}
    cells = select_role_columns(input_name, table, role_columns, ["verb", "pattern", *_TEXT_ROLES])
    if "left" not in roles:
        cells = _mark_spans(cells)
    cells = cells.with_columns(
        markup.unescape_and_strip_pos_tags(cells[role]) for role in _TEXT_ROLES
    )
    sheet_names = list(dict.fromkeys(raw_table.row_sheet_names))
    row_locations = (
        [f"{input_name}, sheet {sheet_name}" for sheet_name in raw_table.row_sheet_names]
        if len(sheet_names) > 1
        else [input_name]
    )
    lines = _build_kwic_columns(cells, is_kwic="left" in roles).select(
        markup.strip_markup(pl.col("left", "node", "right")),
        "hint",
        verb=labels.normalize_verb(pl.col("verb")),
        label=labels.clean_label(pl.col("pattern")),
        is_bulk=(
            _get_metadata_column(table, role_columns, labels.HOW_LABELLED_COLUMN).str.to_lowercase()
            == labels.BULK
        ).fill_null(False),
        is_marked=_get_metadata_column(table, role_columns, labels.IS_EXPLOITATION_COLUMN)
        .str.to_lowercase()
        .replace_strict({"true": True, "false": False}, default=None),
        source=_get_metadata_column(table, role_columns, "source"),
        file=pl.Series(row_locations) if len(row_locations) > 1 else pl.lit(input_name),
        row=pl.Series(raw_table.row_numbers or range(1, len(cells) + 1), dtype=pl.Int64),
    )
    lines = make_line_table(lines)
    _check_date_labels(lines)
    embedded_lexicon = (
        lexicon.EMPTY_LEXICON
        if raw_table.lexicon is None
        else extract_lexicon(lexicon.clean_pattern_table(input_name, raw_table.lexicon))
    )
    origin = InputInfo(
        input_name,
        len(table),
        roles,
        sheet_names,
        raw_table.skipped_sheets,
        raw_table.has_header,
        raw_table.denied_bits,
    )
    return Concordance(
        table, labels.resolve_patterns(lines, embedded_lexicon), embedded_lexicon, [origin]
    )


def _mark_spans(cells: pl.DataFrame) -> pl.DataFrame:
    """Turn each span in `node` into a mark in `sentence`, before cleaning shifts its offsets."""
    if not cells["node"].str.contains(spans.SPAN_REGEX.pattern).any():
        return cells
    marked = [spans.mark_span(*row) for row in cells.select("sentence", "node").rows()]
    return cells.with_columns(make_text_table(marked, ["sentence", "node"]))


def _get_metadata_column(table: pl.DataFrame, roles: Mapping[str, str], name: str) -> pl.Expr:
    """Return the optional column `name` that cpa's exports have, or null if it is absent."""
    for column in table:
        if (
            normalize_column_name(column.name) == normalize_column_name(name)
            and column.name not in roles.values()
            and not column.dtype.is_nested()
        ):
            return markup.normalize_whitespace(pl.lit(column.cast(pl.String))).replace("", None)
    return pl.lit(None, pl.String)


def _build_kwic_columns(cells: pl.DataFrame, is_kwic: bool) -> pl.DataFrame:
    """Fill `left`, `node`, `right` and `hint`. An unmarked sentence goes entirely in `left`."""
    hit_groups = pl.col("sentence").str.extract_groups(markup.MARKED_NODE_REGEX).struct
    has_sentence = pl.col("sentence").is_not_null() & pl.col("node").is_null()
    when_sentence = pl.when(has_sentence | pl.lit(not is_kwic))
    return cells.with_columns(
        left=when_sentence.then(pl.coalesce(hit_groups["left"], "sentence"))
        .otherwise("left")
        .fill_null(""),
        node=when_sentence.then(hit_groups["node"]).otherwise(pl.col("node").fill_null("")),
        right=when_sentence.then(hit_groups["right"]).otherwise("right").fill_null(""),
        hint=when_sentence.then(
            markup.normalize_whitespace(pl.col("node")).str.replace(r"\.0$", "").replace("", None)
        ),
    )


def _check_date_labels(lines: pl.DataFrame) -> None:
    """Raise if so many labels are dates that a pattern may be lost. Fewer are only skipped."""
    date_rows = lines.filter(pl.col("label").str.contains(labels.DATE_REGEX))
    if len(date_rows) > max(1, _MAX_DATE_LABEL_PROPORTION * lines["label"].count()):
        raise CpaError(
            f"{date_rows['file'][0]}, row {date_rows['row'][0]}: the label "
            f"{date_rows['label'][0]!r} is a date, as are {len(date_rows) - 1:,} more. "
            "A spreadsheet does that to labels such as 1.2 "
            "or 1-2. Format the column as text, and type them again."
        )
