//! Which implementation a call gets.

use async_hip::{Device, Result, Routine, Stream};

use crate::rig::{self, Append};
use crate::support;

/// Its closure writes 99, which tells it from the kernel.
fn with_marker(routine: Routine<Append>) -> Routine<Append> {
    routine.with_closure("rust", |(data, _)| {
        data.fill(99);
        Ok(())
    })
}

async fn result_of(routine: &Routine<Append>, stream: Stream) -> Result<u32> {
    let mut data = stream.upload(vec![1]).await?;
    stream.call(routine, 1, (&mut data, 2)).await?;
    Ok(stream.download(&data).await?[0])
}

#[tokio::test]
async fn each_device_gets_its_own_kernel_or_else_the_closure() -> Result<()> {
    let [first, second] = rig::both_routes().await;
    let third = support::simulated(Device::builder()).await;
    let routine = with_marker(Routine::new("append"))
        .with_kernel("hip", rig::append_kernel(&first).await)
        .with_kernel("hip", rig::append_kernel(&second).await)
        .with_kernel("late", rig::append_kernel(&first).await)
        .with_closure("late", |_| Err("the first closure comes first".into()));

    assert!(routine.labels().eq(["rust", "hip", "late"]));
    for (device, label, value) in [(first, "hip", 12), (second, "hip", 12), (third, "rust", 99)] {
        assert_eq!(routine.label_for(&device)?, label);
        assert_eq!(result_of(&routine, device.stream()).await?, value);
    }
    Ok(())
}

#[tokio::test]
async fn the_caller_can_choose_and_the_original_is_unchanged() -> Result<()> {
    let gpu = support::device().await;
    let kernel = Routine::new("append").with_kernel("hip", rig::append_kernel(&gpu).await);
    let both = with_marker(kernel.clone());
    assert_eq!(result_of(&both.only("rust")?, gpu.stream()).await?, 99);
    assert_eq!(result_of(&both.only("hip")?, gpu.stream()).await?, 12);
    assert_eq!(result_of(&both, gpu.stream()).await?, 12);
    assert!(kernel.labels().eq(["hip"]));
    Ok(())
}

#[tokio::test]
async fn no_match_lists_what_there_is() -> Result<()> {
    let [gpu, other] = rig::both_routes().await;
    let empty = Routine::<Append>::new("append");
    assert_fails!(empty.label_for(&gpu), NoImplementation, "it has none");

    let routine = with_marker(empty.with_kernel("hip", rig::append_kernel(&gpu).await));
    let kernel = format!("kernel `hip` on {}", gpu.id());
    assert_fails!(
        routine.only("tiled"),
        NoImplementation,
        "`append`",
        "`tiled`",
        kernel,
        "closure `rust`"
    );
    let refused = result_of(&routine.only("hip")?, other.stream()).await;
    assert_fails!(refused, NoImplementation, other.id(), kernel);
    Ok(())
}

#[tokio::test]
async fn a_kernel_keeps_its_checks() -> Result<()> {
    let gpu = support::device().await;
    let kernel = rig::append_kernel(&gpu).await;
    let routine =
        rig::append_closure().with_kernel("hip", kernel.with_check(|_, _| Err("never".into())));
    assert_fails!(
        result_of(&routine, gpu.stream()).await,
        CheckFailed,
        "never"
    );
    Ok(())
}

#[tokio::test]
async fn tasks_share_a_routine() -> Result<()> {
    let (gpu, routine) = (support::device().await, rig::append_closure());
    let tasks = (0..50).map(|_| {
        let (routine, stream) = (routine.clone(), gpu.stream());
        tokio::spawn(async move { result_of(&routine, stream).await })
    });
    for result in futures::future::join_all(tasks).await {
        assert_eq!(result.unwrap()?, 12);
    }
    Ok(())
}
