//! Untyped ranges of device memory.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::backend::ALLOCATION_ALIGN;
use crate::device::PoolAllocation;
use crate::error::{Error, Result};
use crate::runtime::{Access, Arrival, Engine, Hold, Location, Memory, Mode, Request, Tracker};

/// One allocation of device memory, with one range tracker. It lives as long as any region or
/// operation holds it. Its memory also outlives the settled reads, which take no hold.
pub(crate) struct Allocation {
    engine: Arc<Engine>,
    tracker: ManuallyDrop<Arc<Tracker>>,
    backing: Backing,
}

pub(crate) enum Backing {
    Empty,
    Pool(Arc<PoolAllocation>),
    /// All of a module's globals. Offsets are addresses.
    Module {
        _module: Hold,
    },
    /// Memory that another library allocated. It is aligned only for its elements.
    Adopted {
        address: usize,
        _owner: Hold,
    },
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        unsafe { ManuallyDrop::take(&mut self.tracker) }.close();
    }
}

impl Memory for Allocation {
    fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    #[inline]
    fn address(&self) -> usize {
        match &self.backing {
            Backing::Pool(memory) => memory.address(),
            Backing::Adopted { address, .. } => *address,
            Backing::Empty | Backing::Module { .. } => 0,
        }
    }
}

impl Allocation {
    /// The region that covers a new allocation.
    pub(crate) fn whole(engine: Arc<Engine>, backing: Backing, bytes: usize) -> Region {
        let tracker = match &backing {
            Backing::Pool(pooled) => {
                Tracker::of(Some(Arc::downgrade(pooled) as _), pending_arrival(pooled))
            }
            _ => Tracker::new(),
        };
        Region {
            allocation: Arc::new(Self {
                engine,
                tracker: ManuallyDrop::new(tracker),
                backing,
            }),
            range: 0..bytes,
        }
    }
}

#[inline]
fn pending_arrival(pooled: &Arc<PoolAllocation>) -> Option<Arrival> {
    let completion = pooled.arrival().filter(|_| pooled.address() == 0)?;
    Some(Arrival::new(
        completion.clone(),
        Arc::downgrade(pooled) as _,
    ))
}

#[derive(Clone)]
pub(crate) struct Region {
    allocation: Arc<Allocation>,
    range: Range<usize>,
}

impl Region {
    #[inline]
    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.allocation.engine
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.range.len()
    }

    /// Where it starts within its allocation.
    #[inline]
    pub(crate) fn offset(&self) -> usize {
        self.range.start
    }

    /// Present while it has no address: until its memory has come, and for good if it could not.
    #[inline]
    pub(crate) fn pending_arrival(&self) -> Option<Arrival> {
        pending_arrival(self.pool_allocation()?)
    }

    /// Poisons a new allocation that nothing has used yet.
    #[inline]
    pub(super) fn mark_unwritten(&self) {
        if !self.range.is_empty() {
            self.allocation.tracker.mark_unwritten(self.range.clone());
        }
    }

    /// Valid only if there is no [pending arrival](Self::pending_arrival), as is so for an
    /// operation whose dependencies are met.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        self.allocation.address() + self.range.start
    }

    /// Its address, if it is a pool's memory that has come, as nearly all is.
    #[inline]
    pub(crate) fn pooled_address(&self) -> Option<usize> {
        let start = self.pool_allocation()?.address();
        (start != 0).then(|| start + self.range.start)
    }

    pub(crate) fn location(&self) -> Location {
        Location {
            memory: self.allocation.clone(),
            offset: self.range.start,
        }
    }

    #[inline]
    pub(super) fn pool_allocation(&self) -> Option<&Arc<PoolAllocation>> {
        match &self.allocation.backing {
            Backing::Pool(pooled) => Some(pooled),
            Backing::Empty | Backing::Module { .. } | Backing::Adopted { .. } => None,
        }
    }

    #[inline]
    pub(crate) fn hold(&self) -> Hold {
        self.allocation.clone()
    }

    #[inline]
    pub(crate) fn is_held_by(&self, hold: &Hold) -> bool {
        std::ptr::addr_eq(Arc::as_ptr(&self.allocation), Arc::as_ptr(hold))
    }

    /// Grows to cover `other` too, if the two overlap or meet.
    #[inline]
    pub(crate) fn absorb(&mut self, other: &Self) -> bool {
        let (own, more) = (&mut self.range, &other.range);
        let is_joined = Arc::ptr_eq(&self.allocation, &other.allocation)
            && own.start <= more.end
            && more.start <= own.end;
        if is_joined {
            *own = own.start.min(more.start)..own.end.max(more.end);
        }
        is_joined
    }

    /// The part at `range`, which counts bytes from this region's start.
    pub(crate) fn part(&self, range: Range<usize>) -> Self {
        (*self.borrow_part(range)).clone()
    }

    pub(super) fn borrow_part(&self, range: Range<usize>) -> Borrowed<'_> {
        assert!(range.start <= range.end && range.end <= self.bytes());
        let region = Self {
            // SAFETY: the copy is never dropped, and lives no longer than `self` is borrowed.
            allocation: unsafe { std::ptr::read(&self.allocation) },
            range: self.range.start + range.start..self.range.start + range.end,
        };
        Borrowed(ManuallyDrop::new(region), PhantomData)
    }

    #[inline]
    pub(crate) fn access(&self, mode: Mode) -> Access<'_> {
        Access {
            tracker: &self.allocation.tracker,
            range: self.range.clone(),
            mode,
        }
    }

    /// Orders `request` against other uses of this region, and keeps the memory alive for it.
    #[inline(always)]
    pub(crate) fn declare<'a>(&'a self, mode: Mode, request: &mut Request<'a>) -> Result<()> {
        if self.range.is_empty() {
            return Ok(());
        }
        request.check_apart(&self.access(mode))?;
        self.declare_checked(mode, request);
        Ok(())
    }

    /// The same, for a region that is not empty and whose overlaps have been checked.
    #[inline(always)]
    pub(crate) fn declare_checked<'a>(&'a self, mode: Mode, request: &mut Request<'a>) {
        let is_settled = request.implicit(self.access(mode));
        // Every reader of a weight would write to the same reference count.
        if !is_settled || self.pool_allocation().is_none() {
            request.hold(self.hold());
        }
    }
}

/// A region that does not keep its memory alive. Pools wait for the memory of dropped buffers, so a
/// view that is kept or forgotten must not hold it.
pub(super) struct Borrowed<'a>(ManuallyDrop<Region>, PhantomData<&'a Region>);

impl Borrowed<'_> {
    /// # Safety
    ///
    /// The region may not be replaced or moved out.
    pub(super) unsafe fn as_mut(&mut self) -> &mut Region {
        &mut self.0
    }
}

impl Deref for Borrowed<'_> {
    type Target = Region;

    fn deref(&self) -> &Region {
        &self.0
    }
}

impl Clone for Borrowed<'_> {
    fn clone(&self) -> Self {
        Self(self.borrow_part(0..self.bytes()).0, PhantomData)
    }
}

/// The size of `len` elements, if a buffer can hold them.
pub(crate) fn byte_len<T>(len: usize) -> Result<usize> {
    const {
        assert!(size_of::<T>() > 0, "elements cannot be zero-sized");
        assert!(
            align_of::<T>() <= ALLOCATION_ALIGN,
            "elements are aligned to 256 bytes at most"
        );
    }
    len.checked_mul(size_of::<T>())
        .filter(|&bytes| isize::try_from(bytes).is_ok())
        .ok_or(Error::SizeOverflow {
            len,
            element_size: size_of::<T>(),
        })
}
