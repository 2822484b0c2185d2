//! What the public API cannot show on the CPU: which thread submits, and a raw event.

use std::ptr;
use std::sync::mpsc;
use std::time::Duration;

use super::{RawEvent, Uses};
use crate::backend::Backend;
use crate::completion::{Op, Stage};
use crate::device::Device;
use crate::error::Result;
use crate::runtime::{Command, Request};
use crate::stream::Stream;
use crate::sys;
use crate::testing::SimulatedDevice;

/// Whether any of several calls, with rests between them, enters the driver itself.
async fn callers_submit(stream: &Stream) -> bool {
    let (sender, answers) = mpsc::channel();
    for _ in 0..50 {
        tokio::time::sleep(Duration::from_millis(2)).await;
        let sender = sender.clone();
        let witness = Command::call(None, move |_, _| {
            sender.send(!sys::may_block()).unwrap();
            Ok(())
        });
        let queued = stream.enqueue(Request::default(), witness);
        Op::<()>::new(queued, ()).await.unwrap();
    }
    answers.try_iter().any(|is_caller| is_caller)
}

/// Reports that it has begun, and then blocks until it is told to go on.
struct Pause(mpsc::Sender<()>, mpsc::Receiver<()>);

impl Pause {
    fn new() -> (Self, mpsc::Receiver<()>, mpsc::Sender<()>) {
        let ((begin, has_begun), (go_on, told)) = (mpsc::channel(), mpsc::channel());
        (Self(begin, told), has_begun, go_on)
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.send(()).unwrap();
        self.1.recv().unwrap();
    }
}

#[tokio::test]
async fn callers_stay_out_of_the_driver_from_the_closure_until_the_drop() -> Result<()> {
    let gpu = SimulatedDevice::open(Device::builder()).await?;
    let (stream, other) = (gpu.stream(), gpu.stream());
    let gate = gpu.gate(&stream)?;
    assert!(callers_submit(&other).await);

    let (in_closure, has_begun, go_on) = Pause::new();
    let (in_drop, is_dropping, end_drop) = Pause::new();
    let mut pauses = Some((in_closure, in_drop));
    let pause = move |_| Ok(pauses.take().map(|(_, in_drop)| in_drop));
    // SAFETY: the closure queues nothing.
    unsafe { stream.call_foreign(Uses::new(), pause) }.detach()?;
    has_begun.recv().unwrap();
    assert!(!callers_submit(&other).await, "in the closure");
    go_on.send(()).unwrap();
    assert!(!callers_submit(&other).await, "in flight");
    gate.open();
    is_dropping.recv().unwrap();
    assert!(!callers_submit(&other).await, "in the drop");
    end_drop.send(()).unwrap();
    assert!(callers_submit(&other).await);
    Ok(())
}

#[tokio::test]
async fn a_foreign_event_holds_up_the_stream_for_what_came_before_its_record() -> Result<()> {
    let gpu = SimulatedDevice::open(Device::builder()).await?;
    let (ours, theirs) = (gpu.stream(), gpu.stream());
    let raw = theirs.raw_stream().await?.for_driver(Backend::Cpu)?;
    let driver = gpu.engine().context().enter()?;
    let (event, before) = (driver.create_event()?, gpu.gate(&theirs)?);
    // SAFETY: the closure queues nothing.
    let submitted = unsafe { theirs.call_foreign(Uses::new(), |_| Ok(())) };
    while !submitted.completion().has_reached(Stage::Submitted) {
        tokio::task::yield_now().await;
    }
    // SAFETY: both handles are this driver's.
    unsafe { driver.record_event(event, raw) }?;
    let _after = gpu.gate(&theirs)?;

    let handle = RawEvent::from_raw(Backend::Cpu, ptr::with_exposed_provenance_mut(event.0));
    // SAFETY: the event is destroyed only after the wait.
    let wait = unsafe { ours.wait_for_foreign_event(handle, "kept") };
    let later = ours.synchronize();
    tokio::time::sleep(Duration::from_millis(20)).await;
    assert!(!wait.is_finished() && !later.is_finished());
    before.open();
    assert_eq!(wait.await?, "kept");
    // SAFETY: nothing refers to it any more.
    unsafe { driver.destroy_event(event) };
    later.await
}
