//! The SIMD kernels of training, generic over the instruction set.
//!
//! A tile is up to eight input rows by six output rows. The dot products of a few inputs accumulate
//! in registers during one pass over the rows. A final pass updates both inputs and outputs.

use std::array::from_fn;

use fearless_simd::prelude::*;

use super::{
    fixed_point::{GradientScale, WEIGHT_SCALE, mul_q15},
    matrix::RowPtr,
};

pub const MAX_TILE_INPUTS: usize = 8;
pub const TILE_OUTPUTS: usize = 6;
pub const MAX_TILE_PAIRS: usize = MAX_TILE_INPUTS * TILE_OUTPUTS;
/// 1.5 × 2^23. Adding it rounds an `f32` to an integer, which is left in the low mantissa bits.
const ROUNDING_BIAS: f32 = 12_582_912.0;

/// One value for each pair of a tile, at index `input * TILE_OUTPUTS + output`. The padding lets
/// the last SIMD vector extend past the last pair.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct PairValues<T>(pub [T; MAX_TILE_PAIRS + 16]);

/// Returns the number of input rows whose accumulators fit in registers.
#[inline(always)]
pub fn max_inputs_per_pass<S: Simd>() -> usize {
    if S::f32s::LEN == 16 || cfg!(target_arch = "aarch64") { 4 } else { 2 }
}

/// Writes the dot product of each input with each output to `dot_products`. `first_input` is the
/// index of `inputs[0]` within the tile.
///
/// # Safety
/// Every pointer must address a segment of `padded_width` weights, a multiple of 32.
#[inline(always)]
pub unsafe fn compute_dot_products<S: Simd, const INPUT_COUNT: usize>(
    simd: S,
    (inputs, outputs, padded_width): ([RowPtr; INPUT_COUNT], [RowPtr; TILE_OUTPUTS], usize),
    (dot_products, first_input): (&mut PairValues<i32>, usize),
) {
    let lane_count = S::i16s::LEN;
    let mut accumulators = [[S::i32s::splat(simd, 0); TILE_OUTPUTS]; INPUT_COUNT];
    for offset in (0..padded_width / lane_count).map(|index| index * lane_count) {
        // SAFETY: `offset + lane_count <= padded_width`.
        let input_weights: [_; INPUT_COUNT] = from_fn(
            #[inline(always)]
            |input| unsafe { inputs[input].load(simd, offset) },
        );
        for (output, output_row) in outputs.iter().enumerate() {
            // SAFETY: `offset + lane_count <= padded_width`.
            let output_weights = unsafe { output_row.load(simd, offset) };
            for input in 0..INPUT_COUNT {
                accumulators[input][output] +=
                    input_weights[input].pairwise_dot_product(output_weights);
            }
        }
    }
    let (accumulators, lane_count) = (accumulators.as_flattened(), S::i32s::LEN);
    for offset in (0..accumulators.len().div_ceil(lane_count)).map(|index| index * lane_count) {
        let sums = sum_horizontally(simd, &accumulators[offset..]);
        sums.store_slice(&mut dot_products.0[first_input * TILE_OUTPUTS + offset..][..lane_count]);
    }
}

/// Replaces the dot products of the first `input_count` inputs in `pair_values` with gradient
/// steps. Returns a vector whose lanes sum to the loss.
///
/// `signs` is 1 for a positive pair, -1 for a negative pair and 0 for a masked pair. A step is a
/// Q15 factor repeated in both halves of an `i32`, because a load can broadcast 32 bits but not 16.
#[inline(always)]
pub fn compute_steps<S: Simd>(
    simd: S,
    (pair_values, input_count): (&mut PairValues<i32>, usize),
    signs: &PairValues<f32>,
    scale: GradientScale,
) -> S::f32s {
    let lane_count = S::f32s::LEN;
    let mut loss = S::f32s::splat(simd, 0.0);
    let vector_count = (input_count * TILE_OUTPUTS).div_ceil(lane_count);
    for offset in (0..vector_count).map(|index| index * lane_count) {
        let values = &mut pair_values.0[offset..offset + lane_count];
        let sign = S::f32s::from_slice(simd, &signs.0[offset..offset + lane_count]);
        let dot_product = S::f32s::float_from(S::i32s::from_slice(simd, values));
        let margin = dot_product * (sign * (1.0 / (WEIGHT_SCALE * WEIGHT_SCALE)));
        let (error, pair_loss) = compute_error_and_loss(simd, margin);
        let step = error.mul_add(sign * scale.learning_rate_q15, ROUNDING_BIAS).to_bits();
        (step << 16 | step & 0xffff).bitcast::<S::i32s>().store_slice(values);
        loss = pair_loss.mul_add(sign.abs(), loss);
    }
    loss
}

/// Returns a vector whose lane `i` is the sum of all lanes of `vectors[i]`, or 0 if there is none.
#[inline(always)]
fn sum_horizontally<S: Simd>(simd: S, vectors: &[S::i32s]) -> S::i32s {
    macro_rules! reduce_tree {
        ($index:expr;) => { vectors[$index] };
        ($index:expr; $stride:literal $($rest:literal)*) => {{
            let low = reduce_tree!($index; $($rest)*);
            let high = if $index + $stride < vectors.len() {
                reduce_tree!($index + $stride; $($rest)*)
            } else {
                S::i32s::splat(simd, 0)
            };
            low.unzip_low(high) + low.unzip_high(high)
        }};
    }
    match S::f32s::LEN {
        16 => reduce_tree!(0; 8 4 2 1),
        8 => reduce_tree!(0; 4 2 1),
        _ => reduce_tree!(0; 2 1),
    }
}

/// Returns the error `1 - σ(x)` and the logistic loss `-ln σ(x)`, each accurate to 1e-4.
#[inline(always)]
fn compute_error_and_loss<S: Simd>(simd: S, x: S::f32s) -> (S::f32s, S::f32s) {
    const EXP2_COEFFICIENTS: [f32; 5] = [0.009_666_368, 0.055_921_976, 0.240_223_5, 0.693_121, 1.0];
    const LN_1P_OVER_X_COEFFICIENTS: [f32; 5] =
        [0.041_551_113, -0.157_838_38, 0.306_561_1, -0.497_030_84, 0.999_945];
    // Also adds the exponent bias of `f32`, so that shifting the result left by 23 gives 2^n.
    const EXPONENT_ROUNDING_BIAS: f32 = ROUNDING_BIAS + 127.0;
    let (zero, one) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 1.0));
    let exponent = (x.abs() * -std::f32::consts::LOG2_E).max(-40.0);
    let biased_integer = exponent + EXPONENT_ROUNDING_BIAS;
    let fraction = exponent - (biased_integer - EXPONENT_ROUNDING_BIAS);
    let exp_neg_abs = evaluate_polynomial(simd, EXP2_COEFFICIENTS, fraction)
        * S::f32s::from_bits(biased_integer.to_bits() << 23);
    let error = x.simd_lt(zero).select(one, exp_neg_abs) / (exp_neg_abs + one);
    // -ln σ(x) = ln(1 + e^-|x|) + max(-x, 0)
    let loss = evaluate_polynomial(simd, LN_1P_OVER_X_COEFFICIENTS, exp_neg_abs)
        .mul_add(exp_neg_abs, (x.abs() - x) * 0.5);
    (error, loss)
}

#[inline(always)]
fn evaluate_polynomial<S: Simd>(simd: S, [a, b, c, d, e]: [f32; 5], x: S::f32s) -> S::f32s {
    S::f32s::splat(simd, a).mul_add(x, b).mul_add(x, c).mul_add(x, d).mul_add(x, e)
}

/// Applies `steps` to the input and output rows, and prefetches `prefetch_rows` in the same pass.
///
/// With AVX2 this spills registers. Updating inputs and outputs in separate passes does not, but it
/// loads every step twice and is no faster.
///
/// # Safety
/// Every input and output must address a segment of `padded_width` weights, a multiple of 32.
#[inline(always)]
pub unsafe fn update_rows<S: Simd, const INPUT_COUNT: usize>(
    simd: S,
    (inputs, outputs, padded_width): ([RowPtr; INPUT_COUNT], [RowPtr; TILE_OUTPUTS], usize),
    (steps, scale, dither): (&PairValues<i32>, GradientScale, S::i16s),
    prefetch_rows: [RowPtr; 3],
) {
    let lane_count = S::i16s::LEN;
    for offset in (0..padded_width / lane_count).map(|index| index * lane_count) {
        for row in prefetch_rows {
            row.prefetch(offset);
        }
        // SAFETY: `offset + lane_count <= padded_width`.
        unsafe {
            let output_weights: [_; TILE_OUTPUTS] = from_fn(
                #[inline(always)]
                |output| outputs[output].load(simd, offset),
            );
            let mut output_deltas = [dither; TILE_OUTPUTS];
            for (input, row) in inputs.iter().enumerate() {
                let input_weights = row.load(simd, offset);
                let mut input_delta = dither;
                for output in 0..TILE_OUTPUTS {
                    let step =
                        S::i32s::splat(simd, steps.0[input * TILE_OUTPUTS + output]).bitcast();
                    input_delta += mul_q15(simd, output_weights[output], step);
                    output_deltas[output] += mul_q15(simd, input_weights, step);
                }
                let updated = input_weights.saturating_add(input_delta >> scale.extra_bits);
                row.store::<S>(offset, updated);
            }
            // Reload each output, so that a word that was sampled twice receives both updates.
            for (row, delta) in outputs.iter().zip(output_deltas) {
                let updated = row.load(simd, offset).saturating_add(delta >> scale.extra_bits);
                row.store::<S>(offset, updated);
            }
        }
    }
}
