//! A kernel that runs until the test lets it end.

use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use async_hip::{Arguments, DevicePtr, Event, PinnedBuffer, Shape, Stream, UntypedKernel};

const IS_OPEN: usize = 0;
const IS_REACHED: usize = 1;
const HAS_TIMED_OUT: usize = 2;

/// Dropping it opens it, and leaks its few bytes. A gate that had to time out fails the test: something waited for it.
#[must_use]
pub struct Gate {
    state: &'static [AtomicU32; 3],
    memory: ManuallyDrop<PinnedBuffer<u32>>,
    kernel: Event,
}

impl Gate {
    pub(super) async fn shut(kernel: &UntypedKernel, stream: &Stream) -> Self {
        let mut memory = stream.device().pinned::<u32>(3).await.unwrap();
        let pointer = memory.as_mut_ptr();
        let arguments = Arguments::new().value(DevicePtr::from_raw(pointer.cast()));
        // SAFETY: one thread uses the three words, which are not freed while it may be running.
        let launch = unsafe { stream.launch_untyped(kernel, Shape::new(1, 1), &arguments) };
        let kernel = launch.event();
        launch.detach().unwrap();
        Self {
            // SAFETY: the words outlive every use, and are used only through this from now on.
            state: unsafe { &*pointer.cast() },
            memory: ManuallyDrop::new(memory),
            kernel,
        }
    }

    /// Waits until the kernel is running.
    pub async fn reached(&self) {
        let is_reached = || self.state[IS_REACHED].load(SeqCst) != 0;
        super::eventually("the gate was reached", is_reached).await;
    }

    /// Opens the gate, and waits for its kernel to end.
    pub async fn open(mut self) {
        self.state[IS_OPEN].store(1, SeqCst);
        self.kernel.clone().await.unwrap();
        self.assert_never_timed_out();
        static UNUSED: [AtomicU32; 3] = [const { AtomicU32::new(0) }; 3];
        self.state = &UNUSED;
        // SAFETY: the kernel has ended, and nothing refers to the memory any more.
        unsafe { ManuallyDrop::drop(&mut self.memory) };
    }

    fn assert_never_timed_out(&self) {
        let has_timed_out = self.state[HAS_TIMED_OUT].load(SeqCst) != 0;
        assert!(
            !has_timed_out || std::thread::panicking(),
            "a gate timed out"
        );
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.state[IS_OPEN].store(1, SeqCst);
        self.assert_never_timed_out();
    }
}
