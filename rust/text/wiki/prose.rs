//! Filters a page without markup down to its complete sentences.

use super::PLACEHOLDER;
use crate::text::sentences::is_sentence_boundary;

/// Appends the complete sentences of `page` to `output`, one paragraph per line.
pub fn append_paragraphs(page: &str, output: &mut String) {
    for line in page.lines().map(str::trim) {
        let line = line.trim_start_matches(['*', '#', ':']);
        if line.is_empty() || line.starts_with(['=', '|', '!', ';', '_', '-']) {
            continue;
        }
        let line = remove_incomplete_parentheticals(&html_escape::decode_html_entities(line));
        let (paragraph_start, mut sentence_start) = (output.len(), output.len());
        let mut words = line.split_whitespace().peekable();
        let mut is_incomplete = false;
        while let Some(word) = words.next() {
            // A placeholder between sentences is a footnote, or the subject if lowercase follows.
            let trimmed_word = word.trim_end_matches(PLACEHOLDER);
            let is_next_lowercase =
                words.peek().is_some_and(|next| next.starts_with(char::is_lowercase));
            if trimmed_word.is_empty() && output.len() == sentence_start && !is_next_lowercase {
                continue;
            }
            let next_word = words.peek().map_or("", |next| next.trim_matches(PLACEHOLDER));
            let is_sentence_end =
                !is_next_lowercase && is_sentence_boundary(trimmed_word, next_word);
            let checked_text = if is_sentence_end { trimmed_word } else { word };
            is_incomplete |= checked_text.contains([PLACEHOLDER, '{', '}', '|']);
            if output.len() > paragraph_start && !trimmed_word.starts_with([',', '.', ';']) {
                output.push(' ');
            }
            output.push_str(trimmed_word);
            if is_sentence_end || trimmed_word.ends_with(':') && words.peek().is_none() {
                if std::mem::take(&mut is_incomplete) {
                    output.truncate(sentence_start);
                }
                sentence_start = output.len();
            }
        }
        output.truncate(sentence_start);
        output.extend((sentence_start > paragraph_start).then_some('\n'));
    }
}

/// Removes each parenthetical in `line` that lost content, such as a pronunciation template.
fn remove_incomplete_parentheticals(line: &str) -> String {
    let (mut output, mut open_parentheses) = (String::with_capacity(line.len()), Vec::new());
    for segment in line.split_inclusive(['(', ')', PLACEHOLDER]) {
        output.push_str(segment);
        match (segment.chars().next_back(), open_parentheses.last_mut()) {
            (Some('('), _) => open_parentheses.push((output.len() - 1, false)),
            (Some(PLACEHOLDER), Some((_, is_incomplete))) => *is_incomplete = true,
            (Some(')'), Some(&mut (start, is_incomplete))) => {
                if is_incomplete || output[start + 1..].trim_start().starts_with([')', ';', ',']) {
                    output.truncate(start);
                }
                open_parentheses.pop();
            }
            _ => {}
        }
    }
    output
}
