"""A small sample: four verbs, with patterns and lines that a language model wrote and labelled."""

from pathlib import Path

from cpa.utils.files import check_replaceable, write_user_output

_DIRECTORY = Path(__file__).parent
LINES, PATTERNS, TEXT = (_DIRECTORY / name for name in ("lines.tsv", "patterns.tsv", "text.txt"))
NEW_SENTENCES = [
    "The guard fired two shots at the van, so the bank fired him.",
    "They planted the slope with vines.",
    "She runs a small hotel, and last year she launched a campaign against the new road.",
]


def write_templates(output_directory: Path) -> list[Path]:
    """Copy the sample's files to `output_directory`, and return the new paths."""
    sources_by_target = {
        output_directory / source.name: source for source in (LINES, PATTERNS, TEXT)
    }
    for target in sources_by_target:
        check_replaceable(target)
    for target, source in sources_by_target.items():
        with write_user_output(target) as temporary_path:
            temporary_path.write_bytes(source.read_bytes())
    return list(sources_by_target)
