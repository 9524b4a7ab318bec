"""Copies input files into a project, which is then self-contained, and reimports edited ones."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from cpa._core import CpaError
from cpa.data import labels
from cpa.io.concordance import Concordance, read_concordance
from cpa.io.lexicon import read_pattern_table
from cpa.io.readers import TableInput
from cpa.model.output_columns import ADDED_COLUMNS
from cpa.project.database import MAX_LINES_PER_VERB, ChangeSet, Project, Row
from cpa.project.schema import RemovalReason
from cpa.text.tagger import Tagger
from cpa.utils import pipes
from cpa.utils.files import StrPath, compute_fingerprint, hash_file_content, require_path
from cpa.utils.progress import log
from cpa.workbench.importing.label_map import LabelMap, LabelPolicy
from cpa.workbench.importing.merge import (
    FILED,
    TEXT_COLUMNS,
    Cells,
    ImportSummary,
    LineMerge,
    format_list,
    merge_lexicon,
)
from cpa.workbench.importing.purge import encode_cells
from cpa.workbench.importing.row_matching import RowPolicy

_IDENTITY = ["verb", *TEXT_COLUMNS]


@dataclass(frozen=True)
class _InputVersion:
    """A file of lines that the project has not read in this version, or with these options."""

    name: str
    is_new_file: bool
    digest: str
    options: Mapping[str, Any]
    concordance: Concordance


@dataclass
class Importer:
    project: Project
    read_options: Mapping[str, Any] = field(default_factory=dict)
    """Keywords for `read_concordance`. With none, a known file is read with its last ones."""
    row_policy: RowPolicy | None = None
    label_policy: LabelPolicy | None = None
    messages: list[str] = field(default_factory=list)
    """Logged once the import is committed."""
    _source_names: set[str] = field(default_factory=set)
    _names_in_use: set[str] = field(default_factory=set)

    def import_files(
        self, sources: Sequence[TableInput], lexicon: TableInput | None = None
    ) -> None:
        """Update the project from `sources` and `lexicon`, or raise and change nothing."""
        self._source_names = set(filter(None, map(self._get_name, sources)))
        with self.project.transaction():
            versions = list(filter(None, map(self._read_input, sources)))
            patterns = None if lexicon is None else read_pattern_table(lexicon)
            tables = [self._locate_rows(version, patterns) for version in versions]
            # The lexicon comes first, since it gives the patterns their order and spelling.
            if lexicon is not None and patterns is not None:
                verbs = {verb for table in tables for verb in _get_usable_verbs(table)}
                self._import_lexicon(lexicon, patterns, {*verbs, *self.project.list_verbs()})
            # A row that moves between two files must leave the first before it joins the second.
            pairs = zip(versions, tables, strict=True)
            for version, table in sorted(pairs, key=lambda pair: not self._has_shrunk(pair[0])):
                self._import_lines(version, table)
        for message in self.messages:
            log.info(message)

    def _read_input(self, source: TableInput) -> _InputVersion | None:
        """Return None if the project is up to date with `source`."""
        inputs = self.project.select("inputs", ["id", "name", "digest", "options"])
        latest = {row["name"]: row for row in inputs.to_dicts()}
        name = self._get_name(source)
        if name in latest and not isinstance(source, pl.DataFrame) and not Path(source).exists():
            return None
        if isinstance(source, pl.DataFrame):
            content_hash = compute_fingerprint(source.rows())
        else:
            source = require_path(source)
            content_hash = (
                hash_file_content(source) if source.is_file() else compute_fingerprint(name)
            )
        previous = latest.get(name) if name else None
        previous = previous or self._find_renamed_input(source, content_hash, list(latest.values()))
        name = name or (previous["name"] if previous else self._make_table_name())
        if name in self._names_in_use:
            return None
        self._names_in_use.add(name)
        options = dict(self.read_options)
        if previous:
            self._rename_file(previous["name"], name, is_lexicon=False)
            last_options = json.loads(previous["options"])
            options = _combine_options(name, last_options, options)
            is_unchanged = (content_hash, options) == (previous["digest"], last_options)
            if is_unchanged and not self._is_retry(name):
                return None
        concordance = read_concordance(source, **options)
        if previous:
            self._check_label_column(previous["id"], concordance)
        return _InputVersion(name, not previous, content_hash, options, concordance)

    def _is_retry(self, name: str) -> bool:
        """Return whether the user has undone a reading of `name`, and now gives a policy."""
        query = "SELECT 1 FROM actions WHERE is_undone AND title = ?"
        has_policy = bool(self.row_policy or self.label_policy)
        return has_policy and bool(self.project.query(query, f"Read {name}"))

    def _check_label_column(self, input_id: int, concordance: Concordance) -> None:
        """Raise if the label column is missing, since the import would clear every label."""
        query = "SELECT headings ->> 'pattern' FROM inputs WHERE id = ?"
        ((heading,),) = self.project.query(query, input_id)
        origin = concordance.origins[0]
        if heading and "pattern" not in origin.table_columns:
            raise CpaError(
                f"{origin.name} no longer has its column of labels, {heading!r}. Nothing was "
                "changed. Put it back, or name the new one with --column pattern=HEADING."
            )

    def _has_shrunk(self, version: _InputVersion) -> bool:
        query = "SELECT count(*) FROM lines JOIN inputs ON input = inputs.id WHERE name = ?"
        return bool(self.project.query(query, version.name)[0][0] > len(version.concordance.table))

    def _get_name(self, source: TableInput) -> str | None:
        """Return None for a table or a pipe, which only its content can identify."""
        if isinstance(source, pl.DataFrame) or pipes.is_pipe(Path(source)):
            return None
        return pipes.make_printable(make_relative_path(self.project, source))

    def _make_table_name(self) -> str:
        taken = {*self.project.select("files")["name"], *self._names_in_use}
        names = (f"table {number}" for number in range(1, len(taken) + 2))
        return next(name for name in names if name not in taken)

    def _find_renamed_input(
        self, source: TableInput, content_hash: str, inputs: list[Row]
    ) -> Row | None:
        """Return the input with equal content, or else one that shares most of its rows."""
        if identical := [row for row in inputs if row["digest"] == content_hash]:
            return identical[0]
        for row in (row for row in inputs if row["name"] not in self._source_names):
            with suppress(CpaError):
                options = self.read_options or json.loads(row["options"])
                table = read_concordance(source, **options).table
                old_table, headings = self._load_cells(row["id"])
                is_export = labels.HOW_LABELLED_COLUMN in set(table.columns) - set(
                    old_table.columns
                )
                is_missing = not (self.project.path.parent / row["name"]).exists()
                names = [headings[role] for role in (*TEXT_COLUMNS, "sentence") if role in headings]
                if (is_missing or not is_export) and set(names) <= set(table.columns):
                    texts = pl.col(names).cast(pl.String).fill_null("")
                    kept = old_table.select(texts).join(table.select(texts), on=names, how="semi")
                    if 2 * len(kept) > len(old_table):
                        return row
        return None

    def _rename_file(self, old: str, new: str, is_lexicon: bool) -> None:
        query = "UPDATE files SET name = ? WHERE name = ? AND is_lexicon = ?"
        if old != new:
            self.project.query(query, new, old, is_lexicon)
            if not is_lexicon:
                self.project.query("UPDATE inputs SET name = ? WHERE name = ?", new, old)

    def _load_cells(self, input_id: int) -> tuple[pl.DataFrame, dict[str, str]]:
        query = "SELECT cells, headings FROM inputs WHERE id = ?"
        ((cells, headings),) = self.project.query(query, input_id)
        return pl.read_ipc(cells), json.loads(headings)

    def _locate_rows(self, version: _InputVersion, patterns: pl.DataFrame | None) -> pl.DataFrame:
        """Return a row for the table of lines for each row of `version`."""
        concordance = version.concordance
        if not concordance.has_labels:
            try:
                concordance.check_no_unassigned_label_column()
            except CpaError as error:
                log.warning(str(error))
        known_labels = [
            self.project.select("patterns"),
            self.project.select("file_labels").rename({"label": "pattern"}),
            concordance.lexicon,
            *([] if patterns is None else [patterns]),
        ]
        concordance = concordance.match_label_case(
            pl.concat(table.select("verb", "pattern") for table in known_labels)
        )
        usable, import_report = concordance.locate_nodes(Tagger(), self.project.list_verbs())
        name = concordance.origins[0].name
        if not len(usable):
            raise CpaError(f"Every row of {name} is set aside. Check --verb and --column.")
        for verb, count in import_report.verbs.items():
            if count > MAX_LINES_PER_VERB:
                raise CpaError(
                    f"{name} has {count:,} lines of {verb!r}, and a project "
                    f"takes {MAX_LINES_PER_VERB:,} of one verb. Label a sample, and tag the rest."
                )
        is_usable = pl.col("why_set_aside").is_null()
        mark = pl.col("label").str.to_lowercase().str.extract(r"\.([acefs]+) ?(?:\||$)")
        how = pl.when("is_bulk").then(pl.lit(labels.BULK)).otherwise(pl.lit("file"))
        predicted = concordance.table.select(
            pl.selectors.matches("^predicted$") & pl.selectors.string()
        )
        return usable.base_table.select(
            pl.col(_IDENTITY).fill_null(""),
            "source",
            row=pl.int_range(pl.len()),
            set_aside="why_set_aside",
            pattern=pl.when(is_usable).then("pattern").otherwise("label"),
            mark=pl.when(is_usable & pl.col("is_exploitation")).then(mark),
            how=pl.when(pl.col("label").is_not_null()).then(how),
            drafted=predicted.to_series() if predicted.width else pl.lit(None, pl.String),
        ).with_columns(filed=FILED)

    def _import_lexicon(self, source: TableInput, patterns: pl.DataFrame, verbs: set[str]) -> None:
        if patterns["verb"].has_nulls():
            if len(verbs) != 1:
                raise CpaError("Each of the --patterns needs its verb here. Add a verb column.")
            patterns = patterns.with_columns(pl.col("verb").fill_null(pl.lit(min(verbs))))
        content_hash = compute_fingerprint(patterns.rows())
        lexicons = self.project.select("files", (), "is_lexicon").to_dicts()
        name = self._get_name(source)
        candidates = [row for row in lexicons if row["name"] == name]
        candidates += [row for row in lexicons if row["digest"] == content_hash]
        # Another lexicon of the same verbs is a later version, saved under a new name.
        entries = self.project.select("file_labels").join(patterns, on="verb", how="semi")
        candidates += [row for row in reversed(lexicons) if row["id"] in entries["file_id"]]
        previous = next(iter(candidates), None)
        name = name or (previous["name"] if previous else self._make_table_name())
        if previous:
            self._rename_file(previous["name"], name, is_lexicon=True)
            if previous["digest"] == content_hash:
                return
        file = _FileImport(self, name, is_lexicon=True, is_new=not previous)
        self.project.query("UPDATE files SET digest = ? WHERE id = ?", content_hash, file.id)
        file.merge_lexicon(patterns)
        file.finish()

    def _import_lines(self, version: _InputVersion, rows: pl.DataFrame) -> None:
        project, concordance = self.project, version.concordance
        if version.is_new_file:
            _check_not_duplicate(project, version.name, rows)
        # A line that has left another input may have moved to this one.
        condition = "input IN (SELECT id FROM inputs WHERE name = ?) OR set_aside = ?"
        old_lines = project.select(
            "lines", (), condition, [version.name, RemovalReason.FROM_FILE]
        ).to_dicts()
        headings = concordance.origins[0].table_columns
        ((input_id,),) = project.query(
            "INSERT INTO inputs VALUES (NULL, ?, ?, ?, ?, x'') RETURNING id",
            *(version.name, version.digest, json.dumps(version.options), json.dumps(headings)),
        )
        file = _FileImport(self, version.name, is_lexicon=False, is_new=version.is_new_file)
        embedded = concordance.lexicon.filter(pl.col("verb").is_in(_get_usable_verbs(rows)))
        file.merge_lexicon(embedded.with_columns(drafted_notation=False, drafted_implicature=False))

        @cache
        def load_cells(old_input_id: int) -> list[Cells]:
            return _get_other_cells(*self._load_cells(old_input_id))

        def get_cells(line: Row) -> Cells:
            return load_cells(line["input"])[line["row"]] if line["node"] or line["left"] else {}

        new_rows = rows.with_columns(input=pl.lit(input_id)).to_dicts()
        merge = LineMerge(version.name, file.get_label_map, self.row_policy, file.summary)
        erased_rows = merge.run(
            old=((line, get_cells(line)) for line in old_lines),
            new=zip(new_rows, _get_other_cells(concordance.table, headings), strict=True),
            row_numbers=concordance.lines["row"].to_list(),
        )
        cells = encode_cells(concordance.table, set(range(len(rows))) - set(erased_rows))
        project.query("UPDATE inputs SET cells = ? WHERE id = ?", cells, input_id)
        file.finish()


class _FileImport:
    """The changes that one file makes, as one action for each verb."""

    def __init__(self, importer: Importer, name: str, is_lexicon: bool, is_new: bool) -> None:
        self.summary = ImportSummary()
        self._importer, self._project = importer, importer.project
        self._name, self._is_new = name, is_new
        self._label_maps: dict[str, LabelMap] = {}
        self._earlier_verbs = set(self._project.select("lines", ["verb"])["verb"])
        query = "SELECT id FROM files WHERE name = ? AND is_lexicon = ?"
        if is_new:
            query = "INSERT INTO files (name, is_lexicon) VALUES (?, ?) RETURNING id"
        self.id: int = self._project.query(query, name, is_lexicon)[0][0]

    def get_label_map(self, verb: str) -> LabelMap:
        if verb not in self._label_maps:
            edit = ChangeSet(self._project, verb, f"Read {self._name}")
            policy = self._importer.label_policy
            self._label_maps[verb] = LabelMap(edit, self.id, self._is_new, policy)
        return self._label_maps[verb]

    def merge_lexicon(self, patterns: pl.DataFrame) -> None:
        patterns = patterns.filter(~pl.col("pattern").is_in(labels.NON_PATTERN_LABELS))
        for (verb,), rows in patterns.partition_by("verb", as_dict=True).items():
            merge_lexicon(self.get_label_map(verb), rows.to_dicts(), self.summary)
            if rows["drafted_notation"].any() or rows["drafted_implicature"].any():
                self._project.set_setting(f"drafted {verb}", "yes")

    def finish(self) -> None:
        ambiguous = [
            f"{verb} {label}"
            for verb, label_map in self._label_maps.items()
            for label in dict.fromkeys(label_map.ambiguous_labels)
        ]
        if ambiguous and self._importer.label_policy is None:
            raise CpaError(
                f"In {self._name}, these labels may or may not mean the patterns that the "
                f"workbench now calls so: {format_list(ambiguous)}. Nothing was changed. Add "
                "--file-labels project if they do, or --file-labels own if they follow your "
                "files' own numbering."
            )
        for verb, label_map in self._label_maps.items():
            label_map.adopt_project_labels()
            # The first import of a verb is its initial state, and can't be undone.
            if verb in self._earlier_verbs or not self._is_new:
                self._project.record_action(label_map.edit)
        if not self._is_new or self.summary.conflicting_patterns:
            self._importer.messages.append(f"The project has read {self._name}. {self.summary}")


def make_relative_path(project: Project, path: StrPath) -> str:
    """Return `path` relative to the project's directory, so that both can be moved together."""
    absolute_path, project_directory = Path(path).absolute(), project.path.absolute().parent
    return (
        os.path.relpath(absolute_path, project_directory)
        if absolute_path.drive == project_directory.drive
        else str(absolute_path)
    )


def _combine_options(
    name: str, stored_options: dict[str, Any], requested_options: dict[str, Any]
) -> dict[str, Any]:
    """Merge the read options. A requested verb is added to the stored verbs."""
    last_verbs = (
        [stored_options["verb"]]
        if isinstance(stored_options.get("verb"), str)
        else stored_options.get("verb", [])
    )
    if not requested_options and last_verbs:
        log.info(f"{name} is read as before, for {', '.join(last_verbs)}. Another --verb adds one.")
    options = stored_options | requested_options
    if last_verbs and "verb" in requested_options:
        is_known = requested_options["verb"] in last_verbs
        options["verb"] = (
            stored_options["verb"] if is_known else [*last_verbs, requested_options["verb"]]
        )
    return options


def _get_usable_verbs(rows: pl.DataFrame) -> list[str]:
    return rows.filter(pl.col("set_aside").is_null())["verb"].unique().to_list()


def _get_other_cells(table: pl.DataFrame, headings: Mapping[str, str]) -> list[Cells]:
    """Return each row's cells as text, without those that cpa interprets or writes."""
    excluded = {
        *headings.values(),
        *ADDED_COLUMNS,
        labels.HOW_LABELLED_COLUMN,
        labels.IS_EXPLOITATION_COLUMN,
    }
    names = [name for name in table.columns if name not in excluded]
    rows: Iterator[tuple[Any, ...]] = zip(*(table[name] for name in names), strict=True)
    cells: list[Cells] = [
        {name: None if cell is None else str(cell) for name, cell in zip(names, row, strict=True)}
        for row in rows
    ]
    return cells or [{}] * len(table)


def _check_not_duplicate(project: Project, name: str, rows: pl.DataFrame) -> None:
    """Raise if the project has most of `rows`, since a reimported export would duplicate them."""
    existing_lines = project.select("lines", _IDENTITY)
    if 2 * len(repeated := rows.join(existing_lines, on=_IDENTITY, how="semi")) > len(rows):
        raise CpaError(
            f"{project.path} already has {len(repeated):,} of the {len(rows):,} lines of {name}. "
            f"To go on from that file, open it by itself, with --patterns {project.path}."
        )
