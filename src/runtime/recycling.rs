//! Reuses the boxes of operations. Freeing them on the reactor's thread would nearly halve the rate
//! of batched launches.

use std::mem::MaybeUninit;

use super::operation::Operation;

crate::sys::recycler!(
    /// They cover what one stream's batches have in flight.
    EMPTY_BOXES: Box<MaybeUninit<Operation>>, magazines: 48
);

impl Operation {
    /// Room for an operation. Getting it first lets the operation be built in place.
    #[inline]
    pub(super) fn empty_box() -> Box<MaybeUninit<Self>> {
        EMPTY_BOXES.take().unwrap_or_else(Box::new_uninit)
    }

    #[inline]
    pub(super) fn boxed(self) -> Box<Self> {
        Box::write(Self::empty_box(), self)
    }

    /// Like `*self`, but keeps the box for [`empty_box`](Self::empty_box).
    #[inline(always)]
    pub(super) fn unbox(self: Box<Self>) -> Self {
        let raw = Box::into_raw(self);
        // SAFETY: the value is read once, and the box then counts as empty.
        let operation = unsafe { raw.read() };
        // SAFETY: it came from a box with the same layout.
        let empty = unsafe { Box::from_raw(raw.cast::<MaybeUninit<Self>>()) };
        EMPTY_BOXES.give(empty);
        operation
    }
}
