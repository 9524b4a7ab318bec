"""Updates the open verbs' suggestions on one thread, and encodes and drafts on another."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from cpa._core import CpaError
from cpa.project.database import ClientState, Project
from cpa.utils.progress import log
from cpa.workbench.drafts import Draft
from cpa.workbench.resources import Resources
from cpa.workbench.snapshot import Snapshot, VerbTexts
from cpa.workbench.suggestions import Suggestions

_ENCODING_BATCH_SIZE = 256
_MAX_LINES_TO_AWAIT = 400
"""With at most this many new lines, suggestions wait for the encoder, which would change them."""
_IDLE_TIMEOUT_SECONDS = 30
_MAX_CACHED_VERBS = 4
_NICENESS = 15


@dataclass(eq=False)
class VerbSession:
    """The cached lines, suggestions and task status of a verb that a page has opened."""

    lemma: str
    texts: VerbTexts
    new_line_count: int
    suggestions: Suggestions | None = None
    suggestions_version: int = 0
    """Incremented whenever `suggestions` is replaced."""
    attempted_state: object = None
    """The state key of the last attempt to compute suggestions, whether or not it succeeded."""
    is_draft_requested: bool = False
    can_encode: bool = True
    errors: dict[str, str] = field(default_factory=dict)
    last_access_time: float = 0

    @property
    def is_encoding(self) -> bool:
        return self.can_encode and not self.texts.is_encoded


class BackgroundWorker:
    def __init__(self, project: Project, resources: Resources) -> None:
        self.project = project
        self.resources = resources
        self._condition = threading.Condition()
        self.change_count = 0
        self.is_closed = False
        self._sessions: dict[str, VerbSession] = {}
        self._threads = [
            threading.Thread(target=self._run_jobs, args=[self._update_suggestions], daemon=True),
            threading.Thread(
                target=self._run_low_priority, args=[self._encode_or_draft], daemon=True
            ),
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Tell the threads to exit, and wake all callers of `wait`."""
        self.is_closed = True
        self.notify()

    def close(self) -> None:
        self.stop()
        for thread in self._threads:
            thread.join()
        self._sessions.clear()

    def notify(self) -> None:
        with self._condition:
            self.change_count += 1
            self._condition.notify_all()

    def wait(self, last_count: int, timeout: float | None = None) -> None:
        """Block until `change_count` differs from `last_count`, a stop, or `timeout` seconds."""
        with self._condition:
            self._condition.wait_for(
                lambda: self.change_count != last_count or self.is_closed, timeout
            )

    def open_session(self, verb: str) -> VerbSession:
        """Return the up-to-date session of `verb`, and mark it active for the threads."""
        with self.project.lock():
            session = self._sessions.pop(verb, None)
            should_notify = (
                session is None
                or time.monotonic() - session.last_access_time > _IDLE_TIMEOUT_SECONDS
            )
            if session is None or session.texts.revision != self.project.text_revisions[verb]:
                texts = VerbTexts.from_project(self.project, verb, self.resources)
                session = session or VerbSession(verb, texts, 0)
                session.new_line_count = len(texts.table) - session.texts.encoded_count
                session.texts = texts
                session.is_draft_requested |= self._needs_first_draft(verb)
                should_notify = True
            session.last_access_time = time.monotonic()
            self._sessions[verb] = session
            for older_session in list(self._sessions.values())[:-_MAX_CACHED_VERBS]:
                if not self._is_active(older_session):
                    del self._sessions[older_session.lemma]
        if should_notify:
            self.notify()
        return session

    def take_snapshot(self, session: VerbSession) -> Snapshot:
        with self.project.lock():
            if session.texts.revision != self.project.text_revisions[session.lemma]:
                session = self.open_session(session.lemma)
            return Snapshot.from_project(self.project, session.lemma, session.texts)

    def is_open(self, verb: str) -> bool:
        return verb in self._sessions

    def is_busy(self, session: VerbSession) -> bool:
        return (
            session.is_draft_requested
            or session.is_encoding
            or session.attempted_state != self._get_state_key(session)
        )

    def _needs_first_draft(self, verb: str) -> bool:
        labels = self.project.select_lines(verb, "pattern")["pattern"]
        is_new = (
            len(labels) > 0
            and not labels.count()
            and not self.project.get_setting(f"drafted {verb}")
        )
        return self.resources.can_draft and is_new

    def _is_active(self, session: VerbSession) -> bool:
        return time.monotonic() - session.last_access_time < _IDLE_TIMEOUT_SECONDS

    def _get_state_key(self, session: VerbSession) -> object:
        return self.project.verb_revisions[session.lemma], session.texts.is_encoded

    def _run_jobs(self, job: Callable[[VerbSession], bool]) -> None:
        """Run `job` on active sessions, most recent first. It returns whether it did any work."""
        while not self.is_closed:
            last_count = self.change_count
            newest_first = [*self._sessions.values()][::-1]
            if any(job(session) for session in filter(self._is_active, newest_first)):
                self.notify()
            else:
                self.wait(last_count)

    def _run_low_priority(self, job: Callable[[VerbSession], bool]) -> None:
        """Run `job` at low priority on Linux, the only system where `nice` is per thread."""
        if sys.platform == "linux":
            os.nice(_NICENESS)
        self._run_jobs(job)

    def _update_suggestions(self, session: VerbSession) -> bool:
        state_key = self._get_state_key(session)
        if session.attempted_state == state_key or (
            session.is_encoding and session.new_line_count <= _MAX_LINES_TO_AWAIT
        ):
            return False

        def compute() -> None:
            suggestions = Suggestions.compute(self.take_snapshot(session))
            _ = suggestions.snapshot.texts.collocates  # fill the cache off the request threads
            session.suggestions = suggestions
            session.suggestions_version += 1

        self._try_task(session, "suggest patterns", compute)
        session.attempted_state = state_key
        return True

    def _encode_or_draft(self, session: VerbSession) -> bool:
        if session.is_draft_requested:
            has_failed = not self._try_task(session, "draft", lambda: self._apply_draft(session))
            session.is_draft_requested &= not has_failed
        elif session.is_encoding:
            session.can_encode = self._try_task(
                session, "use the encoder", lambda: self._encode(session.texts)
            )
        else:
            return False
        return True

    def _encode(self, texts: VerbTexts) -> None:
        batch = texts.dataset[texts.encoded_count : texts.encoded_count + _ENCODING_BATCH_SIZE]
        self.resources.build_extractor(batch, is_encoded=True).precompute_embeddings(batch)
        if texts.encoded_count + len(batch) == len(texts.table):
            # Cache the dense features on this thread, so that no refit waits for them.
            self.resources.build_extractor(texts.dataset, is_encoded=True).cache_dense_features(
                texts.dataset
            )
        texts.encoded_count += len(batch)

    def _apply_draft(self, session: VerbSession) -> None:
        """Draft and apply patterns. If the user changed them meanwhile, the request stays set."""
        draft = Draft.from_snapshot(self.take_snapshot(session))
        with self.project.lock():
            if draft.patterns.equals(self.project.select_patterns(session.lemma)):
                with self.project.begin_change(
                    session.lemma, ClientState("cpa", self.project.revision)
                ) as change_set:
                    draft.apply(change_set)
                    self.project.set_setting(f"drafted {session.lemma}", "yes")
                session.is_draft_requested = False

    def _try_task(self, session: VerbSession, task: str, action: Callable[[], None]) -> bool:
        """Return whether `action` succeeded. Record any error for the page, and don't raise."""
        try:
            action()
        except Exception as error:
            reason = str(error) if isinstance(error, CpaError) else f"{error!r}."
            session.errors[task] = f"cpa could not {task}. {reason}"
            if not self.is_closed:
                log.warning(session.errors[task])
            return False
        with suppress(KeyError):
            del session.errors[task]
        return True
