//! Extracts plain text from a Wikipedia XML dump, one paragraph per line.

mod markup;
mod prose;
mod templates;

use quick_xml::{Reader, events::Event};

use crate::error::{Error, Result};

/// Replaces removed markup that may have rendered as words of the sentence.
const PLACEHOLDER: char = '\u{fffc}';

/// Returns the plain text of the articles in `xml`, which must consist of complete `<page>`
/// elements. If `title_marker` is not empty, a line of it and the title precedes each article.
pub fn extract_articles(xml: &str, title_marker: &str) -> Result<String> {
    // The reader would skip a byte-order mark and report offsets relative to its end.
    let xml = xml.trim_start_matches('\u{feff}');
    let mut reader = Reader::from_str(xml);
    // A chunk of a dump may contain only the start tag or only the end tag of the root element.
    reader.config_mut().allow_unmatched_ends = true;
    let (mut output, mut is_article) = (String::new(), true);
    let mut title = String::new();
    let to_xml_error =
        |error: quick_xml::Error| Error::InvalidInput(format!("the XML is malformed ({error})"));
    loop {
        match reader.read_event().map_err(to_xml_error)? {
            Event::Eof => return Ok(output),
            Event::Empty(tag) if tag.name().as_ref() == "redirect" => is_article = false,
            Event::Start(tag) if matches!(tag.name().as_ref(), "title" | "ns" | "text") => {
                let span = reader.read_to_end(tag.name()).map_err(to_xml_error)?;
                let content = &xml[span.start as usize..span.end as usize];
                if tag.name().as_ref() == "title" {
                    title = html_escape::decode_html_entities(content).replace('\n', " ");
                } else if tag.name().as_ref() == "ns" {
                    is_article = content == "0";
                } else if is_article {
                    let wikitext = quick_xml::escape::unescape(content)
                        .map_err(|error| to_xml_error(error.into()))?;
                    if !title_marker.is_empty() {
                        output.extend([title_marker, &title, "\n"]);
                    }
                    prose::append_paragraphs(&markup::strip_markup(&wikitext), &mut output);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    fn extract_page_text(wikitext: &str) -> String {
        let escaped = quick_xml::escape::escape(wikitext);
        super::extract_articles(&format!("<page><ns>0</ns><text>{escaped}</text></page>"), "")
            .unwrap()
    }

    #[test]
    fn extract_articles_keeps_link_labels_and_measurements() {
        let wikitext = "{{Infobox|a={{b}}\n|c=d}}\n'''I''' saw a [[Cat|big cat]] and [[dog]]s.<Ref name=x>Gone.</reF> \
            It ran {{convert|5|to|8|km|mi}}&nbsp;[http://example.org north].{{cn}}\n== Head ==\n\
            [[File:a.png|thumb|A [[b]] c.]]\n{|\n| A cell.\n|}\n* An item";
        assert_eq!(
            extract_page_text(wikitext),
            "I saw a big cat and dogs. It ran 5 to 8 km north.\n"
        );
    }

    #[test]
    fn extract_articles_drops_incomplete_sentences() {
        let wikitext = "Rome ({{IPA|x}}; {{odd}}) is old. It has {{odd|3}} gates. So <math>x</math> holds. It stands.";
        assert_eq!(extract_page_text(wikitext), "Rome is old. It stands.\n");
    }

    #[test]
    fn extract_articles_skips_redirects_and_other_namespaces() {
        let xml = "<page><ns>4</ns><text>Not this.</text></page><page><ns>0</ns><redirect title='a'/><text>Nor this.</text></page>";
        assert_eq!(super::extract_articles(xml, "").unwrap(), "");
    }

    #[test]
    fn extract_articles_drops_deeply_nested_markup() {
        assert_eq!(
            extract_page_text(&format!("It stands. {}", "{{a|[[b|(".repeat(100_000))),
            "It stands.\n"
        );
    }

    proptest! {
        #![proptest_config(crate::make_seeded_config())]
        #[test]
        fn extract_articles_removes_all_markup(
            wikitext in "(\\{\\{|\\}\\}|\\[\\[|\\]\\]|\\{\\||\\|\\}|<ref>|</ref>|<!--|-->|convert|lang|[|\\n<>()\\[\\]é. '&;=]|A b){0,60}",
        ) {
            let output = extract_page_text(&wikitext);
            prop_assert!(!output.contains(super::PLACEHOLDER) && !output.contains("{{"), "{output}");
        }
    }
}
