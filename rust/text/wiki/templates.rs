//! Expands Wikipedia's common inline templates to plain text.

use super::PLACEHOLDER;

/// Name prefixes of citation and maintenance templates, which add no words to the sentence.
const NOTE_TEMPLATE_PREFIXES: &[&str] = &[
    "cit",
    "cn",
    "fact",
    "sfn",
    "efn",
    "ref",
    "rp",
    "harv",
    "clarif",
    "dubious",
    "when",
    "who",
    "which",
    "by whom",
    "according",
    "page needed",
    "dead link",
    "verif",
    "failed",
    "better",
    "update",
    "vague",
    "anchor",
    "#tag",
    "note",
];
const RANGE_SEPARATORS: &[&str] = &["to", "and", "or", "by", "x", "-", "–"];

/// Returns the text of the template whose `content` is between `{{` and `}}`, or `PLACEHOLDER` if
/// the template is unknown.
pub fn expand_template(content: &str) -> String {
    let mut parts = content.split('|').map(str::trim);
    let name = parts.next().unwrap_or("").to_lowercase();
    let positional_args: Vec<_> = parts.filter(|part| !part.contains('=')).collect();
    match (name.as_str(), &positional_args[..]) {
        ("convert" | "cvt", [range_start, separator, range_end, unit, ..])
            if RANGE_SEPARATORS.contains(&separator.trim_end_matches("(-)")) =>
        {
            format!("{range_start} {} {range_end} {unit}", separator.trim_end_matches("(-)"))
        }
        ("convert" | "cvt", [amount, unit, ..]) => format!("{amount} {unit}"),
        (
            "lang" | "transl" | "transliteration" | "nowrap" | "nobr" | "small" | "smallcaps"
            | "sc" | "em",
            [.., text],
        )
        | ("abbr" | "ill" | "nihongo" | "val" | "vanchor" | "sic", [text, ..]) => (*text).into(),
        ("frac" | "sfrac", [.., numerator, denominator]) => format!("{numerator}/{denominator}"),
        ("as of", [year, ..]) => {
            format!("{} of {year}", if content.contains("lc=") { "as" } else { "As" })
        }
        ("circa" | "c.", [year, ..]) => format!("c. {year}"),
        ("nbsp" | "spaces" | "thinsp", _) => " ".into(),
        ("ndash" | "snd" | "spaced ndash" | "spnd", _) => " – ".into(),
        ("mdash", _) => "—".into(),
        ("'" | "'s", _) => name,
        _ if name.starts_with("formatnum:") => name["formatnum:".len()..].into(),
        _ if NOTE_TEMPLATE_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => String::new(),
        _ => PLACEHOLDER.into(),
    }
}
