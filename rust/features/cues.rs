//! The feature block `cues`: hashed sparse features of nearby words, tags and clause structure.
//!
//! Stored models have one weight per key, so a template's id, value and meaning must not change.
//! They ignore the keys of a new template.

use super::occurrences::{Occurrence, OccurrenceBatch};
use crate::{
    syntax::Relation,
    text::{PARAGRAPH_END_ID, Tag, combine_hashes},
};

#[derive(Clone, Copy)]
struct FeatureTemplate {
    id: u64,
    /// What a shared feature adds to the linear kernel: the square of the feature's value.
    kernel_weight: f32,
}

impl FeatureTemplate {
    const fn new(id: u64, kernel_weight: f32) -> Self {
        Self { id, kernel_weight }
    }
}

const BIAS: FeatureTemplate = FeatureTemplate::new(0, 0.3);
const NODE: FeatureTemplate = FeatureTemplate::new(1, 0.018);
const ADJACENT_WORD: FeatureTemplate = FeatureTemplate::new(2, 0.045);
const TAG: FeatureTemplate = FeatureTemplate::new(3, 0.005);
const WORD_CLASS_BIGRAM: FeatureTemplate = FeatureTemplate::new(4, 0.012);
const WORD_BIGRAM: FeatureTemplate = FeatureTemplate::new(5, 0.012);
const FOLLOWING_LEMMA: FeatureTemplate = FeatureTemplate::new(6, 0.01);
const TOPIC_LEMMA: FeatureTemplate = FeatureTemplate::new(7, 0.008);
const RELATION: FeatureTemplate = FeatureTemplate::new(8, 0.06);
const FRAME: FeatureTemplate = FeatureTemplate::new(9, 0.05);
const ARGUMENT_LEMMA: FeatureTemplate = FeatureTemplate::new(10, 0.005);
const ARGUMENT_SEMANTIC_TYPE: FeatureTemplate = FeatureTemplate::new(11, 0.025);
const PREPOSITION: FeatureTemplate = FeatureTemplate::new(12, 0.05);
const NODE_IS_NOUN: FeatureTemplate = FeatureTemplate::new(13, 0.3);

const FOLLOWING_WORD_COUNT: usize = 4;
const TOPIC_WORDS_PER_SIDE: usize = 25;
const PREPOSITION_WINDOW_TOKENS: usize = 8;

/// Overwrites `output` with the `(key, value)` features of `occurrence`, sorted by unique key.
pub fn extract_sparse_features(
    batch: &OccurrenceBatch,
    occurrence: Occurrence,
    output: &mut Vec<(u32, f32)>,
) {
    output.clear();
    let mut extractor = SparseFeatureExtractor { batch, occurrence, output };
    extractor.add_feature(BIAS, 0, 0);
    extractor.add_window_features();
    extractor.add_lexical_features();
    extractor.add_clause_features();
    output.sort_unstable_by_key(|feature| feature.0);
    output.dedup_by_key(|feature| feature.0);
}

struct SparseFeatureExtractor<'a> {
    batch: &'a OccurrenceBatch,
    occurrence: Occurrence,
    output: &'a mut Vec<(u32, f32)>,
}

impl SparseFeatureExtractor<'_> {
    #[inline]
    fn add_feature(&mut self, template: FeatureTemplate, slot: u64, attribute: u64) {
        let key = combine_hashes(combine_hashes(template.id, slot), attribute) >> 32;
        self.output.push((key as u32, template.kernel_weight.sqrt()));
    }

    /// Adds features of the window from two tokens before the node to three after it. Slots outside
    /// the paragraph are padded with `PARAGRAPH_END_ID`.
    fn add_window_features(&mut self) {
        const NODE_SLOT: usize = 2;
        let Self { batch, occurrence, .. } = *self;
        let type_hashes = batch.type_hashes();
        let mut forms = [type_hashes[PARAGRAPH_END_ID as usize].lowercase_form; 6];
        let mut ids = [PARAGRAPH_END_ID; 6];
        let left_slots = batch.iter_left(occurrence).zip([1, 0]);
        let right_slots = batch.iter_right(occurrence).zip(3..6);
        let node_slot = [(occurrence.node_index, NODE_SLOT)];
        for (index, slot) in left_slots.chain(node_slot).chain(right_slots) {
            forms[slot] = batch.token_hashes(occurrence, index).lowercase_form;
            ids[slot] = batch.type_id(index);
        }
        let tags = ids.map(|id| batch.types().tag(id));
        let classes = ids.map(|id| type_hashes[id as usize].word_class);

        let follows_premodifier = tags[1].is_adjective() || matches!(tags[1], Tag::DT | Tag::PRPS);
        if tags[NODE_SLOT].is_noun() && follows_premodifier {
            self.add_feature(NODE_IS_NOUN, 0, 0);
        }
        self.add_feature(NODE, 0, forms[NODE_SLOT]);
        self.add_feature(ADJACENT_WORD, 0, forms[NODE_SLOT - 1]);
        self.add_feature(ADJACENT_WORD, 1, forms[NODE_SLOT + 1]);
        for (slot, tag) in tags.into_iter().enumerate() {
            self.add_feature(if slot == NODE_SLOT { NODE } else { TAG }, slot as u64, tag as u64);
        }
        for slot in 0..5 {
            self.add_feature(
                WORD_CLASS_BIGRAM,
                slot as u64,
                combine_hashes(classes[slot], classes[slot + 1]),
            );
            self.add_feature(
                WORD_BIGRAM,
                slot as u64,
                combine_hashes(forms[slot], forms[slot + 1]),
            );
        }
    }

    /// Adds the words after the node, the content words on both sides, and the first preposition.
    fn add_lexical_features(&mut self) {
        let Self { batch, occurrence, .. } = *self;
        let iter_rest_of_sentence =
            || batch.take_within_sentence(occurrence, batch.iter_right(occurrence));
        for index in batch.take_words(iter_rest_of_sentence(), FOLLOWING_WORD_COUNT) {
            self.add_feature(FOLLOWING_LEMMA, 0, batch.token_hashes(occurrence, index).lemma);
        }
        for index in batch.iter_context_words(occurrence, TOPIC_WORDS_PER_SIDE) {
            let tag = batch.tag(index);
            if tag.is_noun() || tag.is_verb() || tag.is_adjective() {
                self.add_feature(TOPIC_LEMMA, 0, batch.token_hashes(occurrence, index).lemma);
            }
        }
        let preposition_hash = iter_rest_of_sentence()
            .take(PREPOSITION_WINDOW_TOKENS)
            .take_while(|&index| !batch.tag(index).is_verb())
            .find(|&index| matches!(batch.tag(index), Tag::IN | Tag::TO | Tag::RP))
            .map_or(0, |index| batch.token_hashes(occurrence, index).lowercase_form);
        self.add_feature(PREPOSITION, 0, preposition_hash);
    }

    /// Adds each argument, and the frame: an order-independent hash of the verb's relations other
    /// than subject and modifier.
    fn add_clause_features(&mut self) {
        let Self { batch, occurrence, .. } = *self;
        let clause = batch.clause_with_uncertain_arguments(occurrence);
        let mut frame_hash = 0u64;
        for &(relation, index) in &clause.arguments {
            let relation_id = u64::from(relation.0);
            let argument = batch.token_hashes(occurrence, index);
            self.add_feature(RELATION, 0, relation_id);
            self.add_feature(ARGUMENT_LEMMA, relation_id, argument.lemma);
            if relation <= Relation::INDIRECT_OBJECT || relation.is_prepositional() {
                self.add_feature(ARGUMENT_SEMANTIC_TYPE, relation_id, argument.semantic_type);
            }
            if relation != Relation::SUBJECT && relation != Relation::MODIFIER {
                let particle = if relation == Relation::PARTICLE { argument.lemma } else { 0 };
                frame_hash = frame_hash.wrapping_add(combine_hashes(relation_id, particle));
            }
        }
        self.add_feature(FRAME, 0, frame_hash);
        if clause.is_passive {
            self.add_feature(RELATION, 1, 0);
        }
        if clause.find_argument(Relation::OBJECT).is_none() {
            self.add_feature(RELATION, 2, 0);
        }
    }
}
