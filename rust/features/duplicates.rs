//! Groups concordance lines that are duplicates or near duplicates.
//!
//! Two lines are aligned word by word, outwards from the node, ignoring case and punctuation. Each
//! matching word scores 1 and each edit has a penalty. They are duplicates if the score is at least
//! 0.

use std::cmp::Reverse;

use crate::text::hash;

const MAX_WORDS_PER_SIDE: usize = 20;
/// Penalty for a context that ends before the other one.
const TRUNCATION_PENALTY: i32 = 2;
/// Penalty for a word that is inserted or deleted.
const GAP_PENALTY: i32 = 3;
/// Penalty for a substituted word, or for contexts that diverge from some word on.
const SUBSTITUTION_PENALTY: i32 = 6;
/// Replaces `SUBSTITUTION_PENALTY` within `NEAR_NODE_WORDS` of the node, since those words
/// determine the pattern.
const NEAR_NODE_SUBSTITUTION_PENALTY: i32 = 9;
const NEAR_NODE_WORDS: usize = 3;
/// Minimum number of words that non-identical duplicates have in common.
const MIN_SHARED_WORDS: u32 = 3;
/// Each line is compared with this many lines before and after it in each sort order.
const NEIGHBOUR_RADIUS: usize = 8;
const LEFT: usize = 0;
const RIGHT: usize = 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct HashedWord {
    /// The character nearest to the node. Truncation may leave no more of the outermost word.
    inner_char: char,
    hash: u64,
}

/// The normalized, hashed words of a concordance line.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct HashedContext {
    /// Hashes of the verb and the node. Only lines with equal keys can be duplicates.
    key: (u64, u64),
    /// The words of the `LEFT` and `RIGHT` contexts, nearest to the node first.
    sides: [Vec<HashedWord>; 2],
    /// For each side, bit `hash % 128` of each word, to estimate the number of shared words.
    word_bitsets: [u128; 2],
}

impl HashedContext {
    pub fn new(verb: &str, left: &str, node: &str, right: &str) -> Self {
        let is_separator = |character: char| !character.is_alphanumeric();
        let sides = [
            hash_nearest_words(left.rsplit(is_separator), |word| word.chars().next_back()),
            hash_nearest_words(right.split(is_separator), |word| word.chars().next()),
        ];
        let to_bitset =
            |words: &[HashedWord]| words.iter().fold(0, |bits, word| bits | 1 << (word.hash % 128));
        Self {
            key: (hash(verb), hash(&node.to_lowercase())),
            word_bitsets: [to_bitset(&sides[LEFT]), to_bitset(&sides[RIGHT])],
            sides,
        }
    }

    fn word_count(&self) -> usize {
        self.sides[LEFT].len() + self.sides[RIGHT].len()
    }

    /// Unless `allow_substitutions`, the two lines may differ only by gaps and truncation.
    fn is_duplicate_of(&self, other: &Self, allow_substitutions: bool) -> bool {
        let count_shared =
            |side: usize| (self.word_bitsets[side] & other.word_bitsets[side]).count_ones();
        let score_side = |side: usize| {
            score_alignment(&self.sides[side], &other.sides[side], side, allow_substitutions)
        };
        self.key == other.key
            && count_shared(LEFT) + count_shared(RIGHT) >= MIN_SHARED_WORDS
            && score_side(LEFT) + score_side(RIGHT) >= 0
    }
}

/// Hashes the first `MAX_WORDS_PER_SIDE` non-empty `words`, in lowercase.
fn hash_nearest_words<'a>(
    words: impl Iterator<Item = &'a str>,
    get_inner_char: fn(&str) -> Option<char>,
) -> Vec<HashedWord> {
    words
        .map(str::to_lowercase)
        .filter_map(|word| {
            Some(HashedWord { inner_char: get_inner_char(&word)?, hash: hash(&word) })
        })
        .take(MAX_WORDS_PER_SIDE)
        .collect()
}

/// Returns the score of the best alignment of contexts `a` and `b`, by dynamic programming.
///
/// `scores[i][j]` is the best score of `a[..i]` and `b[..j]` in which the last words match. At most
/// one edit is allowed between two matches.
fn score_alignment(
    a: &[HashedWord],
    b: &[HashedWord],
    side: usize,
    allow_substitutions: bool,
) -> i32 {
    const INFEASIBLE: i32 = -1000;
    let score_substitution = |index: usize| match (allow_substitutions, index < NEAR_NODE_WORDS) {
        (false, _) => INFEASIBLE,
        (true, true) => -NEAR_NODE_SUBSTITUTION_PENALTY,
        (true, false) => -SUBSTITUTION_PENALTY,
    };
    let score_unaligned_suffixes = |i: usize, j: usize| match (&a[i..], &b[j..]) {
        ([], []) => 0,
        ([], _) | (_, []) => -TRUNCATION_PENALTY,
        ([last], [other, ..]) | ([other, ..], [last]) if last.inner_char == other.inner_char => {
            -TRUNCATION_PENALTY
        }
        // Lines that diverge just after the verb are distinct, however similar their left contexts.
        _ if side == RIGHT && i.min(j) < NEAR_NODE_WORDS => INFEASIBLE,
        _ => score_substitution(i.min(j)),
    };
    let mut scores = [[INFEASIBLE; MAX_WORDS_PER_SIDE + 1]; MAX_WORDS_PER_SIDE + 1];
    scores[0][0] = 0;
    let mut best_score = INFEASIBLE;
    // Most pairs diverge immediately, so only rows and columns that were reached are visited.
    let (mut max_i, mut max_j) = (0, 0);
    for i in 0..=a.len() {
        if i > max_i {
            break;
        }
        let last_column = max_j;
        for j in 0..=last_column {
            let score = scores[i][j];
            if score == INFEASIBLE {
                continue;
            }
            best_score = best_score.max(score + score_unaligned_suffixes(i, j));
            let edits = [
                (0, 0, 0),
                (1, 0, -GAP_PENALTY),
                (0, 1, -GAP_PENALTY),
                (1, 1, score_substitution(i.min(j))),
            ];
            for (skip_a, skip_b, edit_score) in edits {
                let (i, j) = (i + skip_a, j + skip_b);
                if i < a.len() && a.get(i) == b.get(j) {
                    scores[i + 1][j + 1] = scores[i + 1][j + 1].max(score + edit_score + 1);
                    (max_i, max_j) = (max_i.max(i + 1), max_j.max(j + 1));
                }
            }
        }
    }
    best_score
}

/// Returns, for each of `lines`, the index of its duplicate group's representative: the longest
/// member, with ties broken by the order of `HashedContext`.
///
/// Each member is a duplicate of the representative, or a shortened version of such a duplicate.
/// This prevents small differences from chaining into one large group.
pub fn find_representatives(lines: &[HashedContext]) -> Vec<usize> {
    let mut representatives: Vec<usize> = (0..lines.len()).collect();
    let mut sorted_indices = representatives.clone();
    sorted_indices.sort_by_key(|&index| &lines[index]);
    let equal_runs: Vec<_> = sorted_indices.chunk_by(|&a, &b| lines[a] == lines[b]).collect();

    let mut unique_indices: Vec<usize> = equal_runs.iter().map(|run| run[0]).collect();
    let orders = [LEFT, RIGHT].map(|side| SortOrder::new(lines, &unique_indices, side));
    unique_indices.sort_by_key(|&index| Reverse(lines[index].word_count()));
    // An anchor is a representative or a direct duplicate of one. A line can join a group only by
    // matching through an anchor.
    let mut is_anchor = vec![false; lines.len()];
    for index in unique_indices {
        let is_duplicate = |other: usize, allow_substitutions| {
            lines[index].is_duplicate_of(&lines[other], allow_substitutions)
        };
        let neighbours = orders.iter().flat_map(|order| order.neighbours(index));
        let mut anchors = neighbours.copied().filter(|&other| is_anchor[other]);
        let direct_match =
            anchors.clone().find(|&other| is_duplicate(representatives[other], true));
        let any_match = direct_match.or_else(|| {
            anchors.find(|&other| representatives[other] != other && is_duplicate(other, false))
        });
        representatives[index] = any_match.map_or(index, |other| representatives[other]);
        is_anchor[index] = direct_match.is_some() || any_match.is_none();
    }
    for run in equal_runs {
        run.iter().for_each(|&index| representatives[index] = representatives[run[0]]);
    }
    representatives
}

/// Line indices sorted by one context and then the other, which puts duplicates close together.
struct SortOrder {
    sorted_indices: Vec<usize>,
    /// The inverse of `sorted_indices`.
    ranks: Vec<usize>,
}

impl SortOrder {
    fn new(lines: &[HashedContext], unique_indices: &[usize], primary_side: usize) -> Self {
        let mut sorted_indices = unique_indices.to_vec();
        sorted_indices.sort_by_key(|&index| {
            let HashedContext { key, sides, .. } = &lines[index];
            (key, &sides[primary_side], &sides[1 - primary_side])
        });
        let mut ranks = vec![0; lines.len()];
        for (rank, &index) in sorted_indices.iter().enumerate() {
            ranks[index] = rank;
        }
        Self { sorted_indices, ranks }
    }

    /// Returns the line indices within `NEIGHBOUR_RADIUS` ranks of `line_index`, including itself.
    fn neighbours(&self, line_index: usize) -> &[usize] {
        let rank = self.ranks[line_index];
        let end = (rank + NEIGHBOUR_RADIUS + 1).min(self.sorted_indices.len());
        &self.sorted_indices[rank.saturating_sub(NEIGHBOUR_RADIUS)..end]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Parses `left *node* right`.
    fn parse_line(text: &str) -> HashedContext {
        let parts: Vec<_> = text.split('*').collect();
        HashedContext::new("fire", parts[0], parts[1], parts[2])
    }

    #[test]
    fn is_duplicate_of_accepts_small_edits_only() {
        let line = "At dawn the old soldier *fired* his rifle at the gate of the town.";
        for (variant, expected) in [
            ("at dawn , the old soldier *Fired* his rifle at the gate of the town", true),
            ("dawn the old soldier *fired* his rifle at the gate of the town.", true),
            ("soldier *fired* his rifle at the gate", true),
            ("At dawn the soldier *fired* his rifle at the gate of the town.", true),
            ("At dawn the old soldier *fired* his rifle at the wall of the town.", true),
            ("Yes. At dawn the old soldier *fired* his rifle at the gate of the town. No.", true),
            ("ld soldier *fired* his rifle at the ga", true),
            ("At dawn soldier *fired* his rifle at the gate of the town.", true),
            ("At dawn the old soldier *fires* his rifle at the gate of the town.", false),
            ("At dawn the old soldier *fired* the cook for being late again.", false),
            ("A soldier *fired* his cook.", false),
            ("*fired*", false),
        ] {
            assert_eq!(
                parse_line(line).is_duplicate_of(&parse_line(variant), true),
                expected,
                "{variant}"
            );
            assert_eq!(
                parse_line(variant).is_duplicate_of(&parse_line(line), true),
                expected,
                "{variant}"
            );
        }
    }

    #[test]
    fn find_representatives_separates_short_lines_with_different_objects() {
        let lines = ["The old man *fired* the gun today", "The old man *fired* the cook today"];
        assert_eq!(find_representatives(&lines.map(parse_line)), [0, 1]);
    }

    #[test]
    fn find_representatives_separates_lines_sharing_only_left_context() {
        let left = "The company said in a long statement on Monday that it had now decided to";
        let right_contexts =
            ["its chief executive", "a test rocket next week", "the kilns with gas"];
        assert_eq!(
            find_representatives(
                &right_contexts.map(|right| parse_line(&format!("{left} *fire* {right}")))
            ),
            [0, 1, 2]
        );
    }

    #[test]
    fn find_representatives_groups_truncated_line_through_direct_duplicate() {
        let lines = ["z a b c *fired* d e f", "b c *fired* d e", "x y z a b c *fired* d q e f g h"];
        assert_eq!(find_representatives(&lines.map(parse_line)), [2, 2, 2]);
    }

    proptest! {
        #![proptest_config(crate::make_seeded_config())]
        #[test]
        fn find_representatives_recovers_exactly_the_generated_duplicates(
            seed: u64,
            line_count in 1usize..200,
        ) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut lines = Vec::new();
            let mut duplicates = Vec::new();
            for _ in 0..line_count {
                let mut words: Vec<_> = (0..14).map(|_| rng.u16(..5000).to_string()).collect();
                let hash_words = |words: &[String]| {
                    let (left, right) = (words[..7].join(" "), words[7..].join(" "));
                    HashedContext::new("fire", &left, "fired", &right)
                };
                lines.push(hash_words(&words));
                words[rng.usize(..14)] = ["", "other"][rng.usize(..2)].into();
                duplicates.push(hash_words(&words));
            }
            lines.extend(duplicates);
            let expected: Vec<_> = (0..line_count).chain(0..line_count).collect();
            prop_assert_eq!(find_representatives(&lines), expected);
        }
    }
}
