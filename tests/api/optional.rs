//! Slices that a launch may leave out, and checks that are added in place.

use async_hip::{
    Atomic, In, Kernel, Optional, Out, Parent, Result, Routine, Shape, Task, WriteOnly,
};

use crate::rig::Rig;
use crate::routes::{Shift, Shifts};

type MaybeShift = (Optional<In<[u32]>>, Optional<WriteOnly<[u32]>>, u32);

#[tokio::test]
async fn none_is_a_null_pointer_and_no_elements() -> Result<()> {
    let rig = Rig::new().await;
    let module = Shifts::new(&rig).await.module;
    // SAFETY: as for `Shift`. With a length of 0, neither follows a pointer.
    let (kernel, task): (Kernel<MaybeShift>, Task<MaybeShift>) =
        unsafe { (module.kernel("shift")?, module.task("shift_task")?) };
    let (from, mut into) = (rig.upload(&[5]).await, rig.gpu.scratch(2)?);

    (rig.stream
        .launch(&kernel, 2, (Some(&from), Some(&mut into), 1)))
    .await?;
    assert_eq!(rig.read(&into).await, [6, 1]);
    (rig.stream.launch(&kernel, 2, (None, Some(&mut into), 1))).await?;
    assert_eq!(rig.read(&into).await, [1001, 1001]);
    rig.stream.launch(&kernel, 0, (None, None, 1)).await?;

    // Tasks of a group are packed one over the other.
    let all = [Some(&from), None].into_iter().zip(into.chunks_mut(1)?);
    (rig.stream
        .submit_all(&task, all.map(|(x, y)| (1, (x, Some(y), 2)))))
    .await?;
    assert_eq!(rig.read(&into).await, [7, 1002]);
    Ok(())
}

#[tokio::test]
async fn one_that_is_there_is_tracked_and_checked_like_any_slice() -> Result<()> {
    let rig = Rig::new().await;
    // SAFETY: both stay within their slices, and use them as declared.
    let (append, count, wrong) = unsafe {
        (
            rig.module.kernel::<(Optional<Out<[u32]>>, u32)>("append")?,
            rig.module.kernel::<(Optional<Atomic<[u32]>>,)>("count")?,
            rig.module.kernel::<(Optional<Atomic<[f32]>>,)>("count"),
        )
    };
    assert_fails!(wrong, Signature, "parameter 1");
    let (mut data, one) = (rig.upload(&[1]).await, Shape::new(1, 1));
    (rig.stream.launch(&append, 1, (Some(&mut data), 2))).detach()?;
    (rig.gpu.stream().launch(&count, one, (Some(&data),))).detach()?;
    assert_eq!(rig.read(&data).await, [13]);

    rig.poison(&mut data).await;
    let poisoned = rig.stream.launch(&append, 1, (Some(&mut data), 2));
    assert_fails!(poisoned.await, Poisoned);
    rig.stream.launch(&count, one, (None,)).await
}

#[tokio::test]
async fn a_closure_gets_an_option() -> Result<()> {
    let rig = Rig::new().await;
    let shift = Routine::<MaybeShift>::new("shift").with_closure("rust", |(from, into, term)| {
        into.ok_or("no output")?[0] = from.map_or(1000, |from| from[0]) + term;
        Ok(())
    });
    let (from, mut into) = (rig.upload(&[5]).await, rig.gpu.scratch(1)?);
    (rig.stream.call(&shift, 1, (None, Some(&mut into), 1))).await?;
    assert_eq!(rig.read(&into).await, [1001]);
    (rig.stream
        .call(&shift, 1, (Some(&from), Some(&mut into), 1)))
    .await?;
    assert_eq!(rig.read(&into).await, [6]);
    let failed = rig.stream.call(&shift, 1, (Some(&from), None, 1));
    assert_fails!(failed.await, ClosureFailed, "no output");
    Ok(())
}

#[tokio::test]
async fn a_check_takes_its_signature_from_the_field() -> Result<()> {
    struct Handles {
        kernel: Kernel<MaybeShift>,
        task: Task<Shift>,
        parent: Parent<Shift>,
    }
    let rig = Rig::new().await;
    let module = Shifts::new(&rig).await.module;
    // SAFETY: as for `Shift`.
    let mut handles = unsafe {
        Handles {
            kernel: module.kernel("shift")?,
            task: module.task("shift_task")?,
            parent: module.parent("shift_parent")?,
        }
    };
    let require = |holds: bool, what: &str| holds.then_some(()).ok_or(what.to_owned());
    (handles.kernel).add_check(move |_, (from, ..)| require(from.is_some(), "no input"));
    (handles.kernel).add_check(move |_, (.., term)| require(*term > 0, "no term"));
    (handles.task).add_check(move |_, (x, y, _)| require(x.len() == y.len(), "lengths"));
    (handles.parent).add_check(move |shape, _| require(shape.grid().x == 2, "grid"));

    let (from, mut into, stream) = (rig.upload(&[5]).await, rig.gpu.scratch(2)?, &rig.stream);
    let mut launch = |from, term| stream.launch(&handles.kernel, 1, (from, Some(&mut into), term));
    assert_fails!(launch(None, 1).await, CheckFailed, "no input");
    assert_fails!(launch(Some(&from), 0).await, CheckFailed, "no term");
    launch(Some(&from), 1).await?;
    let task = stream.submit(&handles.task, 1, (&from, &mut into, 1));
    assert_fails!(task.await, CheckFailed, "lengths");
    let parent = stream.launch_parent(&handles.parent, 1, (&from, &mut into, 1));
    assert_fails!(parent.await, CheckFailed, "grid");
    Ok(())
}
