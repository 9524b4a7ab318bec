//! Noun phrase chunking and auxiliary detection over POS tags, which `clause` builds on.
//! Every search has a bounded window, so parsing is linear in the number of tokens.

use super::lexical_classes::{LexicalClass, LexicalEntry};
use crate::text::{Tag, TokenTypeTable};

pub const MAX_PHRASE_TOKENS: usize = 10;

/// A rule-based parser. It holds one lexical entry per token type, indexed by type id.
pub struct ShallowParser(Vec<LexicalEntry>);

impl ShallowParser {
    pub fn new(types: &TokenTypeTable) -> Self {
        Self(types.ids().map(|id| LexicalEntry::from_type(types, id)).collect())
    }

    /// Returns a view that parses `ids` on demand. `ids` may hold several paragraphs: no relation
    /// crosses a paragraph end.
    pub fn view_tokens<'a>(&'a self, ids: &'a [u32]) -> TokenSequence<'a> {
        TokenSequence { entries: &self.0, ids }
    }
}

/// Tokens with their lexical entries. An out-of-bounds index, including one that has wrapped below
/// zero, is treated as a paragraph end.
#[derive(Clone, Copy)]
pub struct TokenSequence<'a> {
    entries: &'a [LexicalEntry],
    pub(super) ids: &'a [u32],
}

/// Returns `index - 1`, which wraps to an out-of-bounds index at 0.
pub fn previous_index(index: usize) -> usize {
    index.wrapping_sub(1)
}

impl TokenSequence<'_> {
    #[inline]
    pub(super) fn entry(&self, index: usize) -> LexicalEntry {
        let entry = self.ids.get(index).and_then(|&id| self.entries.get(id as usize));
        *entry.unwrap_or(&LexicalEntry::PARAGRAPH_END)
    }

    #[inline]
    pub fn tag(&self, index: usize) -> Tag {
        self.entry(index).tag
    }

    pub(super) fn class(&self, index: usize) -> LexicalClass {
        self.entry(index).class
    }

    pub(super) fn is_nominal(&self, index: usize) -> bool {
        self.tag(index).is_noun() || self.tag(index) == Tag::PRP
    }

    /// Returns whether the token at `index` is the preposition `word`.
    #[inline]
    pub(super) fn is_preposition(&self, index: usize, word: &str) -> bool {
        let LexicalClass::Preposition(relation) = self.class(index) else { return false };
        relation.matches_preposition(word)
    }

    /// Returns the first index from `start` that is not an adverb, skipping at most three.
    pub(super) fn skip_adverbs(&self, start: usize) -> usize {
        (start..start + 3).find(|&index| !self.tag(index).is_adverb()).unwrap_or(start + 3)
    }

    /// Returns whether the verb at `index` only marks the tense or voice of a later verb.
    pub fn is_auxiliary(&self, index: usize) -> bool {
        let mut next = self.skip_adverbs(index + 1);
        if self.tag(next) == Tag::PRP && self.class(index) != LexicalClass::Have {
            next = self.skip_adverbs(next + 1);
        }
        matches!(
            (self.class(index), self.tag(next)),
            (LexicalClass::Be, Tag::VBN | Tag::VBG)
                | (LexicalClass::Have, Tag::VBN | Tag::VBD)
                | (LexicalClass::Do, Tag::VB)
        )
    }

    /// Returns whether the verb at `index` is a function word: an auxiliary, including an inverted
    /// one, or the first word of "going to", "used to", "have to" or "according to".
    pub fn is_function_word(&self, index: usize) -> bool {
        let next = self.skip_adverbs(index + 1);
        let is_before_infinitive =
            self.tag(next) == Tag::TO && self.tag(self.skip_adverbs(next + 1)) == Tag::VB;
        let (group_start, auxiliary) = self.find_verb_group(index);
        let previous = previous_index(index);
        let is_inverted =
            group_start == index && !self.is_nominal(previous) && self.tag(previous) != Tag::EX;
        let inverted_subject = self.parse_noun_phrase(next).filter(|_| is_inverted);
        let tag_after_subject =
            inverted_subject.map_or(Tag::None, |(_, end)| self.tag(self.skip_adverbs(end)));
        let is_finite = matches!(self.tag(index), Tag::VBD | Tag::VBP | Tag::VBZ);
        self.is_auxiliary(index)
            || match self.class(index) {
                LexicalClass::According => true,
                LexicalClass::Going => is_before_infinitive,
                LexicalClass::Used => {
                    let is_passive =
                        auxiliary == Some(LexicalClass::Be) || self.tag(index) == Tag::VBN;
                    is_before_infinitive && !is_passive
                }
                LexicalClass::Have => {
                    is_before_infinitive || is_finite && tag_after_subject == Tag::VBN
                }
                LexicalClass::Be => is_finite && tag_after_subject == Tag::VBG,
                LexicalClass::Do => {
                    self.class(index + 1) == LexicalClass::Negation
                        || matches!(tag_after_subject, Tag::VB | Tag::VBP)
                }
                _ => false,
            }
    }

    /// Returns the index of the head of the noun phrase that starts at `start`.
    pub fn find_head_starting_at(&self, start: usize) -> Option<usize> {
        self.parse_noun_phrase(start).map(|(head, _)| head)
    }

    /// Returns the head index and the exclusive end of the noun phrase that starts at `start`.
    pub(super) fn parse_noun_phrase(&self, start: usize) -> Option<(usize, usize)> {
        let (mut head_and_end, mut is_after_noun) = (None, false);
        for index in start..start + MAX_PHRASE_TOKENS {
            let (tag, next_tag) = (self.tag(index), self.tag(index + 1));
            let continues_phrase = match tag {
                Tag::PRP if index == start => return Some((index, index + 1)),
                _ if self.class(index) == LexicalClass::DeicticTime => false,
                _ if is_after_noun && self.class(index) == LexicalClass::TimeDeterminer => false,
                Tag::POS | Tag::HYPH => index > start,
                Tag::CloseQuote => is_after_noun && next_tag == Tag::NN,
                _ if tag.is_noun() => true,
                _ if is_after_noun => tag == Tag::CD && next_tag.is_noun(),
                Tag::PDT | Tag::DT | Tag::PRPS => {
                    index == start || matches!(self.tag(index - 1), Tag::PDT | Tag::OpenQuote)
                }
                Tag::CD | Tag::Dollar | Tag::OpenQuote => true,
                // "more than 40 acres"
                Tag::IN => {
                    index > start
                        && self.class(index - 1) == LexicalClass::Quantifier
                        && self.class(index) == LexicalClass::Other
                }
                Tag::VBN if index == start => {
                    next_tag.is_noun() && self.class(previous_index(index)) != LexicalClass::Have
                }
                Tag::VBN | Tag::VBG => {
                    index > start && (next_tag.is_noun() || next_tag.is_adjective())
                }
                Tag::Comma | Tag::CC => {
                    index > start && self.tag(index - 1).is_adjective() && next_tag.is_adjective()
                }
                _ => {
                    tag.is_adjective()
                        || tag.is_adverb() && index > start && next_tag.is_adjective()
                }
            };
            if !continues_phrase {
                break;
            }
            is_after_noun = tag.is_noun();
            let is_pronoun = tag == Tag::DT
                && self.class(index) != LexicalClass::Article
                && !next_tag.is_adjective();
            if is_after_noun
                || is_pronoun
                || tag == Tag::CD
                || self.class(index) == LexicalClass::Quantifier && head_and_end.is_none()
            {
                head_and_end = Some((index, index + 1));
            }
        }
        head_and_end
    }

    /// Returns the start index of the noun phrase whose head is at `head`.
    pub(super) fn find_noun_phrase_start(&self, head: usize) -> usize {
        let mut start = head;
        while self.tag(head) != Tag::PRP && head - start < MAX_PHRASE_TOKENS {
            match self.tag(previous_index(start)) {
                Tag::DT | Tag::PRPS => return start - 1,
                Tag::VBN | Tag::VBG if self.tag(start.wrapping_sub(2)) == Tag::DT => start -= 1,
                Tag::CD | Tag::POS | Tag::HYPH => start -= 1,
                tag if tag.is_noun() || tag.is_adjective() => start -= 1,
                _ => break,
            }
        }
        start
    }

    /// Returns the head of the noun phrase whose last token is at `index`, skipping postmodifiers:
    /// "head" in "the head of the firm". A relative pronoun resolves to the preceding nominal.
    pub(super) fn find_head_ending_at(&self, mut index: usize) -> Option<usize> {
        if matches!(self.tag(index), Tag::WDT | Tag::WP) {
            let previous = previous_index(index);
            let antecedent = previous.wrapping_sub(usize::from(self.tag(previous) == Tag::Comma));
            let is_relative = self.is_nominal(antecedent) || self.tag(antecedent) == Tag::DT;
            return Some(if is_relative { antecedent } else { index });
        }
        // Skip a parenthetical between two commas.
        if self.tag(index) == Tag::Comma {
            let delimiter = (1..=MAX_PHRASE_TOKENS)
                .map(|distance| index.wrapping_sub(distance))
                .find(|&earlier| matches!(self.tag(earlier), Tag::Comma | Tag::Stop | Tag::None));
            let opening_comma = delimiter.filter(|&earlier| self.tag(earlier) == Tag::Comma)?;
            index = previous_index(opening_comma);
        }
        let should_skip = matches!(self.tag(index), Tag::CloseQuote | Tag::CloseBracket)
            || self.class(index) == LexicalClass::Reflexive;
        index = index.wrapping_sub(usize::from(should_skip));
        let can_be_head =
            |index| self.is_nominal(index) || matches!(self.tag(index), Tag::DT | Tag::CD);
        if !can_be_head(index) {
            return None;
        }
        // Move out of up to three nested prepositional phrases.
        for _ in 0..3 {
            let preposition = previous_index(self.find_noun_phrase_start(index));
            let LexicalClass::Preposition(relation) = self.class(preposition) else { break };
            let governor = previous_index(preposition);
            let is_partitive = relation.matches_preposition("of")
                && (can_be_head(governor) || self.tag(governor).is_adjective());
            if self.class(index) == LexicalClass::Nominative
                || !(is_partitive || self.tag(governor).is_noun())
            {
                break;
            }
            index = governor;
        }
        Some(index)
    }

    /// Returns the start index of the auxiliaries and adverbs before `verb`, and the class of the
    /// nearest auxiliary. A modal or "to" counts as an auxiliary of class `Other`.
    pub(super) fn find_verb_group(&self, verb: usize) -> (usize, Option<LexicalClass>) {
        use LexicalClass::{Be, Do, Get, Have, Other};
        let (mut start, mut nearest_auxiliary) = (verb, None);
        while verb - start < 6 {
            let previous = previous_index(start);
            match (self.tag(previous), self.class(previous)) {
                (_, class @ (Be | Have | Do | Get)) => {
                    nearest_auxiliary = nearest_auxiliary.or(Some(class))
                }
                (Tag::MD | Tag::TO, _) => nearest_auxiliary = nearest_auxiliary.or(Some(Other)),
                (tag, _) if tag.is_adverb() => {}
                _ => break,
            }
            start -= 1;
        }
        (start, nearest_auxiliary)
    }
}
