//! Finds the words whose capitals are typography: text in capitals, headlines and emphasis.

use std::ops::Range;

use super::sentences::{contains_word, split_sentences};

/// Words that stay in lower case in a headline, and the clitics that follow an apostrophe.
const MINOR_WORDS: &[&str] = &[
    "a", "an", "and", "as", "at", "but", "by", "d", "for", "from", "in", "into", "ll", "m", "of",
    "on", "or", "re", "s", "t", "the", "to", "ve", "with",
];
/// Fewer capitalized words in a row are more often names or acronyms.
const MIN_RUN_WORDS: usize = 3;
const MIN_HEADLINE_WORDS: usize = 4;
/// A shorter isolated word in capitals, such as "US" or "AIDS", is more often an acronym.
const MIN_ISOLATED_WORD_BYTES: usize = 5;

#[derive(Debug, PartialEq)]
pub struct CapitalizedWord {
    /// Byte offsets in the text.
    pub range: Range<usize>,
    pub is_sentence_initial: bool,
    /// Whether it stands among words in ordinary case, where it may be an acronym.
    pub is_isolated: bool,
}

/// Returns the words of `text` that may have lost their ordinary letter case, in order.
pub fn find_capitalized_words(text: &str) -> Vec<CapitalizedWord> {
    let mut capitalized = Vec::new();
    let mut words = Vec::new();
    let is_uppercase = |word: &Range<usize>| text[word.clone()].chars().all(char::is_uppercase);
    let has_capital = |word: &&Range<usize>| text[word.start..].starts_with(char::is_uppercase);
    for sentence in split_sentences(text) {
        words.clear();
        words.extend(find_words(text, sentence));
        let mut add = |range: &Range<usize>, is_isolated| {
            let is_sentence_initial = *range == words[0];
            capitalized.push(CapitalizedWord {
                range: range.clone(),
                is_sentence_initial,
                is_isolated,
            });
        };
        let fits_headline =
            |word| has_capital(&word) || contains_word(MINOR_WORDS, &text[Range::clone(word)]);
        let is_headline = words.iter().all(fits_headline)
            && words.iter().filter(has_capital).count() >= MIN_HEADLINE_WORDS;
        if is_headline || words.len() > 1 && words.iter().all(is_uppercase) {
            words.iter().filter(has_capital).for_each(|word| add(word, false));
            continue;
        }
        for run in words.split(|word| !is_uppercase(word)) {
            let is_isolated = run.len() < MIN_RUN_WORDS;
            run.iter()
                .filter(|word| !is_isolated || word.len() >= MIN_ISOLATED_WORD_BYTES)
                .for_each(|word| add(word, is_isolated));
        }
    }
    capitalized
}

/// Returns the byte range of each run of letters in `text[sentence]`.
fn find_words(text: &str, sentence: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let words = text[sentence].split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.map(|word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        start..start + word.len()
    })
}

#[test]
fn find_capitalized_words_skips_names_and_short_acronyms() {
    for (text, expected) in [
        ("HE LEFT. She stayed.", "HE LEFT"),
        ("Firm Fires Its Pilot on Monday", "Firm Fires Its Pilot Monday"),
        ("The sign said DO NOT FIRE, so he FIRED.", "DO NOT FIRE FIRED"),
        ("Tom Brown met Rose Hill in the US. NATO won.", ""),
        ("Paris, France", ""),
    ] {
        let words = find_capitalized_words(text).into_iter().map(|word| &text[word.range]);
        assert_eq!(words.collect::<Vec<_>>().join(" "), expected);
    }
}
