//! Runtime SIMD dispatch, common vector operations and prefetching.

use std::sync::LazyLock;

use fearless_simd::{Level, prelude::*};

/// Returns the name and level of every instruction set that this CPU supports, dispatch_simd first.
pub fn detect_levels() -> Vec<(&'static str, Level)> {
    let best_level = Level::new();
    let simd_levels = [
        #[cfg(target_arch = "x86_64")]
        best_level.as_avx512().map(|simd| ("avx512", simd.level())),
        #[cfg(target_arch = "x86_64")]
        best_level.as_avx2().map(|simd| ("avx2", simd.level())),
        #[cfg(target_arch = "x86_64")]
        best_level.as_sse4_2().map(|simd| ("sse4.2", simd.level())),
        #[cfg(target_arch = "aarch64")]
        best_level.as_neon().map(|simd| ("neon", simd.level())),
    ];
    simd_levels.into_iter().flatten().chain([("baseline", Level::baseline())]).collect()
}

/// The name and level of the instruction set in use: `CPA_SIMD` if it is supported, or the dispatch_simd.
pub static SIMD_LEVEL: LazyLock<(&str, Level)> = LazyLock::new(|| {
    let levels = detect_levels();
    let requested_name = std::env::var("CPA_SIMD").unwrap_or_default();
    *levels.iter().find(|(name, _)| *name == requested_name).unwrap_or(&levels[0])
});

/// Returns whether the CPU has the VNNI instructions, which sum 8-bit products without overflow.
pub fn has_vnni() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512vnni") || is_x86_feature_detected!("avxvnni");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Runs `operation` compiled for [`SIMD_LEVEL`]. Only code that is inlined into it benefits.
#[inline(always)]
pub fn dispatch_simd<R>(operation: impl FnOnce() -> R) -> R {
    fearless_simd::dispatch!(SIMD_LEVEL.1, _simd => operation())
}

#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let (a_chunks, a_remainder) = a.as_chunks::<16>();
    let (b_chunks, b_remainder) = b.as_chunks::<16>();
    let mut lane_sums = [0.0; 16];
    for (a_chunk, b_chunk) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..16 {
            lane_sums[lane] += a_chunk[lane] * b_chunk[lane];
        }
    }
    lane_sums.iter().sum::<f32>()
        + a_remainder.iter().zip(b_remainder).map(|(a, b)| a * b).sum::<f32>()
}

/// Computes `sum += scale × vector`.
#[inline(always)]
pub fn add_scaled(sum: &mut [f32], scale: f32, vector: &[f32]) {
    for (sum, value) in sum.iter_mut().zip(vector) {
        *sum += scale * value;
    }
}

/// Prefetches the cache line at `address` for writing. `address` need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    let address = address.addr();
    // SAFETY: a prefetch never faults, and CPUs without `prefetchw` ignore it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, nomem, preserves_flags));
    }
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, nomem, preserves_flags));
    }
    let _ = address;
}

/// Prefetches the cache line at `address` for reading, without invalidating other cores' copies.
/// `address` need not be valid.
#[inline(always)]
pub fn fetch<T>(address: *const T) {
    let address = address.addr();
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nostack, nomem, preserves_flags));
    }
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, nomem, preserves_flags));
    }
    let _ = address;
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::make_seeded_config())]
        #[test]
        fn dot_matches_scalar_sum(pairs in prop::collection::vec((-1f32..1.0, -1f32..1.0), 0..70)) {
            let (a, b): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let expected: f32 = pairs.iter().map(|(a, b)| a * b).sum();
            let actual = super::dispatch_simd(|| super::dot(&a, &b));
            prop_assert!((actual - expected).abs() < 1e-4);
        }
    }
}
