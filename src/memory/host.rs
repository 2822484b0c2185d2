//! The kinds of host memory that a copy can own.

use std::sync::Arc;

use bytemuck::Pod;

use super::PinnedBuffer;
use crate::backend::Backend;
use crate::device::Owner;
use crate::runtime::Hold;

/// Host memory that an upload can own: `Vec<T>`, `Box<[T]>`, `[T; N]`, `Arc<[T]>`, `Arc<Vec<T>>`,
/// `&'static [T]`, [`PinnedBuffer<T>`], `Arc<PinnedBuffer<T>>`, and a
/// [`HostRange`](crate::HostRange) of any of them.
///
/// The trait is sealed. For other memory there is
/// [`upload_borrowed`](crate::Stream::upload_borrowed).
///
/// See [`upload_into`](crate::Stream::upload_into) for an example.
#[expect(private_bounds, reason = "it seals the trait")]
pub trait HostBuffer<T>: sealed::Readable<T> {}

/// Host memory that a download can own: `Vec<T>`, `Box<[T]>`, `[T; N]`, [`PinnedBuffer<T>`], and a
/// [`HostRange`](crate::HostRange) of any of them.
///
/// The trait is sealed. For other memory there is
/// [`download_borrowed`](crate::Stream::download_borrowed).
///
/// See [`download_into`](crate::Stream::download_into) for an example.
#[expect(private_bounds, reason = "it seals the trait")]
pub trait HostBufferMut<T>: HostBuffer<T> + sealed::Writable<T> {}

pub(crate) mod sealed {
    use super::{Backend, Hold, Owner};

    pub(crate) trait Readable<T>: Send + Sized + 'static {
        fn elements(&self) -> &[T];

        /// If a device of `backend` can reach the elements, returns a hold that keeps them in place
        /// and unchanged even if `self` is dropped.
        fn pinned_for(&self, _backend: Backend) -> Option<Hold> {
            None
        }

        /// Its own hold on a pool's memory.
        fn owner_mut(&mut self) -> Option<&mut Owner> {
            None
        }

        /// How much memory dropping it now would give back to the system.
        fn bytes_to_free(&self) -> usize {
            match self.pinned_for(Backend::Cpu) {
                Some(_) => 0,
                None => size_of_val(self.elements()),
            }
        }
    }

    pub(crate) trait Writable<T> {
        fn elements_mut(&mut self) -> &mut [T];

        /// Becomes empty, if it is pinned. A failed device may still be writing it.
        fn forfeit(&mut self) {}
    }
}

macro_rules! pageable {
    ($([$($generics:tt)*] $host:ty => $elements_to_free:expr),* $(,)?) => {$(
        impl<T: Pod + Send + Sync, $($generics)*> HostBuffer<T> for $host {}

        impl<T: Pod + Send + Sync, $($generics)*> sealed::Readable<T> for $host {
            fn elements(&self) -> &[T] {
                self
            }

            fn bytes_to_free(&self) -> usize {
                let count: fn(&Self) -> usize = $elements_to_free;
                count(self) * size_of::<T>()
            }
        }
    )*};
}

macro_rules! writable {
    ($([$($generics:tt)*] $host:ty),* $(,)?) => {$(
        impl<T: Pod + Send + Sync, $($generics)*> HostBufferMut<T> for $host {}

        impl<T: Pod + Send + Sync, $($generics)*> sealed::Writable<T> for $host {
            fn elements_mut(&mut self) -> &mut [T] {
                self
            }
        }
    )*};
}

pageable!(
    [] Vec<T> => Vec::capacity,
    [] Box<[T]> => |host| host.len(),
    [const N: usize] [T; N] => |_| 0,
    [] Arc<[T]> => |host| if Arc::strong_count(host) == 1 { host.len() } else { 0 },
    [] Arc<Vec<T>> => |host| if Arc::strong_count(host) == 1 { host.capacity() } else { 0 },
    [] &'static [T] => |_| 0,
);
writable!([] Vec<T>, [] Box<[T]>, [const N: usize] [T; N]);

impl<T: Pod + Send + Sync> HostBuffer<T> for PinnedBuffer<T> {}

impl<T: Pod + Send + Sync> sealed::Readable<T> for PinnedBuffer<T> {
    fn elements(&self) -> &[T] {
        self
    }

    fn pinned_for(&self, backend: Backend) -> Option<Hold> {
        self.hold_for(backend)
    }

    fn owner_mut(&mut self) -> Option<&mut Owner> {
        self.owner_mut()
    }
}

impl<T: Pod + Send + Sync> HostBufferMut<T> for PinnedBuffer<T> {}

impl<T: Pod + Send + Sync> sealed::Writable<T> for PinnedBuffer<T> {
    fn elements_mut(&mut self) -> &mut [T] {
        self
    }

    fn forfeit(&mut self) {
        self.clear();
    }
}

impl<T: Pod + Send + Sync> HostBuffer<T> for Arc<PinnedBuffer<T>> {}

impl<T: Pod + Send + Sync> sealed::Readable<T> for Arc<PinnedBuffer<T>> {
    fn elements(&self) -> &[T] {
        self
    }

    fn pinned_for(&self, backend: Backend) -> Option<Hold> {
        // Holds the `Arc` itself. Otherwise another clone could become unique, and be written
        // during the copy.
        self.hold_for(backend).map(|_| self.clone() as Hold)
    }
}
