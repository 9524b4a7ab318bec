//! The parser's word lists, and the lexical entry that they give each token type.

use std::sync::LazyLock;

use hashbrown::HashSet;

use super::relation::Relation;
use crate::text::{Tag, TokenTypeTable};

/// A class of words that the parser's rules distinguish beyond their POS tag.
#[derive(Clone, Copy, PartialEq)]
pub enum LexicalClass {
    Other,
    Be,
    Have,
    Do,
    Get,
    /// "going": a semi-auxiliary before an infinitive, otherwise a motion verb.
    Going,
    /// "used", which can be a semi-auxiliary before an infinitive.
    Used,
    /// "according": a participial preposition that has lost its verbal meaning.
    According,
    /// A participial preposition that keeps its verbal meaning, such as "including".
    Including,
    /// A verb that takes a subject complement: "became king".
    Copular,
    /// A verb that takes an object complement: "called him king".
    Naming,
    /// A verb that takes a clause without "that": "said the king left".
    Reporting,
    /// A verb whose object is the subject of an infinitive: "asked the king to leave".
    ObjectControl,
    /// A motion verb, after which "back" is a direction and not a particle.
    Motion,
    Negation,
    /// A determiner that cannot head a noun phrase, such as "the".
    Article,
    /// A quantifier that can head a noun phrase, such as "more".
    Quantifier,
    /// A noun such as "yesterday", which is an adverbial and not an object after a verb.
    DeicticTime,
    /// A noun such as "week", which is an adverbial after a `TimeDeterminer`.
    TimePeriod,
    /// A word such as "last" or "every", which makes a following `TimePeriod` an adverbial.
    TimeDeterminer,
    /// A pronoun that can only be a subject.
    Nominative,
    Reflexive,
    Direction,
    /// The adverb "here" or "there".
    Locative,
    Subordinator,
    Preposition(Relation),
}

static REPORTING_VERBS: WordSet = LazyLock::new(|| {
    parse_word_set(
        "add admit agree announce argue assume believe bet claim conclude decide \
    declare doubt ensure explain fear feel figure find guess hear hope imagine indicate insist know \
    learn mean note notice promise prove realise realize reckon remember reply report say see show \
    state suggest suppose suspect swear think understand wish write",
    )
});
static OBJECT_CONTROL_VERBS: WordSet = LazyLock::new(|| {
    parse_word_set(
        "advise allow ask cause compel convince enable encourage expect force \
    help invite lead like need order permit persuade require teach tell urge want",
    )
});
static VERBS_WITH_PARTICLE_IN: WordSet = LazyLock::new(|| {
    parse_word_set("bring check fill hand log plug send sign take tune type usher")
});
static VERBS_WITH_PARTICLE_ON: WordSet =
    LazyLock::new(|| parse_word_set("carry go hang hold keep move put switch take try turn"));
static WEEKDAYS: WordSet =
    LazyLock::new(|| parse_word_set("Monday Tuesday Wednesday Thursday Friday Saturday Sunday"));
static MOTION_VERBS: WordSet =
    LazyLock::new(|| parse_word_set("come crawl creep go hurry stroll travel walk wander"));
static NAMING_VERBS: WordSet = LazyLock::new(|| {
    parse_word_set("appoint call consider crown deem dub elect label make name rename term")
});
static TIME_PERIOD_NOUNS: WordSet = LazyLock::new(|| {
    parse_word_set(
        "afternoon day evening fall hour minute moment month morning night season \
    spring summer time way week weekend winter year",
    )
});
static PARTICLES: WordSet = LazyLock::new(|| {
    parse_word_set(
        "about across ahead along apart around aside away back by down forth forward \
    in off on out over round through together up",
    )
});

/// Common verbs that form phrases with adverbial particles. After one of these, a preposition with
/// its own noun phrase is usually not part of a phrase.
static PHRASAL_VERBS: WordSet = LazyLock::new(|| {
    parse_word_set(
        "be break bring carry catch check come cut do draw drive drop fall fill fit get give \
    go hand hang have hold keep kick lay leave let lie lock log look make move pass pay pick play \
    plug pull push put run rush see send set settle show sign sink sit slip stand stay step stop \
    switch take throw try tune turn walk",
    )
});
/// Nouns that denote the path or distance of a motion verb, and are not its object.
static PATH_NOUNS: WordSet = LazyLock::new(|| {
    parse_word_set(
        "bit block distance downstairs east foot home inch kilometer kilometre km league lot \
    meter metre mile north pace south step upstairs way west yard",
    )
});

type WordSet = LazyLock<HashSet<&'static str>>;

fn parse_word_set(list: &str) -> HashSet<&str> {
    list.split(' ').collect()
}

/// The properties of a token type that the parser's rules test.
#[derive(Clone, Copy)]
pub struct LexicalEntry {
    pub tag: Tag,
    pub class: LexicalClass,
    pub may_be_particle: bool,
    /// Whether it is a verb after which "in" is usually a particle.
    pub takes_particle_in: bool,
    /// Whether it is a verb after which "on" is usually a particle.
    pub takes_particle_on: bool,
    pub is_phrasal_verb: bool,
    /// Whether it is a motion verb that can take an object, as in "walk the dog".
    pub is_transitive_motion: bool,
    pub is_path_noun: bool,
    pub is_home: bool,
    /// Whether it has the form of a particle, regardless of its tag.
    pub has_particle_form: bool,
    /// If `has_particle_form`, the relation of the preposition with the same form, if any.
    pub preposition: Option<Relation>,
}

impl LexicalEntry {
    /// The entry for an index that is out of bounds.
    pub const PARAGRAPH_END: Self = Self {
        tag: Tag::None,
        class: LexicalClass::Other,
        may_be_particle: false,
        takes_particle_in: false,
        takes_particle_on: false,
        is_phrasal_verb: false,
        is_transitive_motion: false,
        is_path_noun: false,
        is_home: false,
        has_particle_form: false,
        preposition: None,
    };

    pub fn from_type(types: &TokenTypeTable, id: u32) -> Self {
        let is_verb_in =
            |lemmas: &WordSet| types.tag(id).is_verb() && lemmas.contains(types.lemma(id));
        let lemma = types.lemma(id);
        let has_particle_form = PARTICLES.contains(lemma) && lemma.len() == types.form(id).len();
        Self {
            tag: types.tag(id),
            class: classify_type(types, id),
            may_be_particle: may_be_particle(types, id),
            takes_particle_in: is_verb_in(&VERBS_WITH_PARTICLE_IN),
            takes_particle_on: is_verb_in(&VERBS_WITH_PARTICLE_ON),
            is_phrasal_verb: is_verb_in(&PHRASAL_VERBS),
            is_transitive_motion: is_verb_in(&MOTION_VERBS)
                && !matches!(lemma, "come" | "creep" | "go"),
            is_path_noun: types.tag(id).is_noun() && PATH_NOUNS.contains(lemma),
            is_home: lemma == "home",
            has_particle_form,
            preposition: has_particle_form.then(|| Relation::from_preposition(lemma)).flatten(),
        }
    }
}

fn may_be_particle(types: &TokenTypeTable, id: u32) -> bool {
    match (types.tag(id), types.lemma(id)) {
        (Tag::RP, word) => PARTICLES.contains(word),
        (Tag::IN, word) => {
            matches!(word, "on" | "up" | "down" | "out" | "off" | "over" | "through")
        }
        (Tag::RB, word) => matches!(word, "away" | "up" | "down" | "out" | "off" | "aside"),
        _ => false,
    }
}

fn classify_type(types: &TokenTypeTable, id: u32) -> LexicalClass {
    let has_form = |form: &str| types.form(id).eq_ignore_ascii_case(form);
    match (types.tag(id), types.lemma(id)) {
        (tag, lemma) if tag.is_verb() => match lemma {
            "be" | "'s" | "’s" | "’re" | "’m" => LexicalClass::Be,
            "have" | "'ve" | "’ve" | "'d" | "’d" => LexicalClass::Have,
            "do" => LexicalClass::Do,
            "get" => LexicalClass::Get,
            "become" | "remain" | "seem" => LexicalClass::Copular,
            _ if has_form("going") || has_form("gon") => LexicalClass::Going,
            _ if has_form("used") => LexicalClass::Used,
            _ if has_form("according") => LexicalClass::According,
            _ if has_form("including") || has_form("regarding") || has_form("concerning") => {
                LexicalClass::Including
            }
            _ if MOTION_VERBS.contains(lemma) => LexicalClass::Motion,
            _ if NAMING_VERBS.contains(lemma) => LexicalClass::Naming,
            _ if REPORTING_VERBS.contains(lemma) => LexicalClass::Reporting,
            _ if OBJECT_CONTROL_VERBS.contains(lemma) => LexicalClass::ObjectControl,
            _ => LexicalClass::Other,
        },
        (_, "not" | "n't" | "n’t") => LexicalClass::Negation,
        (_, "yesterday" | "today" | "tomorrow" | "tonight") => LexicalClass::DeicticTime,
        (Tag::NNP, day) if WEEKDAYS.contains(day) => LexicalClass::TimePeriod,
        (Tag::RB, "there" | "here") => LexicalClass::Locative,
        (Tag::NN | Tag::NNS, lemma) if TIME_PERIOD_NOUNS.contains(lemma) => {
            LexicalClass::TimePeriod
        }
        (Tag::RP | Tag::RB, "away" | "back" | "down" | "in" | "over") => LexicalClass::Direction,
        (Tag::IN, "that" | "whether" | "if") => LexicalClass::Subordinator,
        (Tag::IN | Tag::TO, word) => {
            Relation::from_preposition(word).map_or(LexicalClass::Other, LexicalClass::Preposition)
        }
        (Tag::DT | Tag::JJ, "last" | "next" | "this" | "that" | "every" | "each") => {
            LexicalClass::TimeDeterminer
        }
        (Tag::DT, "the" | "a" | "an" | "no") => LexicalClass::Article,
        (Tag::JJ | Tag::JJR | Tag::JJS, "more" | "most" | "much" | "many" | "few" | "enough") => {
            LexicalClass::Quantifier
        }
        (Tag::PRP, _) if ["i", "he", "she", "we", "they"].into_iter().any(has_form) => {
            LexicalClass::Nominative
        }
        (Tag::PRP, word) if word.ends_with("self") || word.ends_with("selves") => {
            LexicalClass::Reflexive
        }
        _ => LexicalClass::Other,
    }
}
