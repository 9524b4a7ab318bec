"""Senseval's lexical samples. Answers are in the XML, or in a `.key` file of the same name."""

from pathlib import Path

from cpa.io.raw_table import LINE_COLUMNS, RawTable, ReadOptions, make_text_table
from cpa.io.readers.sniffing import parse_xml, read_answer_key, read_prefix


def read(path: Path, options: ReadOptions) -> RawTable | None:
    prefix = read_prefix(path)
    if not (prefix.startswith("<") and "<lexelt" in prefix):
        return None
    answers_by_id = read_answer_key(path.with_suffix(".key"), id_column=1)
    answers_by_id |= read_answer_key(path.with_name(path.name + ".key"), id_column=1)
    rows = []
    for lexical_item in parse_xml(path).iter("lexelt"):
        verb, _, word_class = lexical_item.get("item", "").partition(".")
        for instance in lexical_item.iter("instance") if word_class in ("v", "") else []:
            instance_id = instance.get("id")
            head = instance.find("context//head")
            answers = answers_by_id.get(instance_id) or [
                answer.get("senseid", "") for answer in instance.iter("answer")
            ]
            label = "|".join("unassignable" if answer == "U" else answer for answer in answers)
            texts = instance.xpath("context//text()")
            head_index = next(
                (index for index, text in enumerate(texts) if text.getparent() is head), len(texts)
            )
            kwic = [
                " ".join("".join(part).split())
                for part in (
                    texts[:head_index],
                    texts[head_index : head_index + 1],
                    texts[head_index + 1 :],
                )
            ]
            rows.append([instance_id, verb, label or None, *kwic])
    return RawTable(make_text_table(rows, ["id", *LINE_COLUMNS]))
