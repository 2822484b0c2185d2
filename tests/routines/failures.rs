//! Failures after which the device goes on working.

use std::error::Error as _;
use std::num::ParseIntError;
use std::sync::mpsc;

use async_hip::testing::Call;
use async_hip::{Device, Error, In, Out, Result, Routine};

use crate::rig::{self, Append};
use crate::support;

#[tokio::test]
async fn an_error_is_kept_and_poisons_only_the_outputs() -> Result<()> {
    let parse =
        Routine::<(In<[u8]>, Out<[u32]>)>::new("parse").with_closure("rust", |(text, into)| {
            into[0] = str::from_utf8(text)?.parse()?;
            Ok(())
        });
    for device in rig::both_routes().await {
        let stream = device.stream();
        let (text, mut number) = (stream.upload(vec![b'x']).await?, stream.zeros(1).await?);
        let error = stream
            .call(&parse, 1, (&text, &mut number))
            .await
            .unwrap_err();
        assert!(
            error
                .source()
                .unwrap()
                .to_string()
                .contains("invalid digit")
        );
        let Error::ClosureFailed { routine, cause, .. } = error else {
            panic!("{error:?}");
        };
        assert!(routine == "parse" && cause.is::<ParseIntError>());

        assert_eq!(stream.download(&text).await?, b"x");
        assert_fails!(stream.download(&number).await, Poisoned, "`parse`");
        let append = rig::append_closure();
        assert_fails!(
            stream.call(&append, 1, (&mut number, 1)).await,
            Poisoned,
            "`parse`"
        );
        stream.fill(&mut number, 4).detach()?;
        stream.call(&append, 1, (&mut number, 2)).detach()?;
        assert_eq!(stream.download(&number).await?, [42]);
    }
    Ok(())
}

#[tokio::test]
async fn a_panic_is_an_error_with_its_message() -> Result<()> {
    let panicky = Routine::<Append>::new("panicky").with_closure("rust", |(_, how)| match how {
        0 => panic!("a literal"),
        1 => panic!("number {how}"),
        _ => std::panic::panic_any(how),
    });
    for device in rig::both_routes().await {
        let stream = device.stream();
        for (how, message) in (0..).zip(["a literal", "number 1", "no message"]) {
            let mut data = stream.zeros(1).await?;
            let result = stream.call(&panicky, 1, (&mut data, how)).await;
            assert_fails!(result, ClosurePanicked, "`panicky`", message);
            assert_fails!(stream.download(&data).await, Poisoned, message);
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_failed_copy_either_way_fails_the_call() -> Result<()> {
    let gpu = support::simulated(Device::builder()).await;
    let (stream, controls) = (gpu.stream(), gpu.controls().clone());
    let (mut first, mut second) = (stream.zeros(1).await?, stream.zeros(1).await?);

    controls.fail_next(Call::Copy);
    assert_fails!(
        stream
            .call(&rig::append_closure(), 1, (&mut first, 1))
            .await,
        Driver
    );
    let spoiler = Routine::<Append>::new("spoiler").with_closure("rust", move |_| {
        controls.fail_next(Call::Copy);
        Ok(())
    });
    assert_fails!(stream.call(&spoiler, 1, (&mut second, 1)).await, Driver);
    assert_fails!(stream.download(&first).await, Poisoned);
    assert_fails!(stream.download(&second).await, Poisoned);
    Ok(())
}

#[tokio::test]
async fn a_closure_that_never_ran_is_dropped_on_a_closure_thread() -> Result<()> {
    struct Witness(mpsc::Sender<Option<String>>);

    impl Drop for Witness {
        fn drop(&mut self) {
            let thread = std::thread::current();
            self.0.send(thread.name().map(str::to_owned)).unwrap();
        }
    }

    let (gpu, (sender, receiver)) = (support::device().await, mpsc::channel());
    let (witness, stream) = (Witness(sender), gpu.stream());
    let routine = Routine::<()>::new("unrun").with_closure("rust", move |()| {
        let _captured = &witness;
        Ok(())
    });
    let gate = gpu.gate(&stream).await;
    let call = stream.call(&routine, 1, ());
    drop(routine);
    assert!(call.abort());
    gate.open().await;
    assert_fails!(call.await, Cancelled);
    assert_eq!(receiver.recv().unwrap().as_deref(), Some("hip-closure"));
    Ok(())
}
