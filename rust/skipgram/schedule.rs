//! Maps each training step to a block of the corpus, with no per-block memory or setup time.

use std::ops::Range;

use crate::text::combine_hashes;

const FEISTEL_ROUNDS: u64 = 4;

pub struct BlockSchedule {
    shard_lengths: Vec<usize>,
    /// The index of each shard's first block, followed by the total block count.
    block_offsets: Vec<usize>,
    block_size: usize,
    seed: u64,
}

impl BlockSchedule {
    /// Creates a schedule. `shard_lengths` and `block_size` are in tokens.
    pub fn new(shard_lengths: Vec<usize>, block_size: usize, seed: u64) -> Self {
        let mut block_offsets = vec![0];
        for shard_length in &shard_lengths {
            let shard_offset = block_offsets[block_offsets.len() - 1];
            block_offsets.push(shard_offset + shard_length.div_ceil(block_size));
        }
        Self { shard_lengths, block_offsets, block_size, seed }
    }

    pub fn blocks_per_epoch(&self) -> usize {
        self.block_offsets[self.shard_lengths.len()]
    }

    /// Returns the shard index and the token range of the block for `step`. Each epoch visits every
    /// block once, in its own pseudorandom order.
    pub fn locate_block(&self, step: usize) -> (usize, Range<usize>) {
        let block_count = self.blocks_per_epoch();
        let epoch_key = combine_hashes(self.seed, (step / block_count) as u64);
        let block_index = permute_index(step % block_count, block_count, epoch_key);
        let shard_index = self.block_offsets.partition_point(|&offset| offset <= block_index) - 1;
        let start = (block_index - self.block_offsets[shard_index]) * self.block_size;
        (shard_index, start..self.shard_lengths[shard_index].min(start + self.block_size))
    }
}

/// Applies a keyed permutation of `0..count` to `index`, by cycle walking: a Feistel network over
/// 4^n values is repeated until the result is below `count`.
fn permute_index(mut index: usize, count: usize, key: u64) -> usize {
    let half_bits = count.ilog2() / 2 + 1;
    loop {
        let (mut high, mut low) = (index >> half_bits, index & ((1 << half_bits) - 1));
        for round in 0..FEISTEL_ROUNDS {
            let round_hash =
                combine_hashes(combine_hashes(key, round), low as u64) >> (64 - half_bits);
            (high, low) = (low, high ^ round_hash as usize);
        }
        index = high << half_bits | low;
        if index < count {
            return index;
        }
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::make_seeded_config())]
    #[test]
    fn each_epoch_visits_every_token_once(
        shard_lengths in proptest::collection::vec(1usize..200, 1..6),
        block_size in 1usize..20,
        seed: u64,
    ) {
        let schedule = BlockSchedule::new(shard_lengths.clone(), block_size, seed);
        let block_count = schedule.blocks_per_epoch();
        let corpus_order: Vec<_> = shard_lengths
            .iter()
            .enumerate()
            .flat_map(|(shard, &length)| (0..length).map(move |token| (shard, token)))
            .collect();
        let [mut first_epoch, mut second_epoch] = [0, 1].map(|epoch| {
            (0..block_count)
                .map(|step| schedule.locate_block(epoch * block_count + step))
                .flat_map(|(shard, range)| range.map(move |token| (shard, token)))
                .collect::<Vec<_>>()
        });
        // With fewer blocks, two permutations can coincide.
        if block_count >= 12 {
            proptest::prop_assert_ne!(&first_epoch, &second_epoch);
            proptest::prop_assert_ne!(&first_epoch, &corpus_order);
        }
        first_epoch.sort_unstable();
        second_epoch.sort_unstable();
        proptest::prop_assert_eq!(&first_epoch, &corpus_order);
        proptest::prop_assert_eq!(&second_epoch, &corpus_order);
    }
}
