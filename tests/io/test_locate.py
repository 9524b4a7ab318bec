import cpa
import polars as pl
import pytest
from cpa import read_concordance
from cpa.text import inflections
from cpa.text.tagger import Tagger
from support import make_lines_table, raises_cpa_error, read_located_rows, run_cli_ok


def infer_verbs(*texts, verb=None, known_verbs=(), **options):
    table = make_lines_table(*((None, text) for text in texts), verb=verb)
    return (
        read_concordance(table, **options)
        .locate_nodes(Tagger(), known_verbs)[0]
        .table["verb"]
        .to_list()
    )


@pytest.mark.parametrize(
    ("nodes", "verb"),
    [
        ("find found finding", "find"),
        ("found founded", "found"),
        ("saw see", "see"),
        ("Installed", "install"),
        ("fulfil fulfilled fulfill fulfills", "fulfill"),
        ("realise realized realizing", "realize"),
        ("gutted guts", "gut"),
        ("focussed focused", "focus"),
        ("texted", "text"),
        ("vlogged vlogs vlogging", "vlog"),
        ("singing sang", "sing"),
        ("re-fired re-fires", "re-fire"),
    ],
)
def test_locate_maps_inflections_to_one_lemma(nodes, verb):
    assert set(infer_verbs(*(f"They *{node}* it" for node in nodes.split()))) == {verb}


def test_locate_disambiguates_lemmas_by_pos_tag():
    texts = [
        "They *find* it",
        "He *founded* it",
        "She *found* her keys",
        "They will *found* a firm",
    ]
    assert infer_verbs(*texts) == ["find", "found", "find", "found"]


@pytest.mark.parametrize(
    ("left", "node", "right"),
    [
        ("She_PRP has_VBZ", "fired_VVN", "them_PNP all_DT"),
        ("She/PRP has/VBZ", "fired/VBN", "them/PRP all/DT"),
        ("She has", "<<< fired >>>", "them all"),
        ("She has", "&lt;&lt;&lt; fired &gt;&gt;&gt;", "them all"),
        ("She has", "<b>fired</b>", "them all"),
        ("She has", "[fired]", "them all"),
        ("She has", "\ufb01\xadred", "them all"),
        ("She", "has fired", "them all"),
        ("She has", "fired them all", ""),
    ],
)
def test_locate_reduces_marked_or_multiword_hit_to_verb(left, node, right):
    table = pl.DataFrame({"left": [left], "node": node, "right": right})
    assert read_located_rows(table) == [("fire", None, "She has", "fired", "them all")]


def test_locate_prefers_query_verb_in_multi_verb_hit():
    texts = ["We *let her carry* it", "Do *let him drive* it", "To *permit them to carry* it"]
    assert infer_verbs(*texts, "It *permits people* in") == ["let", "let", "permit", "permit"]


def test_locate_selects_auxiliary_only_if_sole_verb_in_other_rows():
    assert set(infer_verbs("We *have lunch* now", "I *had a* nap", "He *has the* key")) == {"have"}
    assert set(infer_verbs("He *got fired* today", "She *gets fired* too")) == {"fire"}


def test_locate_requires_particle_of_phrasal_verb():
    texts = ["He *gave up* at last", "He *gave* it all up", "He *gave* her a book"]
    table = make_lines_table(*((None, text) for text in texts), verb=None)
    assert read_concordance(table, verb="give up").reading.set_aside["row"].to_list() == [3]
    table = pl.DataFrame({"sentence": ["He gave a talk and gave up.", "He gave in."]})
    assert read_located_rows(table, verb="give up") == [
        ("give up", None, "He gave a talk and", "gave", "up.")
    ]


def test_read_concordance_warns_about_mismatched_nodes_and_unknown_verbs():
    table = pl.concat(
        [
            make_lines_table((None, "He *ran* it")),
            make_lines_table((None, "In *the* end"), verb=None),
        ]
    )
    mismatch_warning, unknown_verb_warning = read_concordance(table).reading.warnings
    assert mismatch_warning.endswith(": 'ran' for 'fire'.") and unknown_verb_warning.endswith(
        ": the."
    )


def test_locate_lemmatizes_verb_unless_nodes_imply_base_form():
    verb_texts = [("fired", "He *fires* it"), ("saw", "He *sawed* it"), ("Got out", "He *got* out")]
    table = pl.concat(make_lines_table((None, text), verb=verb) for verb, text in verb_texts)
    assert [row[0] for row in read_located_rows(table)] == ["fire", "saw", "get out"]


def test_locate_prefers_known_phrase_or_spelling():
    texts = ["He *took off* his coat", "He *took* off", "He *took* it", "He *realised* it"]
    actual = infer_verbs(*texts, known_verbs=["take", "take off", "realize"])
    assert actual == ["take off", "take off", "take", "realize"]


def test_read_concordance_verb_option_selects_matching_and_unknown_nodes():
    texts = ["He *went* off", "He is *gonna* win", "He *came* in"]
    assert infer_verbs(*texts, verb=None) == ["go", "gonna", "come"]
    table = make_lines_table(*((None, text) for text in texts), verb=None)
    import_report = read_concordance(table, verb="goes").reading
    assert (import_report.verbs, import_report.set_aside["row"].to_list()) == ({"go": 2}, [3])
    with raises_cpa_error("has no verb 'sing'. It has: fire"):
        read_located_rows(make_lines_table((None, "He *fired* it")), verb="sing")


@pytest.mark.parametrize(
    ("sentence", "hint", "left"),
    [
        ("She drew a cat, and <coll>drew</coll> a dog", None, "She drew a cat, and"),
        ("She drew a cat, and\xa0drew\xa0a dog", None, "She drew a cat, and"),
        ("She drew a cat, and **drew** a dog", None, "She drew a cat, and"),
        ("After the draw she drew a dog", None, "After the draw she"),
        ("She draws cats, and drew a dog", "Drew", "She draws cats, and"),
        ("She drew a cat, and drew a dog", "5", "She drew a cat, and"),
        ("A hand-drawn map drew a dog", None, "A hand-drawn map"),
    ],
)
def test_locate_selects_occurrence_by_markup_or_hint(sentence, hint, left):
    table = pl.DataFrame({"sentence": [sentence], "at": pl.Series([hint], dtype=pl.String)})
    actual = read_located_rows(table, verb="draw", columns={"node": "at"})
    assert actual == [("draw", None, left, "drew", "a dog")]


@pytest.mark.parametrize("indices", [[1, 2], [2, 3], [3, 10]])
def test_locate_infers_index_base_and_unit_from_other_rows(indices):
    table = pl.DataFrame({"sentence": ["He drew it", "Draw, and draw it"], "verb_idx": indices})
    assert read_located_rows(table, verb="draw")[1][2:] == ("Draw, and", "draw", "it")


def test_skipped_rows_keep_position_and_report_reason(lines, model, vectors):
    sentence = pl.concat_str("left", "node", "right", separator=" ")
    valid_rows = lines.filter(verb="fire").select("pattern", sentence=sentence)
    invalid_rows = pl.DataFrame(
        {"pattern": ["1", None, None], "sentence": ["I fired, he fired", "No.", None]}
    )
    table = pl.concat([valid_rows[:2], invalid_rows, valid_rows[2:]])
    result = cpa.finish(table, verb="fire", vectors=vectors)
    assert result.labelled == len(valid_rows)
    assert result.reading.set_aside["row"].to_list() == [3, 4, 5]
    for predictions in (result.table, model.predict(table, verb="fire", explain=True)):
        assert predictions.select(table.columns).equals(table)
        assert predictions["predicted"].is_null().arg_true().to_list() == [2, 3, 4]
        assert "more than once" in predictions["why_abstained"][2]
        assert "no form of the verb" in predictions["why_abstained"][3]
    assert model.predict(invalid_rows, verb="fire", explain=True)["predicted"].count() == 0
    assert cpa.evaluate(table, verbs="fire", methods="frequent").left_out["set aside"] == 3
    assert len(cpa.audit(table, verb="fire", vectors=vectors).lines) == len(valid_rows)
    with raises_cpa_error("does not say which verb.*Give --verb"):
        cpa.finish(table)


@pytest.mark.parametrize("command", ["fit -o model", "eval --min-lines 1", "audit", "tag"])
def test_commands_print_import_report_first(command, vectors_file):
    rows = [("1", "He *fired* it"), ("1.f", "It *fired* me up"), ("2", "We *fired* him")]
    rows += [("2", "You *fire* her"), ("NA", "*fired*"), ("2", "No ** node")]
    cpa.write_table(make_lines_table(*rows).drop("verb").rename({"pattern": "Sense"}), "a.xlsx")
    stderr = run_cli_ok(*command.split(), "a.xlsx", "--vectors", vectors_file).stderr
    assert stderr.splitlines()[:4] == [
        "Read 6 rows of a.xlsx, sheet lines, with pattern=Sense, left, node, right.",
        "1 verb: fire (5). 2 patterns: 1 (2), 2 (2). Exploitations among them: 1. Unlabelled: 1.",
        "Set aside 1 row. Row 7: its node is not a word.",
        "Warning: a.xlsx, row 6: no words stand around the verb, so any prediction is a guess.",
    ]


def test_tag_finds_known_verb_in_any_inflection_or_spelling():
    table = pl.concat(
        make_lines_table(("1", "He *does* it"), verb=verb)
        for verb in ("install", "realize", "text", "found")
    )
    text = "She installed it, realised why, and texted me. I found it."
    assert cpa.Model.fit(table).tag(text)["verb"].to_list() == ["install", "realize", "text"]


def test_inflections_lemmatize_back_to_their_verb():
    verbs = ["fire", "install", "realize", "vlog", "text", "lay"]
    for form, verb in inflections.map_forms_to_verbs(verbs).items():
        assert inflections.normalize_spelling(verb) in map(
            inflections.normalize_spelling, inflections.get_verb_lemmas(form)
        )
