"""Extracts WordNet, SemCor and raw English text from NLTK's data archive, in one pass."""

import html
import re
import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from cpa.utils.bzip2 import open_bzip2
from cpa.utils.progress import track_progress

_CORPORA_PREFIX = "lib/nltk_data/corpora/"
_SOURCE_PATH_REGEX = (
    r"wordnet/(data\.(verb|noun)|index\.sense|LICENSE)|semcor/(\w+/tagfiles/.*\.xml|LICENSE)"
)


def _unwrap_lines(text: str) -> str:
    return re.sub(r"(?<=\S)[ \r]*\n(?=[ \t]*\S)", " ", text)


def _extract_sentences(lexical_unit_xml: str) -> str:
    return html.unescape("\n".join(re.findall("<text>(.*?)</text>", lexical_unit_xml)))


_PREPROCESSORS: dict[str, Callable[[str], str]] = {
    r"framenet_v17/lu/lu\d+\.xml": _extract_sentences,
    r"gutenberg/.*\.txt|movie_reviews/.../.*\.txt": _unwrap_lines,
    r"(abc|state_union|inaugural|webtext)/.*\.txt|europarl_raw/english/.*\.en": str,
    r"brown/c[a-r]\d\d": lambda text: re.sub(r"/\S+", "", text),
    r"masc_tagged/(written|spoken)/.*\.txt": lambda text: re.sub(r"_\S+", "", text),
    r"wordnet/data\.\w+": lambda text: "\n".join(
        f"{word.replace('_', ' ')}: {gloss}"
        for word, gloss in re.findall(r"(?m)^\d+ \d+ \w \w+ ([^ (]+).*? \| (.*)", text)
    ),
}


def extract_corpora(archive: Path, output_directory: Path, include_text: bool) -> None:
    """Write `sources/wordnet`, `sources/semcor` and `prose/prose.txt` in `output_directory`.

    Only a member's corpus and file name form its output path, which prevents path traversal.
    """
    shutil.rmtree(output_directory, ignore_errors=True)
    for subdirectory in ("sources/wordnet", "sources/semcor", "prose"):
        (output_directory / subdirectory).mkdir(parents=True)
    seen_lines: set[str] = set()
    with (
        open_bzip2(archive) as stream,
        tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as members,
        (output_directory / "prose" / "prose.txt").open("w", encoding="utf-8") as text_file,
        track_progress("Unpacking"),
    ):
        for member in members:
            name = member.name.removeprefix(_CORPORA_PREFIX)
            preprocessors = (
                preprocess
                for path_regex, preprocess in _PREPROCESSORS.items()
                if re.fullmatch(path_regex, name)
            )
            preprocess = next(preprocessors, None) if include_text else None
            is_source = re.fullmatch(_SOURCE_PATH_REGEX, name)
            is_required = (preprocess or is_source) and member.isfile()
            if not (is_required and (file := members.extractfile(member))):
                continue
            content = file.read()
            if is_source:
                path = PurePosixPath(name)
                (output_directory / "sources" / path.parts[0] / path.name).write_bytes(content)
            # FrameNet repeats a sentence for each word that is annotated in it.
            text = (
                preprocess(content.decode(errors="ignore").replace("\0", "")) if preprocess else ""
            )
            for line in text.splitlines():
                if line not in seen_lines:
                    seen_lines.add(line)
                    text_file.write(line + "\n")
