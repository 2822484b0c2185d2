//! Limits on how much work is let in.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Group, Hold};
use crate::error::{Error, Result};
use crate::sys;

/// Limits the operations and the bytes that are under way on a device, as its user counts them.
///
/// A semaphore around a handler is not enough: when the handler times out, its permit comes
/// back while its kernels still run, and the backlog grows without bound. A [`Permit`] that is
/// [given to a stream](crate::Stream::with_permit) comes back only when the device is done.
///
/// Clones share the same limits. It comes from [`Device::admission`](crate::Device::admission).
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// let admission = gpu.admission(64, 256 << 20);
///
/// // In each handler:
/// let input = vec![1.0_f32; 1000];
/// let permit = admission.acquire(1, size_of_val(&*input)).await?;
/// let stream = gpu.stream().with_permit(permit);
/// let buffer = stream.upload(input).await?;
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Admission(Arc<Shared>);

struct Shared {
    group: Arc<Group>,
    limit: Amount,
    state: Mutex<State>,
    /// Held by the one who is next, so that a large request is not overtaken for ever.
    turnstile: tokio::sync::Mutex<()>,
    released: Notify,
    emptied: Notify,
}

struct State {
    available: Amount,
    permits: usize,
    in_line: usize,
    /// Why someone in the line had to wait, until the line is empty.
    shortage: Option<Error>,
    is_closed: bool,
}

struct PlaceInLine<'a>(&'a Shared);

impl<'a> PlaceInLine<'a> {
    fn take(shared: &'a Shared) -> Self {
        shared.state.lock().in_line += 1;
        Self(shared)
    }
}

impl Drop for PlaceInLine<'_> {
    fn drop(&mut self) {
        if sys::is_forked() {
            return;
        }
        let mut state = self.0.state.lock();
        state.in_line -= 1;
        if state.in_line == 0 {
            state.shortage = None;
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Amount {
    operations: usize,
    bytes: usize,
}

impl Admission {
    pub(crate) fn new(group: Arc<Group>, operations: usize, bytes: usize) -> Self {
        let limit = Amount { operations, bytes };
        Self(Arc::new(Shared {
            group,
            limit,
            state: Mutex::new(State {
                available: limit,
                permits: 0,
                in_line: 0,
                shortage: None,
                is_closed: false,
            }),
            turnstile: tokio::sync::Mutex::new(()),
            released: Notify::new(),
            emptied: Notify::new(),
        }))
    }

    /// Waits, first come first served, until there is room.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] at once if the request exceeds the limits themselves;
    /// [`Error::ShutDown`] after [`close`](Self::close); the device's error if it fails or is shut down.
    ///
    /// # Cancelling
    ///
    /// Dropping the future leaves the line, and takes nothing.
    pub async fn acquire(&self, operations: usize, bytes: usize) -> Result<Permit> {
        let (shared, wanted) = (&self.0, Amount { operations, bytes });
        shared.check(wanted)?;
        let admitted = async {
            let _place = PlaceInLine::take(shared);
            let _turn = shared.turnstile.lock().await;
            loop {
                {
                    let mut state = shared.state.lock();
                    match shared.take(&mut state, wanted) {
                        Err(shortage @ Error::Overloaded { .. }) => state.shortage = Some(shortage),
                        outcome => return outcome,
                    }
                }
                shared.released.notified().await;
            }
        };
        shared.group.while_open(admitted).await?
    }

    /// Takes a permit if there is room now, and nobody is waiting for room.
    ///
    /// # Errors
    ///
    /// [`Error::Overloaded`], naming the limit, and those of [`acquire`](Self::acquire).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let admission = gpu.admission(2, 100);
    /// let permit = admission.try_acquire(1, 60)?;
    /// assert_eq!((admission.available_operations(), admission.available_bytes()), (1, 40));
    /// assert!(admission.try_acquire(1, 60).is_err());
    /// drop(permit);
    /// assert_eq!(admission.available_bytes(), 100);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn try_acquire(&self, operations: usize, bytes: usize) -> Result<Permit> {
        let wanted = Amount { operations, bytes };
        self.0.check(wanted)?;
        let mut state = self.0.state.lock();
        match &state.shortage {
            Some(shortage) if !state.is_closed => Err(shortage.clone()),
            _ => self.0.take(&mut state, wanted),
        }
    }

    /// Refuses all who wait, and all who come later, with [`Error::ShutDown`]. Those who have a
    /// permit go on, which [`Device::shutdown`](crate::Device::shutdown) alone would not let them.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let admission = gpu.admission(64, 256 << 20);
    /// let stream = gpu.stream().with_permit(admission.try_acquire(1, 100)?);
    /// admission.close();
    /// assert!(admission.try_acquire(1, 0).is_err());
    /// stream.zeros::<u8>(100).await?;
    /// drop(stream);
    /// admission.drained().await;
    /// gpu.shutdown(std::time::Duration::from_secs(5)).await?;
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn close(&self) {
        if !sys::is_forked() {
            self.0.state.lock().is_closed = true;
            self.0.released.notify_one();
        }
    }

    /// Waits until no permit is out. In a forked child it returns at once.
    ///
    /// # Cancelling
    ///
    /// Dropping the future only ends the wait.
    ///
    /// See [`close`](Self::close) for an example.
    pub async fn drained(&self) {
        while !sys::is_forked() {
            let emptied = self.0.emptied.notified();
            if self.0.state.lock().permits == 0 {
                return;
            }
            emptied.await;
        }
    }

    /// How many operations could be admitted now.
    ///
    /// See [`try_acquire`](Self::try_acquire) for an example.
    pub fn available_operations(&self) -> usize {
        self.0.state.lock().available.operations
    }

    /// How many bytes could be admitted now.
    ///
    /// See [`try_acquire`](Self::try_acquire) for an example.
    pub fn available_bytes(&self) -> usize {
        self.0.state.lock().available.bytes
    }
}

impl Amount {
    const UNITS: [&'static str; 2] = ["admitted operations", "admitted bytes"];

    fn parts(self) -> [usize; 2] {
        [self.operations, self.bytes]
    }

    /// The index of the first part that is larger than `room`'s.
    fn excess_over(self, room: Self) -> Option<usize> {
        (0..2).find(|&part| self.parts()[part] > room.parts()[part])
    }
}

impl Shared {
    /// Whether waiting could help.
    fn check(&self, wanted: Amount) -> Result<()> {
        self.group.check_open()?;
        wanted.excess_over(self.limit).map_or(Ok(()), |part| {
            Err(Error::TooLarge {
                what: Amount::UNITS[part],
                requested: wanted.parts()[part],
                limit: self.limit.parts()[part],
            })
        })
    }

    fn take(self: &Arc<Self>, state: &mut State, amount: Amount) -> Result<Permit> {
        if state.is_closed {
            return Err(Error::ShutDown);
        }
        if let Some(part) = amount.excess_over(state.available) {
            let (what, limit) = (Amount::UNITS[part], self.limit.parts()[part]);
            return Err(Error::Overloaded {
                what,
                limit,
                unsent: Default::default(),
            });
        }
        state.available.operations -= amount.operations;
        state.available.bytes -= amount.bytes;
        state.permits += 1;
        let admission = self.clone();
        Ok(Permit(Arc::new(Share { admission, amount })))
    }
}

impl fmt::Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admission")
            .field("limit", &self.0.limit)
            .finish_non_exhaustive()
    }
}

/// A share of an [`Admission`]'s limits. It goes back when its last clone is dropped.
///
/// See [`Admission`] for an example.
#[derive(Clone)]
#[must_use = "a permit goes back as soon as it is dropped"]
pub struct Permit(Arc<Share>);

impl Permit {
    pub(crate) fn into_hold(self) -> Hold {
        self.0
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Permit").field(&self.0.amount).finish()
    }
}

struct Share {
    admission: Arc<Shared>,
    amount: Amount,
}

impl Drop for Share {
    fn drop(&mut self) {
        if sys::is_forked() {
            return;
        }
        let mut state = self.admission.state.lock();
        state.available.operations += self.amount.operations;
        state.available.bytes += self.amount.bytes;
        state.permits -= 1;
        let was_last = state.permits == 0;
        drop(state);
        if was_last {
            self.admission.emptied.notify_waiters();
        }
        // With nobody waiting this leaves a token, so a release just before the wait is not lost.
        self.admission.released.notify_one();
    }
}
