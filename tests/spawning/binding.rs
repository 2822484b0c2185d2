//! Names, signatures, shapes and limits.

use async_hip::{Atomic, Error, Result, Shape};

use crate::rig::{Rig, Tally, one_thread};
use crate::support;

#[tokio::test]
async fn tasks_are_listed_apart_from_kernels() -> Result<()> {
    let rig = Rig::new().await;
    let (kernels, tasks) = (rig.module.kernel_names(), rig.module.task_names());
    assert!(tasks.contains(&"trees::binary".into()) && !tasks.contains(&"knock".into()));
    assert!(kernels.contains(&"flat".into()));
    assert!(
        !kernels
            .iter()
            .any(|k| k.contains("async_hip") || tasks.contains(k))
    );
    assert!(rig.module.global_names().is_empty());
    // SAFETY: nothing is launched.
    let task = unsafe { rig.module.task::<()>("nothing") }?;
    assert_eq!((task.name(), task.block()), ("nothing", 32));
    Ok(())
}

#[tokio::test]
async fn wrong_names_and_signatures_are_refused() {
    let rig = Rig::new().await;
    let module = &rig.module;
    // SAFETY: nothing is launched.
    unsafe {
        assert_fails!(module.task::<()>("flat"), UnknownTask, "sum_indices");
        assert_fails!(module.task::<(u32,)>("nothing"), Signature, "0 parameters");
        assert_fails!(module.task::<Tally>("ping"), Signature, "Module::parent");
        assert_fails!(module.kernel::<Tally>("flat"), Signature, "Module::parent");
        assert_fails!(module.parent::<()>("absent"), UnknownKernel, "flat", "ping");
        assert_fails!(module.parent::<Tally>("append"), Signature, "Spawner");
        assert_fails!(module.parent::<()>("nothing"), Signature, "Spawner");
        let floats = module.parent::<(Atomic<[f32]>, u32)>("ping");
        assert_fails!(floats, Signature, "parameter 2", "f32");
    }
    let parent = || rig.parent::<Tally>("flat");
    assert_fails!(
        parent().with_closure("count", |()| Ok(())),
        UnknownTask,
        "knock"
    );
    assert_fails!(
        parent().with_closure("visit", |_: (f32,)| Ok(())),
        Signature,
        "f32"
    );
    assert_fails!(
        parent().with_async("visit", async |()| Ok(())),
        Signature,
        "1 param"
    );
}

#[tokio::test]
async fn wrong_spawns_do_not_compile() {
    let gpu = support::device().await;
    let source = |body: &str| {
        format!(
            "#include <async_hip/tasks.h>
            ASYNC_HIP_TASK(child, 1, int* p) {{}}
            ASYNC_HIP_CPU_TASK(on_host, int n);
            __global__ void parent(async_hip::Spawner s, int* i, float* f) {{ {body}; }}"
        )
    };
    let right = source("s.spawn(child, 1, i); s.spawn(on_host, 1)");
    gpu.precompile(right).await.unwrap();
    for body in [
        "s.spawn(child, 1, f)",
        "s.spawn(child, 1)",
        "s.spawn(on_host, 1, 1)",
    ] {
        assert_fails!(gpu.precompile(source(body)).await, Compile, "spawn");
    }
}

#[tokio::test]
async fn tasks_that_a_spawner_would_confuse_are_refused() -> Result<()> {
    let gpu = support::device().await;
    let source = "#include <async_hip/tasks.h>
        namespace a { ASYNC_HIP_TASK(twin, 1, async_hip::Spawner) {} }
        namespace b { ASYNC_HIP_TASK(twin, 1) {} }";
    let module = gpu.module(source).await;
    // SAFETY: nothing is launched.
    unsafe {
        assert_fails!(
            module.parent::<()>("a::twin"),
            Signature,
            "a::twin",
            "b::twin"
        );
        assert_eq!(module.task::<()>("b::twin")?.name(), "b::twin");
    }
    Ok(())
}

#[tokio::test]
async fn a_parent_takes_only_the_shapes_that_it_is_bound_to() -> Result<()> {
    let rig = Rig::new().await;
    let task = rig.parent::<Tally>("recursive");
    assert_eq!(rig.tally(&task, Shape::new(2, 64), 1).await?, 128);
    for shape in [Shape::new(2, 32), Shape::new(1, 65), Shape::new(1, (8, 8))] {
        assert_fails!(rig.tally(&task, shape, 1).await, LaunchShape, "one row");
    }
    for parent in [task, rig.parent("loop")] {
        let parent = parent.with_block(8).with_check(|_, &(_, n)| match n {
            1 => Ok(()),
            _ => Err("only one".into()),
        });
        assert_eq!(rig.tally(&parent, Shape::new(1, 8), 1).await?, 8);
        assert_fails!(rig.tally(&parent, one_thread(), 1).await, LaunchShape);
        assert_fails!(
            rig.tally(&parent, Shape::new(1, 8), 2).await,
            CheckFailed,
            "only one"
        );
    }
    let (other, tally) = (support::named("cpu:9").await.stream(), rig.zeros(1).await);
    let foreign = other.launch_parent(&rig.parent::<Tally>("flat"), 1, (&tally, 1));
    assert_fails!(foreign.detach(), WrongDevice);
    Ok(())
}

#[tokio::test]
async fn a_queue_holds_exactly_its_size() -> Result<()> {
    let rig = Rig::new().await;
    for tasks in [1, 2000] {
        let bytes = 32 * tasks as usize;
        let parent = rig.parent::<Tally>("loop").with_queue_bytes(bytes);
        assert_eq!(rig.tally(&parent, one_thread(), tasks).await?, tasks);
        let overflow = rig.tally(&parent, one_thread(), tasks + 1).await;
        assert!(
            matches!(overflow, Err(Error::SpawnQueueFull { needed, limit, .. })
            if (needed, limit) == (bytes + 32, bytes))
        );
    }
    let parent = rig.parent::<Tally>("flat").with_queue_bytes(0);
    assert_eq!(rig.tally(&parent, one_thread(), 0).await?, 0);
    Ok(())
}

#[tokio::test]
async fn runaway_recursion_ends_at_a_limit_and_poisons_the_output() -> Result<()> {
    let rig = Rig::new().await;
    let (wide, tally) = (rig.parent::<Tally>("binary"), rig.zeros(1).await);
    let wide = wide.with_queue_bytes(1 << 16);
    let launch = rig.stream.launch_parent(&wide, 1, (&tally, u32::MAX));
    assert_fails!(launch.await, SpawnQueueFull, "binary", "with_queue_bytes");
    assert_fails!(
        rig.stream.download(&tally).await,
        Poisoned,
        "with_queue_bytes"
    );

    let deep = rig.parent::<Tally>("ping").with_depth_limit(20);
    assert_eq!(rig.tally(&deep, one_thread(), 20).await?, 21);
    assert_fails!(
        rig.tally(&deep, one_thread(), 21).await,
        SpawnTooDeep,
        "with_depth_limit"
    );
    Ok(())
}

#[tokio::test]
async fn a_child_with_too_many_threads_is_an_error() -> Result<()> {
    let rig = Rig::new().await;
    let parent = rig.parent("spawn_huge");
    assert_eq!(rig.tally(&parent, one_thread(), 20).await?, 1);
    assert_fails!(
        rig.tally(&parent, one_thread(), 32).await,
        LaunchShape,
        "count"
    );
    Ok(())
}
