"""Export of entries as self-contained HTML, Markdown, or DMLex 1.0."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from cpa._core import CpaError
from cpa.corpus.corpus import Corpus
from cpa.data import notation
from cpa.entries import dmlex
from cpa.entries.entry_view import EntryView, PatternView, build_entry_views
from cpa.model.model import Model
from cpa.utils.files import StrPath, check_replaceable, write_user_output
from cpa.utils.permissions import deny_permissions

DRAFT_NOTICE = "What is marked as a draft was written by a program, and no person has checked it."


def write_entries(
    model: Model | StrPath,
    path: StrPath,
    *,
    verb: str | None = None,
    corpus: Corpus | StrPath | None = None,
) -> None:
    """Write a model's dictionary entries to a file.

    Args:
        model: A model, or the path of a saved one.
        path: The file to write. Its suffix selects the format: `.html`, `.md`, or `.json` or
            `.xml` for DMLex.
        verb: The only verb to write. By default, all the model's verbs are written.
        corpus: A prepared corpus, or its path, in which to estimate each pattern's proportion.
    """
    path = Path(path)
    if path.suffix.lower() not in _RENDERERS:
        raise CpaError(f"{path} must end in one of {', '.join(_RENDERERS)}.")
    check_replaceable(path)
    model = model if isinstance(model, Model) else Model.load(model)
    text = render_entries(
        model.build_entries(verb, corpus=corpus), model.credits, path.suffix.lower()
    )
    with deny_permissions(model.denied_bits), write_user_output(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def render_entries(entries: pl.DataFrame, credits: str, suffix: str) -> str:
    """Render `entries` and `credits` in the format that the file suffix `suffix` selects."""
    return _RENDERERS[suffix](list(build_entry_views(entries)), credits)


def _make_title(entry_views: list[EntryView]) -> str:
    return (
        entry_views[0].verb if len(entry_views) == 1 else f"Patterns of {len(entry_views):,} verbs"
    )


def _render_html(entry_views: list[EntryView], credits: str) -> str:
    from jinja2 import Environment, PackageLoader

    environment = Environment(
        loader=PackageLoader("cpa.report", "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("entries.html").render(
        title=_make_title(entry_views),
        articles=entry_views,
        parts=notation.iter_segments,
        notice=DRAFT_NOTICE,
        credits=credits,
    )


def _render_markdown(entry_views: list[EntryView], credits: str) -> str:
    blocks = []
    for entry_view in entry_views:
        blocks += [f"# {_escape_markdown(entry_view.verb)}", entry_view.summary]
        blocks += [f"*{DRAFT_NOTICE}*"] * entry_view.is_draft
        for pattern in entry_view.patterns:
            blocks += _render_markdown_pattern(pattern)
    return "\n\n".join([*blocks, *[_escape_markdown(credits)] * bool(credits)]) + "\n"


def _render_markdown_pattern(pattern: PatternView) -> Iterator[str]:
    yield f"## {_escape_markdown(pattern.label)} {_format_code_span(pattern.notation)}".rstrip()
    details = [f"**{pattern.share_in_words}**", _escape_markdown(pattern.implicature or "")]
    yield " · ".join(filter(None, [*details, pattern.draft_note and f"*{pattern.draft_note}*"]))
    if pattern.slots:
        yield "\n".join(
            f"- *{slot_name}*: {_escape_markdown(', '.join(fillers))}"
            for slot_name, fillers in pattern.slots
        )
    for example in [*pattern.examples, *pattern.exploitations]:
        prefix = (
            f"*Exploitation {_escape_markdown(example.exploitation)}:* "
            if example.exploitation
            else ""
        )
        citation = f" — {_escape_markdown(example.source)}" if example.source else ""
        before, node, after = map(_escape_markdown, (example.before, example.node, example.after))
        yield f"> {prefix}{before}**{node}**{after}{citation}"


def _escape_markdown(text: str) -> str:
    """Escape Markdown syntax in `text`, and collapse its whitespace to single spaces."""
    text = re.sub(r"[\\`*_\[\]<>|~&#$!]", r"\\\g<0>", re.sub(r"\s+", " ", text))
    return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", text)


def _format_code_span(text: str | None) -> str:
    return "`{}`".format(" ".join(text.replace("`", "'").split())) if text else ""


_RENDERERS: dict[str, Callable[[list[EntryView], str], str]] = {
    ".html": _render_html,
    ".md": _render_markdown,
    ".json": lambda entry_views, credits: dmlex.render_json(
        _make_title(entry_views), entry_views, credits
    ),
    ".xml": lambda entry_views, credits: dmlex.render_xml(
        _make_title(entry_views), entry_views, credits
    ),
}
