//! Rule-based lemmatizer with the teacher model's irregular forms, suffix rules and base forms.

use hashbrown::HashMap;

use super::{StringInterner, Tag};

#[derive(Default)]
struct WordClassRules {
    irregular_forms: HashMap<Box<str>, Box<str>>,
    /// Pairs of an inflected suffix and its replacement, in priority order.
    suffix_rules: Vec<(String, String)>,
    base_forms: StringInterner,
}

/// Lemmatization rules for each word class: `n`, `v`, `j` and `r`.
#[derive(Default)]
pub struct Lemmatizer(HashMap<String, WordClassRules>);

impl Lemmatizer {
    pub fn add_irregular_form(&mut self, word_class: &str, form: &str, lemma: &str) {
        self.0.entry_ref(word_class).or_default().irregular_forms.insert(form.into(), lemma.into());
    }

    pub fn add_suffix_rule(&mut self, word_class: &str, suffix: &str, replacement: &str) {
        self.0
            .entry_ref(word_class)
            .or_default()
            .suffix_rules
            .push((suffix.into(), replacement.into()));
    }

    pub fn set_base_forms(&mut self, word_class: &str, base_forms: &[&str]) {
        self.0.entry_ref(word_class).or_default().base_forms = base_forms.iter().collect();
    }

    pub fn lemmatize(&self, form: &str, tag: Tag) -> String {
        if tag.is_proper_noun() {
            return form.into();
        }
        let lowercase = form.to_lowercase();
        let is_base_form = matches!(tag, Tag::NN | Tag::VB | Tag::VBP | Tag::JJ | Tag::RB);
        let Some(rules) = self.0.get(tag.class()).filter(|_| !is_base_form) else {
            return lowercase;
        };
        if let Some(lemma) = rules.irregular_forms.get(lowercase.as_str()) {
            return lemma.to_string();
        }
        let mut candidates = rules.suffix_rules.iter().filter_map(|(suffix, replacement)| {
            let stem = lowercase.strip_suffix(suffix.as_str())?;
            Some(stem.to_owned() + replacement).filter(|candidate| !candidate.is_empty())
        });
        let known_base_form =
            candidates.clone().find(|candidate| rules.base_forms.find(candidate).is_some());
        known_base_form.or_else(|| candidates.next()).unwrap_or(lowercase)
    }
}

#[test]
fn lemmatize_prefers_irregular_forms_then_known_base_forms() {
    let mut lemmatizer = Lemmatizer::default();
    lemmatizer.add_irregular_form("v", "found", "find");
    lemmatizer.add_suffix_rule("v", "ed", "e");
    lemmatizer.add_suffix_rule("v", "ed", "");
    lemmatizer.set_base_forms("v", &["fire", "plant"]);
    let inputs = [
        ("Fired", Tag::VBD),
        ("planted", Tag::VBN),
        ("found", Tag::VBD),
        ("found", Tag::VB),
        ("Ted", Tag::NNP),
    ];
    assert_eq!(
        inputs.map(|(form, tag)| lemmatizer.lemmatize(form, tag)),
        ["fire", "plant", "find", "found", "Ted"]
    );
}
