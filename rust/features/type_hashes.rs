//! Hashes of the attributes of a token type, from which sparse feature keys are built.

use crate::text::{TokenTypeTable, hash};

pub struct TypeHashes {
    pub lowercase_form: u64,
    pub lemma: u64,
    pub word_class: u64,
    /// A coarse semantic type: "person" for a personal pronoun or name, "self" for a reflexive, and
    /// otherwise the tag. Stored feature keys depend on these strings.
    pub semantic_type: u64,
}

impl TypeHashes {
    pub fn from_type(types: &TokenTypeTable, id: u32) -> Self {
        let (form, lemma, tag) =
            (types.form(id).to_lowercase(), types.lemma(id).to_lowercase(), types.tag(id));
        let semantic_type = match lemma.as_str() {
            "i" | "he" | "she" | "we" | "you" | "who" => "person",
            _ if tag.is_proper_noun() => "person",
            _ if form.ends_with("self") || form.ends_with("selves") => "self",
            _ => tag.name(),
        };
        Self {
            lowercase_form: hash(&form),
            lemma: hash(&lemma),
            word_class: hash(tag.class()),
            semantic_type: hash(semantic_type),
        }
    }
}
