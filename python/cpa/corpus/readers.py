"""Streams each corpus format as blocks of raw text (one paragraph per line) or tagged rows."""

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO

from cpa import _core
from cpa._core import CpaError
from cpa.corpus import shard_metadata
from cpa.utils.delimiter_detection import detect_delimiter
from cpa.utils.files import (
    COMPRESSED_SUFFIXES,
    check_no_nul,
    get_format_suffix,
    open_binary,
    open_text,
)

BLOCK_CHARS = 1 << 16
MAX_PARAGRAPH_CHARS = 1 << 20
"""A longer line is split into several paragraphs."""
_MAX_RECORD_CHARS = 1 << 26
"""The maximum length of a JSON line, a wiki page or a row of a vertical file."""
_MARKUP_BYTES_PER_TEXT_BYTE = 4
_TEXT_COLUMNS = ("text", "content", "body", "sentence")
_TITLE_FIELDS = ("title", "url", "id")
_UNSUPPORTED_SUFFIXES = (".pdf", ".doc", ".docx", ".odt", ".epub", ".zip", ".tar", ".xlsx")
_WIKI_DUMP_PATTERN = r"\s*(<\?xml[^>]*>\s*)?<mediawiki"
type LineReader = Callable[[Path, Iterator[str]], Iterator["TextBlock"]]
type Token = tuple[str, str, str]
type Sentence = list[Token] | str
"""A sentence's (form, tag, lemma) tokens, or the marker line of a new document."""


@dataclass
class TextBlock:
    raw_text: str
    is_tagged: bool = False
    wiki_dump: Path | None = None
    pages: bytes = b""
    """Undecoded XML from `wiki_dump`, used instead of `raw_text`. Decoding would hold the GIL."""
    markers: str = ""
    """The marker lines of the file or document that starts at this block."""

    @property
    def estimated_length(self) -> int:
        """The estimated length of the text after markup removal."""
        return len(self.raw_text) + len(self.pages) // _MARKUP_BYTES_PER_TEXT_BYTE

    def extract_text(self, include_markers: bool = False) -> str:
        """Return the cleaned text. Markup is removed here so that it can run in parallel."""
        try:
            if not self.wiki_dump:
                return self.markers * include_markers + self.raw_text
            title_marker = shard_metadata.MARKER_PREFIX + shard_metadata.DOCUMENT_MARKER
            return self.markers * include_markers + _core.wiki_articles(
                self.pages, title_marker * include_markers
            )
        except CpaError as error:
            title = re.search(b"<title>(.*?)</title>", self.pages)
            location = (
                f" at or soon after the page {title[1].decode(errors='replace')!r}" if title else ""
            )
            raise CpaError(f"{self.wiki_dump}{location}: {error}. Get a fresh copy.") from error


def list_files(path: Path) -> list[Path]:
    """Return `[path]` for a file, or all non-hidden files under a directory, sorted."""
    if not path.is_dir():
        return [path]
    files = (file for file in path.rglob("*") if file.is_file())
    return sorted(
        file
        for file in files
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
    )


def estimate_file_text_bytes(path: Path) -> int:
    """Estimate the bytes of raw text in the file at `path`."""
    is_compressed = (
        path.suffix.lower() in (*COMPRESSED_SUFFIXES, ".parquet") and ".xml" not in path.name
    )
    return path.stat().st_size * (7 if is_compressed else 2) // 2


def read_blocks(
    path: Path, newline: str | None = None, threads: int | None = None
) -> Iterator[TextBlock]:
    """Detect the format of `path` from its suffix and content, and yield its text in blocks."""
    suffix = get_format_suffix(path)
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise CpaError(f"cpa does not read {suffix} files such as {path}. Save its text as .txt.")
    if suffix == ".parquet":
        yield from _read_parquet(path)
        return
    with open_text(path, newline, threads) as file:
        head = check_no_nul(path, file.read(BLOCK_CHARS))
        _check_is_text(path, head)
        if re.match(_WIKI_DUMP_PATTERN, head):
            yield from _read_wikipedia(path, threads)
        elif reader := _LINE_READERS.get(suffix) or _detect_line_reader(head):
            yield from reader(path, _read_lines(path, head, file))
        elif suffix == ".xml":
            raise CpaError(f"{path} is XML, but not a Wikipedia dump. Save its text as .txt.")
        else:
            yield from _read_plain_text(head, file)


def is_corpus_markup(path: Path) -> bool:
    """Return whether `path` is CoNLL-U or vertical text, which could be mistaken for a table."""
    return get_format_suffix(path) in (".conllu", ".vert", ".vrt")


def _check_is_text(path: Path, head: str) -> None:
    """Raise `CpaError` if `head`, the start of `path`, looks like word vectors or a table."""
    if re.match(r"(\d+ \d+\s*\n)?(\S+( -?\d*\.\d+(e-?\d+)?){2,}\s*\n){2}", head):
        raise CpaError(
            f"{path} holds word vectors, not text. Use it with --vectors, or leave it out."
        )
    if get_format_suffix(path) in (".csv", ".tsv") and detect_delimiter(head):
        raise CpaError(
            f"{path} is a table, not running text. Save its text as .txt, or leave it out."
        )


def _detect_line_reader(head: str) -> LineReader | None:
    """Detect WikiExtractor's JSON and `<doc>` formats, whose files have no suffix."""
    if re.match(r'\s*\{\s*"[^"\n]*"\s*:', head):
        return _read_json_lines
    return _read_doc_elements if head.startswith("<doc ") else None


def _read_doc_elements(path: Path, lines: Iterator[str]) -> Iterator[TextBlock]:
    for line in lines:
        if not re.match(r"</?doc\b.*>$", line):
            yield TextBlock(line + "\n")
        elif line.startswith("<doc"):
            yield TextBlock("", markers=_format_element_marker(line))


def _format_element_marker(tag: str) -> str:
    attributes = re.findall(r'(\w+)="([^"]*)"', tag)
    return _format_record_marker({name: html.unescape(value) for name, value in attributes})


def _format_record_marker(fields: dict[str, object]) -> str:
    """Return a document marker with the title in `fields`, less any lone surrogates."""
    title = next((fields[name] for name in _TITLE_FIELDS if fields.get(name)), "")
    return shard_metadata.format_marker(
        shard_metadata.DOCUMENT_MARKER, str(title).encode(errors="ignore").decode()
    )


def read_raw_text(path: Path) -> Iterator[str]:
    """Yield the raw text of `path`. Plain text is unchanged, so character offsets stay valid."""
    for block in read_blocks(path, newline=""):
        if block.is_tagged and block.raw_text:
            yield (
                " ".join(row.partition("\t")[0] for row in block.raw_text.split("\n") if row)
                + "\n\n"
            )
        else:
            yield block.extract_text()


def _read_plain_text(text: str, file: IO[str]) -> Iterator[TextBlock]:
    while text:
        text += file.readline(MAX_PARAGRAPH_CHARS)
        remainder = ""
        is_split = (
            len(text) > MAX_PARAGRAPH_CHARS
            and " " in text[-BLOCK_CHARS:]
            and not text.endswith("\n")
        )
        if is_split:
            text, _, remainder = text.rpartition(" ")
        next_text = remainder + file.read(BLOCK_CHARS)
        # The line feed replaces the space at a split, or separates this file from the next.
        needs_line_feed = is_split or not (next_text or text.endswith("\n"))
        yield TextBlock(text + "\n" if needs_line_feed else text)
        text = next_text


def _read_wikipedia(path: Path, threads: int | None) -> Iterator[TextBlock]:
    remainder = b""
    with open_binary(path, threads) as file:
        while data := file.read(max(16 * BLOCK_CHARS, len(remainder))):
            pages, closing_tag, remainder = (remainder + data).rpartition(b"</page>")
            yield TextBlock("", wiki_dump=path, pages=pages + closing_tag)
            if len(remainder) > _MAX_RECORD_CHARS:
                raise CpaError(
                    f"{path} has a page of over {_MAX_RECORD_CHARS:,} bytes. Get a fresh copy."
                )
    if b"<page>" in remainder:
        raise CpaError(f"{path} ends in the middle of a page. Get a fresh copy.")
    yield TextBlock("", wiki_dump=path, pages=remainder)


def _read_lines(path: Path, head: str, file: IO[str]) -> Iterator[str]:
    head_lines = (head + file.readline(_MAX_RECORD_CHARS)).removesuffix("\n").split("\n")
    remaining_lines = iter(lambda: file.readline(_MAX_RECORD_CHARS), "")
    for line_number, line in enumerate(chain(head_lines, remaining_lines), 1):
        if len(line) >= _MAX_RECORD_CHARS:
            raise CpaError(
                f"{path}, line {line_number}, has over {_MAX_RECORD_CHARS:,} characters. Split it."
            )
        yield line.rstrip("\r\n")


def _find_text_column(location: object, names: Iterable[str]) -> str:
    names_by_lowercase = {name.lower(): name for name in names}
    for name in _TEXT_COLUMNS:
        if name in names_by_lowercase:
            return names_by_lowercase[name]
    raise CpaError(
        f"{location} has no text column, only: {', '.join(names_by_lowercase.values())}. "
        "Name one `text`."
    )


def _read_json_lines(path: Path, lines: Iterator[str]) -> Iterator[TextBlock]:
    for line_number, line in enumerate(lines, 1):
        if line.strip():
            try:
                record = json.loads(line)
                text = (
                    record[_find_text_column(f"{path}, line {line_number},", record.keys())] or ""
                )
                # JSON allows lone surrogates, which UTF-8 cannot encode.
                text = text.encode(errors="ignore").decode()
                yield TextBlock(text + "\n", markers=_format_record_marker(record))
            except (json.JSONDecodeError, AttributeError, RecursionError) as error:
                raise CpaError(
                    f'{path}, line {line_number}, is not like {{"text": "…"}}. Fix or remove it.'
                ) from error


def _read_parquet(path: Path) -> Iterator[TextBlock]:
    import polars as pl

    try:
        with path.open("rb") as file:
            table = pl.scan_parquet(file)
            schema = table.collect_schema()
            text_column = pl.col(_find_text_column(path, schema)).cast(pl.String).alias("text")
            records = table.select(text_column, *(name for name in _TITLE_FIELDS if name in schema))
            for batch in records.collect_batches(chunk_size=1000):
                for record in batch.iter_rows(named=True):
                    text = "" if record["text"] is None else record["text"] + "\n"
                    yield TextBlock(text, markers=_format_record_marker(record))
    except pl.exceptions.PolarsError as error:
        raise CpaError(
            f"{path} is not a readable Parquet file ({error}). Get a fresh copy."
        ) from error


def _read_conllu(path: Path, lines: Iterator[str]) -> Iterator[TextBlock]:
    def parse_sentences() -> Iterator[Sentence]:
        sentence: list[Token] = []
        for line_number, line in enumerate(chain(lines, [""]), 1):
            cells = line.split("\t")
            if not line.strip() or len(sentence) >= BLOCK_CHARS:
                yield sentence
                sentence = []
            if document_match := re.match(r"# ?newdoc(?: id ?= ?(.*))?", line):
                yield shard_metadata.format_marker(
                    shard_metadata.DOCUMENT_MARKER, document_match[1] or ""
                )
            elif cells[0].isdigit() and len(cells) >= 5:
                sentence.append((cells[1], cells[4], cells[1] if cells[2] == "_" else cells[2]))
            elif line.strip() and not re.match(r"#|\d+[-.]\d+\t", line):
                raise CpaError(
                    f"{path}, line {line_number}, is not CoNLL-U, with ten cells between tabs. "
                    "Fix it."
                )

    return _convert_to_blocks(parse_sentences())


def _read_vertical(path: Path, lines: Iterator[str]) -> Iterator[TextBlock]:
    def parse_sentences() -> Iterator[Sentence]:
        sentence: list[Token] = []
        for line in chain(_skip_comments(lines), [""]):
            if (
                not line.strip()
                or re.match(r"</(s|p|doc|text)>", line)
                or len(sentence) >= BLOCK_CHARS
            ):
                yield sentence
                sentence = []
            if re.match(r"<(doc|text)\b", line):
                yield _format_element_marker(line)
            elif line.strip() and not re.fullmatch(r"<[/?!]?\w.*>\s*", line):
                form, tag, lemma, *_ = [*html.unescape(line).split("\t"), "", ""]
                sentence.append((form, tag, re.sub(r"(?<=.)-[a-z]$", "", lemma) or form))

    return _convert_to_blocks(parse_sentences())


def _skip_comments(lines: Iterator[str]) -> Iterator[str]:
    is_in_comment = False
    for line in lines:
        if is_in_comment or line.lstrip().startswith("<!--"):
            is_in_comment = "-->" not in line
        else:
            yield line


def _convert_to_blocks(sentences: Iterator[Sentence]) -> Iterator[TextBlock]:
    """Keep the input's tags if over 99% of sampled words have Penn tags, and else drop them.

    The threshold is high because other tag sets share many tag names with Penn's.
    """
    sentences = filter(None, sentences)
    sample = list(islice(sentences, 500))
    penn_classes = _core.penn_classes()
    tokens = [token for sentence in sample if isinstance(sentence, list) for token in sentence]
    tags = [tag for form, tag, _ in tokens if form.isalpha()]
    is_penn = sum(tag in penn_classes for tag in tags) > 0.99 * len(tags)
    for sentence in chain(sample, sentences):
        if isinstance(sentence, str):
            yield TextBlock("", is_penn, markers=sentence)
        elif is_penn:
            yield TextBlock(
                "".join("\t".join(token) + "\n" for token in sentence) + "\n", is_tagged=True
            )
        else:
            yield TextBlock(" ".join(form for form, _, _ in sentence) + "\n")


_LINE_READERS: dict[str, LineReader] = {
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".json": _read_json_lines,
    ".conllu": _read_conllu,
    ".vert": _read_vertical,
    ".vrt": _read_vertical,
}
