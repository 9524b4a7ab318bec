//! The sentence splitter. It takes text as written, or with spaces between its tokens.

use std::ops::Range;

/// Abbreviations that precede a name. Tokenizers keep each one together with its period.
pub const TITLES: &[&str] = &[
    "Adm", "Amb", "Atty", "Benj", "Brig", "Capt", "Chas", "Cllr", "Cmdr", "Col", "Cpl", "Det",
    "Dr", "Drs", "Fr", "Ft", "Gen", "Geo", "Gov", "Hon", "Insp", "Jas", "Jno", "Lieut", "Lt",
    "Maj", "Messrs", "Mgr", "Mlle", "Mme", "Mr", "Mrs", "Ms", "Msgr", "Mt", "Mx", "Pres", "Prof",
    "Pte", "Pvt", "Rep", "Reps", "Rev", "Revd", "Robt", "Rt", "Sec", "Secy", "Sen", "Sens", "Sgt",
    "St", "Supt", "Thos", "Wm",
];
/// Abbreviations that always have more of their sentence after them.
const CONNECTIVES: &[&str] = &["approx", "ca", "cf", "e.g", "esp", "i.e", "incl", "v", "viz", "vs"];
const OTHER_ABBREVIATIONS: &[&str] = &[
    "al", "assn", "ave", "blvd", "bros", "co", "corp", "dept", "esq", "est", "etc", "govt", "inc",
    "jr", "ltd", "oz", "rd", "resp", "sr", "univ",
];
/// Words that are abbreviations only before a number, as in "No. 5" and "Dec. 12".
const NUMBER_PREFIXES: &[&str] = &[
    "apr", "art", "aug", "ch", "chap", "dec", "eq", "feb", "fig", "figs", "fl", "jan", "jul",
    "jun", "mar", "no", "nos", "nov", "oct", "op", "pp", "prop", "ref", "sec", "sep", "sept",
    "vol",
];
/// Capitalized after an abbreviation, these start a sentence rather than continue a name.
const SENTENCE_OPENERS: &[&str] = &[
    "a", "after", "although", "an", "and", "as", "at", "but", "by", "for", "he", "her", "his",
    "however", "i", "if", "in", "it", "its", "many", "most", "my", "on", "our", "she", "since",
    "so", "some", "that", "the", "their", "then", "there", "these", "they", "this", "we", "what",
    "when", "while", "yet", "you",
];
const TERMINATORS: [char; 3] = ['.', '!', '?'];
const CLOSERS: [char; 7] = ['"', '\'', '”', '’', '»', ')', ']'];
const OPENERS: [char; 12] = ['"', '\'', '“', '‘', '«', '(', '[', '`', '—', '-', '*', '_'];
/// Bounds every scan around a gap, so that splitting takes linear time.
const MAX_SCAN_CHARS: usize = 16;

/// Returns whether a sentence ends in the white space between `before` and `after`, which are the
/// texts on either side of it. An empty `after` is the end of the paragraph.
pub fn is_sentence_boundary(before: &str, after: &str) -> bool {
    let mut reversed = before.char_indices().rev().take(MAX_SCAN_CHARS);
    let last = reversed.find(|&(_, c)| !CLOSERS.contains(&c) && !c.is_whitespace());
    let Some((index, terminator)) = last.filter(|(_, c)| TERMINATORS.contains(c)) else {
        return false;
    };
    if after.is_empty() {
        return true;
    }
    let mut next_token = after.chars().take(MAX_SCAN_CHARS).take_while(|c| !c.is_whitespace());
    if next_token.all(|c| CLOSERS.contains(&c) || TERMINATORS.contains(&c)) {
        return false;
    }
    let mut chars = after.char_indices().take(MAX_SCAN_CHARS);
    let next = chars.find(|&(_, c)| !OPENERS.contains(&c) && !c.is_whitespace());
    let Some((next_index, initial)) = next.filter(|(_, c)| !",;:".contains(*c)) else {
        return false;
    };
    let is_plain_period =
        terminator == '.' && index + 1 == before.len() && !before[..index].ends_with('.');
    if !is_plain_period {
        return !initial.is_lowercase();
    }

    let word = get_last_word(before[..index].strip_suffix(' ').unwrap_or(&before[..index]));
    if contains_word(CONNECTIVES, word) {
        false
    } else if is_abbreviation(word) {
        starts_with_opener(&after[next_index..])
    } else if initial.is_numeric() {
        !contains_word(NUMBER_PREFIXES, word)
    } else {
        // Informal text starts sentences in lower case. A word such as "lbs" is an abbreviation.
        !initial.is_lowercase() || word.contains(|c| "aeiouyAEIOUY".contains(c))
    }
}

/// Returns the byte offset of each sentence of `text` after the first, in ascending order.
pub fn find_sentence_starts(text: &str) -> impl Iterator<Item = usize> {
    memchr::memchr3_iter(b'.', b'!', b'?', text.as_bytes()).filter_map(move |terminator| {
        // Closing quotation marks and brackets belong to the sentence that they follow.
        let mut end = terminator + 1;
        for _ in 0..MAX_SCAN_CHARS {
            let after = text[end..].trim_start();
            let start = text.len() - after.len();
            if start > end && !after.is_empty() && is_sentence_boundary(&text[..end], after) {
                return Some(start);
            }
            end = start + after.chars().next().filter(|c| CLOSERS.contains(c))?.len_utf8();
        }
        None
    })
}

/// Returns the same offsets as [`find_sentence_starts`], counted in characters.
pub fn find_sentence_char_starts(text: &str) -> Vec<usize> {
    let (mut previous, mut char_count) = (0, 0);
    let count_chars = |start| {
        char_count += text[std::mem::replace(&mut previous, start)..start].chars().count();
        char_count
    };
    find_sentence_starts(text).map(count_chars).collect()
}

/// Returns the byte range of each sentence of `text`, with the white space that follows it.
pub fn split_sentences(text: &str) -> impl Iterator<Item = Range<usize>> {
    let ends = find_sentence_starts(text).chain([text.len()]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end))
}

/// Splits `text` at each line feed that ends a sentence or precedes an empty line. Any other line
/// feed only wraps a sentence. Joining the result with line feeds gives `text`.
pub fn split_paragraphs(text: &str) -> Vec<&str> {
    let mut paragraphs = Vec::new();
    let mut start = 0;
    for line_end in memchr::memchr_iter(b'\n', text.as_bytes()) {
        let after = text[line_end + 1..].trim_start_matches([' ', '\t', '\r']);
        if after.starts_with('\n') || is_sentence_boundary(text[start..line_end].trim_end(), after)
        {
            paragraphs.push(&text[start..line_end]);
            start = line_end + 1;
        }
    }
    paragraphs.push(&text[start..]);
    paragraphs
}

pub(super) fn contains_word(words: &[&str], word: &str) -> bool {
    words.iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// Returns the letters, digits, periods and apostrophes that `text` ends with.
fn get_last_word(text: &str) -> &str {
    let reversed = text.char_indices().rev().take(MAX_SCAN_CHARS);
    let first = reversed.take_while(|&(_, c)| c.is_alphanumeric() || ".'’".contains(c)).last();
    let word = &text[first.map_or(text.len(), |(index, _)| index)..];
    // An opening quotation mark is not part of the word, but the apostrophe of a lone "'s" is.
    word.strip_prefix('\'').filter(|rest| rest.len() > 1).unwrap_or(word)
}

fn is_abbreviation(word: &str) -> bool {
    let is_short = |part: &str| {
        (1..=2).contains(&part.chars().count()) && part.chars().all(char::is_alphabetic)
    };
    let is_initial = word.chars().count() == 1 && is_short(word) && word != "I";
    let is_dotted = word.contains('.') && word.split('.').all(is_short);
    is_initial
        || is_dotted
        || contains_word(TITLES, word)
        || contains_word(OTHER_ABBREVIATIONS, word)
}

fn starts_with_opener(text: &str) -> bool {
    let (word, rest) = text.split_at(text.find(|c: char| !c.is_alphabetic()).unwrap_or(text.len()));
    let is_initial = rest.starts_with('.') || rest.starts_with(" .");
    word.starts_with(char::is_uppercase) && contains_word(SENTENCE_OPENERS, word) && !is_initial
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn split_sentences_finds_exactly_the_marked_boundaries() {
        for marked in [
            "They fired Dr. Smith's old pistol. |It jammed.",
            "They fired Dr . Smith 's pistol . |It jammed .",
            "THEY FIRED SGT. BAKER. |HE LEFT.",
            "J. A. R. Tolkien met the U.S. Army at 5 p.m. on Dec. 12. |He left the U.S. |The end.",
            "See No. 5, e.g. The Times. |Did he? |No. |Tom did.",
            "So did I. |Tom knew it was Ann's. |Mary left.",
            "“Stop!” she cried. |“Why?” |He ran (fast.) |'Good.' |(It was.)",
            "It fell . '' |`` Up ! '' he said . |1990 came",
            "It weighs 3.5 lbs. in all. |we paid anyway",
            "Well... maybe. . . |No!!! |Éloïse left.",
            "Acme Inc. fired him, etc. and so on.\n\n|Acme Inc. |It won. ",
        ] {
            let text = marked.replace('|', "");
            let sentences: Vec<_> = split_sentences(&text).map(|range| &text[range]).collect();
            assert_eq!(sentences.join("|"), marked);
        }
    }

    #[test]
    fn split_paragraphs_keeps_wrapped_sentences_whole() {
        let text = "They fired Dr.\nSmith's\ngun.\r\nTitle\n \nEnd.\n";
        let expected = ["They fired Dr.\nSmith's\ngun.\r", "Title", " \nEnd.", ""];
        assert_eq!(split_paragraphs(text), expected);
    }

    proptest! {
        #![proptest_config(crate::make_seeded_config())]
        #[test]
        fn find_sentence_starts_equals_a_test_of_every_gap(
            text in "(Dr|The|go|é|[A5.!?'”“(),]| | |\n){0,14}",
        ) {
            let is_start = |&(index, c): &(usize, char)| {
                let (before, after) = text.split_at(index);
                !c.is_whitespace()
                    && before.ends_with(char::is_whitespace)
                    && is_sentence_boundary(before.trim_end(), after)
            };
            let expected: Vec<_> = text.char_indices().filter(is_start).map(|pair| pair.0).collect();
            prop_assert_eq!(find_sentence_starts(&text).collect::<Vec<_>>(), expected);
            prop_assert_eq!(split_paragraphs(&text).join("\n"), text);
        }
    }
}
