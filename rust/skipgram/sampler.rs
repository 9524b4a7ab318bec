//! Samples negatives from the unigram distribution to the power 0.75, by Walker's alias method.
//!
//! It samples a group of consecutive words with equal counts, then a word within the group. There
//! are far fewer groups than words, so the tables stay in the CPU cache.

pub struct NegativeSampler {
    /// The first word id and the word count of each group.
    groups: Vec<(u32, u32)>,
    /// The acceptance probability, scaled to 2^32, and the alias of each group.
    alias_table: Vec<(u32, u32)>,
}

impl NegativeSampler {
    pub fn new(word_counts: &[u64]) -> Self {
        let (mut groups, mut weights, mut first_word) = (Vec::new(), Vec::new(), 0);
        for group in word_counts.chunk_by(|a, b| a == b) {
            groups.push((first_word, group.len() as u32));
            weights.push((group[0] as f64).powf(0.75) * group.len() as f64);
            first_word += group.len() as u32;
        }
        let mean_weight = weights.iter().sum::<f64>() / weights.len() as f64;
        let mut alias_table: Vec<_> =
            (0..groups.len() as u32).map(|group| (u32::MAX, group)).collect();
        let (mut underfull, mut overfull): (Vec<_>, Vec<_>) =
            (0..groups.len()).partition(|&group| weights[group] < mean_weight);
        while let (Some(group), Some(&alias)) = (underfull.pop(), overfull.last()) {
            let accept_threshold = (weights[group] / mean_weight * f64::from(u32::MAX)) as u32;
            alias_table[group] = (accept_threshold, alias as u32);
            weights[alias] -= mean_weight - weights[group];
            if weights[alias] < mean_weight {
                underfull.extend(overfull.pop());
            }
        }
        Self { groups, alias_table }
    }

    /// Maps 64 uniform random bits to a word id.
    #[inline(always)]
    pub fn sample_word(&self, random_bits: u64) -> u32 {
        // In 32.32 fixed point: the integer part is a table index, and the fraction is uniform.
        let scaled = (random_bits >> 32) * self.alias_table.len() as u64;
        let (index, fraction) = ((scaled >> 32) as u32, scaled as u32);
        let (accept_threshold, alias) = self.alias_table[index as usize];
        let group = std::hint::select_unpredictable(fraction < accept_threshold, index, alias);
        let (first_word, group_size) = self.groups[group as usize];
        first_word + ((u64::from(random_bits as u32) * u64::from(group_size)) >> 32) as u32
    }
}

#[test]
fn sample_word_follows_smoothed_unigram_distribution() {
    let sampler = NegativeSampler::new(&[625, 256, 81, 81, 16, 1, 1, 1]);
    let expected_thousands = [125.0f64, 64.0, 27.0, 27.0, 8.0, 1.0, 1.0, 1.0];
    let mut observed_thousands = [0.0f64; 8];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..254_000 {
        observed_thousands[sampler.sample_word(rng.u64(..)) as usize] += 0.001;
    }
    for (observed, expected) in observed_thousands.iter().zip(expected_thousands) {
        let tolerance = 4.0 * (expected / 1000.0).sqrt(); // Four standard deviations.
        assert!((observed - expected).abs() < tolerance, "expected {expected}, got {observed}");
    }
}
