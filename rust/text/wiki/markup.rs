//! Strips wikitext in one pass. Parsers that build a tree backtrack on unclosed markup, and take
//! exponential time on some real pages.

use super::{PLACEHOLDER, templates};

/// If nesting exceeds this depth, the page is truncated at the outermost unclosed construct.
const MAX_NESTING_DEPTH: usize = 40;
/// Elements that are removed, because their content is not part of the surrounding sentence.
const REMOVED_ELEMENTS: &[&str] = &[
    "ref",
    "references",
    "gallery",
    "timeline",
    "table",
    "source",
    "syntaxhighlight",
    "pre",
    "score",
    "imagemap",
    "graph",
    "mapframe",
    "templatedata",
    "includeonly",
];
/// Elements that become `PLACEHOLDER`, because they are part of the sentence but are not words.
const PLACEHOLDER_ELEMENTS: &[&str] = &["math", "chem", "ce", "hiero", "code", "nowiki"];

#[derive(Clone, Copy, PartialEq)]
enum MarkupKind {
    Template,
    Table,
    InternalLink,
    ExternalLink,
}

/// Returns `wikitext` with its markup rendered as plain text, removed or replaced by `PLACEHOLDER`.
pub fn strip_markup(wikitext: &str) -> String {
    let (mut output, mut remaining) = (String::with_capacity(wikitext.len()), wikitext);
    // The kind of each unclosed construct, and the offset of its content in `output`.
    let mut open_stack: Vec<(MarkupKind, usize)> = Vec::new();
    while let Some(index) = remaining
        .bytes()
        .position(|byte| matches!(byte, b'{' | b'}' | b'[' | b']' | b'<' | b'\'' | b'|'))
    {
        output.push_str(&remaining[..index]);
        remaining = &remaining[index..];
        let innermost_kind = open_stack.last().map(|&(kind, _)| kind);
        let is_line_start = || {
            output
                .bytes()
                .rev()
                .take(8)
                .find(|byte| !b" :".contains(byte))
                .is_none_or(|byte| byte == b'\n')
        };
        let (opened_kind, closed_kind, length) = match remaining.as_bytes() {
            [b'{', b'{', ..] => (Some(MarkupKind::Template), None, 2),
            [b'{', b'|', ..] if is_line_start() => (Some(MarkupKind::Table), None, 2),
            [b'[', b'[', ..] => (Some(MarkupKind::InternalLink), None, 2),
            [b'[', b'h', b't', b't', b'p', ..] | [b'[', b'/', b'/', ..] => {
                (Some(MarkupKind::ExternalLink), None, 1)
            }
            [b'}', b'}', ..] => (None, Some(MarkupKind::Template), 2),
            [b'|', b'}', ..] if innermost_kind != Some(MarkupKind::Template) && is_line_start() => {
                (None, Some(MarkupKind::Table), 2)
            }
            [b']', ..] if innermost_kind == Some(MarkupKind::ExternalLink) => {
                (None, innermost_kind, 1)
            }
            [b']', b']', ..] => (None, Some(MarkupKind::InternalLink), 2),
            [b'\'', b'\'', ..] => {
                (None, None, remaining.len() - remaining.trim_start_matches('\'').len())
            }
            [b'<', ..] => (None, None, consume_element(remaining, &mut output)),
            _ => {
                output.push_str(&remaining[..1]);
                (None, None, 1)
            }
        };
        remaining = &remaining[length..];
        open_stack.extend(opened_kind.map(|kind| (kind, output.len())));
        if open_stack.len() > MAX_NESTING_DEPTH {
            output.truncate(open_stack[0].1);
            return output;
        }
        if let Some(depth) = open_stack.iter().rposition(|&(kind, _)| Some(kind) == closed_kind) {
            let (kind, start) = open_stack[depth];
            open_stack.truncate(depth);
            let rendered = render_markup(kind, &output[start..]);
            output.truncate(start);
            output.push_str(&rendered);
        }
    }
    output.push_str(remaining);
    for (_, start) in open_stack.into_iter().rev() {
        output.insert(start, PLACEHOLDER);
    }
    output
}

/// Returns the visible text of a construct. Markup nested in `content` must already be stripped.
fn render_markup(kind: MarkupKind, content: &str) -> String {
    match kind {
        MarkupKind::Template => templates::expand_template(content),
        MarkupKind::Table => String::new(),
        MarkupKind::ExternalLink => content.split_once(' ').map_or("", |(_, label)| label).into(),
        MarkupKind::InternalLink => {
            let (target, label) = content.split_once('|').unwrap_or((content, content));
            let is_hidden = target.split_once(':').is_some_and(|(namespace, _)| {
                let is_language_code = (2..=3).contains(&namespace.len())
                    && namespace.bytes().all(|byte| byte.is_ascii_lowercase());
                is_language_code && target == label
                    || ["file", "image", "category"]
                        .iter()
                        .any(|name| namespace.trim().eq_ignore_ascii_case(name))
            });
            if is_hidden { String::new() } else { label.into() }
        }
    }
}

/// Returns the byte length of the comment, tag or element at the start of `text`, and appends its
/// replacement, if any, to `output`.
fn consume_element(text: &str, output: &mut String) -> usize {
    let find_end_offset =
        |delimiter: &str| text.find(delimiter).map_or(text.len(), |index| index + delimiter.len());
    if text.starts_with("<!--") {
        return find_end_offset("-->");
    }
    let name = text[1..].strip_prefix('/').unwrap_or(&text[1..]);
    let name = &name[..name.bytes().take_while(u8::is_ascii_alphabetic).count()];
    let tag_end =
        text.bytes().skip(1).position(|byte| byte == b'<' || byte == b'>').map(|index| index + 1);
    let Some(tag_end) =
        tag_end.filter(|&tag_end| !name.is_empty() && text.as_bytes()[tag_end] == b'>')
    else {
        output.push('<');
        return 1;
    };
    let is_name_in =
        |names: &[&str]| names.iter().any(|candidate| name.eq_ignore_ascii_case(candidate));
    let has_content = !text.starts_with("</") && !text[..tag_end].ends_with('/');
    if has_content && is_name_in(PLACEHOLDER_ELEMENTS) {
        output.push(PLACEHOLDER);
    } else if !(has_content && is_name_in(REMOVED_ELEMENTS)) {
        output.extend(is_name_in(&["br"]).then_some(' '));
        return tag_end + 1;
    }
    let is_closing_tag = |&(index, _): &(usize, &str)| {
        text.get(index + 2..index + 2 + name.len())
            .is_some_and(|closing_name| closing_name.eq_ignore_ascii_case(name))
    };
    let closing_tag_start =
        text.match_indices("</").find(is_closing_tag).map_or(text.len(), |(index, _)| index);
    closing_tag_start + text[closing_tag_start..].find('>').map_or(0, |index| index + 1)
}
