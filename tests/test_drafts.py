from itertools import product
from pathlib import Path

import cpa
import numpy as np
import polars as pl
import pytest
from cpa import demo
from cpa.data.ontology import load_ontology
from cpa.drafting import batch, clustering, notation_generator
from cpa.drafting.argument_frames import (
    INTRANSITIVE,
    OBJECT,
    ArgumentFrame,
    Filler,
    extract_argument_frames,
)
from cpa.drafting.patterns import PatternSplitter
from cpa.drafting.slots import SlotDescription, describe_slot
from cpa.features.semantic_types import SemanticTypeClassifier
from simulated import remove_labels
from support import HELD_OUT_PATH, make_lines_table, raises_cpa_error, run_cli_error, run_cli_ok

UNIFORM_PRIOR = np.full(len(load_ontology().names), 1 / len(load_ontology().names))


def make_filler(semantic_type, word=None):
    return Filler(
        word, (np.array(load_ontology().names) == semantic_type).astype(float), is_informative=True
    )


def make_fillers(*groups):
    """Each group is (count, type[, word]). Without a word, every filler gets a distinct one."""
    return [
        make_filler(semantic_type, word[0] if word else f"{semantic_type}{index}")
        for count, semantic_type, *word in groups
        for index in range(count)
    ]


def make_frame(subject="Human", direct_object=None, particle=None, **prepositions):
    slots = {"subject": make_filler(subject)} | (
        {OBJECT: make_filler(*direct_object.split())} if direct_object else {}
    )
    preposition_fillers = {
        word: make_filler(semantic_type) for word, semantic_type in prepositions.items()
    }
    return ArgumentFrame(
        OBJECT if direct_object else INTRANSITIVE, particle, slots, preposition_fillers
    )


def test_ontology_has_unique_types_and_ancestor_chains():
    ontology = load_ontology()
    assert len(set(ontology.names)) == len(ontology.names) >= 80
    ancestors = [
        name
        for name in ontology.names
        if ontology.get_subtype_mask(name)[ontology.names.index("Firearm")]
    ]
    assert ancestors == [
        "Anything",
        "Entity",
        "Physical_Object",
        "Inanimate",
        "Artifact",
        "Weapon",
        "Firearm",
    ]


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([(20, "Firearm"), (1, "Food")], SlotDescription(("Firearm",))),
        ([(7, "Firearm"), (7, "Projectile"), (7, "Bomb")], SlotDescription(("Weapon",))),
        (
            [(12, "Human"), (8, "Business_Enterprise")],
            SlotDescription(("Human", "Business_Enterprise")),
        ),
        ([(9, "Surface", "surface"), (1, "Food")], SlotDescription((), ("surface",))),
        ([(12, "Projectile"), (8, "Action", "shot")], SlotDescription(("Projectile",), ("shot",))),
        ([], SlotDescription(("Anything",))),
    ],
)
def test_slot_uses_most_specific_types_covering_fillers(groups, expected):
    assert describe_slot(make_fillers(*groups), UNIFORM_PRIOR) == expected


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([make_frame(direct_object="Human")] * 9, "[[Human 1]] fire [[Human 2]]"),
        ([make_frame(at="Animal")] * 9, "[[Human]] fire [NO OBJ] at [[Animal]]"),
        (
            [make_frame(direct_object="Firearm", at="Bird")] * 4
            + [make_frame(direct_object="Firearm")] * 6,
            "[[Human]] fire [[Firearm]] (at [[Bird]])",
        ),
        ([make_frame(direct_object="Engine", particle="up")] * 5, "[[Human]] fire up [[Engine]]"),
        ([make_frame(direct_object="Action salute")] * 5, "[[Human]] fire {salute}"),
    ],
)
def test_notation_describes_argument_frames(frames, expected):
    assert notation_generator.generate_notation("fire", frames, UNIFORM_PRIOR) == expected


def make_block_logits(*cluster_sizes):
    cluster_ids = np.repeat(np.arange(len(cluster_sizes)), cluster_sizes)
    return np.where(cluster_ids == cluster_ids[:, None], 1.0, -3.0)


def test_cluster_senses_marks_small_clusters_as_outliers():
    cluster_ids = clustering.cluster_senses(make_block_logits(5, 4, 1, 2), min_cluster_size=3)
    assert (
        len(set(cluster_ids[:5])) == len(set(cluster_ids[5:9])) == 1
        and cluster_ids[0] != cluster_ids[5]
    )
    assert set(cluster_ids[9:]) == {clustering.OUTLIER}


def test_splitter_splits_sense_by_syntax_particle_and_idiom():
    frames = (
        [make_frame(direct_object="Projectile")] * 20
        + [make_frame(at="Animal")] * 6
        + [make_frame(particle="back")] * 4
    )
    frames += [make_frame(direct_object="Action salute")] * 4
    same_sense_logits = make_block_logits(34)
    same_sense_logits[30:, 30:] = 3
    senses, outliers = PatternSplitter(frames, same_sense_logits, min_pattern_size=3).split_lines(
        np.arange(34)
    )
    starts_and_sizes = [
        [(row_indices.min(), len(row_indices)) for row_indices in sense] for sense in senses
    ]
    assert (starts_and_sizes, len(outliers)) == ([[(0, 20), (20, 6)], [(26, 4)], [(30, 4)]], 0)


def test_splitter_separates_object_type_that_also_occurs_as_subject():
    frames = [make_frame(direct_object="Projectile")] * 20 + [
        make_frame(direct_object="Firearm")
    ] * 8
    for extra_frames, expected_sizes in [([], [28]), ([make_frame("Firearm")] * 5, [5, 8, 20])]:
        frame_count = len(frames + extra_frames)
        same_sense_logits = make_block_logits(frame_count) + 0.2 * (
            make_block_logits(20, frame_count - 20) > 0
        )
        (sense,), _ = PatternSplitter(
            frames + extra_frames, same_sense_logits, min_pattern_size=3
        ).split_lines(np.arange(frame_count))
        assert sorted(map(len, sense)) == expected_sizes


def test_argument_frames_type_arguments_and_exclude_adjuncts(starter):
    table = make_lines_table(
        (None, "She *fired* the rifle at the manager in 1990"),
        (None, "The soldier *fired* him in the town"),
        (None, "It is a gas- *fired* oven"),
    )
    first, second, third = extract_argument_frames(
        cpa.read_concordance(table).locate_nodes(starter.tagger)[0],
        SemanticTypeClassifier.load_starter(),
    )

    def get_top_types(fillers_by_slot):
        return {
            name: load_ontology().names[filler.type_probabilities.argmax()]
            for name, filler in fillers_by_slot.items()
        }

    assert get_top_types(first.slots) == {"subject": "Human", "object": "Firearm"}
    assert get_top_types(first.prepositions) == {"at": "Human"}
    assert get_top_types(second.slots) == {"subject": "Human", "object": "Human"}
    assert not second.prepositions and not third.is_verbal


@pytest.fixture
def fire_lines(lines):
    return pl.concat([lines, cpa.read_concordance(HELD_OUT_PATH).table], how="diagonal").filter(
        verb="fire"
    )


def test_draft_saves_model_whose_patterns_match_senses(starter, fire_lines):
    cpa.write_table(remove_labels(fire_lines), "a.csv")
    stdout = run_cli_ok("draft", "a.csv", "-o", "a.cpa").stdout
    model = cpa.Model.load("a.cpa")
    assert "‹draft›" in stdout and "] fire [" in stdout
    entry = model.entry("fire").drop_nulls("share")
    assert entry["notation"].is_not_null().all() and "end the job of" in entry["implicature"]
    sense_sizes = entry.group_by(pl.col("pattern").str.extract(r"\d+", 0), maintain_order=True).agg(
        pl.sum("lines")
    )
    assert sense_sizes["lines"].is_sorted(descending=True) and sense_sizes["pattern"][0] == "1"
    majority_counts = (
        model.predict(fire_lines).group_by("predicted").agg(pl.col("pattern").unique_counts().max())
    )
    assert majority_counts["pattern"].sum() > 0.75 * len(fire_lines)


def test_draft_preserves_user_labels_and_lexicon_text(starter, fire_lines):
    user_labels = pl.when(pl.col("pattern") == "2").then(pl.lit("7"))
    lexicon = pl.DataFrame({"pattern": ["7"], "implicature": ["my words"]})
    model = cpa.draft(fire_lines.with_columns(pattern=user_labels), patterns=lexicon)
    entry = model.entry("fire")
    user_pattern = entry.filter(pattern="7").row(0, named=True)
    assert (
        user_pattern["implicature"] == "my words"
        and user_pattern["lines"] >= (fire_lines["pattern"] == "2").sum()
    )
    assert "notation" in user_pattern["drafted"] and "implicature" not in user_pattern["drafted"]
    assert entry["pattern"][1].startswith("8")
    assert set(model.predict(fire_lines.filter(pattern="2"))["predicted"]) == {"7"}


@pytest.mark.parametrize("label", ["x", "u"])
def test_draft_does_not_propagate_single_non_pattern_label(starter, fire_lines, label):
    def count_lines_with_label(lines):
        return cpa.draft(lines).patterns.filter(pattern=label)["lines"].sum()

    with_one_label = fire_lines.with_columns(
        pattern=pl.when(pl.int_range(pl.len()) == 0).then(pl.lit(label))
    )
    assert (
        count_lines_with_label(with_one_label)
        <= count_lines_with_label(remove_labels(fire_lines)) + 3
    )


def test_draft_rejects_invalid_arguments(starter, fire_lines, corpus):
    for arguments, message in [
        ({"lines": remove_labels(fire_lines[:4])}, "too few to draft"),
        ({"corpus": corpus, "verbs": "frobnicate"}, "no verb 'frobnicate'"),
        ({"lines": fire_lines, "corpus": corpus}, "either"),
        ({"lines": fire_lines, "sample": 50}, "--sample does nothing"),
        ({"corpus": corpus}, "needs an output"),
    ]:
        with raises_cpa_error(message):
            cpa.draft(**arguments)


def test_draft_handles_verb_that_wordnet_lacks(starter, fire_lines):
    retweets = remove_labels(fire_lines).with_columns(
        verb=pl.lit("retweet"), node=pl.lit("retweeted")
    )
    assert len(cpa.draft(retweets).patterns) >= 1


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("The {} *fire* {} raged", "the node is a noun"),
        ("Le vieux {} *tirait* {} vers une maison hier", "are English"),
    ],
)
def test_draft_names_cause_when_lines_are_not_english_verbs(starter, template, message):
    pairs = product(["big", "small", "first", "second"], ["in Rome", "at night", "of 1666"])
    lines = make_lines_table(*((None, template.format(*pair)) for pair in pairs))
    with raises_cpa_error(message):
        cpa.draft(lines)


def test_draft_without_starter_suggests_starter_command():
    assert "cpa starter" in run_cli_error("draft", demo.LINES, "-o", "a.cpa")


def test_draft_import_report_names_corpus(starter, corpus):
    import_report = cpa.draft(corpus=corpus, verbs="fire", sample=40).reading
    assert f"rows of the sample from {corpus.directory}," in str(import_report)


def test_draft_of_all_verbs_resumes_and_matches_single_verb_drafts(starter, corpus, monkeypatch):
    calls = []
    original_call = batch.VerbDraftJob.__call__

    def fail_on_second_call(job, verb):
        assert calls.count("stop") or not calls or calls.append("stop")
        calls.append(verb)
        return original_call(job, verb)

    monkeypatch.setattr(batch, "find_frequent_verbs", lambda *_: ["fire", "plant"])
    monkeypatch.setattr(batch.VerbDraftJob, "__call__", fail_on_second_call)
    with pytest.raises(AssertionError):
        cpa.draft(corpus=corpus, output="all.cpa", sample=40)
    model = cpa.draft(corpus=corpus, output="all.cpa", sample=40)
    assert calls == ["fire", "stop", "plant"] and not Path("all.cpa.unfinished").exists()
    for verb in model.verbs:
        single_verb_model = cpa.draft(corpus=corpus, verbs=verb, sample=40)
        assert model.entry(verb).equals(single_verb_model.entry(verb))
        for fast in (False, True):
            actual, expected = (
                drafted_model.predict(HELD_OUT_PATH, verb=verb, fast=fast)
                for drafted_model in (model, single_verb_model)
            )
            assert actual["predicted"].equals(expected["predicted"])
            assert np.allclose(
                actual["confidence"].drop_nulls(), expected["confidence"].drop_nulls(), atol=0.01
            )


def test_batch_selects_frequent_wordnet_verbs(starter, corpus):
    assert "fire" in batch.find_frequent_verbs(
        corpus, starter
    ) and "smoulder" not in batch.find_frequent_verbs(corpus, starter)
