use std::time::{Duration, Instant};

use async_hip::{Device, Error, Out, Routine};
use futures::future::{join_all, try_join_all};
use tracing::{Instrument, info_span};

use crate::recorder::{closed, only};
use crate::rig::Rig;
use crate::support::{self, eventually};

#[tokio::test]
async fn each_operation_is_a_child_of_its_callers_span() {
    let rig = Rig::new().await;
    let stream = &rig.stream;
    let routine = Routine::<(Out<[u32]>,)>::new("negate").with_closure("rust", |_| Ok(()));
    let request = async {
        let mut data = stream.upload(vec![1_u32; 10]).await.unwrap();
        let mut twin = stream.zeros::<u32>(10).await.unwrap();
        stream.copy(&mut twin, &data).await.unwrap();
        stream.call(&routine, 10, (&mut data,)).await.unwrap();
        rig.bump_on(stream).await.unwrap();
        rig.submit_on(stream).await.unwrap();
        stream.download(&rig.large).await.unwrap();
    };
    let start = Instant::now();
    request.instrument(info_span!("request")).await;
    let micros = start.elapsed().as_secs_f64() * 1e6;

    let stream_id = only("request/launch").fields["stream"].clone();
    assert!(format!("{stream:?}").contains(&format!("id: {stream_id},")));
    for (name, kernel, bytes) in [
        ("upload", None, Some("40")),
        ("fill", None, Some("40")),
        ("copy", None, Some("40")),
        ("closure", Some("negate"), None),
        ("launch", Some("bump"), None),
        ("task", Some("bump_task"), None),
        ("download", None, Some("1048576")),
    ] {
        let span = only(&format!("request/{name}"));
        let field = |name| span.fields.get(name).map(String::as_str);
        assert_eq!(
            [field("kernel"), field("bytes"), field("error")],
            [kernel, bytes, None]
        );
        assert_eq!(span.fields["device"], rig.gpu.id().to_string());
        assert_eq!(span.fields["stream"], stream_id);
        let times = span.number("queue_us") + span.number("device_us");
        assert!(0.0 < times && times < micros, "{span:?}");
    }
}

#[tokio::test]
async fn a_gates_time_is_its_own_device_time_and_the_next_launchs_queue_time() {
    let rig = Rig::new().await;
    let gate = rig
        .gpu
        .gate(&rig.stream)
        .instrument(info_span!("gate"))
        .await;
    gate.reached().await;
    let next = info_span!("next").in_scope(|| rig.bump_on(&rig.stream));
    tokio::time::sleep(Duration::from_millis(50)).await;
    assert!(closed("next").is_empty(), "it lasts as long as its child");
    gate.open().await;
    next.await.unwrap();
    assert!(only("gate/launch").number("device_us") >= 49_000.0);
    assert!(only("next/launch").number("queue_us") >= 45_000.0);
    only("next");
}

#[tokio::test]
async fn a_subscriber_does_not_make_an_operation_timed() {
    let rig = Rig::new().await;
    for (stream, is_timed) in [(rig.stream.clone(), false), (rig.stream.timed(), true)] {
        let launch = rig.bump_on(&stream);
        let event = launch.event();
        launch.await.unwrap();
        assert_eq!(event.timing().is_some(), is_timed);
    }
}

#[tokio::test]
async fn withdrawn_and_refused_operations_tell_their_errors() {
    let rig = Rig::on(support::device_with(Device::builder().backlog_limit(2))).await;
    let mut data = rig.stream.zeros::<u8>(8).await.unwrap();
    let gate = rig.hold_back(&rig.stream).await;
    let fill = info_span!("withdrawn").in_scope(|| rig.stream.fill(&mut data, 1));
    assert!(fill.abort());
    let many = info_span!("many").in_scope(|| [(); 4].map(|()| rig.bump_on(&rig.stream)));
    gate.open().await;
    assert!(matches!(fill.await, Err(Error::Cancelled)));
    let refused = join_all(many).await.iter().filter(|r| r.is_err()).count();

    let span = only("withdrawn/fill");
    assert_eq!(span.fields["error"], Error::Cancelled.to_string());
    assert!(!span.fields.contains_key("device_us"));
    let errors = closed("many/launch")
        .into_iter()
        .filter_map(|mut s| s.fields.remove("error"));
    assert!(refused >= 2);
    assert_eq!(
        errors.filter(|e| e.starts_with("overloaded")).count(),
        refused
    );
}

#[tokio::test]
async fn a_fault_closes_the_spans_of_what_was_pending() {
    let rig = Rig::simulated().await;
    let _gate = rig.gpu.controls().gate(&rig.stream).unwrap();
    let (launch, task) = (rig.bump_on(&rig.stream), rig.submit_on(&rig.stream));
    rig.gpu.controls().fault("planted");
    assert!(launch.await.is_err() && task.await.is_err());
    for name in ["launch", "task"] {
        assert!(only(name).fields["error"].contains("planted"));
    }
}

#[tokio::test]
async fn tasks_are_still_fused_and_each_keeps_its_own_parent_and_error() {
    let rig = Rig::new().await;
    let gate = rig.hold_back(&rig.stream).await;
    let tasks = [
        info_span!("first").in_scope(|| rig.submit_on(&rig.stream)),
        info_span!("second").in_scope(|| rig.submit_on(&rig.stream)),
        info_span!("aborted").in_scope(|| rig.submit_on(&rig.stream)),
    ];
    assert!(tasks[2].abort());
    gate.open().await;
    join_all(tasks).await;
    for (parent, has_error) in [("first", false), ("second", false), ("aborted", true)] {
        let span = only(&format!("{parent}/task"));
        assert_eq!(span.fields["shared_by"], "3");
        assert_eq!(span.fields.contains_key("error"), has_error);
    }
}

#[tokio::test]
async fn launches_are_still_batched() {
    let rig = Rig::new().await;
    let batched = rig.stream.batched();
    let gate = rig.hold_back(&batched).await;
    let launches = info_span!("run").in_scope(|| [(); 32].map(|()| rig.bump_on(&batched)));
    gate.open().await;
    try_join_all(launches).await.unwrap();
    let spans = closed("run/launch");
    assert_eq!(spans.len(), 32);
    for span in &spans {
        assert_eq!(span.fields["shared_by"], "32");
        assert_eq!(span.fields["device_us"], spans[0].fields["device_us"]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_scopes_children_nest_in_it_whichever_thread_starts_them() {
    let rig = Rig::new().await;
    let request = async {
        let scope = rig.gpu.scope(async |s| {
            let (wait, go) = tokio::sync::oneshot::channel::<()>();
            let blocking = s.spawn_blocking(|| {
                go.blocking_recv().unwrap();
                info_span!("inside").in_scope(|| Ok(()))
            });
            s.after(&blocking).zeros::<u8>(5);
            s.scope(async |inner| inner.upload(vec![1_u8]).await);
            wait.send(()).unwrap();
            Ok(())
        });
        scope.await.unwrap();
    };
    request.instrument(info_span!("request")).await;
    eventually("all has closed", || !closed("request").is_empty()).await;

    assert_eq!(
        only("request/scope").fields["device"],
        rig.gpu.id().to_string()
    );
    assert_eq!(only("request/scope/fill").fields["bytes"], "5");
    only("request/scope/scope/upload");
    only("request/scope/cpu_task/inside");
    let name = &only("request/scope/cpu_task").fields["name"];
    assert!(
        name.starts_with("a_scopes_children_nest_in_it_whichever_thread_starts_them (spans.rs:")
    );
}

#[tokio::test]
async fn a_failed_scope_and_its_child_tell_their_errors() {
    let rig = Rig::new().await;
    let failed = rig.gpu.scope(async |s| {
        s.spawn(async { support::planted::<()>() });
        Ok(())
    });
    let error = failed.await.unwrap_err();
    assert!(matches!(error, Error::InvalidSetting { .. }));
    for path in ["scope", "scope/cpu_task"] {
        assert_eq!(only(path).fields["error"], error.to_string());
    }
}
