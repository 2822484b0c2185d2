//! Random graphs of CPU and GPU tasks respect their edges and end, whatever goes wrong in them.
//!
//! `ASYNC_HIP_SEED` is the first graph's seed, and `ASYNC_HIP_GRAPHS` how many there are. A seed
//! fixes the graph but not the timing, so a failure may take several runs to come back.

use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_hip::{Buffer, Child, Device, Error, In, Out, Routine, Scope, Token};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::task::yield_now;
use tokio::time::timeout;

use crate::board::{Board, Visitor};
use crate::random_graph::{BUFFERS, Generator, Graph, Kind, MOST_TASKS};
use crate::rig::{one, origin, run_threaded};
use crate::support;

/// A graph that takes this long has hung.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn setting(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    Some((value.parse()).unwrap_or_else(|_| panic!("{name} is not a whole number: {value}")))
}

/// What befalls the victim, if it is a task of the right kind.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    None,
    /// A CPU child or a closure fails, or a latch is dropped.
    Failure,
    Panic,
    CancelAll,
    CancelChild,
    /// The scope is dropped when it has been polled as often as the victim's number says.
    Drop,
}

#[derive(Debug)]
enum Failure {
    Planted(usize),
    Library(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Library(origin(error))
    }
}

type Handle = Scope<'static, Failure>;
type Using = (u32, In<[u32]>, Out<[u32]>);

struct Site {
    board: Board,
    devices: [Device; 2],
    visitors: [Visitor; 2],
}

struct Trial {
    site: Arc<Site>,
    graph: Graph,
    mishap: Mishap,
    victim: usize,
    tokens: Vec<OnceLock<Token>>,
    root: OnceLock<Handle>,
}

#[test]
fn random_graphs_respect_their_edges_and_end() {
    run_threaded(async |gpu| {
        let other = support::simulated(Device::builder()).await;
        let board = Board::new(gpu, MOST_TASKS).await;
        let site = Arc::new(Site {
            board,
            devices: [(***gpu).clone(), (*other).clone()],
            visitors: [
                Visitor::new(gpu, board).await,
                Visitor::new(&other, board).await,
            ],
        });
        let first_seed = setting("ASYNC_HIP_SEED").unwrap_or(0);
        for index in 0..setting("ASYNC_HIP_GRAPHS").unwrap_or(400) {
            let seed = first_seed.wrapping_add(index);
            let trial = AssertUnwindSafe(Trial::new(&site, seed).run()).catch_unwind();
            match timeout(PATIENCE, trial).await {
                Ok(Ok(())) => {}
                Ok(Err(_)) => panic!("a graph failed: ASYNC_HIP_SEED={seed}"),
                Err(_) => panic!("a graph hung: ASYNC_HIP_SEED={seed}"),
            }
        }
    });
}

impl Trial {
    fn new(site: &Arc<Site>, seed: u64) -> Arc<Self> {
        use Mishap::*;
        let mut rng = fastrand::Rng::with_seed(seed);
        let mishaps = [
            None,
            None,
            Failure,
            Failure,
            Panic,
            CancelAll,
            CancelChild,
            Drop,
        ];
        let (mishap, mut victim) = (rng.choice(mishaps).unwrap(), rng.usize(..30));
        let generator = Generator {
            rng: &mut rng,
            checks_inferred_edges: mishap == None,
            dispensable: (mishap == CancelChild).then_some(victim),
            tasks: Vec::new(),
        };
        let graph = generator.graph();
        let is_suitable = |task: &usize| match &graph.tasks[*task].kind {
            Kind::Closure | Kind::Latch => mishap == Failure,
            kind => kind.is_cpu_child(),
        };
        if matches!(mishap, Failure | Panic | CancelAll) {
            let suitable = Vec::from_iter((0..graph.tasks.len()).filter(is_suitable));
            victim = rng.choice(suitable).unwrap_or(usize::MAX);
        }
        for (id, task) in graph.tasks.iter().enumerate() {
            site.board.expect(id, task.earlier.iter().copied());
        }
        Arc::new(Self {
            site: site.clone(),
            tokens: vec![OnceLock::new(); graph.tasks.len()],
            graph,
            mishap: if victim == usize::MAX { None } else { mishap },
            victim,
            root: OnceLock::new(),
        })
    }

    async fn run(self: Arc<Self>) {
        let Site { board, devices, .. } = &*self.site;
        let body = |s: Handle| {
            self.root.set(s.clone()).unwrap();
            self.clone().add_all(s, self.graph.top.clone())
        };
        let scope = devices[0].try_scope_with(self.graph.options.clone(), body);
        let mut scope = Box::pin(AssertUnwindSafe(scope).catch_unwind());
        let mut polls = 0..;
        let ending = std::future::poll_fn(|cx| match polls.next() {
            Some(polls) if self.befalls(Mishap::Drop, polls) => None.into(),
            _ => scope.as_mut().poll(cx).map(Some),
        });
        let ending = ending.await;
        drop(scope);

        let tokens = || self.tokens.iter().filter_map(OnceLock::get);
        if ending.is_some() {
            assert!(
                tokens().all(Token::is_finished),
                "a child outlasted its scope"
            );
            assert_eq!(
                Arc::strong_count(&self),
                1,
                "a child's code outlasted its scope"
            );
        } else {
            support::eventually("all code was dropped", || Arc::strong_count(&self) == 1).await;
            futures::future::join_all(tokens().cloned()).await;
        }
        for (id, task) in self.graph.tasks.iter().enumerate() {
            assert!(
                !board.ran_out_of_turn(id),
                "task {id} ran out of order ({:?} of {}): {task:?}",
                self.mishap,
                self.victim
            );
            let must_run = task.kind.marks() && self.mishap == Mishap::None;
            assert!(board.has_run(id) || !must_run, "task {id} never ran");
        }
        if let Some(ending) = ending {
            self.check(ending.map_err(|panic| panic.downcast().map(|task| *task).ok()));
        }
    }

    fn check(&self, ending: Result<Result<(), Failure>, Option<usize>>) {
        use Failure::{Library, Planted};
        let kind = self.graph.tasks.get(self.victim).map(|task| &task.kind);
        let is_right = match (self.mishap, kind, &ending) {
            (Mishap::None | Mishap::Drop | Mishap::CancelChild, _, Ok(Ok(()))) => true,
            (Mishap::Panic, _, Err(task)) => *task == Some(self.victim),
            (Mishap::CancelAll | Mishap::CancelChild, _, Ok(Err(Library(Error::Cancelled)))) => {
                true
            }
            (Mishap::Failure, Some(Kind::Latch), Ok(result)) => {
                let is_needed =
                    (self.graph.tasks.iter()).any(|task| task.stated.contains(&self.victim));
                matches!(
                    (is_needed, result),
                    (false, Ok(())) | (true, Err(Library(Error::Unreleased)))
                )
            }
            (Mishap::Failure, Some(Kind::Closure), Ok(Err(Library(error)))) => {
                matches!(error, Error::ClosureFailed { .. })
            }
            (Mishap::Failure, _, Ok(Err(Planted(task)))) => *task == self.victim,
            _ => false,
        };
        assert!(
            is_right,
            "{:?} of {kind:?} ended in {ending:?}",
            self.mishap
        );
    }

    fn befalls(&self, mishap: Mishap, task: usize) -> bool {
        (self.mishap, self.victim) == (mishap, task)
    }

    fn on_cpu(&self, task: usize) -> Result<(), Failure> {
        if self.befalls(Mishap::Failure, task) {
            return Err(Failure::Planted(task));
        }
        if self.befalls(Mishap::Panic, task) {
            resume_unwind(Box::new(task));
        }
        if self.befalls(Mishap::CancelAll, task) {
            self.root.get().unwrap().cancel();
        }
        self.site.board.visit(task);
        Ok(())
    }

    fn add_all(
        self: Arc<Self>,
        s: Handle,
        list: Vec<usize>,
    ) -> BoxFuture<'static, Result<(), Failure>> {
        Box::pin(async move {
            let mut buffers = Vec::new();
            for _ in 0..BUFFERS {
                buffers.push(self.site.devices[0].stream().zeros(1).await?);
            }
            let mut latches = Vec::new();
            for id in list {
                let task = &self.graph.tasks[id];
                let token = if matches!(task.kind, Kind::Latch) {
                    latches.push_mut((id, s.latch())).1.token()
                } else {
                    let stated = task.stated.iter().map(|&t| self.tokens[t].get().unwrap());
                    let child = self
                        .clone()
                        .add(s.after_all(stated), id, &mut buffers)
                        .await?;
                    if self.befalls(Mishap::CancelChild, id) {
                        child.cancel();
                    }
                    child.token()
                };
                self.tokens[id].set(token).unwrap();
                if id % 7 == 0 {
                    yield_now().await;
                }
            }
            for (id, latch) in latches {
                if !self.befalls(Mishap::Failure, id) {
                    self.site.board.visit(id);
                    latch.release();
                }
            }
            Ok(())
        })
    }

    async fn add(
        self: Arc<Self>,
        s: Handle,
        id: usize,
        buffers: &mut [Buffer<u32>],
    ) -> Result<Child<()>, Error> {
        let site = self.site.clone();
        let (board, fails) = (site.board, self.befalls(Mishap::Failure, id));
        let trial = self.clone();
        let work = async move {
            yield_now().await;
            trial.on_cpu(id)
        };
        Ok(match self.graph.tasks[id].kind.clone() {
            Kind::Async => s.spawn(work),
            Kind::Parallel => s.spawn_parallel(work),
            Kind::Blocking => s.spawn_blocking(move || self.on_cpu(id)),
            Kind::Closure => {
                let routine =
                    Routine::<(u32,)>::new("visit").with_closure("rust", move |(task,)| {
                        if fails {
                            return Err("planted".into());
                        }
                        board.visit(task as usize);
                        Ok(())
                    });
                s.call(&routine, one(), (id as u32,))
            }
            Kind::Launch { device } => {
                site.visitors[device].visit(&s.on(&site.devices[device]), id)
            }
            Kind::LaunchUsing(pair) => {
                let [read, written] = buffers.get_disjoint_mut(pair).unwrap();
                site.visitors[0].visit_using(&s, id, (read, written))
            }
            Kind::ClosureUsing(pair) => {
                let routine =
                    Routine::<Using>::new("visit").with_closure("rust", move |(task, ..)| {
                        board.visit(task as usize);
                        Ok(())
                    });
                let [read, written] = buffers.get_disjoint_mut(pair).unwrap();
                s.call(&routine, one(), (id as u32, read, written))
            }
            Kind::Copy(pair) => {
                let [read, written] = buffers.get_disjoint_mut(pair).unwrap();
                s.copy(written, read)
            }
            Kind::Export(read) => {
                let mut there = site.devices[1].stream().zeros(1).await?;
                s.copy(&mut there, &buffers[read])
            }
            Kind::AfterFuture => {
                let s = s.after_future(async move {
                    yield_now().await;
                    board.visit(id);
                });
                s.spawn(async { Ok(()) })
            }
            Kind::Nested(options, list) => s.scope_with(options, async move |inner| {
                work.await?;
                self.add_all(inner, list).await
            }),
            Kind::Parent(list) => {
                let same = self.add_all(s.clone(), list);
                s.spawn_parallel(async move {
                    work.await?;
                    same.await
                })
            }
            Kind::Latch => unreachable!("a latch is no child"),
        })
    }
}
