//! A digest of everything that a compiled module depends on.

use std::hash::{Hash, Hasher};

use sha2::{Digest as _, Sha256};

use crate::compile::{Compiler, TranslationUnit, headers};

pub(super) type Digest = [u8; 32];

#[derive(PartialEq, Eq)]
pub(super) struct Key(Digest);

impl Key {
    /// Slow. None where an input or the compiler is not known.
    pub(super) fn of(
        compiler: Compiler,
        architecture: &str,
        unit: &TranslationUnit,
    ) -> Option<Self> {
        if !unit.is_complete {
            return None;
        }
        let backend = compiler.backend;
        let mut hasher = Sha256Hasher(Sha256::new());
        env!("CARGO_PKG_VERSION").hash(&mut hasher);
        compiler.identity()?.hash(&mut hasher);
        headers::embedded(backend).hash(&mut hasher);
        (backend, architecture, unit).hash(&mut hasher);
        Some(Self(hasher.0.finalize().into()))
    }

    pub(super) fn to_hex(&self) -> String {
        self.0.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// Covers the key too, so that an entry that was renamed counts as damaged.
    pub(super) fn checksum(&self, image: &[u8]) -> Digest {
        let hasher = Sha256::new().chain_update(self.0).chain_update(image);
        hasher.finalize().into()
    }
}

/// With `Hash` derived, no field can be forgotten. Its encoding is unambiguous, and if another
/// release of Rust changes it, that only costs a compilation.
struct Sha256Hasher(Sha256);

impl Hasher for Sha256Hasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        let digest: Digest = self.0.clone().finalize().into();
        u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
    }
}
