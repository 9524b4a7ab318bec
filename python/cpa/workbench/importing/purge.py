"""Permanently erases removed data from a project."""

import io
from collections.abc import Collection

import polars as pl

from cpa.project.database import Project
from cpa.project.schema import RemovalReason
from cpa.workbench.importing.row_matching import hash_text


def purge_project(project: Project) -> int:
    """Erase removed lines, earlier versions of inputs and the undo log. Return the line count.

    A line that a person removed leaves a hash, so that its file or corpus does not add it again.
    """
    with project.transaction():
        project.query("DELETE FROM actions")
        query = "DELETE FROM lines WHERE set_aside = ? RETURNING id"
        line_count = len(project.query(query, RemovalReason.FROM_FILE))
        query = "SELECT id, left, node, right FROM lines WHERE set_aside = ?"
        for line_id, *text in project.query(query, RemovalReason.BY_USER):
            project.query(
                "UPDATE lines SET set_aside = ?, filed = ?, left = '', node = '', right = '', "
                "source = NULL, pattern = NULL, mark = NULL, how = NULL, drafted = NULL "
                "WHERE id = ?",
                *(RemovalReason.ERASED, hash_text(*text), line_id),
            )
            line_count += 1
        _purge_inputs(project)
    project.query("VACUUM")
    return line_count


def encode_cells(table: pl.DataFrame, kept_rows: Collection[int]) -> bytes:
    """Return `table` in Arrow's format, with nulls in every row that is not among `kept_rows`."""
    kept = set(kept_rows)
    if len(kept) < len(table):
        # A null can mask a value that is still in Arrow's buffers. Parquet stores no such values.
        indices = pl.Series(
            [index if index in kept else None for index in range(len(table))], dtype=pl.UInt32
        )
        parquet = io.BytesIO()
        table.select(pl.all().gather(indices)).write_parquet(parquet)
        table = pl.read_parquet(parquet.getvalue())
    return table.write_ipc(None, compression="zstd").getvalue()


def _purge_inputs(project: Project) -> None:
    """The newest version of each input stays, since it has the digest and the options."""
    newest_ids = {row[0] for row in project.query("SELECT max(id) FROM inputs GROUP BY name")}
    for input_id, cells in project.query("SELECT id, cells FROM inputs"):
        query = "SELECT row FROM lines WHERE input = ? AND set_aside IS NOT ?"
        rows = [row for (row,) in project.query(query, input_id, RemovalReason.ERASED)]
        if rows or input_id in newest_ids:
            purged = encode_cells(pl.read_ipc(cells), rows)
            project.query("UPDATE inputs SET cells = ? WHERE id = ?", purged, input_id)
        else:
            project.query("UPDATE inputs SET cells = x'', digest = '' WHERE id = ?", input_id)
