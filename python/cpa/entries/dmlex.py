"""Entries in DMLex 1.0, the OASIS data model for dictionaries, as JSON and as XML.

A pattern is a sense, and its implicature and notation are definitions. Its label, share and
collocates do not explain its meaning, so they are labels of their own types.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from cpa.entries.entry_view import EntryView, ExampleView, PatternView

type Json = dict[str, Any]

_NAMESPACE = "http://docs.oasis-open.org/lexidma/ns/dmlex-1.0"
_DEFINITION_TYPES = {
    "implicature": "What the pattern means",
    "notation": "The pattern, in the notation of Corpus Pattern Analysis",
}
_LABEL_TYPES = {
    "pattern": "The number or name of the pattern",
    "share": "The pattern's share of the verb's uses, with any 95% interval",
    "collocates": "Typical words in one slot of the pattern",
    "status": "A part that a program wrote, and that no person has checked",
    "usage": "How an example relates to its pattern",
    "credits": "The sources of the entry's text",
}
_STATUS_DESCRIPTIONS = {
    "lines": "A program chose lines of this pattern",
    "notation": "A program wrote the notation",
    "implicature": "A program chose the implicature, from WordNet 3.0",
}
_SPACE_OR_CONTROL = re.compile(r"[\s\x00-\x1f\ufffe\uffff]+")
"""DMLex's strings are normalized, and XML cannot hold control characters."""


@dataclass
class _ResourceBuilder:
    label_tags: dict[str, Json] = field(default_factory=dict)

    def declare_label(self, tag: str, label_type: str, description: str | None = None) -> str:
        """Add `tag` to the resource's inventory of labels, and return it."""
        tag = _normalize_whitespace(tag)
        description = _normalize_whitespace(description or _LABEL_TYPES[label_type])
        self.label_tags[tag] = {"tag": tag, "typeTag": label_type, "description": description}
        return tag

    def build_entry(self, entry_id: str, entry_view: EntryView, credits: str) -> Json:
        return {
            "id": entry_id,
            "headword": _normalize_whitespace(entry_view.verb),
            "partsOfSpeech": ["verb"],
            "labels": [self.declare_label("credits", "credits", credits)] if credits else [],
            "senses": [
                self.build_sense(f"{entry_id}-{number}", pattern)
                for number, pattern in enumerate(entry_view.patterns, 1)
            ],
        }

    def build_sense(self, sense_id: str, pattern: PatternView) -> Json:
        labels = [
            self.declare_label(f"pattern {pattern.label}", "pattern"),
            self.declare_label(f"share {pattern.share_in_words}", "share"),
            *(
                self.declare_label(f"{slot}: {', '.join(words)}", "collocates")
                for slot, words in pattern.slots
            ),
            *(
                self.declare_label(f"drafted-{part}", "status", _STATUS_DESCRIPTIONS[part])
                for part in pattern.drafted
            ),
        ]
        texts = {"implicature": pattern.implicature, "notation": pattern.notation}
        definitions = [
            {"text": _normalize_whitespace(text), "definitionType": definition_type}
            for definition_type, text in texts.items()
            if text
        ]
        examples = map(self.build_example, [*pattern.examples, *pattern.exploitations])
        return {
            "id": sense_id,
            "labels": list(dict.fromkeys(labels)),
            "definitions": _merge_equal_texts(definitions),
            "examples": _merge_equal_texts(list(examples)),
        }

    def build_example(self, example: ExampleView) -> Json:
        before = _SPACE_OR_CONTROL.sub(" ", example.before).lstrip()
        node, after = (
            _normalize_whitespace(example.node),
            _SPACE_OR_CONTROL.sub(" ", example.after).rstrip(),
        )
        result: Json = {
            "text": before + node + after,
            "headwordMarkers": [{"startIndex": len(before), "endIndex": len(before + node)}],
        }
        if example.source:
            result["sourceElaboration"] = _normalize_whitespace(example.source)
        if example.exploitation:
            description = "A creative use of the pattern"
            result["labels"] = [self.declare_label("exploitation", "usage", description)]
        return result


def build_resource(title: str, entry_views: Sequence[EntryView], credits: str) -> Json:
    """Return a `lexicographicResource` in DMLex's JSON serialization."""
    builder = _ResourceBuilder()
    entries = [
        builder.build_entry(f"verb-{number}", entry_view, credits)
        for number, entry_view in enumerate(entry_views, 1)
    ]
    return {
        "title": _normalize_whitespace(title),
        "langCode": "en",
        "entries": entries,
        "definitionTypeTags": _list_tags(_DEFINITION_TYPES),
        "labelTags": list(builder.label_tags.values()),
        "labelTypeTags": _list_tags(_LABEL_TYPES),
        "partOfSpeechTags": _list_tags({"verb": "Verb"}),
    }


def render_json(title: str, entry_views: Sequence[EntryView], credits: str) -> str:
    return (
        json.dumps(build_resource(title, entry_views, credits), ensure_ascii=False, indent=1) + "\n"
    )


def render_xml(title: str, entry_views: Sequence[EntryView], credits: str) -> str:
    resource = build_resource(title, entry_views, credits)
    root = Element(
        "lexicographicResource", _select_fields(resource, "title", "langCode"), xmlns=_NAMESPACE
    )
    example_texts = []
    for entry in resource["entries"]:
        entry_element = SubElement(root, "entry", id=entry["id"])
        SubElement(entry_element, "headword").text = entry["headword"]
        _add_tags(entry_element, "partOfSpeech", entry["partsOfSpeech"])
        _add_tags(entry_element, "label", entry["labels"])
        for sense in entry["senses"]:
            sense_element = SubElement(entry_element, "sense", id=sense["id"])
            _add_tags(sense_element, "label", sense["labels"])
            for definition in sense["definitions"]:
                element = SubElement(
                    sense_element, "definition", _select_fields(definition, "definitionType")
                )
                SubElement(element, "text").text = definition["text"]
            for example in sense["examples"]:
                element = SubElement(
                    sense_element, "example", _select_fields(example, "sourceElaboration")
                )
                example_texts.append((SubElement(element, "text"), example))
                _add_tags(element, "label", example.get("labels", []))
    for name in ("definitionTypeTag", "labelTag", "labelTypeTag", "partOfSpeechTag"):
        for tag in resource[f"{name}s"]:
            element = SubElement(root, name, _select_fields(tag, "tag", "typeTag"))
            SubElement(element, "description").text = tag["description"]
    # Indenting would add white space to the mixed content of the examples.
    ElementTree.indent(root)
    for element, example in example_texts:
        _fill_marked_text(element, example)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document.decode() + "\n"


def _normalize_whitespace(text: str) -> str:
    return _SPACE_OR_CONTROL.sub(" ", text).strip()


def _list_tags(descriptions: dict[str, str]) -> list[Json]:
    return [{"tag": tag, "description": text} for tag, text in descriptions.items()]


def _merge_equal_texts(items: list[Json]) -> list[Json]:
    """Merge `items` with equal text, which DMLex forbids in a sense, and combine their markers."""
    by_text: dict[str, Json] = {}
    for item in items:
        first = by_text.setdefault(item["text"], item)
        for marker in item.get("headwordMarkers", []):
            if marker not in first["headwordMarkers"]:
                first["headwordMarkers"].append(marker)
                first["headwordMarkers"].sort(key=lambda marker: marker["startIndex"])
    return list(by_text.values())


def _select_fields(item: Json, *names: str) -> dict[str, str]:
    return {name: item[name] for name in names if name in item}


def _add_tags(parent: Element, name: str, tags: Sequence[str]) -> None:
    for tag in tags:
        SubElement(parent, name, {"tag": tag})


def _fill_marked_text(element: Element, example: Json) -> None:
    text, markers = example["text"], example["headwordMarkers"]
    starts = [marker["startIndex"] for marker in markers]
    element.text = text[: starts[0]]
    for marker, next_start in zip(markers, [*starts[1:], len(text)], strict=True):
        headword = SubElement(element, "headwordMarker")
        headword.text = text[marker["startIndex"] : marker["endIndex"]]
        headword.tail = text[marker["endIndex"] : next_start]
