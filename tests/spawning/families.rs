//! Work that CPU tasks queue is part of their parent, and never deadlocks with it.

use std::sync::Arc;

use async_hip::{In, Result, Stream};
use futures::executor::block_on;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::rig::{Digits, Rig, Shared, one_thread, soon};

/// Appends the digit 2 to `data` on the stream that it is given.
fn appender(rig: &Rig, data: &Shared) -> impl Fn(&Stream) -> async_hip::Op<()> + Clone + use<> {
    let (append, data) = (rig.append.clone(), data.clone());
    move |stream| stream.launch(&append, 1, (&mut data.lock(), 2))
}

#[tokio::test]
async fn detached_work_runs_between_the_waves_and_before_outside_work() -> Result<()> {
    let rig = Rig::new().await;
    let (data, older_stream) = (rig.shared(1).await, rig.gpu.stream());
    let append = appender(&rig, &data);
    let parent = rig.alternate(move |_| {
        let queued = append(&older_stream).detach();
        async { Ok(queued?) }
    });
    rig.start(&parent, &data, 3).detach()?;
    (rig.gpu
        .stream()
        .launch(&rig.append, 1, (&mut data.lock(), 9)))
    .detach()?;
    assert_eq!(soon(rig.read(&data)).await?, [1_212_129]);
    Ok(())
}

#[tokio::test]
async fn a_wave_waits_for_detached_work_on_other_memory() -> Result<()> {
    let rig = Rig::new().await;
    let (data, other, side) = (rig.shared(1).await, rig.shared(1).await, rig.gpu.stream());
    let (append, queued) = (appender(&rig, &other), Arc::new(Notify::new()));
    let (bell, gated) = (queued.clone(), side.clone());
    let parent = rig.alternate(move |_| {
        let result = append(&gated).detach();
        bell.notify_one();
        async { Ok(result?) }
    });
    // A first launch would wait for the gate.
    rig.start(&parent, &data, 1).await?;
    queued.notified().await;

    let gate = rig.gpu.gate(&side).await;
    let launch = rig.start(&parent, &data, 1);
    soon(queued.notified()).await;
    tokio::time::sleep(std::time::Duration::from_millis(250)).await;
    assert!(!launch.is_finished());
    gate.open().await;
    soon(launch).await?;
    assert_eq!(rig.read(&other).await?, [22]);
    Ok(())
}

#[tokio::test]
async fn a_closure_reads_a_buffer_of_which_the_parent_has_a_part() -> Result<()> {
    let rig = Rig::new().await;
    let data = Arc::new(Mutex::new(rig.stream.upload(vec![7_u32, 0, 9]).await?));
    let (gpu, seen, whole) = (
        rig.gpu.clone(),
        Arc::new(Mutex::new(Vec::new())),
        data.clone(),
    );
    let log = seen.clone();
    let parent = rig
        .parent::<Digits>("alternate")
        .with_closure("visit", move |_: (u32,)| {
            let download = gpu.stream().download(&whole.lock());
            log.lock().push(block_on(download)?);
            Ok(())
        })?;
    let launch = rig
        .stream
        .launch_parent(&parent, 1, (&mut *data.lock().slice_mut(1..2)?, 2));
    soon(launch).await?;
    assert_eq!(*seen.lock(), [[7, 1, 9], [7, 11, 9]]);
    Ok(())
}

#[tokio::test]
async fn streams_and_scopes_carry_the_family_into_other_tokio_tasks() -> Result<()> {
    let rig = Rig::new().await;
    let data = rig.shared(1).await;
    let (gpu, append) = (rig.gpu.clone(), appender(&rig, &data));
    let (kernel, digits) = (rig.append.clone(), data.clone());
    let parent = rig.alternate(move |_| {
        let (stream, append) = (gpu.stream(), append.clone());
        let (kernel, digits) = (kernel.clone(), digits.clone());
        let scope = gpu.scope(async move |s| {
            let first = s.spawn(async { Ok(()) });
            s.after(&first).launch(&kernel, 1, (&mut digits.lock(), 3));
            Ok(())
        });
        async move {
            tokio::spawn(async move { append(&stream).await }).await??;
            Ok(tokio::spawn(scope).await??)
        }
    });
    soon(rig.start(&parent, &data, 2)).await?;
    assert_eq!(rig.read(&data).await?, [123_123]);
    Ok(())
}

#[tokio::test]
async fn a_cpu_task_adds_children_to_its_parents_scope() -> Result<()> {
    let rig = Rig::new().await;
    let data = rig.shared(1).await;
    let scope = rig.gpu.scope(async |s| {
        let (handle, kernel, digits) = (s.to_static(), rig.append.clone(), data.clone());
        let parent = rig.alternate(move |_| {
            let child = handle.launch(&kernel, 1, (&mut digits.lock(), 2));
            async { Ok(child.await?) }
        });
        s.launch_parent(&parent, 1, (&mut data.lock(), 2));
        Ok(())
    });
    soon(scope).await?;
    assert_eq!(rig.read(&data).await?, [1212]);
    Ok(())
}

#[tokio::test]
async fn a_stream_that_outlives_its_family_comes_after_the_parent() -> Result<()> {
    let rig = Rig::new().await;
    let (data, gpu) = (rig.shared(1).await, rig.gpu.clone());
    let (sender, mut streams) = tokio::sync::mpsc::unbounded_channel();
    let go_on = Arc::new(Notify::new());
    let permission = go_on.clone();
    let parent = rig.alternate(move |n| {
        let (sent, permission) = (sender.send(gpu.stream()), permission.clone());
        async move {
            if n == 2 {
                permission.notified().await;
            }
            Ok(sent?)
        }
    });
    let launch = rig.start(&parent, &data, 3);
    let stale = soon(streams.recv()).await.unwrap();
    soon(streams.recv()).await;
    let late = appender(&rig, &data)(&stale);
    go_on.notify_one();
    soon(async { tokio::try_join!(launch, late) }).await?;
    assert_eq!(rig.read(&data).await?, [1112]);
    Ok(())
}

#[tokio::test]
async fn families_nest_and_reach_every_ancestors_buffers() -> Result<()> {
    let rig = Rig::new().await;
    let (outer_data, own_data) = (rig.shared(1).await, rig.shared(1).await);
    for inner_data in [own_data.clone(), outer_data.clone()] {
        let (gpu, append) = (rig.gpu.clone(), appender(&rig, &outer_data));
        let inner = rig.alternate(move |_| {
            let launch = append(&gpu.stream());
            async { Ok(launch.await?) }
        });
        let gpu = rig.gpu.clone();
        let outer = rig.alternate(move |_| {
            let launch = gpu
                .stream()
                .launch_parent(&inner, 1, (&mut inner_data.lock(), 2));
            async { Ok(launch.detach()?) }
        });
        soon(rig.start(&outer, &outer_data, 1)).await?;
    }
    assert_eq!(rig.read(&outer_data).await?, [12_211_212]);
    assert_eq!(rig.read(&own_data).await?, [11]);
    Ok(())
}

#[tokio::test]
async fn a_cpu_task_launches_from_a_module_with_globals() -> Result<()> {
    let gpu = crate::support::device().await;
    let module = gpu
        .module(include_str!("../kernels/spawning_globals.hip"))
        .await;
    // SAFETY: they use only the module's global.
    let (append, first) = unsafe { (module.kernel::<(u32,)>("append")?, module.parent("first")?) };
    let side = gpu.stream();
    let first: async_hip::Parent<()> = first.with_closure("knock", move |()| {
        Ok(block_on(side.launch(&append, one_thread(), (2,)))?)
    })?;
    soon(gpu.stream().launch_parent(&first, one_thread(), ())).await?;
    let digits = module.global::<u32>("digits")?;
    assert_eq!(gpu.stream().download(&digits).await?, [123]);
    Ok(())
}

#[tokio::test]
async fn what_could_only_hang_or_race_is_refused() -> Result<()> {
    let rig = Rig::new().await;
    let data = rig.shared(1).await;
    let (gpu, own, input) = (rig.gpu.clone(), rig.stream.clone(), data.clone());
    let parent = rig.parent::<(In<[u32]>,)>("read_and_knock");
    let parent = parent.with_closure("knock", move |()| {
        let side = gpu.stream();
        assert_fails!(side.fill(&mut input.lock(), 1).detach(), ReadOnlyInParent);
        assert_fails!(own.synchronize().detach(), Cycle);
        assert_fails!(gpu.synchronize().detach(), Cycle);
        let download = side.download(&input.lock());
        assert_eq!(block_on(download)?, [0]);
        Ok(())
    })?;
    let launch = rig
        .stream
        .launch_parent(&parent, one_thread(), (&data.lock(),));
    let overwrite = rig.gpu.stream().fill(&mut data.lock(), 5);
    soon(async { tokio::try_join!(launch, overwrite) }).await?;
    assert_eq!(rig.read(&data).await?, [5]);
    Ok(())
}

#[tokio::test]
async fn waiting_for_the_parent_through_outside_work_is_a_cycle() -> Result<()> {
    let rig = Rig::new().await;
    for is_awaited in [true, false] {
        let (data, copy) = (rig.shared(1).await, rig.shared(1).await);
        let (gpu, append) = (rig.gpu.clone(), appender(&rig, &copy));
        let parent = rig
            .parent::<Digits>("alternate")
            .with_closure("visit", move |_: (u32,)| {
                let launch = append(&gpu.stream());
                Ok(if is_awaited {
                    block_on(launch)
                } else {
                    launch.detach()
                }?)
            })?;
        let gate = rig.gpu.gate(&rig.stream).await;
        let launch = rig.start(&parent, &data, 2);
        let outside = rig.gpu.stream().copy(&mut copy.lock(), &data.lock());
        gate.open().await;
        assert_fails!(soon(launch).await, Cycle);
        assert_fails!(soon(outside).await, Poisoned);
    }
    Ok(())
}

#[tokio::test]
async fn poison_left_on_the_parents_buffer_is_its_error() -> Result<()> {
    let rig = Rig::new().await;
    let failing = async_hip::Routine::<Digits>::new("failing");
    let failing = failing.with_closure("rust", |_| Err("on purpose".into()));
    for is_repaired in [false, true] {
        let data = rig.shared(1).await;
        let (gpu, digits, failing) = (rig.gpu.clone(), data.clone(), failing.clone());
        let parent = rig.alternate(move |_| {
            let (stream, digits) = (gpu.stream(), &mut *digits.lock());
            stream.call(&failing, 1, (digits, 0)).detach().unwrap();
            if is_repaired {
                stream.fill(digits, 4).detach().unwrap();
            }
            async { Ok(()) }
        });
        let result = soon(rig.start(&parent, &data, 1)).await;
        if is_repaired {
            assert_eq!(result.and(rig.read(&data).await)?, [4]);
        } else {
            assert_fails!(result, Poisoned, "on purpose");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_write_that_a_nested_parent_withdraws_is_poison_to_the_outer_one() -> Result<()> {
    let rig = Rig::new().await;
    let (data, inner_data) = (rig.shared(1).await, rig.shared(1).await);
    let (side, (stuck, reached)) = (rig.gpu.stream(), rig.stuck());
    let dam = side.launch_parent(&stuck, 1, (&mut rig.zeros(1).await, 1));
    soon(reached.notified()).await;

    let append = appender(&rig, &data);
    let inner = rig.alternate(move |_| {
        append(&side).detach().unwrap();
        async { Err("on purpose".into()) }
    });
    let gpu = rig.gpu.clone();
    let outer = rig.alternate(move |_| {
        let launch = (gpu.stream()).launch_parent(&inner, 1, (&mut inner_data.lock(), 1));
        async {
            assert_fails!(launch.await, ClosureFailed);
            Ok(())
        }
    });
    assert_fails!(soon(rig.start(&outer, &data, 1)).await, Poisoned);
    dam.abort();
    assert_fails!(soon(dam).await, Cancelled);
    Ok(())
}
