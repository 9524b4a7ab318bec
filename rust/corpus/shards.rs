//! Memory-mapped files of little-endian 32-bit token type ids.

use std::{fs::File, path::Path};

use memmap2::Mmap;

use crate::{
    error::{Result, ensure},
    text::TokenTypeTable,
};

pub struct Shard(Mmap);

impl Shard {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: shards are written under a temporary name and never modified afterwards.
        let mmap = unsafe { Mmap::map(&File::open(path)?)? };
        ensure(
            mmap.len() % 4 == 0,
            &format!(
                "shard {} is truncated: its size, {} bytes, is not a multiple of 4",
                path.display(),
                mmap.len()
            ),
        )?;
        Ok(Self(mmap))
    }

    pub fn ids(&self) -> &[u32] {
        bytemuck::try_cast_slice(&self.0).unwrap_or(&[])
    }
}

pub struct Corpus {
    pub types: TokenTypeTable,
    pub shards: Vec<Shard>,
}

impl Corpus {
    pub fn open(type_table: &str, shard_paths: &[impl AsRef<Path>]) -> Result<Self> {
        let shards =
            shard_paths.iter().map(|path| Shard::open(path.as_ref())).collect::<Result<_>>()?;
        Ok(Self { types: TokenTypeTable::from_tsv(type_table)?, shards })
    }
}

#[cfg(test)]
impl Corpus {
    pub fn from_tokens(tokens: crate::text::Tokens) -> Self {
        let mut mmap = memmap2::MmapMut::map_anon(4 * tokens.ids.len()).unwrap();
        mmap.copy_from_slice(bytemuck::cast_slice(&tokens.ids));
        Self { types: tokens.types, shards: vec![Shard(mmap.make_read_only().unwrap())] }
    }
}
