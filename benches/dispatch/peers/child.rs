//! A contender's process, from both sides. Each request and each answer is a line of JSON.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{self, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::contenders::{Contender, HOST_SYNC, Way};
use super::launchers::{self, Launcher, Setup};
use super::workloads::{Client, Figures, Round};
use crate::Result;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Child {
    process: process::Child,
    answers: UnboundedReceiver<String>,
}

impl Child {
    pub fn spawn(contender: &Contender) -> Result<Self> {
        let mut process = Command::new(std::env::current_exe()?)
            .arg("--contender")
            .env_remove(HOST_SYNC)
            .envs(contender.variables.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(process.stdout.take().expect("it is piped"));
        let (sender, answers) = unbounded_channel();
        let mut lines = output.lines().map_while(io::Result::ok);
        std::thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        Ok(Self { process, answers })
    }

    pub async fn set_up(&mut self, setup: &Setup) -> Result<()> {
        self.ask(setup).await
    }

    pub async fn run(&mut self, round: Round) -> Result<Figures> {
        self.ask(&round).await
    }

    async fn ask<T: DeserializeOwned>(&mut self, request: &(impl Serialize + Sync)) -> Result<T> {
        let input = self.process.stdin.as_mut().expect("it is piped");
        writeln!(input, "{}", serde_json::to_string(request)?)?;
        let answer = tokio::time::timeout(PATIENCE, self.answers.recv()).await;
        let answer = answer.map_err(|_| format!("it gave no answer in {PATIENCE:?}"))?;
        let answer: Answer<T> = serde_json::from_str(&answer.ok_or("its process ended")?)?;
        Ok(answer?)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // These fail only if it has ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

type Answer<T> = std::result::Result<T, String>;

fn answer(result: Result<impl Serialize>) -> Result<()> {
    let answer: Answer<_> = result.map_err(|error| error.to_string());
    println!("{}", serde_json::to_string(&answer)?);
    Ok(())
}

fn next_request<T: DeserializeOwned>() -> Result<Option<T>> {
    let line = io::stdin().lines().next().transpose()?;
    Ok(line.map(|line| serde_json::from_str(&line)).transpose()?)
}

/// The child's side. It blocks between rounds, so it belongs on the main thread.
pub async fn serve() -> Result<()> {
    let setup: Setup = next_request()?.ok_or("a contender needs its setup")?;
    match setup.way {
        Way::Ours => serve_with(launchers::ours::open(&setup).await).await,
        #[cfg(feature = "cuda-async")]
        Way::CudaAsync { yields } => serve_with(launchers::cuda_async::open(&setup, yields)).await,
        #[cfg(not(feature = "cuda-async"))]
        Way::CudaAsync { .. } => Err("this was built without cuda-async".into()),
        Way::Cudarc => serve_with(launchers::cudarc::open(&setup)).await,
        Way::HostCallbacks => serve_with(launchers::callbacks::open(&setup)).await,
    }
}

async fn serve_with(launchers: Result<Vec<impl Launcher>>) -> Result<()> {
    let clients: Arc<[_]> = match launchers {
        Ok(launchers) => Client::all(launchers),
        Err(error) => return answer(Err::<(), _>(error)),
    };
    answer(Ok(()))?;
    while let Some(round) = next_request::<Round>()? {
        // In a spawned task, as a service's handlers are.
        answer(tokio::spawn(round.run(clients.clone())).await?)?;
    }
    Ok(())
}
