//! A failure in a taught run reaches the operations that depend on it, and no others.

use async_hip::testing::Call;
use async_hip::{Error, Op, Result, Stream};

use crate::rig::{Rig, run, run_simulated};
use crate::words::{Words, one_thread};

/// Launches on three buffers: `before`, `middle` twice, and `after`.
struct Request<'a> {
    gpu: &'a Rig,
    stream: Stream,
    before: Words,
    middle: Words,
    after: Words,
}

impl<'a> Request<'a> {
    async fn taught(gpu: &'a Rig) -> Self {
        let stream = gpu.stream();
        let mut request = Self {
            before: Words::new(&stream, 8).await,
            middle: Words::new(&stream, 8).await,
            after: Words::new(&stream, 8).await,
            gpu,
            stream,
        };
        request.teach().await;
        request
    }

    async fn teach(&mut self) {
        let gpu = self.gpu;
        gpu.until_hit(async |value| {
            let gate = gpu.gates.hold(&self.stream);
            let check = self.queue(value, drop).1;
            gate.open();
            check.await;
        })
        .await;
        self.middle.check(&self.stream).await;
    }

    /// `treat` gets the first launch on `middle`. The future checks `after`.
    fn queue<T, F: FnOnce(Op<()>) -> T>(
        &mut self,
        value: u32,
        treat: F,
    ) -> (T, impl Future<Output = ()> + use<T, F>) {
        let Self { gpu, stream, .. } = self;
        self.before.mix_each(gpu, stream, &[0, 1], value);
        let treated = treat(self.middle.mix(gpu, stream, 2, value));
        drop(self.middle.mix(gpu, stream, 3, value));
        self.after.mix_each(gpu, stream, &[4], value);
        (treated, self.after.check(stream))
    }

    /// Returns the cause of `middle`'s poison, and shows that the run hits again afterwards.
    async fn recover(&mut self) -> Error {
        self.before.check(&self.stream).await;
        let found = self.stream.download(&self.middle.buffer).await;
        let Err(Error::Poisoned { cause, .. }) = found else {
            panic!("expected poison, but got {found:?}");
        };
        self.stream.fill(&mut self.middle.buffer, 1).await.unwrap();
        self.middle.expected.fill(1);
        self.teach().await;
        (*cause).clone()
    }
}

#[test]
fn a_launch_that_is_aborted_and_detached_mid_run_does_not_run() {
    run(async |gpu| {
        let mut request = Request::taught(gpu).await;
        let gate = gpu.gates.hold(&request.stream);
        let (is_aborted, check) = request.queue(1, |launch| launch.abort());
        assert!(is_aborted);
        gate.open();
        check.await;
        assert!(matches!(request.recover().await, Error::Cancelled));
    });
}

#[test]
fn a_launch_that_ends_a_run_can_be_aborted_until_the_run_leaves() {
    run(async |gpu| {
        let mut request = Request::taught(gpu).await;
        let both_parts = async |value| {
            let gate = gpu.gates.hold(&request.stream);
            let (_held, check) = request.queue(value, |launch| launch);
            gate.open();
            check.await;
        };
        gpu.until(|last, _| last.hits == 2, both_parts).await;
        let gate = gpu.gates.hold(&request.stream);
        let (launch, check) = request.queue(1, |launch| launch);
        assert!(launch.abort());
        gate.open();
        check.await;
        assert_fails!(launch.await, Cancelled);
        assert!(matches!(request.recover().await, Error::Cancelled));
    });
}

#[test]
fn an_input_that_was_never_written_fails_only_its_readers() {
    run(async |gpu| {
        let mut request = Request::taught(gpu).await;
        request.middle.buffer = gpu.scratch(8).unwrap();
        let gate = gpu.gates.hold(&request.stream);
        let check = request.queue(1, drop).1;
        gate.open();
        check.await;
        let cause = request.recover().await;
        assert!(matches!(cause, Error::NeverWritten { .. }), "{cause}");
    });
}

#[test]
fn an_input_that_is_poisoned_after_the_run_was_queued_fails_only_its_readers() {
    run(async |gpu| {
        let mut request = Request::taught(gpu).await;
        let gate = gpu.gates.hold(&request.stream);
        let arguments = (&mut *request.middle.buffer, 1);
        let writer = (request.stream).launch(&gpu.mix[5], one_thread(), arguments);
        // The operation behind a held one goes alone, so the run begins after this.
        gate.hold(&request.stream);
        let check = request.queue(1, drop).1;
        assert!(writer.abort());
        gate.open();
        check.await;
        assert!(matches!(request.recover().await, Error::Cancelled));
    });
}

#[test]
fn a_failed_build_fails_no_operation_and_is_tried_again() {
    run_simulated(async |gpu| {
        (0..2).for_each(|_| gpu.controls().fail_next(Call::CreateGraph));
        let request = Request::taught(gpu).await;
        request.stream.synchronize().await.unwrap();
        let live = gpu.controls().live_graphs() as u64;
        assert_eq!((gpu.counts().builds, gpu.metrics().graphs), (live, live));
        // Both failures were used up.
        let mut recording = gpu.record();
        recording.fill(&mut { request.before.buffer }, 1).unwrap();
        recording.build().await.unwrap();
    });
}

#[test]
fn after_a_failed_update_the_run_is_right_and_gets_a_new_graph() {
    run_simulated(async |gpu| {
        let mut request = Request::taught(gpu).await;
        for _ in 0..3 {
            gpu.controls().fail_next(Call::UpdateGraph);
            let teach = async |_| request.teach().await;
            gpu.until(|_, all| all.builds > 0, teach).await;
            request.before.check(&request.stream).await;
        }
        request.stream.synchronize().await.unwrap();
    });
}

#[test]
fn a_failed_graph_launch_fails_the_whole_run_and_the_device_goes_on() {
    run_simulated(async |gpu| {
        let stream = &gpu.stream();
        let request = async |value| -> Result<()> {
            let mut all = [Words::new(stream, 8).await, Words::new(stream, 8).await];
            let last = gpu.gates.at_once(stream, || {
                all[0].mix_each(gpu, stream, &[0, 1], value);
                all[1].mix(gpu, stream, 2, value)
            });
            let result = last.await;
            for words in all {
                match result {
                    Ok(()) => words.check(stream).await,
                    Err(_) => assert_fails!(stream.download(&words.buffer).await, Poisoned),
                }
            }
            result
        };
        gpu.until_hit(async |value| request(value).await.unwrap())
            .await;
        gpu.controls().fail_next(Call::LaunchGraph);
        let mut result = Ok(());
        while result.is_ok() {
            result = request(1).await;
        }
        assert_fails!(result, Driver, "LaunchGraph");
        gpu.until_hit(async |value| request(value).await.unwrap())
            .await;
    });
}
