//! Host memory that the user may not take back.

use std::any::Any;
use std::sync::LazyLock;

use crate::backend::Backend;
use crate::device::Owner;
use crate::error::{Error, HoldsData};
use crate::memory::{HostBuffer, HostBufferMut, Readable, Writable};
use crate::runtime::Hold;
use crate::sys::Workers;

static DISCARDERS: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-discard", 2));

/// Less is freed about as quickly as it is handed over.
const LARGE: usize = 1 << 20;

/// Frees large memory on a thread of its own. That takes milliseconds, and a copy that fails, or
/// that nobody awaits, is dropped by an executor or the reactor. A handle that others share frees
/// nothing, so it is dropped at once.
pub(crate) struct Discarded<H: Send + 'static> {
    /// Absent once it is reclaimed or dropped.
    host: Option<H>,
    bytes_to_free: fn(&H) -> usize,
}

impl<H: Send + 'static> Discarded<H> {
    pub(crate) fn new<T>(host: H) -> Self
    where
        H: HostBuffer<T>,
    {
        Self {
            bytes_to_free: H::bytes_to_free,
            host: Some(host),
        }
    }

    /// For the user, who wants it after all.
    pub(crate) fn reclaim(mut self) -> H {
        self.host.take().expect("it is taken once")
    }

    /// For [`Op::settle`](crate::Op::settle): the user gets it back, by itself or in the error.
    pub(crate) fn settle(self, failure: Option<&mut Error>) -> Option<H> {
        let Some(error) = failure else {
            return Some(self.reclaim());
        };
        error.give_back(self);
        None
    }
}

impl<H: Send + 'static> HoldsData for Discarded<H> {
    fn slot(&mut self) -> &mut dyn Any {
        &mut self.host
    }
}

impl<T, H: HostBuffer<T>> HostBuffer<T> for Discarded<H> {}
impl<T, H: HostBufferMut<T>> HostBufferMut<T> for Discarded<H> {}

impl<T, H: HostBuffer<T>> Readable<T> for Discarded<H> {
    fn elements(&self) -> &[T] {
        self.host.as_ref().map_or(&[], H::elements)
    }

    fn pinned_for(&self, backend: Backend) -> Option<Hold> {
        self.host.as_ref()?.pinned_for(backend)
    }

    fn owner_mut(&mut self) -> Option<&mut Owner> {
        self.host.as_mut()?.owner_mut()
    }

    fn bytes_to_free(&self) -> usize {
        0
    }
}

impl<T, H: HostBufferMut<T>> Writable<T> for Discarded<H> {
    fn elements_mut(&mut self) -> &mut [T] {
        self.host.as_mut().map_or(&mut [], H::elements_mut)
    }

    fn forfeit(&mut self) {
        self.host.iter_mut().for_each(H::forfeit);
    }
}

impl<H: Send + 'static> Drop for Discarded<H> {
    fn drop(&mut self) {
        let is_large =
            |host: &mut H| !crate::sys::is_forked() && (self.bytes_to_free)(host) >= LARGE;
        if let Some(host) = self.host.take_if(is_large) {
            DISCARDERS.run(move || drop(host));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;
    use crate::device::Device;
    use crate::error::Result;

    /// Tells the name of the thread that drops it.
    struct Spy(Vec<u8>, mpsc::Sender<Option<String>>);

    impl HostBuffer<u8> for Spy {}

    impl Readable<u8> for Spy {
        fn elements(&self) -> &[u8] {
            &self.0
        }
    }

    impl Drop for Spy {
        fn drop(&mut self) {
            drop(self.1.send(std::thread::current().name().map(Into::into)));
        }
    }

    #[tokio::test]
    async fn a_large_upload_is_freed_on_its_own_thread_however_it_ends() -> Result<()> {
        let cpu = Device::builder().memory_limit(LARGE).open("cpu:42").await?;
        let (sender, droppers) = mpsc::channel();
        let spy = |len| Spy(vec![1; len], sender.clone());

        cpu.stream().upload(spy(LARGE)).await?;
        let refused = cpu.stream().upload(spy(2 * LARGE)).await;
        assert!(matches!(refused, Err(Error::OutOfMemory { .. })));
        drop(refused);
        let withdrawn = cpu.scope(async |s| {
            let upload = s.after(&s.latch()).upload(spy(LARGE));
            upload.await
        });
        assert!(matches!(withdrawn.await, Err(Error::Unreleased)));

        for _ in 0..3 {
            let dropper = droppers.recv_timeout(Duration::from_secs(30)).unwrap();
            assert_eq!(dropper.as_deref(), Some("hip-discard"));
        }
        Ok(())
    }
}
