"""What the page sends. pydantic validates each request, and `kind` selects its class."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from cpa._core import CpaError

INVALID_REQUEST = "cpa does not understand what the page sent. Reload the page."
type Index = Annotated[int, Field(ge=0, lt=2**62)]
"""A line's id or a position, which must fit in SQLite's integers."""


class Message(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)


class _PatternTexts(Message):
    notation: str | None = None
    implicature: str | None = None

    @property
    def texts(self) -> dict[str, str | None]:
        return {"notation": self.notation, "implicature": self.implicature}


class _LinePatterns(Message):
    lines: list[Index]
    patterns: list[str]
    """The pattern that the page showed for each of `lines`."""

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(self.lines) != len(self.patterns):
            raise ValueError("lines and patterns must be equally long")
        return self

    @property
    def patterns_by_line(self) -> dict[int, str]:
        return dict(zip(self.lines, self.patterns, strict=True))


class LabelLines(Message):
    kind: Literal["label"]
    lines: list[Index]
    pattern: str | None
    mark: str | None = None


class AcceptSuggestions(_LinePatterns):
    kind: Literal["accept"]


class MarkExploitations(_LinePatterns):
    kind: Literal["exploit"]
    on: bool


class RemoveLines(Message):
    kind: Literal["remove"]
    lines: list[Index]


class CreatePattern(_PatternTexts):
    kind: Literal["create"]
    lines: list[Index]
    name: str | None = None


class DescribePattern(_PatternTexts):
    kind: Literal["describe"]
    pattern: str
    name: str


class MovePattern(Message):
    kind: Literal["move"]
    pattern: str
    index: Index = Field(alias="place")


class MergePatterns(Message):
    kind: Literal["merge"]
    pattern: str
    into: str


class DeletePattern(Message):
    kind: Literal["delete"]
    pattern: str


class RenumberPatterns(Message):
    kind: Literal["renumber"]


class SplitPattern(Message):
    kind: Literal["split"]
    pattern: str
    halves: list[list[Index]] = Field(min_length=2, max_length=2)


class StepHistory(Message):
    kind: Literal["undo", "redo"]


class DraftPatterns(Message):
    kind: Literal["draft"]


class DrawLines(Message):
    kind: Literal["draw"]
    like: Index | None = None
    """The line whose neighbours to retrieve, or None for a random sample."""


class LineQuery(Message):
    kind: Literal["context", "likeness"]
    line: Index


class LineSetQuery(Message):
    kind: Literal["fillers", "description", "halves"]
    lines: list[Index]


type ProjectCommand = (
    LabelLines
    | AcceptSuggestions
    | MarkExploitations
    | RemoveLines
    | CreatePattern
    | DescribePattern
    | MovePattern
    | MergePatterns
    | DeletePattern
    | RenumberPatterns
)
"""The commands that need only the project, and no model or corpus."""
type Command = ProjectCommand | SplitPattern | StepHistory | DraftPatterns | DrawLines
type Query = LineQuery | LineSetQuery


class QueryEnvelope(Message):
    """The fields that a request has beside those of its query."""

    verb: str


class CommandEnvelope(QueryEnvelope):
    tab: str
    base_revision: int = Field(alias="seen")


class UpdatesRequest(Message):
    verb: str | None
    known_versions: dict[str, int | str] = Field(alias="known")


class ExportRequest(Message):
    verb: str | None
    export_type: str = Field(alias="what")
    suffix: str
    has_examples: bool = Field(True, alias="examples")


COMMAND = TypeAdapter[Command](Annotated[Command, Field(discriminator="kind")])
QUERY = TypeAdapter[Query](Annotated[Query, Field(discriminator="kind")])
COMMAND_ENVELOPE = TypeAdapter(CommandEnvelope)
QUERY_ENVELOPE = TypeAdapter(QueryEnvelope)
UPDATES_REQUEST = TypeAdapter(UpdatesRequest)
EXPORT_REQUEST = TypeAdapter(ExportRequest)


def parse_message[Parsed](adapter: TypeAdapter[Parsed], body: str | bytes) -> Parsed:
    """Return the JSON `body` as the type of `adapter`, or raise `CpaError`."""
    try:
        return adapter.validate_json(body)
    except ValidationError as error:
        raise CpaError(INVALID_REQUEST) from error
