//! English tokenizer with spaCy's algorithm: strip prefixes and suffixes, then split at infixes.

use hashbrown::HashMap;

/// A whitespace-delimited chunk longer than this is not a word, and becomes a single token.
const MAX_CHUNK_BYTES: usize = 256;
const QUOTES: &str = "'\"”“`‘´’‚„»«";
const PUNCTUATION: &str = "…,:;!?¿¡()[]{}<>_#*&·—–";
const CURRENCY_SYMBOLS: &str = "$£€¥₹₽₩";
const UNITS: &[&str] = &[
    "km", "km²", "km³", "m", "m²", "m³", "dm", "cm", "cm²", "cm³", "mm", "ha", "µm", "nm", "yd",
    "in", "ft", "kg", "g", "mg", "µg", "t", "lb", "oz", "m/s", "km/h", "kmh", "mph", "hPa", "Pa",
    "mbar", "mb", "MB", "kb", "KB", "gb", "GB", "tb", "TB", "T", "G", "M", "K", "%", "+", "$", "£",
    "€",
];

#[derive(Default)]
pub struct Tokenizer {
    /// Contractions and abbreviations, with the byte length of each of their tokens.
    exceptions: HashMap<Box<str>, Vec<usize>>,
}

impl Tokenizer {
    pub fn add_exception(&mut self, tokens: &[&str]) {
        self.exceptions
            .insert(tokens.concat().into(), tokens.iter().map(|token| token.len()).collect());
    }

    /// Appends the tokens of `text` to `tokens`.
    pub fn tokenize<'a>(&self, text: &'a str, tokens: &mut Vec<&'a str>) {
        let mut suffixes = Vec::new();
        for mut remaining in text.split_whitespace() {
            let mut exception = self.exceptions.get(remaining);
            if remaining.len() > MAX_CHUNK_BYTES
                || exception.is_none() && remaining.bytes().all(|byte| byte.is_ascii_alphabetic())
            {
                tokens.push(remaining);
                continue;
            }
            while exception.is_none() && !remaining.is_empty() {
                let previous_length = remaining.len();
                let (prefix, without_prefix) = remaining.split_at(match_prefix(remaining));
                let (core, suffix) =
                    without_prefix.split_at(without_prefix.len() - match_suffix(without_prefix));
                let is_exception_after_strip = |stripped: &str, affix: &str| {
                    !affix.is_empty() && self.exceptions.contains_key(stripped)
                };
                let without_suffix = &remaining[..prefix.len() + core.len()];
                let (prefix, core, suffix) = match () {
                    () if is_exception_after_strip(without_prefix, prefix) => {
                        (prefix, without_prefix, "")
                    }
                    () if is_exception_after_strip(without_suffix, suffix) => {
                        ("", without_suffix, suffix)
                    }
                    () => (prefix, core, suffix),
                };
                tokens.extend(Some(prefix).filter(|affix| !affix.is_empty()));
                suffixes.extend(Some(suffix).filter(|affix| !affix.is_empty()));
                remaining = core;
                if remaining.len() == previous_length {
                    break;
                }
                exception = self.exceptions.get(remaining);
            }
            match exception {
                Some(token_lengths) => tokens.extend(token_lengths.iter().map(|&length| {
                    let (token, tail) = remaining.split_at(length);
                    remaining = tail;
                    token
                })),
                None => split_at_infixes(remaining, tokens),
            }
            tokens.extend(suffixes.drain(..).rev());
        }
    }
}

fn is_symbol(c: char) -> bool {
    matches!(c, '¦' | '©' | '®' | '°' | '№' | '™' | '\u{2500}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}')
}

fn is_punctuation_or_symbol(c: char) -> bool {
    !c.is_ascii_alphanumeric() && (PUNCTUATION.contains(c) || QUOTES.contains(c) || is_symbol(c))
}

/// Returns the byte length of the prefix token of `text`, or 0.
fn match_prefix(text: &str) -> usize {
    let mut chars = text.chars();
    match (chars.next(), chars.next()) {
        (Some('.'), Some('.')) => text.len() - text.trim_start_matches('.').len(),
        (Some('+'), next) if !next.is_some_and(|c| c.is_ascii_digit()) => 1,
        (Some('U'), _) if text.starts_with("US$") => 3,
        (Some('A' | 'C'), Some('$')) => 2,
        (Some(c), _) if c.is_ascii_alphanumeric() => 0,
        (Some(c), _)
            if is_punctuation_or_symbol(c) || CURRENCY_SYMBOLS.contains(c) || "§%=".contains(c) =>
        {
            c.len_utf8()
        }
        _ => 0,
    }
}

/// Returns the byte length of the suffix token of `text`, or 0.
fn match_suffix(text: &str) -> usize {
    let mut chars = text.chars().rev();
    match (chars.next(), chars.next(), chars.next()) {
        (Some('.'), Some('.'), _) => text.len() - text.trim_end_matches('.').len(),
        (Some('.'), Some(previous), _) if !previous.is_uppercase() => usize::from(
            previous.is_alphanumeric()
                || is_punctuation_or_symbol(previous)
                || "%+-".contains(previous),
        ),
        (Some('.'), Some(_), Some(third_last)) => {
            usize::from(third_last.is_uppercase() || third_last == '°')
        }
        (Some('s' | 'S'), Some(apostrophe @ ('\'' | '’')), _) => 1 + apostrophe.len_utf8(),
        (Some(c), ..) if is_punctuation_or_symbol(c) => c.len_utf8(),
        _ => text
            .rfind(|c: char| c.is_ascii_digit())
            .map(|digit_index| &text[digit_index + 1..])
            .filter(|unit| UNITS.contains(unit))
            .map_or(0, str::len),
    }
}

/// Returns the byte length of the infix at the start of `remaining`, or 0. `previous` is the
/// preceding character.
fn match_infix(previous: char, remaining: &str) -> usize {
    let mut chars = remaining.chars();
    let (Some(c), next) = (chars.next(), chars.next().unwrap_or(' ')) else { return 0 };
    let is_between_words = |length: usize| {
        previous.is_alphanumeric() && remaining[length..].starts_with(char::is_alphabetic)
    };
    let is_infix = match c {
        '.' if next == '.' => return remaining.len() - remaining.trim_start_matches('.').len(),
        '-' if remaining.starts_with("---") && is_between_words(3) => return 3,
        '-' if next == '-' && is_between_words(2) => return 2,
        '+' | '-' | '*' | '^'
            if previous.is_ascii_digit() && (next.is_ascii_digit() || next == '-') =>
        {
            true
        }
        '.' => {
            (previous.is_lowercase() || QUOTES.contains(previous))
                && (next.is_uppercase() || QUOTES.contains(next))
        }
        ',' => previous.is_alphabetic() && next.is_alphabetic(),
        '-' | '–' | '—' | '~' | ':' | '<' | '>' | '=' | '/' => is_between_words(c.len_utf8()),
        _ => c == '…' || is_symbol(c),
    };
    if is_infix { c.len_utf8() } else { 0 }
}

fn split_at_infixes<'a>(text: &'a str, tokens: &mut Vec<&'a str>) {
    let (mut token_start, mut previous) = (0, ' ');
    let is_url_or_email = || text.contains("://") || text.starts_with("www.") || text.contains('@');
    for (index, c) in text.char_indices() {
        if index >= token_start && index > 0 && !c.is_ascii_alphanumeric() {
            let length = match_infix(previous, &text[index..]);
            if length > 0 && !is_url_or_email() {
                tokens.extend(
                    [&text[token_start..index], &text[index..index + length]]
                        .into_iter()
                        .filter(|token| !token.is_empty()),
                );
                token_start = index + length;
            }
        }
        previous = c;
    }
    tokens.extend(Some(&text[token_start..]).filter(|token| !token.is_empty()));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    fn tokenize(text: &str) -> Vec<&str> {
        let (mut tokenizer, mut tokens) = (super::Tokenizer::default(), Vec::new());
        tokenizer.add_exception(&["do", "n't"]);
        tokenizer.add_exception(&["Mr."]);
        tokenizer.tokenize(text, &mut tokens);
        tokens
    }

    #[test]
    fn tokenize_splits_punctuation_contractions_and_units() {
        let tokens =
            tokenize("(Mr. Lee's well-known dogs) \"don't\" run 5km... in the U.S., 1990-95.");
        assert_eq!(
            tokens.join(" "),
            "( Mr. Lee 's well - known dogs ) \" do n't \" run 5 km ... in the U.S. , 1990 - 95 ."
        );
    }

    proptest! {
        #![proptest_config(crate::make_seeded_config())]
        #[test]
        fn tokenize_preserves_non_whitespace_characters(
            text in "(don't|Mr\\.|[a-cA5 .,'’—é°$(-]|\\PC){0,30}",
        ) {
            let tokens = tokenize(&text);
            prop_assert!(tokens.iter().all(|token| !token.is_empty()));
            prop_assert_eq!(tokens.concat(), text.split_whitespace().collect::<String>());
        }
    }
}
