//! Splits the context windows of a training block into tiles for the kernels.
//!
//! A window's context words are the inputs. Its centre word and its negatives are the outputs.
//! For an input `u` and an output `v`, with `s` = 1 for the centre word and -1 for a negative:
//!
//! ```text
//! loss = -ln σ(s u·v)
//! step = learning_rate × s × (1 - σ(s u·v))      u += step v      v += step u
//! ```
//!
//! All steps for a group of outputs are computed before any is applied.

use std::{array::from_fn, hint::select_unpredictable, iter::repeat_n};

use fearless_simd::prelude::*;

use super::{
    fixed_point::{DitherRng, GradientScale},
    kernel::{self, MAX_TILE_INPUTS, PairValues, TILE_OUTPUTS},
    matrix::RowPtr,
    row_cache::LocalRowCache,
};

/// Prefetch distance, in windows.
const PREFETCH_DISTANCE: usize = 2;
/// The rows of this many windows are first accessed together, so that their TLB misses overlap.
const PAGE_PREFETCH_WINDOWS: usize = 32;

/// A centre word and the number of context words on each side of it.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub centre_word: u32,
    pub left_size: u16,
    pub right_size: u16,
}

/// The windows of a block of the corpus, with all random values already sampled.
///
/// Training is bound by loading the negatives' rows from memory. Each window therefore samples one
/// new negative, and reuses those of windows at multiples of `negative_stride`, whose rows are
/// still in the CPU cache. Those windows do not overlap, so no input is paired with the same sample
/// twice.
#[derive(Default)]
pub struct TrainingBlock {
    pub windows: Vec<Window>,
    pub negative_samples: Vec<u32>,
    /// Negatives per window.
    pub negative_count: usize,
    pub negative_stride: usize,
    pub dither_seed: u64,
}

impl TrainingBlock {
    /// Returns the length that `negative_samples` must have.
    pub fn required_sample_count(&self) -> usize {
        self.windows.len() + self.negative_count * self.negative_stride + PREFETCH_DISTANCE
    }

    /// Returns the index in `negative_samples` of a window's output. `output_index` is in
    /// `1..=negative_count`, because output 0 is the centre word.
    #[inline(always)]
    pub fn sample_index(&self, window_index: usize, output_index: usize) -> usize {
        window_index + (output_index - 1) * self.negative_stride
    }
}

/// Precomputed signs of a tile's pairs, for every input count and output mask.
pub struct SignTable(Vec<PairValues<f32>>);

impl SignTable {
    pub fn new() -> Self {
        let entry_count = Self::compute_index(MAX_TILE_INPUTS + 1, false, 0);
        let mut table = vec![compute_signs(0, false, 0); entry_count];
        for input_count in 0..=MAX_TILE_INPUTS {
            for has_centre in [false, true] {
                for output_mask in 0..1 << TILE_OUTPUTS {
                    table[Self::compute_index(input_count, has_centre, output_mask)] =
                        compute_signs(input_count, has_centre, output_mask);
                }
            }
        }
        Self(table)
    }

    #[inline(always)]
    fn compute_index(input_count: usize, has_centre: bool, output_mask: usize) -> usize {
        (2 * input_count + usize::from(has_centre)) << TILE_OUTPUTS | output_mask
    }

    #[inline(always)]
    fn get(&self, input_count: usize, has_centre: bool, output_mask: usize) -> &PairValues<f32> {
        &self.0[Self::compute_index(input_count, has_centre, output_mask)]
    }
}

/// Returns each pair's sign: 1 with the centre word, -1 with a negative, and 0 if it is masked.
fn compute_signs(input_count: usize, has_centre: bool, output_mask: usize) -> PairValues<f32> {
    PairValues(from_fn(|pair| match pair % TILE_OUTPUTS {
        output if pair / TILE_OUTPUTS >= input_count || output_mask >> output & 1 == 0 => 0.0,
        0 if has_centre => 1.0,
        _ => -1.0,
    }))
}

/// Evaluates `$call` with `$inputs` bound to a fixed-size array of the first `$count` of `$rows`.
macro_rules! with_input_array {
    ($count:expr, $rows:expr, [$($size:literal)*] $max_size:expr, |$inputs:ident| $call:expr) => {
        match $count {
            $($size if $size <= $max_size => {
                let $inputs: [RowPtr; $size] = from_fn(#[inline(always)] |index| $rows[index]);
                $call
            })*
            _ => unreachable!("the input count must be between 1 and the kernel's maximum"),
        }
    };
}

/// Row pointers for the words of a block, resolved once for all its windows.
struct BlockRows<'a> {
    /// The input row of each centre word, padded with the scratch row to allow reading ahead.
    inputs: Vec<RowPtr<'a>>,
    /// The output row of each centre word, padded with the scratch row to allow reading ahead.
    centres: Vec<RowPtr<'a>>,
    /// The output row of each negative sample.
    negatives: Vec<RowPtr<'a>>,
    scratch: RowPtr<'a>,
}

impl<'a> BlockRows<'a> {
    #[inline(always)]
    fn new([input_cache, output_cache]: &[LocalRowCache<'a>; 2], block: &TrainingBlock) -> Self {
        let scratch = output_cache.scratch_row_ptr();
        let make_padding =
            || repeat_n(scratch, block.negative_stride + MAX_TILE_INPUTS + PREFETCH_DISTANCE);
        let resolve_centre_rows = |cache: &LocalRowCache<'a>| {
            let rows = block.windows.iter().map(|window| cache.row_ptr(window.centre_word));
            rows.chain(make_padding()).collect()
        };
        let negatives =
            block.negative_samples.iter().map(|&word| output_cache.row_ptr(word)).collect();
        Self {
            inputs: resolve_centre_rows(input_cache),
            centres: resolve_centre_rows(output_cache),
            negatives,
            scratch,
        }
    }

    /// Prefetches both ends of each row that is new in the `PAGE_PREFETCH_WINDOWS` windows starting
    /// at `first_window`. `row_width` is in weights, including padding.
    #[inline(always)]
    fn prefetch_pages(&self, block: &TrainingBlock, first_window: usize, row_width: usize) {
        let new_negatives = &self.negatives[block.sample_index(0, block.negative_count)..];
        for rows in [&self.inputs, &self.centres, new_negatives] {
            for row in rows.iter().skip(first_window).take(PAGE_PREFETCH_WINDOWS) {
                row.prefetch(0);
                row.prefetch(row_width - 1);
            }
        }
    }

    /// Returns one tile's output rows for a window, starting at `first_output`, and a bit mask of
    /// the active ones. Padding is inactive, and so is a negative that equals the centre word.
    #[inline(always)]
    fn select_outputs(
        &self,
        block: &TrainingBlock,
        window_index: usize,
        first_output: usize,
    ) -> ([RowPtr<'a>; TILE_OUTPUTS], usize) {
        let centre_row = self.centres[window_index];
        let (mut outputs, mut output_mask) = ([self.scratch; TILE_OUTPUTS], 0);
        for (tile_column, output) in outputs.iter_mut().enumerate() {
            let output_index = first_output + tile_column;
            let row = if (1..=block.negative_count).contains(&output_index) {
                self.negatives[block.sample_index(window_index, output_index)]
            } else {
                centre_row
            };
            let is_active = row != centre_row || output_index == 0;
            output_mask |= usize::from(is_active) << tile_column;
            *output = select_unpredictable(is_active, row, self.scratch);
        }
        (outputs, output_mask)
    }
}

#[derive(Clone, Copy)]
struct Tile<'a> {
    /// Holds the dot products, until `kernel::compute_steps` replaces them with steps.
    pair_values: PairValues<i32>,
    inputs: [RowPtr<'a>; MAX_TILE_INPUTS],
    outputs: [RowPtr<'a>; TILE_OUTPUTS],
    /// The number of valid entries in `inputs`.
    input_count: usize,
    /// The rows that are new in the window `PREFETCH_DISTANCE` ahead.
    prefetch_rows: [RowPtr<'a>; 3],
}

/// Returns the start and end of the context words, indexed from the left, that predict
/// `output_segment` of the output rows.
#[inline(always)]
fn compute_context_bounds(
    segment_count: usize,
    output_segment: usize,
    left_size: usize,
    right_size: usize,
) -> (usize, usize) {
    if segment_count == 1 {
        (0, left_size + right_size)
    } else {
        (output_segment * left_size, left_size + output_segment * right_size)
    }
}

/// Trains on every window of `block`. Returns the total loss and the number of positive pairs.
///
/// `caches` holds the input matrix and the output matrix, with the block's rows already loaded.
#[inline(always)]
pub fn train_windows<S: Simd>(
    simd: S,
    caches: &[LocalRowCache; 2],
    sign_table: &SignTable,
    block: &TrainingBlock,
    learning_rate: f32,
) -> (f64, u64) {
    let [(segment_count, padded_width), output_shape] =
        caches.each_ref().map(|cache| (cache.shared.segment_count, cache.shared.padded_width));
    assert!((segment_count, padded_width) == output_shape);
    let rows = BlockRows::new(caches, block);
    let empty_tile = Tile {
        pair_values: PairValues([0; _]),
        inputs: [rows.scratch; MAX_TILE_INPUTS],
        outputs: [rows.scratch; TILE_OUTPUTS],
        input_count: 0,
        prefetch_rows: [rows.scratch; 3],
    };
    let mut tiles = vec![empty_tile; block.negative_stride + 2];
    let scale = GradientScale::from_learning_rate(learning_rate);
    let mut dither_rng = DitherRng::new(simd, block.dither_seed);
    let mut loss = S::f32s::splat(simd, 0.0);
    let mut pair_count = 0;
    for (window_index, window) in block.windows.iter().enumerate() {
        let (left_size, right_size) =
            (usize::from(window.left_size), usize::from(window.right_size));
        if window_index % PAGE_PREFETCH_WINDOWS == 0 {
            let row_width = segment_count * padded_width;
            rows.prefetch_pages(block, window_index + PAGE_PREFETCH_WINDOWS, row_width);
        }
        let prefetch_index = window_index + PREFETCH_DISTANCE;
        let prefetch_negative =
            rows.negatives[block.sample_index(prefetch_index, block.negative_count)];
        for first_output in (0..=block.negative_count).step_by(TILE_OUTPUTS) {
            let (outputs, output_mask) = rows.select_outputs(block, window_index, first_output);
            let mut tile_count = 0;
            for output_segment in 0..segment_count {
                // In SG-BF, a left context word's right half predicts the outputs' left halves.
                let input_offset = (segment_count - 1 - output_segment) * padded_width;
                let output_offset = output_segment * padded_width;
                let (mut context_index, context_end) =
                    compute_context_bounds(segment_count, output_segment, left_size, right_size);
                while context_index < context_end {
                    let tile = &mut tiles[tile_count];
                    let first_position = window_index - left_size + context_index;
                    let candidates = &rows.inputs[first_position..][..=MAX_TILE_INPUTS];
                    tile.input_count = (context_end - context_index).min(MAX_TILE_INPUTS);
                    for input in 0..MAX_TILE_INPUTS {
                        let is_past_centre = context_index + input >= left_size;
                        let row = select_unpredictable(
                            is_past_centre,
                            candidates[input + 1],
                            candidates[input],
                        );
                        tile.inputs[input] = row.wrapping_add(input_offset);
                    }
                    for (tile_output, row) in tile.outputs.iter_mut().zip(outputs) {
                        *tile_output = row.wrapping_add(output_offset);
                    }
                    tile.prefetch_rows = [
                        rows.inputs[prefetch_index + block.negative_stride / 2]
                            .wrapping_add(input_offset),
                        rows.centres[prefetch_index].wrapping_add(output_offset),
                        prefetch_negative.wrapping_add(output_offset),
                    ];
                    // SAFETY: each pointer addresses a segment, and both matrices have this width.
                    unsafe { tile.compute_dot_products(simd, padded_width) };
                    context_index += tile.input_count;
                    tile_count += 1;
                }
            }
            for tile in &mut tiles[..tile_count] {
                let signs = sign_table.get(tile.input_count, first_output == 0, output_mask);
                loss += kernel::compute_steps(
                    simd,
                    (&mut tile.pair_values, tile.input_count),
                    signs,
                    scale,
                );
            }
            let dither = dither_rng.sample_dither(scale);
            for tile in &tiles[..tile_count] {
                // SAFETY: each pointer addresses a segment, and both matrices have this width.
                unsafe { tile.update_rows(simd, padded_width, scale, dither) };
            }
        }
        pair_count += (left_size + right_size) as u64;
    }
    (f64::from(loss.reduce_sum()), pair_count)
}

impl Tile<'_> {
    /// # Safety
    /// Every input and output must address a segment of `padded_width` weights.
    #[inline(always)]
    unsafe fn compute_dot_products<S: Simd>(&mut self, simd: S, padded_width: usize) {
        let max_inputs = kernel::max_inputs_per_pass::<S>();
        let mut first_input = 0;
        while first_input < self.input_count {
            let count = max_inputs.min(self.input_count - first_input);
            with_input_array!(count, self.inputs[first_input..], [1 2 3 4] max_inputs, |inputs| {
                let rows = (inputs, self.outputs, padded_width);
                let destination = (&mut self.pair_values, first_input);
                // SAFETY: the caller guarantees the segment width.
                unsafe { kernel::compute_dot_products(simd, rows, destination) }
            });
            first_input += max_inputs;
        }
    }

    /// # Safety
    /// Every input and output must address a segment of `padded_width` weights.
    #[inline(always)]
    unsafe fn update_rows<S: Simd>(
        &self,
        simd: S,
        padded_width: usize,
        scale: GradientScale,
        dither: S::i16s,
    ) {
        let count = self.input_count;
        with_input_array!(count, self.inputs, [1 2 3 4 5 6 7 8] MAX_TILE_INPUTS, |inputs| {
            let rows = (inputs, self.outputs, padded_width);
            let steps = (&self.pair_values, scale, dither);
            // SAFETY: the caller guarantees the segment width.
            unsafe { kernel::update_rows(simd, rows, steps, self.prefetch_rows) }
        });
    }
}
