"""Infers each column's role from its name and its cells. An ambiguous role is an error."""

import re
from collections.abc import Callable

import polars as pl

from cpa._core import CpaError
from cpa.data import labels, markup
from cpa.io import spans
from cpa.io.raw_table import ReadOptions, normalize_column_name
from cpa.text import inflections

_MAX_SAMPLE_ROWS = 500
_MAJORITY_THRESHOLD = 0.8
_HIT_COLUMN_REGEX = re.compile("form|reali[sz]ation|idx|index|position|offset|span|target|word")
_KWIC_ROLES = ("left", "node", "right")


def infer_line_columns(
    input_name: str, table: pl.DataFrame, options: ReadOptions, has_header: bool
) -> dict[str, str]:
    """Return the column name of each role that a table of concordance lines has."""
    resolver = _RoleResolver(input_name, table, options)
    for role in ("left", "right", "node"):
        resolver.resolve_role(role)
    resolver.complete_kwic_roles()
    if not resolver.role_columns.keys() >= set(_KWIC_ROLES):
        resolver.resolve_role("sentence")
        resolver.complete_sentence_roles()
    elif table[resolver.role_columns["node"]].has_nulls():
        resolver.resolve_role("sentence")  # for the rows that came from a file of sentences
    resolver.resolve_role("verb")
    resolver.resolve_role("pattern")
    if not has_header:
        resolver.assign_if_unique(
            "pattern",
            [
                column
                for column in resolver.list_unassigned()
                if resolver.has_pattern_numbers(column)
            ],
        )
    return resolver.role_columns


def infer_lexicon_columns(input_name: str, table: pl.DataFrame) -> dict[str, str]:
    """Return the column name of each role that a lexicon table has."""
    resolver = _RoleResolver(input_name, table, ReadOptions())
    for role in ("verb", "pattern", "notation", "implicature"):
        resolver.resolve_role(role)
    return resolver.role_columns


def find_label_column_candidates(table: pl.DataFrame, role_columns: dict[str, str]) -> list[str]:
    """Return the columns outside `role_columns` whose values repeat, as labels do."""
    resolver = _RoleResolver("", table, ReadOptions())
    resolver.role_columns = role_columns
    return [
        column_name
        for column_name in resolver.list_unassigned()
        if column_name != "predicted" and resolver.has_repeated_values(column_name)
    ]


class _RoleResolver:
    def __init__(self, input_name: str, table: pl.DataFrame, options: ReadOptions) -> None:
        self.input_name = input_name
        self.table = table
        self.sample = table.gather_every(1 + len(table) // _MAX_SAMPLE_ROWS)
        self.role_columns = {
            role: self._find_requested_column(role, requested)
            for role, requested in options.requested_columns.items()
        }

    def list_unassigned(self) -> list[str]:
        return [
            column_name
            for column_name in self.table.columns
            if column_name not in self.role_columns.values()
        ]

    def assign_if_unique(self, role: str, column_names: list[str]) -> None:
        if role not in self.role_columns and len(column_names) == 1:
            self.role_columns[role] = column_names[0]

    def resolve_role(self, role: str) -> None:
        """Assign `role` to the one column whose name and cells fit it. Raise if several do."""
        if role in self.role_columns:
            return
        name_matches = [
            column
            for column in self.list_unassigned()
            if ReadOptions().get_role(re.sub(r" \(\d+\)$", "", column)) == role
        ]
        candidates = [
            column_name for column_name in name_matches if self._is_plausible(role, column_name)
        ]
        if len(candidates) > 1:
            candidates = self._narrow_candidates(role, candidates)
        if len(candidates) > 1:
            choices = "; ".join(
                f"{column} ({', '.join(self._get_example_cells(column))})" for column in candidates
            )
            raise CpaError(
                f"In {self.input_name}, several columns could be the {role}: {choices}. "
                f"Choose one, as in --column {role}={_quote_for_shell(candidates[0])}."
            )
        self.assign_if_unique(role, candidates)

    def complete_kwic_roles(self) -> None:
        """Infer missing KWIC roles by position: the node is between the two contexts."""
        table_columns = self.table.columns
        if {"left", "right"} <= self.role_columns.keys():
            inner_columns = table_columns[
                table_columns.index(self.role_columns["left"]) + 1 : table_columns.index(
                    self.role_columns["right"]
                )
            ]
            self.assign_if_unique(
                "node",
                [
                    column
                    for column in inner_columns
                    if column in self.list_unassigned() and self._is_word(column)
                ],
            )
        elif (
            "node" in self.role_columns
            and not {"left", "right", "sentence"} & self.role_columns.keys()
        ):
            node_index = table_columns.index(self.role_columns["node"])
            adjacent_columns = (
                table_columns[max(node_index - 1, 0) : node_index]
                + table_columns[node_index + 1 : node_index + 2]
            )
            text_columns = [
                column
                for column in adjacent_columns
                if column in self.list_unassigned() and self._is_text(column)
            ]
            if len(text_columns) == 2 and not any(map(self._contains_node, text_columns)):
                self.role_columns |= {"left": text_columns[0], "right": text_columns[1]}

    def complete_sentence_roles(self) -> None:
        """Infer the sentence and node columns from each other. Raise if the layout is unusable."""
        if "sentence" not in self.role_columns and "node" in self.role_columns:
            candidates = [
                column
                for column in self.list_unassigned()
                if self._is_text(column) and self._contains_node(column)
            ]
            self.assign_if_unique("sentence", candidates)
        if "sentence" not in self.role_columns or {"left", "right"} & self.role_columns.keys():
            missing_role = next(
                role for role in ("node", "left", "right") if role not in self.role_columns
            )
            text_columns = [
                column for column in self.list_unassigned() if self._is_text(column)
            ] or ["HEADING"]
            raise CpaError(
                f"{self.input_name} has no {missing_role} column among: "
                f"{', '.join(self.table.columns)}. Say which it is with "
                f"--column {missing_role}=HEADING, or if one holds whole lines, "
                f"with --column sentence={_quote_for_shell(text_columns[0])}."
            )
        hit_columns = [
            column
            for column in self.list_unassigned()
            if _HIT_COLUMN_REGEX.search(normalize_column_name(column))
        ]
        self.assign_if_unique(
            "node", [column for column in hit_columns if self._points_into_sentence(column)]
        )

    def has_repeated_values(self, column_name: str) -> bool:
        values = self._get_labels(column_name)
        return 1 < values.n_unique() <= len(values) / 2 and not self._duplicates_node(column_name)

    def has_pattern_numbers(self, column_name: str) -> bool:
        is_number = self._get_labels(column_name).str.contains(r"(?i)^(?:\d\d?\b|[xu]$)")
        return self.has_repeated_values(column_name) and _is_mostly_true(is_number.to_list())

    def _find_requested_column(self, role: str, requested: str) -> str:
        table_columns = self.table.columns
        number_matches = (
            table_columns[int(requested) - 1 : int(requested)]
            if requested.isdigit() and int(requested)
            else []
        )
        exact_matches = [column_name for column_name in table_columns if column_name == requested]
        if (
            matches := exact_matches
            or number_matches
            or [
                column
                for column in table_columns
                if normalize_column_name(column) == normalize_column_name(requested)
            ]
        ):
            return matches[0]
        raise CpaError(
            f"{self.input_name} has no column {requested!r} among: {', '.join(table_columns)}. "
            f"Check --column {role}={requested}."
        )

    def _is_plausible(self, role: str, column_name: str) -> bool:
        if role == "pattern":
            return not self._duplicates_node(column_name)
        if (
            role == "verb"
            and "node" in self.role_columns
            and self._is_verb(self.role_columns["node"])
        ):
            non_verb_flags = [
                not inflections.is_verb_form(lemma) for lemma in self._get_first_lemmas(column_name)
            ]
            is_constant = self._get_sample_cells(column_name).n_unique() == 1
            return (
                not _is_mostly_true(non_verb_flags)
                or is_constant
                or self._duplicates_node(column_name)
            )
        return (
            role not in ("node", "verb", "sentence")
            or self._compute_mean_word_count(column_name) > 0.5
        )

    def _narrow_candidates(self, role: str, column_names: list[str]) -> list[str]:
        predicates: dict[str, list[Callable[[str], bool]]] = {
            "pattern": [
                lambda column_name: len(self._get_labels(column_name)) > 0,
                lambda column_name: (
                    self._get_labels(column_name).n_unique() > 1
                    or self._has_missing_labels(column_name)
                ),
            ],
            "node": [self._is_word, self._is_verb],
            "verb": [self._is_verb],
        }
        for predicate in predicates.get(role, [self._is_text]):
            column_names = [
                column_name for column_name in column_names if predicate(column_name)
            ] or column_names
        if (
            role == "verb"
            and len({tuple(self._get_first_lemmas(column)) for column in column_names}) == 1
        ):
            return [
                min(
                    column_names,
                    key=lambda column_name: self._get_sample_cells(column_name).n_unique(),
                )
            ]
        first_cells = _get_text_column(self.table, column_names[0])
        are_identical = all(
            _get_text_column(self.table, name).equals(first_cells) for name in column_names
        )
        return column_names[:1] if are_identical else column_names

    def _get_sample_cells(self, column_name: str) -> pl.Series:
        """Return the sample's non-empty cells, or a one-word placeholder if it has none."""
        cells = _get_text_column(self.sample, column_name).drop_nulls()
        return cells if len(cells) else pl.Series(["a"])

    def _get_labels(self, column_name: str) -> pl.Series:
        return (
            pl.select(labels.clean_label(pl.lit(_get_text_column(self.table, column_name))))
            .to_series()
            .drop_nulls()
        )

    def _has_missing_labels(self, column_name: str) -> bool:
        return len(self._get_labels(column_name)) < len(self.table)

    def _get_example_cells(self, column_name: str) -> list[str]:
        cells = _get_text_column(self.table, column_name).drop_nulls().unique(maintain_order=True)
        return cells.head(3).str.head(25).to_list()

    def _get_first_lemmas(self, column_name: str) -> list[str]:
        first_words = (
            self._get_sample_cells(column_name).str.to_lowercase().str.extract(r"(?:to )?(\p{L}+)")
        )
        return [inflections.get_verb_lemmas(word)[0] for word in first_words.fill_null("")]

    def _compute_mean_word_count(self, column_name: str) -> float:
        return float(
            self._get_sample_cells(column_name).str.count_matches(r"\p{L}\S*").to_numpy().mean()
        )

    def _is_word(self, column_name: str) -> bool:
        return 0.5 < self._compute_mean_word_count(column_name) < 2

    def _is_text(self, column_name: str) -> bool:
        return self._compute_mean_word_count(column_name) >= 1.5

    def _is_verb(self, column_name: str) -> bool:
        return _is_mostly_true(
            [inflections.is_verb_form(lemma) for lemma in self._get_first_lemmas(column_name)]
        )

    def _get_cell_pairs(self, first_column: str, second_column: str) -> list[tuple[str, str]]:
        pairs = zip(
            _get_text_column(self.sample, first_column),
            _get_text_column(self.sample, second_column),
            strict=True,
        )
        return [
            (first_cell.lower(), second_cell.lower())
            for first_cell, second_cell in pairs
            if first_cell and second_cell
        ]

    def _duplicates_node(self, column_name: str) -> bool:
        """Return whether the column has the node, its lemma, or a query such as `dr(a|e)w*`."""
        if "node" not in self.role_columns:
            return False
        pairs = self._get_cell_pairs(column_name, self.role_columns["node"])
        return _is_mostly_true([_matches_search_term(cell, node) for cell, node in pairs])

    def _contains_node(self, column_name: str) -> bool:
        return _is_mostly_true(
            [
                node in text
                for text, node in self._get_cell_pairs(column_name, self.role_columns["node"])
            ]
        )

    def _points_into_sentence(self, column_name: str) -> bool:
        """Return whether most cells identify a verb of the sentence, by form, index or span."""

        def points_to_verb(cell: str, text: str) -> bool:
            if span := spans.SPAN_REGEX.fullmatch(cell):
                cell = span[1]
            words = (
                markup.find_words_at_index(text, int(cell))
                if cell.isdigit()
                else [cell] * (cell in text)
            )
            return any(map(inflections.is_verb_form, words))

        return _is_mostly_true(
            [
                points_to_verb(*pair)
                for pair in self._get_cell_pairs(column_name, self.role_columns["sentence"])
            ]
        )


def _get_text_column(table: pl.DataFrame, column_name: str) -> pl.Series:
    column = table[column_name]
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary, pl.Object):
        return pl.Series([None] * len(table), dtype=pl.String)
    return column.cast(pl.String).str.strip_chars().replace("", None)


def _matches_search_term(term: str, node: str) -> bool:
    if term in labels.PLACEHOLDERS:
        return False
    if " " not in term and re.search(r"[*^$\\]|[)\]]\?|\(.*\|", term):
        return any(stem in node for stem in re.findall(r"[a-z]{2,}", term.replace("\\b", " ")))
    return any(
        part == node or part in inflections.get_verb_lemmas(node) for part in term.split("|")
    )


def _is_mostly_true(flags: list[bool]) -> bool:
    return sum(flags) > _MAJORITY_THRESHOLD * len(flags)


def _quote_for_shell(column_name: str) -> str:
    return column_name if re.fullmatch(r"[\w.-]+", column_name) else f'"{column_name.strip()}"'
