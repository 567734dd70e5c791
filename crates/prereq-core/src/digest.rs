//! Content digests.

use std::{
    fmt,
    hash::{Hash, Hasher},
};

/// The first 128 bits of a BLAKE3 hash.
///
/// The digest of a short secret can be guessed, so `Debug` hides it and there is no `Display`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 16]);

impl Digest {
    /// The digest of some bytes. It is the same in every release, so it may be stored.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        let hash = blake3::hash(bytes);
        Self(std::array::from_fn(|index| hash.as_bytes()[index]))
    }

    /// The digest of a value's `Hash`. It may differ between builds.
    pub fn of(value: &impl Hash) -> Self {
        let mut bytes = Gathered(Vec::with_capacity(512));
        value.hash(&mut bytes);
        Self::of_bytes(&bytes.0)
    }

    /// The digest's bytes.
    pub fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }

    /// 32 hexadecimal digits.
    pub fn to_hex(self) -> String {
        format!("{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Digest(..)")
    }
}

/// `Hash` writes a few bytes at a time, and BLAKE3 is several times faster on all at once.
struct Gathered(Vec<u8>);

impl Hasher for Gathered {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        let digest = Digest::of_bytes(&self.0);
        u64::from_le_bytes(std::array::from_fn(|index| digest.0[index]))
    }
}
