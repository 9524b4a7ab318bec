//! Tests each feature block against its specification, using one-hot word vectors.

use proptest::prelude::*;

use super::{
    Occurrence, OccurrenceBatch, TargetVerbs,
    context::compute_context_vector,
    cues::extract_sparse_features,
    phrases::PhraseMatcher,
    pooled::{self, FEATURE_BLOCKS, WordVectors},
};
use crate::{
    matrix_view::MatrixView,
    text::{StringInterner, Tag, Tokens},
};

const SAMPLE_TEXT: &str = "rain/NN ./. she/PRP fire/VBD the/DT gun/NN at/IN crow/NNS ./. mud/NN";

/// Parses one paragraph of `word/TAG` pairs, and returns its tokens and its plain text.
fn parse_tagged(text: &str) -> (Tokens, String) {
    let pairs: Vec<_> = text.split(' ').map(|token| token.rsplit_once('/').unwrap()).collect();
    let rows: String = pairs.iter().map(|(word, tag)| format!("{word}\t{tag}\t{word}\n")).collect();
    let words: Vec<_> = pairs.iter().map(|pair| pair.0).collect();
    (Tokens::from_tagged(&(rows + "\n")), words.join(" "))
}

/// Returns a batch whose only occurrence is the first "fire" in `tagged_text`.
fn parse_fire_occurrence(tagged_text: &str) -> (OccurrenceBatch, Occurrence) {
    let (tokens, text) = parse_tagged(tagged_text);
    let start = text.find("fire").unwrap() as u32;
    let batch = OccurrenceBatch::from_node_spans(tokens, &[text], &[(start, start + 4)]);
    let occurrence = batch.occurrences[0];
    (batch, occurrence)
}

fn mask_word(batch: &OccurrenceBatch, occurrence: Occurrence, word: &str) -> Occurrence {
    let masked_index =
        (0..batch.tokens.ids.len()).find(|&index| batch.types().form(batch.type_id(index)) == word);
    Occurrence { masked_index, ..occurrence }
}

/// Returns the identity matrix, with a zero row for the paragraph end, which has no vector.
fn make_one_hot_vectors(type_count: usize) -> Vec<f32> {
    let is_one = |index: usize| index > 0 && index / type_count == index % type_count;
    (0..type_count * type_count).map(|index| f32::from(is_one(index))).collect()
}

/// Formats the words in a pooled block as `word=weight`, relative to the maximum weight. The word
/// "the" has rarity `article_rarity`, and all others have rarity 1.
fn format_block(
    batch: &OccurrenceBatch,
    occurrence: Occurrence,
    block_name: &str,
    article_rarity: f32,
) -> String {
    let types = batch.types();
    let width = types.ids().len();
    let block = *FEATURE_BLOCKS.iter().find(|block| block.name == block_name).unwrap();
    let vectors = MatrixView { values: &make_one_hot_vectors(width), width };
    let mut output = vec![0.0; width];
    let rarity: Vec<_> =
        types.ids().map(|id| if types.form(id) == "the" { article_rarity } else { 1.0 }).collect();
    let word_vectors = WordVectors { vectors, rarity: &rarity };
    pooled::compute_features(batch, occurrence, &[block], word_vectors, &mut output);
    let squared_norm: f32 = output.iter().map(|value| value * value).sum();
    assert!(squared_norm == 0.0 || (squared_norm - block.kernel_weight).abs() < 1e-5);
    let max_weight = output.iter().copied().fold(0.0, f32::max);
    let weights = types.ids().zip(output).filter(|(_, weight)| *weight > 0.0);
    let entries =
        weights.map(|(id, weight)| format!("{}={:.2}", types.form(id), weight / max_weight));
    entries.collect::<Vec<_>>().join(" ")
}

#[test]
fn pooled_blocks_weight_the_words_of_their_regions() {
    let (batch, occurrence) = parse_fire_occurrence(SAMPLE_TEXT);
    for (name, expected) in [
        ("left", "she=1.00"),
        ("right", "the=0.71 gun=1.00 at=0.70 crow=0.49"),
        ("next", "the=1.00 gun=0.50 at=0.25 crow=0.12"),
        ("topic", "rain=0.95 she=1.00 the=0.25 gun=0.95 at=0.90 crow=0.86 mud=0.81"),
        ("subject", "she=1.00"),
        ("object", "gun=1.00"),
        ("oblique", "crow=1.00"),
        ("theme", "gun=1.00"),
    ] {
        assert_eq!(format_block(&batch, occurrence, name, 0.5), expected, "{name}");
    }
}

#[test]
fn theme_block_uses_subject_of_intransitive_verb() {
    let (batch, occurrence) = parse_fire_occurrence("the/DT gun/NN fire/VBD ./.");
    assert_eq!(format_block(&batch, occurrence, "theme", 1.0), "gun=1.00");
    assert_eq!(format_block(&batch, occurrence, "object", 1.0), "");
}

#[test]
fn pooled_blocks_exclude_masked_word() {
    let (batch, occurrence) = parse_fire_occurrence(SAMPLE_TEXT);
    let masked = mask_word(&batch, occurrence, "gun");
    for block in FEATURE_BLOCKS {
        assert!(!format_block(&batch, masked, block.name, 1.0).contains("gun"));
    }
}

#[test]
fn standardize_centres_and_normalizes_nonzero_rows_only() {
    let mut vectors = [0.0, 0.0, 4.0, 5.0];
    pooled::centre_and_normalize_rows(&mut vectors, &[1.0, 1.0]);
    assert_eq!(vectors.map(|value| (100.0 * value).round()), [0.0, 0.0, 60.0, 80.0]);
}

#[test]
fn compute_context_vector_sums_full_or_crossed_vectors() {
    let (batch, occurrence) = parse_fire_occurrence("far/RB she/PRP fire/VBD ,/, gun/NN off/RP");
    let values = [0., 0., 9., 9., 1., 2., 10., 20., 9., 9., 100., 200., 9., 9.];
    let vectors = MatrixView { values: &values, width: 2 };
    for (is_crossed, expected) in [(false, [111., 222.]), (true, [12., 120.])] {
        let mut output = [0.0; 2];
        compute_context_vector(&batch, occurrence, vectors, 1, is_crossed, &mut output);
        assert_eq!(output, expected);
    }
}

fn collect_sparse_features(batch: &OccurrenceBatch, occurrence: Occurrence) -> Vec<(u32, f32)> {
    let mut features = Vec::new();
    extract_sparse_features(batch, occurrence, &mut features);
    features
}

/// Returns the total kernel weight, in thousandths, of the sparse features that `original_text` has
/// and `modified_text` lacks.
fn sum_missing_kernel_weight(original_text: &str, modified_text: &str) -> u32 {
    let [original, modified] = [original_text, modified_text]
        .map(parse_fire_occurrence)
        .map(|(batch, occurrence)| collect_sparse_features(&batch, occurrence));
    let missing = original.iter().filter(|feature| !modified.contains(feature));
    (1000.0 * missing.map(|feature| feature.1 * feature.1).sum::<f32>()).round() as u32
}

#[test]
fn replacing_word_changes_only_sparse_features_that_depend_on_it() {
    for (word, replacement, expected) in [
        // The topic lemma.
        ("mud", "sand", 8),
        // An adjacent word, two bigrams and an argument lemma. The semantic type stays "person".
        ("she", "he", 45 + 24 + 5),
        // Two bigrams, a following lemma, the topic lemma and an argument lemma.
        ("gun", "bow", 24 + 10 + 8 + 5),
        // A bigram, a following lemma, the preposition, the relation, the frame, and the argument's
        // lemma and semantic type.
        ("at", "on", 12 + 10 + 50 + 60 + 50 + 5 + 25),
    ] {
        let modified_text = SAMPLE_TEXT.replace(word, replacement);
        assert_eq!(sum_missing_kernel_weight(SAMPLE_TEXT, &modified_text), expected, "{word}");
    }
}

#[test]
fn sparse_features_encode_noun_node_and_passive_voice() {
    // `NODE_IS_NOUN`, a tag, two word class bigrams, and the three features of an argument.
    let noun_weight = sum_missing_kernel_weight("the/DT fire/NN", "the/IN fire/NN");
    assert_eq!(noun_weight, 300 + 5 + 24 + (60 + 5 + 25));
    let passive_weight =
        sum_missing_kernel_weight("he/PRP be/VBD fire/VBN", "he/PRP have/VBD fire/VBN");
    assert!(passive_weight > 2 * 60);
}

#[test]
fn sparse_feature_keys_are_stable_for_stored_models() {
    let (batch, occurrence) = parse_fire_occurrence(SAMPLE_TEXT);
    let features = collect_sparse_features(&batch, occurrence);
    let key_checksum = features.iter().fold(0, |checksum, feature| checksum ^ feature.0);
    assert_eq!(features.len(), 39);
    assert_eq!(key_checksum, 3_208_353_007);
}

#[test]
fn iter_informative_words_excludes_articles_auxiliaries_and_subject_pronouns() {
    let (batch, occurrence) =
        parse_fire_occurrence("she/PRP have/VBD fire/VBN him/PRP from/IN the/DT job/NN");
    let indices = batch.iter_informative_words(occurrence, 9);
    let words: Vec<_> = indices.map(|index| batch.types().form(batch.type_id(index))).collect();
    assert_eq!(words, ["him", "from", "job"]);
}

#[test]
fn from_node_spans_selects_last_verb_in_span() {
    let (tokens, text) = parse_tagged("he/PRP has/VBZ been/VBN fired/VBN today/NN");
    let batch = OccurrenceBatch::from_node_spans(tokens, &[text], &[(3, 17)]);
    assert_eq!(batch.occurrences[0].node_index, 3);
}

#[test]
fn from_running_text_finds_target_main_verbs() {
    let (tokens, text) = parse_tagged("a/DT fire/NN have/VBD give/VBN up/RP and/CC Fired/VBD ./.");
    let lemmas = StringInterner::from_iter(["fire", "have", "give"]);
    let verbs = TargetVerbs { lemmas, lemma_by_form: [("fired".into(), "fire".into())].into() };
    let (batch, paragraph_and_verb_ids) =
        OccurrenceBatch::from_running_text(tokens, &[text], &verbs);
    let node_indices: Vec<_> =
        batch.occurrences.iter().map(|occurrence| occurrence.node_index).collect();
    assert_eq!(node_indices, [3, 6]);
    assert_eq!(paragraph_and_verb_ids, [(0, 2), (0, 0)]);
}

proptest! {
    #![proptest_config(crate::make_seeded_config())]
    #[test]
    fn sparse_keys_ascend_and_pooled_blocks_are_normalized_for_any_input(
        words in prop::collection::vec(("be|of|by|the|x", prop::sample::select(Tag::ALL)), 1..30),
        node_position: prop::sample::Index,
    ) {
        let mut tokens: Vec<_> =
            words.iter().map(|(word, tag)| format!("{word}/{}", tag.name())).collect();
        tokens.insert(node_position.index(words.len()), "fire/VBD".into());
        let (batch, occurrence) = parse_fire_occurrence(&tokens.join(" "));
        prop_assert!(collect_sparse_features(&batch, occurrence).is_sorted_by(|a, b| a.0 < b.0));
        for block in FEATURE_BLOCKS {
            prop_assert!(!format_block(&batch, occurrence, block.name, 0.5).contains("fire"));
        }
    }
}

#[test]
fn find_matches_requires_words_after_node_in_same_clause() {
    let phrases = ["fire", "fire up", "fire at", "fire one's gun", "fire a shot"];
    let matcher = PhraseMatcher::new(&phrases.map(|phrase| (phrase, 0)));
    for (text, expected) in [
        ("she/PRP fire/VBD the/DT old/JJ crowd/NN Up/RP", vec!["fire up"]),
        ("she/PRP fire/VBD her/PRP$ gun/NN at/IN it/PRP", vec!["fire at", "fire one's gun"]),
        ("she/PRP fire/VBD a/DT warning/NN shot/NN", vec!["fire a shot"]),
        ("she/PRP fire/VBD and/CC stand/VBD up/RP", vec![]),
        ("she/PRP fire/VBD ,/, up/IN there/RB", vec![]),
        ("up/RP she/PRP fire/VBD", vec![]),
    ] {
        let (batch, occurrence) = parse_fire_occurrence(text);
        let actual: Vec<_> = matcher
            .find_matches(&batch, occurrence, 0)
            .map(|matched| phrases[matched.phrase_index])
            .collect();
        assert_eq!(actual, expected, "{text}");
    }
}

#[test]
fn find_best_match_checks_parts_of_speech() {
    let phrases =
        ["v up", "v up with", "v back", "v even", "v on", "v down", "v to", "v into play"];
    let matcher = PhraseMatcher::new(&phrases.map(|phrase| (phrase, 0)));
    for (text, expected) in [
        ("give/VBD it/PRP up/RP ./.", Some("v up")),
        ("give/VBD the/DT stolen/VBN car/NN back/RB", Some("v back")),
        ("give/VBD it/PRP up/RP last/JJ week/NN", Some("v up")),
        ("put/VBD up/RP with/IN it/PRP", Some("v up with")),
        ("put/VBD a/DT shelf/NN up/RP with/IN nails/NNS", Some("v up")),
        ("bring/VBD it/PRP into/IN play/NN", Some("v into play")),
        ("break/VBD even/RB ./.", Some("v even")),
        ("rely/VBD heavily/RB on/IN luck/NN", Some("v on")),
        ("hang/VBG down/IN her/PRP$ back/NN", Some("v down")),
        ("turn/VBD his/PRP$ back/NN", None),
        ("break/VBD their/PRP$ even/JJ frontage/NN", None),
        ("break/VBD even/RB more/JJR records/NNS", None),
        ("put/VBD it/PRP on/IN the/DT table/NN", None),
        ("give/VBD a/DT talk/NN up/IN the/DT road/NN", None),
        ("make/VBD his/PRP$ way/NN up/RP", None),
        ("walk/VBD up/IN the/DT hill/NN", None),
        ("take/VBD him/PRP to/IN town/NN", None),
    ] {
        let (tokens, plain_text) = parse_tagged(text);
        let batch = OccurrenceBatch::from_node_spans(tokens, &[plain_text], &[(0, 1)]);
        let best = matcher.find_best_match(&batch, batch.occurrences[0], 0);
        let actual = best.filter(|best| best.is_grammatical).map(|best| phrases[best.phrase_index]);
        assert_eq!(actual, expected, "{text}");
    }
}

#[test]
fn pooled_block_does_not_end_at_abbreviation() {
    let (batch, occurrence) =
        parse_fire_occurrence("fire/VBD Sgt/NNP ./. Lee/NNP gun/NN ./. It/PRP");
    assert_eq!(format_block(&batch, occurrence, "right", 1.0), "Sgt=1.00 Lee=0.70 gun=0.49");
}
