//! Penn Treebank tags, as spaCy's English models use them.

macro_rules! tags {
    ($($variant:ident $name:literal)*) => {
        /// A part-of-speech tag. The variant order is part of the stored tagger and model formats.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Tag { $($variant),* }

        impl Tag {
            pub const ALL: &[Tag] = &[$(Tag::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Tag::$variant => $name),* }
            }

            /// Returns the tag called `name`, or `XX` (unknown) if `name` is not a Penn tag.
            pub fn parse(name: &str) -> Tag {
                match name { $($name => Tag::$variant,)* _ => Tag::XX }
            }
        }
    };
}

tags! {
    None "" Dollar "$" CloseQuote "''" OpenQuote "``" Comma ","
    OpenBracket "-LRB-" CloseBracket "-RRB-" Stop "." Colon ":" ADD "ADD"
    AFX "AFX" CC "CC" CD "CD" DT "DT" EX "EX"
    FW "FW" HYPH "HYPH" IN "IN" JJ "JJ" JJR "JJR"
    JJS "JJS" LS "LS" MD "MD" NFP "NFP" NN "NN"
    NNP "NNP" NNPS "NNPS" NNS "NNS" PDT "PDT" POS "POS"
    PRP "PRP" PRPS "PRP$" RB "RB" RBR "RBR" RBS "RBS"
    RP "RP" SYM "SYM" TO "TO" UH "UH" VB "VB"
    VBD "VBD" VBG "VBG" VBN "VBN" VBP "VBP" VBZ "VBZ"
    WDT "WDT" WP "WP" WPS "WP$" WRB "WRB" XX "XX"
}

impl Tag {
    /// Returns the coarse word class that is the suffix of a `word-tag` key, such as `n` for `NNS`.
    pub fn class(self) -> &'static str {
        static WORD_CLASSES: std::sync::LazyLock<Vec<String>> = std::sync::LazyLock::new(|| {
            let derive_class = |name: &str| match name.get(..2) {
                Some("NN" | "VB" | "JJ" | "RB") => name[..1].to_lowercase(),
                _ if name.starts_with('W') => "w".into(),
                _ => name.replace('$', "").to_lowercase(),
            };
            Tag::ALL.iter().map(|tag| derive_class(tag.name())).collect()
        });
        &WORD_CLASSES[self as usize]
    }

    pub fn is_noun(self) -> bool {
        (Tag::NN..=Tag::NNS).contains(&self)
    }

    pub fn is_proper_noun(self) -> bool {
        matches!(self, Tag::NNP | Tag::NNPS)
    }

    pub fn is_verb(self) -> bool {
        (Tag::VB..=Tag::VBZ).contains(&self)
    }

    pub fn is_adjective(self) -> bool {
        (Tag::JJ..=Tag::JJS).contains(&self)
    }

    pub fn is_adverb(self) -> bool {
        (Tag::RB..=Tag::RBS).contains(&self)
    }
}

#[test]
fn class_returns_word_tag_suffix() {
    let classes = ["NNPS", "VBG", "JJR", "RBS", "WP$", "PRP$", "IN", "RP"]
        .map(|name| Tag::parse(name).class());
    assert_eq!(classes, ["n", "v", "j", "r", "w", "prp", "in", "rp"]);
}
