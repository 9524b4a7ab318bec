//! Decides by part of speech whether a verb and some later words form one phrase.

use std::ops::Range;

use super::{lexical_classes::LexicalClass, parser::TokenSequence};
use crate::text::Tag;

impl TokenSequence<'_> {
    /// Returns whether the tokens `first..=last` form a phrase with the verb at `verb`: true for
    /// "up" in "gave it up", false for "back" in "hung down her back".
    pub fn forms_phrase(&self, verb: usize, first: usize, last: usize) -> bool {
        let gap = verb + 1..first;
        if !gap.clone().all(|index| self.can_intervene(index)) || self.tag(last + 1) == Tag::HYPH {
            return false;
        }
        let object = self.find_intervening_object(gap);
        if self.entry(first).has_particle_form {
            self.is_particle_of(verb, first, last, object)
        } else if matches!(self.tag(first), Tag::IN | Tag::TO) {
            // "took it into account" and "accused him of theft", but not "took him to town".
            object.is_none() || first < last || !self.entry(verb).is_phrasal_verb
        } else {
            !self.modifies_next_word(last, first > verb + 1)
        }
    }

    /// Returns whether the token at `index` can occur between a verb and the rest of its phrase,
    /// where only an object and adverbs are allowed.
    fn can_intervene(&self, index: usize) -> bool {
        match (self.tag(index), self.class(index)) {
            (_, LexicalClass::Preposition(relation)) => relation.matches_preposition("of"),
            (_, LexicalClass::Locative) => false,
            (Tag::RP | Tag::RB, _) => !self.entry(index).has_particle_form,
            (Tag::PRP, class) => class != LexicalClass::Nominative,
            (Tag::CC, _) => self.is_nominal(index - 1) || self.tag(index - 1).is_adjective(),
            (Tag::IN | Tag::MD | Tag::WDT | Tag::WP | Tag::WRB | Tag::OpenBracket, _) => false,
            (Tag::VBN | Tag::VBG, _) => !self.entry(index + 1).has_particle_form,
            (tag, _) => !tag.is_verb(),
        }
    }

    /// Returns the index of the last token of the noun phrase in `gap`, if any.
    fn find_intervening_object(&self, gap: Range<usize>) -> Option<usize> {
        gap.rev().find(|&index| {
            let tag = self.tag(index);
            !tag.is_adverb() && !matches!(tag, Tag::OpenQuote | Tag::CloseQuote)
        })
    }

    /// Returns whether `first..=last`, which starts with a particle form, belongs to `verb`.
    /// `object` is the last token of the intervening noun phrase, if any.
    fn is_particle_of(
        &self,
        verb: usize,
        first: usize,
        last: usize,
        object: Option<usize>,
    ) -> bool {
        let tag = self.tag(first);
        let is_content_word = tag.is_noun() || tag.is_adjective() || tag.is_verb();
        if let Some(object) = object {
            // "her" is the only possessive that taggers confuse with an object.
            let is_object_incomplete = self.class(object) == LexicalClass::Article
                || self.tag(object) == Tag::POS
                || is_content_word && !self.is_nominal(object) && self.tag(object) != Tag::DT;
            // "made his way up" has a path, and "gave his home up" an object.
            let is_path = self.entry(object).is_path_noun && !self.is_home_with_determiner(object);
            if is_object_incomplete || is_path {
                return false;
            }
        }
        if first < last {
            // "put it down to luck" and "put a stop to it" are phrases; "put a shelf up with
            // nails" is not "put up with".
            let ends_in_preposition = matches!(self.tag(last), Tag::IN | Tag::TO);
            return !ends_in_preposition || object.is_none_or(|index| self.tag(index) == Tag::PRP);
        }
        if is_content_word {
            return !self.tag(first + 1).is_noun();
        }
        let Some(preposition) =
            self.entry(first).preposition.filter(|_| self.has_complement(first))
        else {
            return true;
        };

        let verb_entry = self.entry(verb);
        if object.is_some() {
            // "spent money on books", but not "put the book on the table".
            !verb_entry.is_phrasal_verb
                && (preposition.matches_preposition("on") || preposition.matches_preposition("in"))
        } else if tag == Tag::RP || self.has_mistagged_particle(verb) {
            true
        } else if preposition.matches_preposition("in") || preposition.matches_preposition("on") {
            // "believe in" and "go on" take a complement, and "give in" does not.
            !verb_entry.is_phrasal_verb
                || verb_entry.takes_particle_on && self.tag(first + 1) == Tag::VBG
        } else if preposition.matches_preposition("by") {
            self.tag(verb) != Tag::VBN
        } else {
            // "came across a letter" and "ran out of milk", but not "walked up the hill".
            let is_directional = ["up", "down", "off", "out"]
                .iter()
                .any(|word| preposition.matches_preposition(word));
            !(is_directional
                && matches!(verb_entry.class, LexicalClass::Motion | LexicalClass::Going))
        }
    }

    /// Returns whether the word at `index` is "home" as a noun with a determiner.
    fn is_home_with_determiner(&self, index: usize) -> bool {
        self.entry(index).is_home && matches!(self.tag(index - 1), Tag::DT | Tag::PRPS)
    }

    /// Returns whether the word at `index` could be a preposition that governs the next tokens.
    fn has_complement(&self, index: usize) -> bool {
        let is_before_of = self.is_preposition(index + 1, "of");
        let Some(head) = self.find_head_starting_at(index + 1) else {
            let is_before_clause = matches!(self.tag(index + 1), Tag::VBG | Tag::WRB | Tag::WP);
            return (is_before_of || is_before_clause) && self.tag(index) == Tag::IN;
        };
        let is_time_adverbial = self.class(head) == LexicalClass::TimePeriod
            && self.class(index + 1) == LexicalClass::TimeDeterminer;
        !is_time_adverbial && self.class(index + 1) != LexicalClass::Nominative
    }

    /// Returns whether the word at `index` modifies the next one, as "even" does in "broke their
    /// even frontage" and "broke even the best". `is_split` means it is separated from the verb.
    fn modifies_next_word(&self, index: usize, is_split: bool) -> bool {
        let (tag, next_tag) = (self.tag(index), self.tag(index + 1));
        let starts_noun_phrase = self.has_complement(index);
        if tag.is_adverb() {
            // "last" starts an adverbial in "broke even last year".
            let is_before_adjective =
                next_tag.is_adjective() && self.class(index + 1) != LexicalClass::TimeDeterminer;
            let starts_conjunct = self.tag(index - 1) == Tag::CC;
            starts_noun_phrase
                || starts_conjunct
                || is_before_adjective
                || matches!(next_tag, Tag::RBR | Tag::RBS)
        } else {
            let is_modifier = tag.is_noun() || tag.is_adjective();
            is_modifier
                && is_split
                && starts_noun_phrase
                && (next_tag.is_noun() || next_tag.is_adjective())
        }
    }
}
