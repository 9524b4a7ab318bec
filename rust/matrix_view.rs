//! A borrowed view of a row-major `f32` matrix.

use rayon::prelude::*;

#[derive(Clone, Copy)]
pub struct MatrixView<'a> {
    pub values: &'a [f32],
    pub width: usize,
}

impl<'a> MatrixView<'a> {
    #[inline(always)]
    pub fn row(self, index: usize) -> &'a [f32] {
        &self.values[index * self.width..][..self.width]
    }
}

impl MatrixView<'_> {
    /// Formats each row as a line: its name, then the shortest round-trip decimal of each value.
    pub fn to_text(self, row_names: &[String]) -> Vec<u8> {
        let lines = self.values.par_chunks(self.width).zip(row_names).map(|(row, name)| {
            let (mut line, mut buffer) = (Vec::with_capacity(12 * row.len()), zmij::Buffer::new());
            line.extend(name.as_bytes());
            for &value in row {
                line.push(b' ');
                line.extend(buffer.format(value).as_bytes());
            }
            line.push(b'\n');
            line
        });
        lines.collect::<Vec<_>>().concat()
    }
}
