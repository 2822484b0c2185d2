//! What each contender does in a round.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use futures::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};

use super::launchers::Launcher;
use crate::Result;
use crate::launches::{LAUNCHES, TRIPS};
use crate::long_waits::process_cpu_time;
use crate::report::median;
use crate::sequence::Sequence;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Workload {
    RoundTrip,
    Ordered,
    ManyTasks,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Round {
    pub workload: Workload,
    /// A warm-up is shorter.
    pub is_warm_up: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Figures {
    /// Microseconds for a round trip, and otherwise thousands of launches a second.
    pub speed: f64,
    /// Of many tasks: microseconds of the process's CPU time for each launch.
    pub cpu: f64,
    /// Of many tasks: the fewest launches that any made, as a part of the most.
    pub fairness: f64,
}

impl Figures {
    pub fn medians(rounds: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(&Vec::from_iter(rounds.iter().map(figure)));
        Self {
            speed: of(|round| round.speed),
            cpu: of(|round| round.cpu),
            fairness: of(|round| round.fairness),
        }
    }

    fn with_speed(speed: f64) -> Self {
        Self {
            speed,
            ..Self::default()
        }
    }
}

/// A stream, and the launches that it has been given.
pub struct Client<L> {
    launcher: L,
    sequence: Sequence,
}

impl<L: Launcher> Client<L> {
    pub fn all(launchers: Vec<L>) -> Arc<[Arc<Self>]> {
        // Far apart, so that no two streams pass the same amount.
        let starts = (0..).step_by(10_000_001).map(Sequence::starting_at);
        let client = |(launcher, sequence)| Arc::new(Self { launcher, sequence });
        launchers.into_iter().zip(starts).map(client).collect()
    }

    fn launch(&self) -> impl Future<Output = Result<()>> + Send {
        self.launcher.launch(self.sequence.next())
    }

    async fn check(&self) -> Result<()> {
        self.sequence.check(self.launcher.sums().await?)
    }
}

impl Round {
    pub async fn run<L: Launcher>(self, clients: Arc<[Arc<Client<L>>]>) -> Result<Figures> {
        let part = if self.is_warm_up { 16 } else { 1 };
        match self.workload {
            Workload::RoundTrip => round_trips(&clients[0]).await,
            Workload::Ordered => ordered(&clients[0], LAUNCHES / part).await,
            Workload::ManyTasks => many_tasks(&clients, Duration::from_millis(300) / part).await,
        }
    }
}

async fn round_trips(client: &Client<impl Launcher>) -> Result<Figures> {
    let mut micros = Vec::with_capacity(TRIPS as usize);
    for _ in 0..TRIPS {
        let start = Instant::now();
        client.launch().await?;
        micros.push(start.elapsed().as_secs_f64() * 1e6);
    }
    client.check().await?;
    Ok(Figures::with_speed(median(&micros)))
}

/// The peers are no faster under `join_all`, and some are slower.
async fn ordered(client: &Client<impl Launcher>, launches: u32) -> Result<Figures> {
    let start = Instant::now();
    let mut pending = FuturesUnordered::from_iter((0..launches).map(|_| client.launch()));
    while pending.try_next().await?.is_some() {}
    let rate = f64::from(launches) / start.elapsed().as_secs_f64() / 1e3;
    client.check().await?;
    Ok(Figures::with_speed(rate))
}

async fn many_tasks<L: Launcher>(clients: &[Arc<Client<L>>], length: Duration) -> Result<Figures> {
    let (cpu_start, start) = (process_cpu_time(), Instant::now());
    let spawn =
        |client: &Arc<Client<L>>| tokio::spawn(launch_until(client.clone(), start + length));
    let mut counts = Vec::new();
    for task in Vec::from_iter(clients.iter().map(spawn)) {
        counts.push(task.await??);
    }
    let (time, cpu) = (start.elapsed(), process_cpu_time() - cpu_start);

    for client in clients {
        client.check().await?;
    }
    counts.sort_unstable();
    // On a busy machine a round may end before any task starts, and JSON has no NaN.
    let launches = counts.iter().sum::<u64>().max(1) as f64;
    let (fewest, most) = (counts[0], counts[counts.len() - 1].max(1));
    Ok(Figures {
        speed: launches / time.as_secs_f64() / 1e3,
        cpu: cpu.as_secs_f64() * 1e6 / launches,
        fairness: fewest as f64 / most as f64,
    })
}

/// Each task reads the clock itself, since a timer would starve along with the other tasks.
async fn launch_until(client: Arc<Client<impl Launcher>>, end: Instant) -> Result<u64> {
    let mut count = 0;
    while Instant::now() < end {
        client.launch().await?;
        count += 1;
    }
    Ok(count)
}
