//! Grammatical relations. The order of `NAMES` and `PREPOSITIONS` is part of the stored formats.

const NAMES: &[&str] = &[
    "subject",
    "object",
    "indirect_object",
    "particle",
    "modifier",
    "complement",
    "infinitive",
    "gerund",
    "clause",
    "and/or",
];
const PREPOSITIONS: &[&str] = &[
    "of",
    "in",
    "to",
    "for",
    "with",
    "on",
    "at",
    "by",
    "from",
    "as",
    "into",
    "about",
    "over",
    "through",
    "after",
    "between",
    "under",
    "against",
    "during",
    "without",
    "within",
    "before",
    "towards",
    "toward",
    "upon",
    "across",
    "along",
    "among",
    "around",
    "round",
    "behind",
    "beyond",
    "like",
    "near",
    "off",
    "onto",
    "out",
    "past",
    "up",
    "down",
    "above",
    "below",
    "beneath",
    "beside",
    "inside",
    "outside",
    "throughout",
    "via",
    "until",
    "since",
];

/// An index into `NAMES` followed by `PREPOSITIONS`. The high bit marks an inverse relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Relation(pub u8);

impl Relation {
    pub const SUBJECT: Self = Self(0);
    pub const OBJECT: Self = Self(1);
    pub const INDIRECT_OBJECT: Self = Self(2);
    pub const PARTICLE: Self = Self(3);
    pub const MODIFIER: Self = Self(4);
    pub const COMPLEMENT: Self = Self(5);
    pub const INFINITIVE: Self = Self(6);
    pub const GERUND: Self = Self(7);
    pub const CLAUSE: Self = Self(8);
    pub const AND_OR: Self = Self(9);
    const INVERSE_BIT: u8 = 128;

    /// Iterates over all relations, excluding inverses.
    pub fn iter_all() -> impl Iterator<Item = Self> {
        (0..(NAMES.len() + PREPOSITIONS.len()) as u8).map(Self)
    }

    pub fn from_preposition(word: &str) -> Option<Self> {
        let index = PREPOSITIONS.iter().position(|entry| entry.eq_ignore_ascii_case(word))?;
        Some(Self((NAMES.len() + index) as u8))
    }

    /// Returns whether this is the non-inverse relation for `preposition`.
    pub fn matches_preposition(self, preposition: &str) -> bool {
        let index = usize::from(self.0).checked_sub(NAMES.len());
        index.and_then(|index| PREPOSITIONS.get(index)) == Some(&preposition)
    }

    pub fn is_prepositional(self) -> bool {
        (self.0 & !Self::INVERSE_BIT) as usize >= NAMES.len()
    }

    /// Returns the relation with head and dependent swapped. `AND_OR` is symmetric.
    pub fn inverse(self) -> Self {
        if self == Self::AND_OR { self } else { Self(self.0 ^ Self::INVERSE_BIT) }
    }

    /// Returns the name used in word sketches, such as `object`, `pp_at` or `object_of`.
    pub fn name(self) -> String {
        let index = (self.0 & !Self::INVERSE_BIT) as usize;
        let name = match NAMES.get(index) {
            Some(name) => name.to_string(),
            None => format!("pp_{}", PREPOSITIONS.get(index - NAMES.len()).unwrap_or(&"")),
        };
        if self.0 & Self::INVERSE_BIT == 0 { name } else { name + "_of" }
    }
}
