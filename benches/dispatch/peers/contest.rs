//! All the contenders, taking turns.

use async_hip::Backend;
use futures::future::join_all;
use tokio::sync::Mutex;

use super::child::Child;
use super::contenders::{Contender, OURS, PEERS, Way};
use super::launchers::Setup;
use super::workloads::{Figures, Round, Workload};
use crate::Result;
use crate::report::Row;
use crate::rig::Rig;

/// The library comes first.
pub struct Contest(Mutex<Vec<Participant>>);

struct Participant {
    contender: &'static Contender,
    /// Absent once it has failed.
    child: Option<Child>,
    rounds: Vec<Figures>,
}

pub struct Standing {
    pub contender: &'static Contender,
    pub medians: Figures,
}

pub struct Results {
    ours: Figures,
    pub peers: Vec<Standing>,
}

impl Contest {
    pub async fn start(rig: &Rig) -> Result<Self> {
        let id = rig.gpu.id();
        let mut reasons = Vec::from_iter(PEERS.iter().flat_map(|p| p.why_left_out(id.backend())));
        reasons.dedup();
        reasons.iter().for_each(|reason| eprintln!("{reason}"));

        let peers = PEERS
            .iter()
            .filter(|p| p.why_left_out(id.backend()).is_none());
        let mut starts = Vec::new();
        for contender in [&OURS].into_iter().chain(peers) {
            let setup = Setup {
                way: contender.way,
                is_cuda: id.backend() == Backend::Cuda,
                index: id.index(),
                image: rig.image.clone(),
            };
            starts.push(Participant::start(contender, setup));
        }
        let participants: Result<_> = join_all(starts).await.into_iter().collect();
        Ok(Self(Mutex::new(participants?)))
    }

    pub async fn run(&self, workload: Workload, rounds: usize) -> Result<Results> {
        let mut participants = self.0.lock().await;
        for number in 0..=rounds {
            let round = Round {
                workload,
                is_warm_up: number == 0,
            };
            for participant in participants.iter_mut() {
                if number.max(1) <= participant.contender.rounds(workload, rounds) {
                    participant.run(round).await?;
                }
            }
        }
        let mut standings = participants
            .iter_mut()
            .filter_map(Participant::take_standing);
        Ok(Results {
            ours: standings.next().expect("the library has run").medians,
            peers: standings.collect(),
        })
    }
}

impl Participant {
    async fn start(contender: &'static Contender, setup: Setup) -> Result<Self> {
        let mut child = Child::spawn(contender)?;
        let outcome = child.set_up(&setup).await;
        let mut participant = Self {
            contender,
            child: Some(child),
            rounds: Vec::new(),
        };
        outcome.or_else(|error| participant.fail(&error.to_string()))?;
        Ok(participant)
    }

    async fn run(&mut self, round: Round) -> Result<()> {
        let Some(child) = &mut self.child else {
            return Ok(());
        };
        match child.run(round).await {
            Ok(_) if round.is_warm_up => {}
            Ok(figures) => self.rounds.push(figures),
            Err(error) => self.fail(&error.to_string())?,
        }
        Ok(())
    }

    /// The benchmark goes on without a peer, but not without the library.
    fn fail(&mut self, error: &str) -> Result<()> {
        let Contender { name, way, .. } = self.contender;
        if *way == Way::Ours {
            return Err(format!("{name} failed: {error}").into());
        }
        eprintln!("`{name}` failed, and is left out: {error}");
        self.child = None;
        self.rounds.clear();
        Ok(())
    }

    fn take_standing(&mut self) -> Option<Standing> {
        let rounds = std::mem::take(&mut self.rounds);
        (!rounds.is_empty()).then(|| Standing {
            contender: self.contender,
            medians: Figures::medians(&rounds),
        })
    }
}

impl Results {
    /// The case's own row, and then one against each peer, called `case/peer`.
    pub fn rows(
        &self,
        case: &'static str,
        unit: &'static str,
        baseline: Option<&Standing>,
        figure: impl Fn(&Figures) -> f64,
    ) -> Vec<Row> {
        let row = |case: &'static str, peer: Option<&Standing>| Row {
            case,
            unit,
            ours: figure(&self.ours),
            baseline: peer.map(|peer| figure(&peer.medians)),
        };
        let mut rows = vec![row(case, baseline)];
        for peer in &self.peers {
            let name = format!("{case}/{}", peer.contender.name);
            rows.push(row(name.leak(), Some(peer)));
        }
        rows
    }
}
