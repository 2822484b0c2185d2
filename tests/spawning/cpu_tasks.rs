//! CPU tasks run once each on the caller's runtime, and their errors are the parent's.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use async_hip::{Error, Parent, Result, Shape};
use tokio::sync::Barrier;

use crate::rig::{Outcome, Rig, Tally, block_on, soon};

type Report = (u32, f64, bool);

/// One with a closure, and one with an async function.
fn both_kinds(
    rig: &Rig,
    report: impl Fn(Report) -> Outcome + Clone + Send + Sync + 'static,
) -> [Parent<Tally>; 2] {
    let parent = || rig.parent("spawn_reports");
    let closure = parent().with_closure("report", report.clone());
    let future = parent().with_async("report", move |values| {
        let report = report.clone();
        async move {
            tokio::task::yield_now().await;
            report(values)
        }
    });
    [closure.unwrap(), future.unwrap()]
}

async fn spawn(rig: &Rig, parent: &Parent<Tally>, tasks: u32) -> Result<u32> {
    (rig.tally(parent, Shape::new(tasks.div_ceil(64), 64), tasks)).await
}

#[tokio::test]
async fn each_runs_once_with_its_values_and_is_let_go_of() -> Result<()> {
    let rig = Rig::new().await;
    let runs = Arc::new(Vec::from_iter((0..20_000).map(|_| AtomicUsize::new(0))));
    let (counts, runtime) = (runs.clone(), tokio::runtime::Handle::current().id());
    let parents = both_kinds(&rig, move |(index, half, is_odd)| {
        assert_eq!((half * 2.0, is_odd), (index.into(), index % 2 == 1));
        assert_eq!(tokio::runtime::Handle::current().id(), runtime);
        counts[index as usize].fetch_add(1, SeqCst);
        Ok(())
    });
    for (parent, expected) in parents.into_iter().zip(1..) {
        spawn(&rig, &parent, 20_000).await?;
        assert!(runs.iter().all(|count| count.load(SeqCst) == expected));
    }
    assert_eq!(Arc::strong_count(&runs), 1);
    Ok(())
}

#[tokio::test]
async fn async_tasks_wait_side_by_side() -> Result<()> {
    let rig = Rig::new().await;
    let (barrier, leaders) = (Arc::new(Barrier::new(200)), Arc::new(AtomicUsize::new(0)));
    let count = leaders.clone();
    let parent = rig
        .parent("spawn_reports")
        .with_async("report", move |_: Report| {
            let (barrier, count) = (barrier.clone(), count.clone());
            async move {
                count.fetch_add(barrier.wait().await.is_leader().into(), SeqCst);
                Ok(())
            }
        })?;
    spawn(&rig, &parent, 600).await?;
    assert_eq!(leaders.load(SeqCst), 3);
    Ok(())
}

#[tokio::test]
async fn an_error_or_a_panic_is_the_parents() {
    let rig = Rig::new().await;
    let parents = both_kinds(&rig, |(index, ..)| match index {
        7 => Err(std::fmt::Error.into()),
        _ => Ok(()),
    });
    for parent in parents {
        let Err(Error::ClosureFailed { routine, cause, .. }) = spawn(&rig, &parent, 99).await
        else {
            panic!("the error was lost");
        };
        assert!(routine == "report" && cause.is::<std::fmt::Error>());
        spawn(&rig, &parent, 7).await.unwrap();
    }
    for parent in both_kinds(&rig, |_| panic!("on purpose")) {
        assert_fails!(spawn(&rig, &parent, 1).await, ClosurePanicked, "on purpose");
    }
}

#[tokio::test]
async fn an_error_ends_waiting_siblings_and_later_waves() -> Result<()> {
    let rig = Rig::new().await;
    let parent = rig
        .parent("spawn_reports")
        .with_async("report", async |values: Report| {
            if values.0 != 5 {
                std::future::pending::<()>().await;
            }
            Err("the fifth".into())
        })?;
    assert_fails!(spawn(&rig, &parent, 10).await, ClosureFailed, "the fifth");

    let (visits, data) = (Arc::new(AtomicUsize::new(0)), rig.shared(1).await);
    let count = visits.clone();
    let parent = rig.alternate(move |_| {
        count.fetch_add(1, SeqCst);
        async { Err("no".into()) }
    });
    assert_fails!(rig.start(&parent, &data, 5).await, ClosureFailed);
    assert_fails!(rig.read(&data).await, Poisoned, "visit");
    assert_eq!(visits.load(SeqCst), 1);
    Ok(())
}

#[tokio::test]
async fn a_task_with_no_rust_code_is_an_error_once_it_is_spawned() -> Result<()> {
    let rig = Rig::new().await;
    let bare = rig.parent::<Tally>("spawn_reports");
    for parent in [bare.clone().with_closure("knock", |()| Ok(()))?, bare] {
        rig.tally(&parent, Shape::new(1, 1), 0).await?;
        assert_fails!(
            spawn(&rig, &parent, 1).await,
            NoImplementation,
            "report",
            "with_closure"
        );
    }
    Ok(())
}

#[test]
fn a_runtime_that_is_missing_or_gone_is_an_error() {
    let rig = block_on(Rig::new());
    let tally = block_on(rig.zeros(1));
    for parent in both_kinds(&rig, |_| Ok(())) {
        let launch = |tally| rig.stream.launch_parent(&parent, 1, (tally, 1));
        assert_fails!(launch(&tally).detach(), NoRuntime);

        let (gate, own) = block_on(async { (rig.gpu.gate(&rig.stream).await, rig.gpu.stream()) });
        let tally = block_on(own.zeros(1)).unwrap();
        let mut orphan = None;
        block_on(async { orphan = Some(rig.stream.launch_parent(&parent, 1, (&tally, 1))) });
        block_on(gate.open());
        assert_fails!(block_on(soon(orphan.unwrap())), NoRuntime);
    }

    let ((parent, reached), data) = (rig.stuck(), block_on(rig.shared(1)));
    let mut orphan = None;
    block_on(async {
        orphan = Some(rig.start(&parent, &data, 2));
        soon(reached.notified()).await;
    });
    assert_fails!(block_on(soon(orphan.unwrap())), NoRuntime);
}
