//! Finds the arguments of verbs and the modifiers of nouns.

use super::{
    lexical_classes::{LexicalClass, LexicalEntry},
    parser::{MAX_PHRASE_TOKENS, TokenSequence, previous_index},
    relation::Relation,
};
use crate::text::Tag;

/// The argument structure of a verb, normalized to the active voice.
#[derive(Default)]
pub struct Clause {
    /// The relation and token index of each argument.
    pub arguments: Vec<(Relation, usize)>,
    /// Candidates that are probably not arguments, but are still informative to a classifier.
    pub uncertain_arguments: Vec<(Relation, usize)>,
    pub is_passive: bool,
    /// Whether the verb is a participle before its noun, as in "a fired pot".
    pub is_attributive: bool,
    /// Whether the verb certainly has no object: it has a subject, and no sign of an object gap.
    pub is_intransitive: bool,
}

impl Clause {
    /// Returns the token index of the first argument with `relation`.
    pub fn find_argument(&self, relation: Relation) -> Option<usize> {
        self.arguments.iter().find(|argument| argument.0 == relation).map(|argument| argument.1)
    }
}

fn is_finite(tag: Tag) -> bool {
    matches!(tag, Tag::VBD | Tag::VBZ | Tag::VBP | Tag::MD)
}

impl TokenSequence<'_> {
    /// Overwrites `clause` with the argument structure of the verb at index `verb`.
    pub fn parse_clause(&self, verb: usize, clause: &mut Clause) {
        clause.arguments.clear();
        clause.uncertain_arguments.clear();
        let (group_start, auxiliary) = self.find_verb_group(verb);
        let before_group = previous_index(group_start);
        let is_participle = matches!(self.tag(verb), Tag::VBN | Tag::VBG) && auxiliary.is_none();
        let follows_premodifier =
            matches!(self.tag(before_group), Tag::DT | Tag::PRPS | Tag::POS | Tag::HYPH)
                || self.tag(before_group).is_adjective();
        let is_before_bare_noun = self.tag(verb) == Tag::VBN
            && matches!(self.tag(verb + 1), Tag::NN | Tag::NNS)
            && !self.is_nominal(before_group)
            && !matches!(self.tag(before_group), Tag::CC | Tag::Comma);
        let is_in_noun_phrase = follows_premodifier || is_before_bare_noun;
        let modified_noun =
            self.find_head_starting_at(verb + 1).filter(|_| is_participle && is_in_noun_phrase);
        clause.is_attributive = modified_noun.is_some();
        clause.is_passive = match modified_noun {
            Some(_) => self.tag(verb) == Tag::VBN,
            None => self.is_passive(verb, 0),
        };
        clause.is_intransitive = false;
        let subject_relation = if clause.is_passive { Relation::OBJECT } else { Relation::SUBJECT };
        if let Some(noun) = modified_noun {
            return clause.uncertain_arguments.push((subject_relation, noun));
        }
        if matches!(self.class(verb), LexicalClass::According | LexicalClass::Including) {
            return;
        }
        let is_reduced_relative = is_participle && self.is_nominal(before_group);
        let subject =
            if is_reduced_relative { Some(group_start - 1) } else { self.find_subject(verb, 0) };
        if let Some(inverted_subject) = self.find_inverted_subject(verb, group_start) {
            return clause.arguments.push((Relation::SUBJECT, inverted_subject));
        }
        clause.arguments.extend(subject.map(|subject| (subject_relation, subject)));
        if subject.is_none() {
            let is_coordinated = matches!(self.tag(before_group), Tag::Comma | Tag::CC);
            let phrase_last = before_group.wrapping_sub(usize::from(is_coordinated));
            let candidate = self.find_head_ending_at(phrase_last);
            clause.uncertain_arguments.extend(candidate.map(|noun| (subject_relation, noun)));
        }
        if self.tag(previous_index(verb)).is_adverb()
            && self.class(verb - 1) != LexicalClass::Negation
        {
            clause.arguments.push((Relation::MODIFIER, verb - 1));
        }
        let has_stranded_preposition = self.parse_complements(verb, clause);
        let object_relations =
            [Relation::OBJECT, Relation::INFINITIVE, Relation::CLAUSE, Relation::GERUND];
        if object_relations.iter().all(|&relation| clause.find_argument(relation).is_none()) {
            let fronted_object = subject
                .filter(|_| !has_stranded_preposition)
                .and_then(|subject| self.find_fronted_object(subject));
            clause.arguments.extend(fronted_object.map(|object| (Relation::OBJECT, object)));
            let may_share_object = clause.find_argument(Relation::AND_OR).is_some();
            let may_have_unparsed_object =
                matches!(self.tag(verb + 1), Tag::OpenQuote | Tag::OpenBracket | Tag::HYPH)
                    || self.tag(verb + 1).is_adjective();
            let is_active_clause = subject.is_some() && self.tag(verb) != Tag::VBN
                || auxiliary == Some(LexicalClass::Have);
            clause.is_intransitive = is_active_clause
                && fronted_object.is_none()
                && !may_share_object
                && !may_have_unparsed_object;
        }
    }

    /// Returns whether `verb` is passive. `depth` limits the recursion through coordinated verbs.
    fn is_passive(&self, verb: usize, depth: usize) -> bool {
        let (group_start, auxiliary) = self.find_verb_group(verb);
        let find_conjunct = || self.find_coordinated_verb(verb, group_start).filter(|_| depth < 2);
        match (self.tag(verb), auxiliary) {
            (Tag::VBN | Tag::VBD, Some(LexicalClass::Be | LexicalClass::Get)) => {
                self.class(verb) != LexicalClass::Get
            }
            (Tag::VBN | Tag::VBD, None) if self.find_head_starting_at(verb + 1).is_some() => false,
            (Tag::VBN, None) => {
                find_conjunct().is_none_or(|conjunct| self.is_passive(conjunct, depth + 1))
            }
            _ => false,
        }
    }

    /// Returns the surface subject of `verb`, which is inherited from an earlier verb in "tried to
    /// fire" and "aimed and fired". `depth` limits that recursion.
    fn find_subject(&self, verb: usize, depth: usize) -> Option<usize> {
        let group_start = self.find_verb_group(verb).0;
        let before_group = previous_index(group_start);
        let is_infinitive = self.tag(self.skip_adverbs(group_start).min(verb)) == Tag::TO;
        let is_bare_nonfinite =
            self.skip_adverbs(group_start) >= verb && !is_finite(self.tag(verb));
        match self.tag(before_group) {
            _ if depth > 2 => None,
            tag if tag.is_verb() || tag.is_adjective() && is_infinitive => {
                let is_dependent = is_infinitive || is_bare_nonfinite;
                self.find_subject(before_group, depth + 1).filter(|_| is_dependent)
            }
            Tag::CC => self.find_subject(self.find_coordinated_verb(verb, group_start)?, depth + 1),
            tag if tag.is_adjective() => {
                (self.tag(previous_index(before_group)) != Tag::RB).then_some(before_group)
            }
            _ if is_infinitive => self.find_controller(before_group),
            Tag::Comma if is_bare_nonfinite => None,
            _ => self.find_head_ending_at(before_group),
        }
    }

    /// Returns `candidate` if it is the subject of the following infinitive: "her" in "asked her to
    /// fire", but not "order" in "the order to fire".
    fn find_controller(&self, candidate: usize) -> Option<usize> {
        let governor = previous_index(self.find_noun_phrase_start(candidate));
        let licenses_control = match self.class(governor) {
            LexicalClass::ObjectControl | LexicalClass::Get => true,
            LexicalClass::Preposition(relation) => relation.matches_preposition("for"),
            _ => false,
        };
        (licenses_control && self.is_nominal(candidate)).then_some(candidate)
    }

    /// If a conjunction precedes `group_start`, returns the nearest earlier verb whose form is
    /// compatible with that of `verb`.
    fn find_coordinated_verb(&self, verb: usize, group_start: usize) -> Option<usize> {
        let get_coarse_tag = |index: usize| match self.tag(self.skip_adverbs(index)) {
            Tag::VBN | Tag::VBD => Tag::VBD,
            Tag::VB | Tag::VBP => Tag::VB,
            tag => tag,
        };
        let has_auxiliary = self.skip_adverbs(group_start) < verb;
        let is_compatible = |index: usize| match has_auxiliary {
            true => is_finite(self.tag(index)) || self.tag(index) == get_coarse_tag(group_start),
            false => get_coarse_tag(index) == get_coarse_tag(verb) && self.tag(index).is_verb(),
        };
        let mut candidates = (2..=2 * MAX_PHRASE_TOKENS)
            .map(|distance| group_start.wrapping_sub(distance))
            .take_while(|&index| !matches!(self.tag(index), Tag::Stop | Tag::None));
        let follows_conjunction = self.tag(previous_index(group_start)) == Tag::CC;
        follows_conjunction.then(|| candidates.find(|&index| is_compatible(index)))?
    }

    /// Returns a subject that follows `verb`: "Paul" in "'Go,' said Paul", or "ways" in "there are
    /// ways".
    fn find_inverted_subject(&self, verb: usize, group_start: usize) -> Option<usize> {
        let follows_speech = match self.tag(previous_index(verb)) {
            Tag::CloseQuote => matches!(self.tag(verb.wrapping_sub(2)), Tag::Comma | Tag::Stop),
            Tag::Comma => {
                self.class(verb) == LexicalClass::Reporting
                    && self.tag(verb.wrapping_sub(2)) != Tag::NNP
            }
            _ => false,
        };
        let is_quotative =
            follows_speech && (is_finite(self.tag(verb)) || self.tag(verb) == Tag::VBN);
        let (head, end) = self.parse_noun_phrase(self.skip_adverbs(verb + 1))?;
        let is_existential = self.tag(previous_index(group_start)) == Tag::EX;
        let is_inverted = is_existential || is_quotative && !is_finite(self.tag(end));
        is_inverted.then_some(head)
    }

    /// Returns an object that precedes `subject`: "gun" in "the gun that she fired" and "the gun
    /// she fired".
    fn find_fronted_object(&self, subject: usize) -> Option<usize> {
        let before_subject = previous_index(self.find_noun_phrase_start(subject));
        let follows_preposition = |index: usize| {
            matches!(self.class(previous_index(index)), LexicalClass::Preposition(_))
        };
        let candidate = match self.tag(before_subject) {
            Tag::WDT if follows_preposition(before_subject) => None,
            Tag::WDT | Tag::WP => self.find_head_ending_at(before_subject),
            // In "at home she fired", the noun is already the object of a preposition.
            Tag::NN | Tag::NNS if self.tag(subject) == Tag::PRP => {
                let phrase_start = self.find_noun_phrase_start(before_subject);
                (!follows_preposition(phrase_start)).then_some(before_subject)
            }
            _ => None,
        };
        candidate.filter(|&index| {
            !matches!(self.class(index), LexicalClass::TimePeriod | LexicalClass::DeicticTime)
        })
    }

    /// Appends the arguments that follow `verb` to `clause`. Returns whether parsing stopped at a
    /// stranded preposition.
    fn parse_complements(&self, verb: usize, clause: &mut Clause) -> bool {
        // The counts are of noun phrases (NP) and prepositional phrases (PP).
        let (mut index, mut np_count, mut pp_count) = (verb + 1, 0, 0);
        while index - verb < 2 * MAX_PHRASE_TOKENS && pp_count < 3 {
            let LexicalEntry { tag, class, may_be_particle, .. } = self.entry(index);
            let is_motion_verb =
                matches!(self.class(verb), LexicalClass::Motion | LexicalClass::Going);
            let noun_phrase =
                self.parse_noun_phrase(index).filter(|_| pp_count == 0 && np_count < 2);
            let (relation, head, end) = if let Some((head, end)) = noun_phrase {
                let next = self.skip_adverbs(end);
                let may_start_clause = self.class(verb) == LexicalClass::Reporting || np_count > 0;
                if class == LexicalClass::Nominative
                    || may_start_clause && is_finite(self.tag(next))
                {
                    if np_count == 0 && self.class(verb) == LexicalClass::Reporting {
                        clause.arguments.push((Relation::CLAUSE, next));
                    }
                    return false;
                }
                let may_be_time_adverbial = class == LexicalClass::TimeDeterminer
                    || np_count > 0
                    || clause.is_passive
                    || tag == Tag::NNP;
                if self.class(head) == LexicalClass::TimePeriod && may_be_time_adverbial
                    || np_count > 0 && self.tag(head) == Tag::DT
                {
                    clause.uncertain_arguments.push((Relation::OBJECT, head));
                    index = end;
                    continue;
                }
                np_count += 1;
                (self.assign_noun_relation(verb, head, clause), head, end)
            } else if tag == Tag::TO && self.tag(self.skip_adverbs(index + 1)).is_verb() {
                clause.arguments.push((Relation::INFINITIVE, self.skip_adverbs(index + 1)));
                return false;
            } else if may_be_particle && self.class(index + 1) == LexicalClass::Locative {
                break;
            } else if index == verb + 1 && self.has_mistagged_particle(verb) {
                (Relation::PARTICLE, index, index + 1)
            } else if let LexicalClass::Preposition(relation) = class {
                let is_out_of =
                    relation.matches_preposition("out") && self.is_preposition(index + 1, "of");
                let object_start = index + 1 + usize::from(is_out_of);
                let is_clausal = matches!(self.tag(object_start), Tag::VBG | Tag::WP | Tag::WRB);
                let clausal_object = is_clausal.then_some((object_start, object_start + 1));
                match self.parse_noun_phrase(object_start).or(clausal_object) {
                    // An "of" phrase modifies the preceding noun, not the verb.
                    Some((_, end))
                        if relation.matches_preposition("of") && self.tag(index - 1).is_noun() =>
                    {
                        index = end;
                        continue;
                    }
                    Some((head, end)) => {
                        pp_count += 1;
                        let particle = is_out_of.then_some((Relation::PARTICLE, index));
                        clause.uncertain_arguments.extend(particle);
                        let is_agent = clause.is_passive && relation.matches_preposition("by");
                        (if is_agent { Relation::SUBJECT } else { relation }, head, end)
                    }
                    None if may_be_particle
                        && pp_count == 0
                        && self.is_phrase_boundary(index + 1, np_count) =>
                    {
                        (Relation::PARTICLE, index, index + 1)
                    }
                    None => {
                        clause.uncertain_arguments.push((Relation::PARTICLE, index));
                        return true;
                    }
                }
            } else if pp_count > 0 || class == LexicalClass::Negation {
                break;
            } else if is_motion_verb && class == LexicalClass::Direction {
                (Relation::MODIFIER, index, index + 1)
            } else if may_be_particle {
                let modifier = tag.is_adverb().then_some((Relation::MODIFIER, index));
                clause.uncertain_arguments.extend(modifier);
                (Relation::PARTICLE, index, index + 1)
            } else if tag.is_adverb() {
                (Relation::MODIFIER, index, index + 1)
            } else if tag.is_adjective() {
                (Relation::COMPLEMENT, index, index + 1)
            } else if tag == Tag::VBG
                && !matches!(class, LexicalClass::According | LexicalClass::Including)
            {
                clause.arguments.push((Relation::GERUND, index));
                return false;
            } else if class == LexicalClass::Subordinator
                || matches!(tag, Tag::WP | Tag::WRB) && np_count == 0
            {
                clause.arguments.push((Relation::CLAUSE, index));
                return false;
            } else {
                let is_coordinated =
                    tag == Tag::CC && index == verb + 1 && self.tag(index + 1).is_verb();
                if is_coordinated {
                    clause.arguments.push((Relation::AND_OR, index + 1));
                }
                return false;
            };
            clause.arguments.push((relation, head));
            index = end;
        }
        false
    }

    /// Returns whether the token after `verb` is a particle that is tagged as a preposition, as
    /// "up" often is in "fired up the crowd".
    pub(super) fn has_mistagged_particle(&self, verb: usize) -> bool {
        let LexicalClass::Preposition(relation) = self.class(verb + 1) else { return false };
        let LexicalEntry { class, takes_particle_in, takes_particle_on, .. } = self.entry(verb);
        let is_motion_verb = matches!(class, LexicalClass::Motion | LexicalClass::Going);
        let is_before_noun_phrase =
            matches!(self.tag(verb + 2), Tag::DT | Tag::PRPS | Tag::PRP | Tag::CD | Tag::NNP);
        let is_before_of = self.is_preposition(verb + 2, "of");
        let is_listed_particle = takes_particle_in && relation.matches_preposition("in")
            || takes_particle_on && relation.matches_preposition("on");
        let is_directional =
            ["up", "out", "off", "down"].iter().any(|word| relation.matches_preposition(word));
        let is_participle_with_pp =
            self.tag(verb) == Tag::VBN && self.find_head_starting_at(verb + 2).is_some();
        is_listed_particle && !(is_motion_verb && is_before_noun_phrase) && !is_participle_with_pp
            || is_directional && !is_motion_verb && !is_before_of
    }

    /// Returns whether a phrase ends before `index`, so that the previous token cannot be a
    /// preposition with an unparsed object. `np_count` is the number of noun phrases after the
    /// verb.
    fn is_phrase_boundary(&self, index: usize, np_count: usize) -> bool {
        let is_delimiter = matches!(self.tag(index), Tag::Stop | Tag::Comma | Tag::CC | Tag::None);
        is_delimiter
            || np_count == 0
                && self.tag(index) == Tag::IN
                && self.class(index) != LexicalClass::Other
    }

    /// Returns the relation to `verb` of the following noun phrase whose head is at `head`. A
    /// second object relabels the first one in `clause` as the indirect object.
    fn assign_noun_relation(&self, verb: usize, head: usize, clause: &mut Clause) -> Relation {
        use LexicalClass::{Be, Copular, Going, Motion, Naming, TimePeriod};
        let is_adverbial = self.entry(head).is_path_noun || self.class(head) == TimePeriod;
        // In "walked up the street", the noun is the object of the particle.
        let follows_particle = clause.find_argument(Relation::PARTICLE).is_some();
        let is_object_of_motion =
            self.entry(verb).is_transitive_motion && !is_adverbial && !follows_particle;
        let previous_object =
            clause.arguments.iter_mut().find(|argument| argument.0 == Relation::OBJECT);
        match (self.class(verb), previous_object) {
            (Be | Copular, _) | (Naming, Some(_)) => Relation::COMPLEMENT,
            (Naming, None) if clause.is_passive => Relation::COMPLEMENT,
            (Motion, None) if is_object_of_motion => Relation::OBJECT,
            (Motion | Going, _) => Relation::MODIFIER,
            (_, Some(previous_object)) => {
                previous_object.0 = Relation::INDIRECT_OBJECT;
                Relation::OBJECT
            }
            _ => Relation::OBJECT,
        }
    }

    /// Calls `visit(head_index, relation, dependent_index)` for every relation in the sequence.
    pub fn for_each_relation(&self, mut visit: impl FnMut(usize, Relation, usize)) {
        let mut clause = Clause::default();
        for index in 0..self.ids.len() {
            let tag = self.tag(index);
            if tag.is_verb() && !self.is_auxiliary(index) {
                self.parse_clause(index, &mut clause);
                clause
                    .arguments
                    .iter()
                    .for_each(|&(relation, dependent)| visit(index, relation, dependent));
                if clause.is_attributive {
                    let modified_noun = clause.uncertain_arguments[0].1;
                    visit(modified_noun, Relation::MODIFIER, index);
                }
            } else if tag.is_noun() && !self.tag(index + 1).is_noun() {
                let is_modifier = |&candidate: &usize| {
                    self.tag(candidate).is_adjective() || self.tag(candidate).is_noun()
                };
                (1..=3)
                    .map(|distance| index.wrapping_sub(distance))
                    .take_while(is_modifier)
                    .for_each(|modifier| visit(index, Relation::MODIFIER, modifier));
                let relation = match (self.tag(index + 1), self.class(index + 1)) {
                    (Tag::CC, _) => Relation::AND_OR,
                    (_, LexicalClass::Preposition(relation)) => relation,
                    _ => continue,
                };
                if let Some((dependent, _)) = self.parse_noun_phrase(index + 2) {
                    visit(index, relation, dependent);
                }
            } else if tag.is_adjective()
                && self.tag(index + 1) == Tag::CC
                && self.tag(index + 2).is_adjective()
            {
                visit(index, Relation::AND_OR, index + 2);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{syntax::ShallowParser, text::Tokens};

    /// Parses space-separated `lemma/TAG` pairs.
    fn parse_tagged(text: &str) -> Tokens {
        let rows = text.split(' ').map(|token| token.split_once('/').unwrap());
        Tokens::from_tagged(
            &rows.map(|(lemma, tag)| format!("{lemma}\t{tag}\t{lemma}\n")).collect::<String>(),
        )
    }

    fn format_arguments(verb: &str, text: &str) -> String {
        let (tokens, mut arguments) = (parse_tagged(text), Vec::new());
        let get_lemma = |index: usize| tokens.types.lemma(tokens.ids[index]);
        ShallowParser::new(&tokens.types).view_tokens(&tokens.ids).for_each_relation(
            |head, relation, dependent| {
                arguments.extend(
                    (get_lemma(head) == verb)
                        .then(|| format!("{}={}", relation.name(), get_lemma(dependent))),
                );
            },
        );
        arguments.join(" ")
    }

    #[test]
    fn parse_clause_finds_arguments() {
        for (text, expected) in [
            (
                "she/PRP fire/VBD the/DT old/JJ gun/NN at/IN crow/NNS",
                "subject=she object=gun pp_at=crow",
            ),
            (
                "he/PRP be/VBD promptly/RB fire/VBN by/IN the/DT board/NN",
                "object=he modifier=promptly subject=board",
            ),
            (
                "the/DT head/NN of/IN sales/NNS try/VBD to/TO fire/VB up/RP staff/NN",
                "subject=head particle=up object=staff",
            ),
            ("the/DT gun/NN that/WDT she/PRP fire/VBD ./.", "subject=she object=gun"),
            ("a/DT fire/VBN pot/NN", ""),
            (
                "she/PRP fire/VBD the/DT letters/NNS away/RB ./.",
                "subject=she object=letters particle=away",
            ),
            (
                "she/PRP fire/VBD a/DT copy/NN of/IN what/WP he/PRP write/VBD",
                "subject=she object=copy",
            ),
            ("she/PRP fire/VBD it/PRP as/IN soon/RB as/IN", "subject=she object=it"),
            ("she/PRP fire/VBD him/PRP last/JJ week/NN", "subject=she object=him"),
            ("the/DT order/NN to/TO fire/VB guns/NNS", "object=guns"),
            ("we/PRP ask/VBD her/PRP to/TO fire/VB", "subject=her"),
            ("she/PRP take/VBD a/DT gun/NN make/VBG noise/NN and/CC fire/VBD", "subject=she"),
            ("the/DT day/NN she/PRP fire/VBD", "subject=she"),
            ("the/DT crow/NN she/PRP fire/VBD at/IN ./.", "subject=she"),
        ] {
            assert_eq!(format_arguments("fire", text), expected);
        }
    }

    #[test]
    fn parse_clause_distinguishes_object_from_path_of_motion_verb() {
        for (verb, noun, expected) in [
            ("walk", "dog", "object=dog"),
            ("travel", "world", "object=world"),
            ("walk", "mile", "modifier=mile"),
            ("hurry", "home", "modifier=home"),
            ("travel", "night", "modifier=night"),
            ("come", "cropper", "modifier=cropper"),
        ] {
            assert_eq!(format_arguments(verb, &format!("{verb}/VBD the/DT {noun}/NN")), expected);
        }
    }

    #[test]
    fn is_function_word_excludes_main_verbs() {
        // An asterisk marks each function word.
        for marked_text in [
            "they/PRP *be/VBP *going/VBG to/TO spend/VB it/PRP",
            "they/PRP *be/VBP going/VBG to/IN town/NN",
            "*according/VBG to/IN her/PRP it/PRP work/VBZ",
            "all/DT including/VBG me/PRP",
            "he/PRP *used/VBD to/TO live/VB here/RB",
            "it/PRP *be/VBZ used/VBN to/TO cut/VB",
            "we/PRP *have/VBP to/TO go/VB",
            "we/PRP have/VBP the/DT car/NN wash/VBN",
            "*have/VBZ the/DT train/NN leave/VBN",
            "why/WRB *do/VBD the/DT man/NN go/VB",
            "she/PRP *do/VBD not/RB ./.",
            "she/PRP do/VBD the/DT work/NN",
            "there/EX be/VBZ a/DT man/NN wait/VBG",
        ] {
            let tokens = parse_tagged(&marked_text.replace('*', ""));
            let parser = ShallowParser::new(&tokens.types);
            for (index, word) in marked_text.split(' ').enumerate() {
                let actual = parser.view_tokens(&tokens.ids).is_function_word(index);
                assert_eq!(actual, word.starts_with('*'), "{word} in {marked_text}");
            }
        }
    }

    proptest! {
        #![proptest_config(crate::make_seeded_config())]
        #[test]
        fn for_each_relation_yields_in_bounds_dependent_distinct_from_head(
            words in prop::collection::vec(("be|of|by|that|x", prop::sample::select(Tag::ALL)), 1..40),
        ) {
            let text: Vec<_> =
                words.iter().map(|(word, tag)| format!("{word}/{}", tag.name())).collect();
            let tokens = parse_tagged(&text.join(" "));
            let parser = ShallowParser::new(&tokens.types);
            parser.view_tokens(&tokens.ids).for_each_relation(|head, _, dependent| {
                assert!(dependent < words.len() && dependent != head);
            });
        }
    }
}
