//! A program must end with its own code, whichever threads load the runtime, call it and exit.

use std::process::{self, ExitCode};
use std::sync::mpsc::{self, Sender};
use std::thread;

use async_hip::{Device, DeviceId};
use clap::{Args, ValueEnum};
use futures::executor::block_on;

use crate::Outcome;
use crate::child::{self, Children};
use crate::kernels::{Kernels, ROUNDS, compare, pattern};
use crate::part::{Verdict, word};

/// Neither success nor failure, so that a lost code shows.
const CODE: u8 = 42;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Thread {
    Main,
    /// One that lives until the end.
    Worker,
    /// One that is started for a single step.
    Brief,
}

#[derive(Clone, Copy, Args)]
pub struct Threads {
    loads: Thread,
    calls: Thread,
    exits: Thread,
}

fn combinations() -> Vec<[Thread; 3]> {
    use Thread::{Brief, Main, Worker};
    let lasting = |bits: u8| [4, 2, 1].map(|bit| if bits & bit == 0 { Main } else { Worker });
    let brief = [
        [Brief, Main, Main],
        [Brief, Brief, Main],
        [Main, Main, Brief],
    ];
    (0..8).map(lasting).chain(brief).collect()
}

/// In the parent: a process for each combination.
pub fn run(children: &Children, device: DeviceId) -> Verdict {
    // Each failure, with the combinations that have it.
    let mut failures: Vec<(String, Vec<String>)> = Vec::new();
    let mut tried = 0;
    for threads in combinations() {
        let words = threads.each_ref().map(word);
        let arguments = [&["exit".to_owned(), device.to_string()], &words[..]].concat();
        let ended = children.check(&arguments, CODE);
        tried += 1;
        if let Some(failure) = ended.failure {
            match failures.iter_mut().find(|(known, _)| *known == failure) {
                Some((_, cases)) => cases.push(words.join("/")),
                None => failures.push((failure, vec![words.join("/")])),
            }
        }
        // The others might each take as long.
        if ended.has_timed_out {
            break;
        }
    }
    if failures.is_empty() {
        return Verdict::Passed;
    }
    let describe = |(failure, cases): &(String, Vec<String>)| {
        let (count, cases) = (cases.len(), cases.join(", "));
        format!("{failure}\nin {count} of {tried} runs; the threads that load/call/exit: {cases}")
    };
    Verdict::Failed(Vec::from_iter(failures.iter().map(describe)).join("\n"))
}

/// In the child. It exits with its device open and a kernel in flight.
pub fn act_out(device: DeviceId, threads: Threads) -> Outcome<ExitCode> {
    let worker = Worker::start();
    let gpu = worker.run_on(threads.loads, move || block_on(Device::open(device)))?;
    let _kept = gpu.clone();
    worker.run_on(threads.calls, move || block_on(call(&gpu)))?;
    let code = child::finish(CODE);
    if threads.exits != Thread::Main {
        worker.run_on::<()>(threads.exits, || process::exit(CODE.into()));
    }
    Ok(code)
}

async fn call(gpu: &Device) -> Outcome {
    let Kernels { churn, .. } = Kernels::compile(gpu).await?;
    let (stream, data) = (gpu.stream(), pattern(64, 6));
    let mut buffer = stream.upload(data.clone()).await?;
    compare("a round trip", &stream.download(&buffer).await?, &data)?;
    stream
        .launch(&churn, data.len(), (&mut buffer, 1, 1))
        .await?;
    Ok(stream
        .launch(&churn, data.len(), (&mut buffer, 1, ROUNDS))
        .detach()?)
}

struct Worker(Sender<Box<dyn FnOnce() + Send>>);

impl Worker {
    fn start() -> Self {
        let (sender, steps) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        // This sender keeps the thread alive through the exit.
        std::mem::forget(sender.clone());
        thread::spawn(move || steps.into_iter().for_each(|step| step()));
        Self(sender)
    }

    fn run_on<T: Send + 'static>(
        &self,
        on: Thread,
        step: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        match on {
            Thread::Main => step(),
            Thread::Brief => thread::spawn(step).join().expect("the step does not panic"),
            Thread::Worker => {
                let (answer, answered) = mpsc::channel();
                let step = move || drop(answer.send(step()));
                self.0.send(Box::new(step)).expect("the worker lives");
                answered.recv().expect("the step does not panic")
            }
        }
    }
}
