"""The page's commands, queries and exports, independent of HTTP."""

import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TypedDict

import numpy as np

from cpa._core import CpaError
from cpa.corpus.corpus import Corpus
from cpa.data.ontology import load_ontology
from cpa.errors import check_choice
from cpa.io import writer
from cpa.project.database import LINES_REMOVED_MESSAGE, ChangeSet, ClientState, Project
from cpa.utils import progress
from cpa.workbench import drafts, exports, messages, split_proposals, views
from cpa.workbench.background import BackgroundWorker, VerbSession
from cpa.workbench.commands import pattern_commands, sampling
from cpa.workbench.commands.dispatch import dispatch_command
from cpa.workbench.resources import NO_STARTER_HINT, Resources
from cpa.workbench.snapshot import Snapshot, VerbTexts
from cpa.workbench.suggestions import Suggestions
from cpa.workbench.views import Json

EXPORTS = {
    "lines": writer.OUTPUT_SUFFIXES,
    "patterns": writer.OUTPUT_SUFFIXES,
    "entry": (".html", ".md", ".json", ".xml"),
    "model": (".cpa",),
}
_POLL_TIMEOUT_SECONDS = 4


class CommandDetails(TypedDict, total=False):
    lines: list[int]
    """The ids of the lines that the page should move to."""
    pattern: str
    """The name of a new pattern."""


class CommandResult(CommandDetails):
    verb: str
    title: str
    revision: int


class Workbench:
    def __init__(self, project: Project, resources: Resources) -> None:
        self.project = project
        self.resources = resources
        self.worker = BackgroundWorker(project, resources)

    def close(self) -> None:
        self.worker.close()
        self.project.close()

    def get_config(self) -> Json:
        ontology = load_ontology()
        last_action = self.project.query(
            "SELECT verb FROM actions WHERE NOT is_undone ORDER BY id DESC LIMIT 1"
        )
        return {
            "project": self.project.path.name,
            "verb": next(
                iter([*(verb for (verb,) in last_action), *self.project.list_verbs()]), None
            ),
            "has_corpus": self.resources.corpus is not None,
            "no_starter": None if self.resources.can_draft else NO_STARTER_HINT,
            "types": list(zip(ontology.names, ontology.parents, strict=True)),
            "exports": EXPORTS,
        }

    def poll_updates(self, verb: str | None, known_versions: Mapping[str, object]) -> Json:
        """Long-poll for the sections of the page whose versions differ from `known_versions`.

        Returns an empty dict if none changes within `_POLL_TIMEOUT_SECONDS`.
        """
        deadline = time.monotonic() + _POLL_TIMEOUT_SECONDS
        while True:
            change_count = self.worker.change_count
            if self.worker.is_closed:
                return {"stopped": {}}
            with self.project.lock():
                updates = {
                    section: {"stamp": version, **serialize()}
                    for section, (version, serialize) in self._get_sections(verb).items()
                    if known_versions.get(section) != version
                }
            if updates or time.monotonic() >= deadline:
                return updates
            self.worker.wait(change_count, deadline - time.monotonic())

    def _get_sections(self, verb: str | None) -> dict[str, tuple[object, Callable[[], Json]]]:
        """Map each section of the page's state to its version and a function to serialize it."""
        sections: dict[str, tuple[object, Callable[[], Json]]] = {
            "labels": (self.project.revision, lambda: views.serialize_labels(self.project, verb))
        }
        if verb is None:
            return sections
        session = self.worker.open_session(verb)
        update_count, suggestions = session.suggestions_version, session.suggestions
        status = {
            "drafting": session.is_draft_requested,
            "encoded": session.texts.encoded_count if session.is_encoding else None,
            "faults": [*self.project.notices, *session.errors.values()],
        }
        sections["texts"] = session.texts.revision, lambda: views.serialize_texts(session.texts)
        sections["status"] = repr(status), lambda: status
        if suggestions:
            texts = suggestions.snapshot.texts
            sections["advice"] = (
                f"{id(session)} {update_count}",
                lambda: views.serialize_suggestions(suggestions),
            )
            sections["collocates"] = texts.revision, lambda: views.serialize_collocates(texts)
        return sections

    def execute_command(
        self, verb: str, command: messages.Command, client: ClientState
    ) -> CommandResult:
        """Execute `command`. Its changes are on disk when this returns."""
        try:
            change_set, details = self._apply_command(verb, command, client)
        finally:
            self.worker.notify()
        revision = self.project.verb_revisions[change_set.verb]
        return {"verb": change_set.verb, "title": change_set.title, "revision": revision, **details}

    def _apply_command(
        self, verb: str, command: messages.Command, client: ClientState
    ) -> tuple[ChangeSet, CommandDetails]:
        match command:
            case messages.StepHistory():
                change_set = self.project.undo_or_redo(verb, client, is_undo=command.kind == "undo")
                line_ids = [change.id for change in change_set.changes if change.table == "lines"]
                return change_set, {"lines": line_ids[:1]}
            case messages.DraftPatterns():
                if not self.resources.can_draft:
                    raise CpaError(NO_STARTER_HINT)
                self.worker.open_session(verb).is_draft_requested = True
                return ChangeSet(self.project, verb, "Drafting the patterns"), {}
            case messages.DrawLines(like=int(line_id)):
                snapshot = self._take_snapshot(verb)
                corpus = self._require_corpus()
                sampled_lines = sampling.retrieve_similar_lines(
                    snapshot, corpus, snapshot.texts.get_line_indices([line_id])[0]
                )
                with self.project.begin_change(verb, client) as change_set:
                    sampling.add_lines(change_set, sampled_lines, is_retrieved=True)
                return change_set, {"lines": [change.id for change in change_set.changes]}
            case messages.DrawLines():
                sampled_lines = sampling.sample_random_lines(
                    self.project, self._require_corpus(), verb
                )
                lemma = sampled_lines["verb"][0] if len(sampled_lines) else verb
                with self.project.begin_change(lemma, client) as change_set:
                    sampling.add_lines(change_set, sampled_lines, is_retrieved=False)
                return change_set, {}
            case messages.SplitPattern(pattern=pattern, halves=clusters):
                texts: list[pattern_commands.PatternTexts] = [{}, {}]
                if all(clusters) and self.resources.can_draft:
                    texts = [
                        description.texts for description in self._describe_groups(verb, clusters)
                    ]
                with self.project.begin_change(verb, client) as change_set:
                    return change_set, {
                        "pattern": pattern_commands.split_pattern(
                            change_set, pattern, clusters, texts
                        )
                    }
        with self.project.begin_change(verb, client) as change_set:
            created_pattern = dispatch_command(change_set, command)
        return change_set, {"pattern": created_pattern} if created_pattern else {}

    def execute_query(self, verb: str, query: messages.Query) -> object:
        """Return the answer to `query`, in a form that can be written as JSON."""
        match query:
            case messages.LineQuery(kind="context"):
                row = self.project.select("lines", (), "id = ?", [query.line])
                if row.is_empty():
                    raise CpaError(LINES_REMOVED_MESSAGE)
                return views.serialize_context(self.project, self.resources, row)
            case messages.LineQuery(kind="likeness"):
                snapshot = self._take_snapshot(verb)
                query_line = snapshot.dataset[snapshot.texts.get_line_indices([query.line])]
                similarities = snapshot.extractor.compute_similarities(
                    query_line, snapshot.dataset
                )[0]
                return snapshot.labels["id"][np.argsort(-similarities, kind="stable")].to_list()
            case messages.LineSetQuery(kind="fillers"):
                texts = self.worker.open_session(verb).texts
                return views.serialize_fillers(texts, texts.get_line_indices(query.lines).tolist())
            case messages.LineSetQuery(kind="description") if (
                query.lines and self.resources.can_draft
            ):
                return asdict(self._describe_groups(verb, [query.lines])[0])
            case messages.LineSetQuery(kind="halves"):
                snapshot = self._take_snapshot(verb)
                proposals = split_proposals.propose_splits(
                    snapshot, snapshot.texts.get_line_indices(query.lines)
                )
                return list(map(asdict, proposals))
        raise CpaError(messages.INVALID_REQUEST)

    def wait_for_suggestions(self, verb: str) -> Suggestions:
        """Block until drafting, encoding and fitting are done, and return `verb`'s suggestions."""
        while True:
            change_count = self.worker.change_count
            session = self.worker.open_session(verb)
            if self.worker.is_closed or not self.worker.is_busy(session):
                return self._get_current_suggestions(session)
            self.worker.wait(change_count, _POLL_TIMEOUT_SECONDS)

    def _get_current_suggestions(self, session: VerbSession) -> Suggestions:
        snapshot, cached = self.worker.take_snapshot(session), session.suggestions
        if cached and cached.snapshot.revision == snapshot.revision:
            return cached
        return Suggestions.compute(snapshot)

    def render_entry(
        self, verb: str | None, suffix: str = ".html", has_examples: bool = True
    ) -> str:
        """Render the entry of `verb`, or of all verbs that have patterns if it is None."""
        return exports.render_entries(self._collect_suggestions(verb), suffix, has_examples)

    def export(
        self,
        export_type: str,
        verb: str | None,
        suffix: str,
        directory: Path,
        has_examples: bool = True,
    ) -> Path:
        """Write one of `EXPORTS` into `directory`, for `verb` or all verbs, and return its path.

        Without `has_examples`, an entry or a model holds no line and no name.
        """
        check_choice("export", export_type, EXPORTS)
        check_choice("format", suffix, EXPORTS[export_type])
        path = directory / f"{export_type}{suffix}"
        with progress.progress_listener.set(lambda *_: nullcontext(self._raise_if_stopped)):
            self._write_export(export_type, verb, path, has_examples)
        return path

    def _raise_if_stopped(self, amount: float = 1, detail: str = "") -> None:
        """Abort an export after Ctrl-C. The signature is that of a progress callback."""
        if self.worker.is_closed:
            raise CpaError("cpa was stopped before it could export that.")

    def _write_export(
        self, export_type: str, verb: str | None, path: Path, has_examples: bool
    ) -> None:
        if export_type == "lines":
            all_suggestions = []
            with suppress(CpaError):  # export the labels even if no model can run
                all_suggestions = self._collect_suggestions(verb)
            self._raise_if_stopped()
            writer.write_table(exports.build_lines_table(self.project, verb, all_suggestions), path)
        elif export_type == "patterns":
            writer.write_table(exports.build_lexicon_table(self.project, verb), path)
        elif export_type == "entry":
            path.write_text(self.render_entry(verb, path.suffix, has_examples), encoding="utf-8")
        else:
            exports.build_model(self.resources, self._collect_suggestions(verb), has_examples).save(
                path, force=True
            )

    def _collect_suggestions(self, verb: str | None) -> list[Suggestions]:
        """Return suggestions for `verb` or all verbs. Those of an open verb match its page."""
        if verb is not None:
            return [self._get_current_suggestions(self.worker.open_session(verb))]
        all_suggestions = []
        verbs = self.project.list_verbs()
        for lemma in verbs:
            self._raise_if_stopped()
            if len(verbs) == 1 or self.worker.is_open(lemma):
                suggestions = self._get_current_suggestions(self.worker.open_session(lemma))
                if len(suggestions.snapshot.patterns):
                    all_suggestions.append(suggestions)
                continue
            with self.project.lock():
                texts = VerbTexts.from_project(self.project, lemma, self.resources)
                texts.encoded_count = len(texts.table)  # the fit encodes them on demand
                snapshot = Snapshot.from_project(self.project, lemma, texts)
            if len(snapshot.patterns):
                all_suggestions.append(Suggestions.compute(snapshot))
        return all_suggestions

    def _take_snapshot(self, verb: str) -> Snapshot:
        return self.worker.take_snapshot(self.worker.open_session(verb))

    def _describe_groups(self, verb: str, groups: list[list[int]]) -> list[drafts.Description]:
        snapshot = self._take_snapshot(verb)
        return drafts.describe_groups(
            self.resources,
            snapshot.dataset,
            [snapshot.texts.get_line_indices(line_ids) for line_ids in groups],
        )

    def _require_corpus(self) -> Corpus:
        if self.resources.corpus is None:
            raise CpaError("This project has no corpus to draw from. Start it with --corpus.")
        return self.resources.corpus
