//! What somebody is known to wait for does not wait for later work on its stream.

use std::time::Duration;

use async_hip::{Op, ScopeOptions, Stream, Token};
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::assertions::assert_same;
use crate::latch::Latch;
use crate::rig::{PLENTY, Rig, run};
use crate::support::eventually;
use crate::words::{Words, mix, one_thread};

type Wait = LocalBoxFuture<'static, ()>;

/// Two launches on `early`, and then two on `late`, of which the first waits for the latch.
struct Request<'a> {
    gpu: &'a Rig,
    stream: Stream,
    early: Words,
    late: Words,
    latch: &'static Latch,
}

impl<'a> Request<'a> {
    async fn new(gpu: &'a Rig) -> Self {
        let stream = gpu.stream();
        Self {
            early: Words::new(&stream, 8).await,
            late: Words::new(&stream, 8).await,
            latch: Latch::new(gpu).await,
            gpu,
            stream,
        }
    }

    fn queue_early(&mut self, value: u32) -> Op<()> {
        self.early.mix_each(self.gpu, &self.stream, &[0], value);
        self.early.mix(self.gpu, &self.stream, 1, value)
    }

    fn queue_late(&mut self) -> Wait {
        let Self { gpu, stream, .. } = self;
        drop(self.late.mix_latched(gpu, stream, self.latch));
        self.late.mix_each(gpu, stream, &[2], 1);
        self.late.check(stream).boxed_local()
    }

    fn queue_whole(&mut self, value: u32) -> Wait {
        let _gate = self.gpu.gates.hold(&self.stream);
        drop(self.queue_early(value));
        self.queue_late()
    }

    /// Makes all of it one graph.
    async fn teach(&mut self) {
        let gpu = self.gpu;
        gpu.until_hit(async |value| self.queue_whole(value).await)
            .await;
    }

    /// One long execution. A late reader comes only after the run has left, and may have to wait
    /// for all of it only if it is known to be short.
    async fn execute_slowly(&mut self, has_late_reader: bool) {
        let shut = self.latch.shut();
        let late = self.queue_whole(3);
        shut.reached().await;
        if has_late_reader {
            self.early.check(&self.gpu.stream()).await;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
        shut.open();
        late.await;
    }

    /// `wait` takes the second launch, which writes those words, and waits for it in some way.
    async fn execute(
        &mut self,
        is_held: bool,
        is_shut: bool,
        wait: impl Fn(Op<()>, &mut Words) -> Wait,
    ) {
        let gate = is_held.then(|| self.gpu.gates.hold(&self.stream));
        let shut = is_shut.then(|| self.latch.shut());
        let second = self.queue_early(3);
        let early = wait(second, &mut self.early);
        let late = self.queue_late();
        drop(gate);
        early.await;
        if let Some(shut) = shut {
            shut.reached().await;
            shut.open();
        }
        late.await;
        self.early.check(&self.stream).await;
    }
}

/// The later kernel turns into a gate, after the run was taught whole and after it was taught cut.
async fn assert_prompt(gpu: &Rig, wait: impl Fn(Op<()>, &mut Words) -> Wait + Copy) {
    let mut request = Request::new(gpu).await;
    for is_held in [true, false] {
        request.teach().await;
        request.execute(is_held, true, wait).await;
        let cut = async |_| request.execute(true, false, wait).await;
        gpu.until(|last, _| last.hits == 2, cut).await;
        request.execute(is_held, true, wait).await;
    }
}

#[test]
fn a_held_future_resolves() {
    run(async |gpu| assert_prompt(gpu, |launch, _| launch.map(Result::unwrap).boxed_local()).await);
}

#[test]
fn the_event_of_a_detached_launch_resolves() {
    run(async |gpu| {
        assert_prompt(gpu, |launch, _| {
            launch.event().map(Result::unwrap).boxed_local()
        })
        .await;
    });
}

#[test]
fn the_token_of_a_detached_launch_resolves() {
    run(async |gpu| {
        assert_prompt(gpu, |launch, _| {
            Token::from(&launch).map(Result::unwrap).boxed_local()
        })
        .await;
    });
}

#[test]
fn a_reader_on_another_stream_finishes() {
    run(async |gpu| {
        let other = gpu.stream();
        assert_prompt(gpu, |launch, words| {
            drop(launch);
            words.check(&other).boxed_local()
        })
        .await;
    });
}

#[test]
fn a_writer_on_another_stream_finishes() {
    run(async |gpu| {
        let other = gpu.stream();
        assert_prompt(gpu, |launch, words| {
            drop(launch);
            let write = words.mix(gpu, &other, 3, 9);
            write.map(Result::unwrap).boxed_local()
        })
        .await;
    });
}

#[test]
fn a_reader_that_comes_before_the_run_has_left_cuts_it() {
    run(async |gpu| {
        let mut request = Request::new(gpu).await;
        request.teach().await;
        let (gate, shut) = (gpu.gates.hold(&request.stream), request.latch.shut());
        drop(request.queue_early(3));
        let late = request.queue_late();
        let read = request.early.check(&gpu.stream());
        gate.open();
        read.await;
        shut.open();
        late.await;
    });
}

#[test]
fn a_reader_that_comes_late_never_waits_for_a_run_that_was_always_long() {
    run(async |gpu| {
        let mut request = Request::new(gpu).await;
        for _ in 0..PLENTY {
            request.execute_slowly(true).await;
        }
    });
}

#[test]
fn nor_does_it_wait_for_a_run_that_was_long_the_last_time() {
    run(async |gpu| {
        let mut request = Request::new(gpu).await;
        request.teach().await;
        request.execute_slowly(false).await;
        request.execute_slowly(true).await;
    });
}

#[test]
fn that_holds_also_for_a_run_that_could_get_no_graph() {
    run(async |gpu| {
        let mut request = Request::new(gpu).await;
        let gate = gpu.gate(&gpu.stream()).await;
        gate.reached().await;
        for value in 0..PLENTY {
            request.queue_whole(value).await;
        }
        request.execute_slowly(false).await;
        request.execute_slowly(true).await;
        gate.open().await;
    });
}

#[test]
fn nor_does_it_wait_for_a_new_run_of_kernels_that_were_short_in_another() {
    run(async |gpu| {
        let mut request = Request::new(gpu).await;
        request.teach().await;
        // On NVIDIA, eight or more launches of a new run go through a graph that takes any kernels.
        for launches in [1, 6, 7, 8, 12] {
            let (gate, shut) = (gpu.gates.hold(&request.stream), request.latch.shut());
            request
                .early
                .mix_each(gpu, &request.stream, &vec![1; launches], 1);
            let late = request.queue_late();
            gate.open();
            shut.reached().await;
            request.early.check(&gpu.stream()).await;
            shut.open();
            late.await;
        }
    });
}

#[test]
fn a_child_and_its_token_resolve_before_a_later_child_of_the_scope() {
    run(async |gpu| {
        let latch = Latch::new(gpu).await;
        let mut words = Words::new(&gpu.stream(), 8).await;
        let mut request = async |is_shut: bool, keeps_child: bool| {
            let (gate, shut) = (gpu.gates.shut(), is_shut.then(|| latch.shut()));
            let buffer = &mut *words.buffer;
            let found = gpu.scope_with(ScopeOptions::new().ordered(), |scope| async move {
                let (first, shape) = (scope.after(&gate.opened), one_thread());
                drop(first.launch(&gpu.mix[0], shape, (buffer, 1)));
                drop(scope.launch(&gpu.mix[0], shape, (buffer, 2)));
                let child = scope.launch(&gpu.mix[0], shape, (buffer, 3));
                let early = match (is_shut, keeps_child) {
                    (true, true) => Some(child.boxed_local()),
                    (true, false) => Some(Token::from(&{ child }).boxed_local()),
                    (false, _) => Some(child).and(None),
                };
                drop(scope.launch(&gpu.mix_latched, shape, (buffer, 4, latch.address())));
                let download = scope.download(buffer);
                gate.open();
                if let Some((early, shut)) = early.zip(shut) {
                    early.await?;
                    shut.open();
                }
                download.await
            });
            let found = found.await.unwrap();
            (1..=4).for_each(|value| mix(&mut words.expected, value));
            assert_same(&found, &words.expected);
        };
        for keeps_child in [true, false] {
            let teach = async |_| request(false, false).await;
            gpu.until(|last, _| last.hits > 0, teach).await;
            request(true, keeps_child).await;
        }
    });
}

#[test]
fn work_starts_though_nobody_polls() {
    run(async |gpu| {
        let (stream, latch) = (gpu.stream(), Latch::new(gpu).await);
        let mut words = Words::new(&stream, 8).await;
        for is_held in [false, true] {
            let request = async |value| {
                let gate = is_held.then(|| gpu.gates.hold(&stream));
                let before = latch.arrivals();
                words.mix_each(gpu, &stream, &[0, 1, 2], value);
                drop(words.mix_latched(gpu, &stream, latch));
                drop(gate);
                eventually("the last launch ran", || latch.arrivals() > before).await;
                words.check(&stream).await;
            };
            gpu.until(|_, all| all.hits >= 3, request).await;
        }
    });
}

async fn await_each_launch(gpu: &Rig, stream: &Stream, words: &mut Words, latch: &'static Latch) {
    for _ in 0..20 {
        words.mix_latched(gpu, stream, latch).await.unwrap();
    }
}

#[test]
fn after_many_awaited_launches_one_resolves_before_a_gate_behind_it() {
    run(async |gpu| {
        let (stream, latch) = (gpu.stream(), Latch::new(gpu).await);
        let mut words = Words::new(&stream, 8).await;
        await_each_launch(gpu, &stream, &mut words, latch).await;
        let shut = latch.shut();
        let launch = words.mix_latched(gpu, &stream, latch);
        shut.reached().await;
        let gate = gpu.gate(&stream).await;
        assert!(!launch.is_finished());
        shut.open();
        launch.await.unwrap();
        gate.open().await;
        words.check(&stream).await;
    });
}

#[test]
fn after_many_awaited_launches_a_reader_on_another_stream_follows_the_next() {
    #[derive(Clone, Copy, PartialEq)]
    enum Gate {
        Absent,
        BeforeReader,
        AfterReader,
    }
    run(async |gpu| {
        let latch = Latch::new(gpu).await;
        for is_detached in [false, true] {
            for place in [Gate::Absent, Gate::BeforeReader, Gate::AfterReader] {
                let stream = gpu.stream();
                let gate_at = async |here| match here == place {
                    true => Some(gpu.gate(&stream).await),
                    false => None,
                };
                let mut words = Words::new(&stream, 8).await;
                await_each_launch(gpu, &stream, &mut words, latch).await;
                let shut = latch.shut();
                let _held = Some(words.mix_latched(gpu, &stream, latch)).filter(|_| !is_detached);
                shut.reached().await;
                let before = gate_at(Gate::BeforeReader).await;
                let read = words.check(&gpu.stream());
                let after = gate_at(Gate::AfterReader).await;
                tokio::time::sleep(Duration::from_millis(5)).await;
                shut.open();
                read.await;
                if let Some(gate) = before.or(after) {
                    gate.open().await;
                }
            }
        }
    });
}
