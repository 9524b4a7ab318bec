//! Weight matrices that all threads update without locks. All racy memory access is in this file.
//!
//! The data races are intentional, as in Hogwild (Niu et al., 2011). The memory holds only
//! integers, for which any bit pattern is valid. No address or length depends on them, and no
//! reference to them exists while they are shared. A race can only lose an update.

use std::marker::PhantomData;

use fearless_simd::prelude::*;
use memmap2::MmapMut;
use rayon::prelude::*;

/// A cache line is also the size of the widest SIMD vector.
pub const WEIGHTS_PER_CACHE_LINE: usize = 32;

/// A matrix of `i16` weights. Each row has one segment (SG) or two (SG-BF), and each segment is
/// zero-padded to a multiple of the cache line size.
pub struct Matrix {
    mmap: MmapMut,
    row_count: usize,
    segment_count: usize,
    /// Weights per segment, excluding padding.
    segment_width: usize,
}

impl Matrix {
    pub fn zeros(
        row_count: usize,
        segment_count: usize,
        segment_width: usize,
    ) -> std::io::Result<Self> {
        let padded_width = segment_width.next_multiple_of(WEIGHTS_PER_CACHE_LINE);
        let mmap = MmapMut::map_anon(size_of::<i16>() * row_count * segment_count * padded_width)?;
        // Row access is random, so with small pages nearly every access would miss the TLB.
        #[cfg(target_os = "linux")]
        let _ = mmap.advise(memmap2::Advice::HugePage);
        Ok(Self { mmap, row_count, segment_count, segment_width })
    }

    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        &mut self.mmap
    }

    /// Iterates over all segments in row-major order, excluding padding.
    pub fn segments_mut(&mut self) -> impl IndexedParallelIterator<Item = &mut [i16]> {
        let segment_width = self.segment_width;
        bytemuck::cast_slice_mut(&mut self.mmap)
            .par_chunks_mut(segment_width.next_multiple_of(WEIGHTS_PER_CACHE_LINE))
            .map(move |segment| &mut segment[..segment_width])
    }

    pub fn as_shared(&mut self) -> SharedMatrix<'_> {
        SharedMatrix {
            base_ptr: self.mmap.as_mut_ptr().cast(),
            row_count: self.row_count,
            segment_count: self.segment_count,
            padded_width: self.segment_width.next_multiple_of(WEIGHTS_PER_CACHE_LINE),
            _borrow: PhantomData,
        }
    }
}

/// A raw view of a [`Matrix`] through which several threads may read and write.
#[derive(Clone, Copy)]
pub struct SharedMatrix<'a> {
    base_ptr: *mut i16,
    row_count: usize,
    pub segment_count: usize,
    /// Weights per segment, including padding.
    pub padded_width: usize,
    _borrow: PhantomData<&'a mut Matrix>,
}

// SAFETY: see the module documentation.
unsafe impl Sync for SharedMatrix<'_> {}

impl<'a> SharedMatrix<'a> {
    #[inline(always)]
    pub fn segment_ptr(self, row: u32, segment: usize) -> RowPtr<'a> {
        assert!((row as usize) < self.row_count && segment < self.segment_count);
        let offset = (row as usize * self.segment_count + segment) * self.padded_width;
        RowPtr(self.base_ptr.wrapping_add(offset), PhantomData)
    }
}

/// A pointer to the start of a row, or of one of its segments.
#[derive(Clone, Copy, PartialEq)]
pub struct RowPtr<'a>(*mut i16, PhantomData<&'a mut Matrix>);

impl RowPtr<'_> {
    /// Advances the pointer by `offset` weights. Only loads and stores require it to be in bounds.
    #[inline(always)]
    pub fn wrapping_add(self, offset: usize) -> Self {
        Self(self.0.wrapping_add(offset), PhantomData)
    }

    /// Loads the SIMD vector that starts `offset` weights into the segment.
    ///
    /// # Safety
    /// `offset + S::i16s::LEN` must not exceed the segment's padded width.
    #[inline(always)]
    pub unsafe fn load<S: Simd>(self, simd: S, offset: usize) -> S::i16s {
        // SAFETY: the caller guarantees that the vector is in bounds.
        S::i16s::load_array(simd, unsafe {
            self.0.add(offset).cast::<<S::i16s as SimdBase<S>>::Array>().read()
        })
    }

    /// Stores `vector` starting `offset` weights into the segment.
    ///
    /// # Safety
    /// `offset + S::i16s::LEN` must not exceed the segment's padded width.
    #[inline(always)]
    pub unsafe fn store<S: Simd>(self, offset: usize, vector: S::i16s) {
        // SAFETY: the caller guarantees that the vector is in bounds.
        unsafe {
            self.0.add(offset).cast::<<S::i16s as SimdBase<S>>::Array>().write(vector.to_array())
        }
    }

    #[inline(always)]
    pub fn prefetch(self, offset: usize) {
        crate::simd::prefetch(self.0.wrapping_add(offset));
    }
}
