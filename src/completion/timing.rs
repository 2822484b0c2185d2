//! When a task passed each stage of its life.

use std::time::{Duration, Instant};

/// The times of one task that succeeded, in order. It comes from
/// [`Event::timing`](crate::Event::timing) or [`Token::timing`](crate::Token::timing).
///
/// For work on a device, `started` and `ended` are read from the device's clock. Their difference
/// is as exact as that clock. Placing them among the host's times can make both a few
/// microseconds early, or more on a device that is busy with other streams.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// let zeros = gpu.stream().timed().zeros::<u8>(1 << 20);
/// let event = zeros.event();
/// zeros.await?;
/// let timing = event.timing().expect("it was timed, and has succeeded");
/// println!("waited {:?}, ran {:?}", timing.started - timing.queued, timing.duration());
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// When the call was made.
    pub queued: Instant,
    /// When nothing on the host held it back any more, and it went to the driver or the executor.
    pub ready: Instant,
    /// When it began to run.
    pub started: Instant,
    /// When it had finished.
    pub ended: Instant,
}

impl Timing {
    /// How long it ran.
    pub fn duration(&self) -> Duration {
        self.ended - self.started
    }

    /// The times of a task that has yet to move on.
    pub(crate) fn queued_at(queued: Instant) -> Self {
        Self {
            queued,
            ready: queued,
            started: queued,
            ended: queued,
        }
    }
}
