//! 16-bit fixed-point weights. A SIMD vector holds twice as many of them as of `f32` values.
//!
//! Most updates are far smaller than a weight's least significant bit (LSB). A row's update is
//! therefore accumulated with extra fractional bits and rounded stochastically, which is unbiased.

use fearless_simd::prelude::*;

/// The integer that represents a weight of 1.0. Weights saturate at ±8.
pub const WEIGHT_SCALE: f32 = 4096.0;
/// The integer that represents a factor of 1.0 in [`mul_q15`].
pub const Q15_SCALE: f32 = 32768.0;
/// Upper bound on learning rate × 2^`extra_bits`, which leaves headroom for a sum of six updates.
const MAX_SCALED_LEARNING_RATE: f32 = 0.25;
const MAX_EXTRA_BITS: f32 = 14.0;

/// The fixed-point scale in which updates are accumulated at a given learning rate.
#[derive(Clone, Copy)]
pub struct GradientScale {
    /// Fractional bits below a weight's LSB.
    pub extra_bits: u32,
    /// Learning rate × 2^`extra_bits`, as a factor for [`mul_q15`].
    pub learning_rate_q15: f32,
}

impl GradientScale {
    pub fn from_learning_rate(learning_rate: f32) -> Self {
        let extra_bits =
            (MAX_SCALED_LEARNING_RATE / learning_rate).log2().floor().clamp(0.0, MAX_EXTRA_BITS);
        let learning_rate_q15 =
            (learning_rate * extra_bits.exp2() * Q15_SCALE).min(Q15_SCALE - 1.0);
        Self { extra_bits: extra_bits as u32, learning_rate_q15 }
    }
}

/// A linear congruential generator in each SIMD lane, for stochastic rounding.
#[derive(Clone, Copy)]
pub struct DitherRng<S: Simd>(S::u16s);

impl<S: Simd> DitherRng<S> {
    #[inline(always)]
    pub fn new(simd: S, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        Self(S::u16s::from_fn(simd, |_| rng.u16(..)))
    }

    /// Returns uniform values in `0..2^scale.extra_bits`. Adding one to an update before shifting
    /// out the extra bits makes the rounding unbiased.
    #[inline(always)]
    pub fn sample_dither(&mut self, scale: GradientScale) -> S::i16s {
        self.0 = self.0 * 25173 + 13849;
        (self.0 >> 1 >> (15 - scale.extra_bits)).bitcast()
    }
}

/// Returns `value × factor / Q15_SCALE`, rounded to nearest. No lane of `factor` may be `i16::MIN`.
///
/// Most CPUs have a single instruction for this, which `fearless_simd` does not expose.
#[inline(always)]
pub fn mul_q15<S: Simd>(simd: S, value: S::i16s, factor: S::i16s) -> S::i16s {
    macro_rules! return_if_supported {
        ($simd_token:expr, $vector_bytes:literal, $intrinsic:path) => {
            if $simd_token.is_some() && size_of::<S::i16s>() == $vector_bytes {
                use std::mem::transmute_copy as cast;
                // SAFETY: the token proves that the CPU supports the intrinsic, and both sides of
                // each cast are integer vectors of this size.
                return unsafe { cast(&$intrinsic(cast(&value), cast(&factor))) };
            }
        };
    }
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_mm_mulhrs_epi16, _mm256_mulhrs_epi16, _mm512_mulhrs_epi16};
        return_if_supported!(simd.level().as_avx512(), 64, _mm512_mulhrs_epi16);
        return_if_supported!(simd.level().as_avx2(), 32, _mm256_mulhrs_epi16);
        return_if_supported!(simd.level().as_sse4_2(), 16, _mm_mulhrs_epi16);
    }
    #[cfg(target_arch = "aarch64")]
    return_if_supported!(simd.level().as_neon(), 16, std::arch::aarch64::vqrdmulhq_s16);
    S::i16s::from_fn(simd, |lane| mul_q15_scalar(value[lane], factor[lane]))
}

#[inline(always)]
fn mul_q15_scalar(value: i16, factor: i16) -> i16 {
    ((i32::from(value) * i32::from(factor) + (1 << 14)) >> 15) as i16
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::make_seeded_config())]
    #[test]
    fn mul_q15_rounds_to_nearest_at_every_simd_level(value: i16, factor in -i16::MAX..) {
        fn multiply_first_lane<S: Simd>(simd: S, value: i16, factor: i16) -> i16 {
            mul_q15(simd, S::i16s::splat(simd, value), S::i16s::splat(simd, factor))[0]
        }
        let exact = f64::from(value) * f64::from(factor) / f64::from(Q15_SCALE);
        for (_, level) in crate::simd::detect_levels() {
            let actual =
                fearless_simd::dispatch!(level, simd => multiply_first_lane(simd, value, factor));
            proptest::prop_assert!((f64::from(actual) - exact).abs() <= 0.5);
        }
    }
}
