"""Helpers that call a `Workbench` directly, without the HTTP server."""

import json
from contextlib import closing, contextmanager
from pathlib import Path

from cpa.project.database import ClientState, Project
from cpa.workbench.importing import importer
from cpa.workbench.messages import COMMAND, QUERY, parse_message
from cpa.workbench.resources import Resources
from cpa.workbench.session import Workbench


class WorkbenchClient:
    """Simulates a browser tab that shows `verb` and always has the latest project revision."""

    def __init__(self, workbench, verb="fire"):
        self.workbench, self.project, self.verb = workbench, workbench.project, verb

    def execute_command(self, kind, **fields):
        client_state = ClientState("tab", self.project.revision)
        return self.workbench.execute_command(
            self.verb, parse_message(COMMAND, json.dumps({"kind": kind, **fields})), client_state
        )

    def execute_query(self, kind, **fields):
        return self.workbench.execute_query(
            self.verb, parse_message(QUERY, json.dumps({"kind": kind, **fields}))
        )

    def label_lines(self, line_ids, patterns):
        for line_id, pattern in zip(line_ids, patterns, strict=True):
            self.execute_command("label", lines=[line_id], pattern=pattern)

    def get_suggestions(self):
        return self.workbench.wait_for_suggestions(self.verb)

    def get_lines(self):
        return self.project.select_lines(
            self.verb, "pattern", "mark", "how", "drafted", "left", "right"
        )

    def get_line_ids(self, **constraints):
        return (self.get_lines().filter(**constraints) if constraints else self.get_lines())[
            "id"
        ].to_list()

    def get_pattern_names(self):
        return self.project.select_patterns(self.verb)["pattern"].to_list()

    def dump_tables(self):
        return [self.project.select(table).rows() for table in ("lines", "patterns")]

    def export_file(self, export_type, suffix, verb="fire", has_examples=True):
        return self.workbench.export(export_type, verb, suffix, Path(), has_examples)


@contextmanager
def open_workbench(
    *sources,
    path="work.project",
    patterns=None,
    changed_rows=None,
    file_labels=None,
    **resource_options,
):
    project = Project(Path(path))
    with closing(Workbench(project, Resources(**resource_options))) as workbench:
        importer.Importer(project, {}, changed_rows, file_labels).import_files(sources, patterns)
        yield WorkbenchClient(workbench)
