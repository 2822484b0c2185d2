//! A launch's packed arguments, whose pointers may be filled in late.

use std::ops::Deref;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::arrival::Arrival;

/// A launch's parameters, each at its offset. Six slices fit without an allocation.
pub(crate) type ArgumentBytes = SmallVec<[u8; 96]>;

/// A pointer into a buffer that had no memory when the pointer was packed.
#[derive(Clone)]
pub(crate) struct LatePointer {
    /// Where it goes among the bytes.
    pub position: usize,
    pub arrival: Arrival,
    /// From the start of the allocation.
    pub offset: usize,
}

impl LatePointer {
    /// Writes it into `bytes`, unless the memory has not come.
    pub(crate) fn bind(&self, bytes: &mut [u8]) -> Option<()> {
        let pointer = (self.arrival.address()? + self.offset).to_ne_bytes();
        bytes[self.position..][..pointer.len()].copy_from_slice(&pointer);
        Some(())
    }
}

/// It dereferences to its bytes, which are final once every buffer has its memory.
///
/// An operation depends on the arrival of each buffer that it declares. So whoever reads the bytes
/// after its dependencies are met sees every address.
#[derive(Clone, Default)]
pub(crate) struct PackedArguments {
    bytes: ArgumentBytes,
    late: Option<Box<Late>>,
}

#[derive(Clone, Default)]
struct Late {
    pointers: Vec<LatePointer>,
    bound: OnceLock<ArgumentBytes>,
}

impl PackedArguments {
    /// Only while they are being packed.
    #[inline(always)]
    pub(crate) fn write(&mut self, position: usize, value: &[u8]) {
        self.bytes[position..][..value.len()].copy_from_slice(value);
    }

    /// Only while they are being packed.
    #[cold]
    pub(crate) fn write_later(&mut self, pointer: LatePointer) {
        self.late.get_or_insert_default().pointers.push(pointer);
    }

    /// Readies them to be packed anew.
    #[inline]
    pub(crate) fn restart(&mut self) {
        self.late = None;
    }

    #[inline]
    pub(crate) fn late_pointers(&self) -> &[LatePointer] {
        self.late.as_ref().map_or(&[], |late| &late.pointers)
    }

    /// Whether the bytes are final.
    #[inline]
    pub(crate) fn are_bound(&self) -> bool {
        (self.late.as_ref()).is_none_or(|late| late.bind(&self.bytes).is_some())
    }
}

impl Late {
    #[cold]
    fn bind(&self, unbound: &ArgumentBytes) -> Option<&ArgumentBytes> {
        if let Some(bound) = self.bound.get() {
            return Some(bound);
        }
        let mut bytes = unbound.clone();
        (self.pointers.iter()).try_for_each(|pointer| pointer.bind(&mut bytes))?;
        Some(self.bound.get_or_init(|| bytes))
    }
}

impl From<ArgumentBytes> for PackedArguments {
    #[inline]
    fn from(bytes: ArgumentBytes) -> Self {
        Self { bytes, late: None }
    }
}

impl Deref for PackedArguments {
    type Target = ArgumentBytes;

    #[inline]
    fn deref(&self) -> &ArgumentBytes {
        let bound = self.late.as_ref().and_then(|late| late.bind(&self.bytes));
        bound.unwrap_or(&self.bytes)
    }
}
