"""Terminal rendering of dictionary entries."""

import polars as pl
from rich.padding import Padding
from rich.text import Text

from cpa.data import notation
from cpa.entries.entry_view import ExampleView, PatternView, build_entry_views
from cpa.report.terminal import make_safe_text, print_section

_STYLE_BY_PART_TYPE = {"type": "green", "set": "magenta", "cue": "dim", "text": ""}


def highlight_notation(text: str | None) -> Text:
    """Return the pattern notation `text` with syntax highlighting."""
    return Text.assemble(
        *(
            make_safe_text(part, _STYLE_BY_PART_TYPE[part_type])
            for part_type, part in notation.iter_segments(text or "")
        )
    )


def indent_text(text: Text, indent_width: int = 4) -> Padding:
    return Padding(text, (0, 0, 0, indent_width), expand=False)


def print_entries(entries: pl.DataFrame) -> None:
    for entry_view in build_entry_views(entries):
        print_section(
            Text.assemble(
                make_safe_text(entry_view.verb, "bold underline"), "  ", entry_view.summary
            )
        )
        for pattern in entry_view.patterns:
            _print_pattern(pattern)


def _print_pattern(pattern: PatternView) -> None:
    header = Text.assemble(
        make_safe_text(pattern.label, "bold cyan"),
        f"  {pattern.share_in_words}  ",
        highlight_notation(pattern.notation),
    )
    if pattern.drafted:
        header.append(f"  ‹{pattern.draft_note}›", "yellow")
    parts = [Text.assemble(highlight_notation(pattern.implicature), style="italic")] * bool(
        pattern.implicature
    )
    parts += [
        Text.assemble((f"{slot_name:<11} ", "dim"), make_safe_text(", ".join(fillers)))
        for slot_name, fillers in pattern.slots
    ]
    parts += map(_format_example, [*pattern.examples, *pattern.exploitations])
    print_section(header, *map(indent_text, parts))


def _format_example(example: ExampleView) -> Text:
    prefix = f"Exploitation {example.exploitation}: " if example.exploitation else "• "
    return Text.assemble(
        make_safe_text(prefix, "dim"),
        make_safe_text(example.before),
        make_safe_text(example.node, "bold yellow"),
        make_safe_text(example.after),
        make_safe_text(f" ({example.source})" if example.source else "", "dim"),
    )
