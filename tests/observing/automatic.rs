//! The hits, misses and builds of automatic graphs.

use async_hip::{Device, Metrics};
use tracing::{Instrument, info_span};

use crate::host_gate::HostGates;
use crate::recorder::{self, Closed, closed};
use crate::rig::Rig;
use crate::support::runner::in_time;
use crate::support::{self, eventually};

async fn rig_with_graphs(are_on: bool) -> Rig {
    Rig::on(support::device_with(
        Device::builder().launch_as_graphs(are_on),
    ))
    .await
}

/// Sends a run of four operations, and returns their spans.
async fn request(rig: &mut Rig, gates: &HostGates) -> Vec<Closed> {
    let gate = gates.hold(&rig.stream);
    let request = async {
        rig.stream.fill(&mut rig.total, 5).detach().unwrap();
        (0..2).for_each(|_| rig.bump_on(&rig.stream).detach().unwrap());
        let download = rig.stream.download(&rig.total);
        gate.open();
        assert_eq!(download.await.unwrap(), [7]);
    };
    let earlier = closed("request").len();
    request.instrument(info_span!("request")).await;
    eventually("its spans are closed", || closed("request").len() > earlier).await;
    let newest = |(kind, count)| {
        let mut spans = closed(&format!("request/{kind}"));
        spans.split_off(spans.len() - count)
    };
    [("fill", 1), ("launch", 2), ("download", 1)]
        .map(newest)
        .concat()
}

fn lookups(spans: &[Closed]) -> Vec<Option<&str>> {
    let lookups = spans.iter().map(|span| span.fields.get("graph"));
    lookups.map(|it| it.map(String::as_str)).collect()
}

/// The hits, misses, builds and new graphs since `start`.
fn counts(rig: &Rig, start: &Metrics) -> [u64; 4] {
    let now = rig.gpu.metrics();
    [
        now.graph_hits - start.graph_hits,
        now.graph_misses - start.graph_misses,
        now.graph_builds - start.graph_builds,
        now.graphs - start.graphs,
    ]
}

#[tokio::test]
async fn spans_and_metrics_agree_on_misses_builds_and_hits() {
    let (mut rig, gates) = (rig_with_graphs(true).await, HostGates::new().await);
    // The first downloads find no pinned memory, and so join no run.
    in_time(async { while lookups(&request(&mut rig, &gates).await)[3].is_none() {} }).await;
    recorder::start_afresh();
    let start = rig.gpu.metrics();
    let (mut hits, mut misses) = (0, 0);
    in_time(async {
        while hits < 3 {
            let spans = request(&mut rig, &gates).await;
            if lookups(&spans) == [Some("hit"); 4] {
                hits += 1;
            } else {
                assert_eq!(lookups(&spans), [Some("miss"); 4]);
                misses += 1;
            }
            assert!(spans.iter().all(|span| span.number("device_us") >= 0.0));
        }
    })
    .await;
    assert!(misses > 0);

    let builds = closed("build");
    for build in &builds {
        assert_eq!(build.target, "async_hip::graph");
        assert_eq!(build.fields["device"], rig.gpu.id().to_string());
        assert_eq!(build.fields["operations"], "4");
    }
    let built = builds.iter().map(|it| it.number("built") as u64).sum();
    assert!(built > 0);
    let agree = || counts(&rig, &start) == [hits, misses, built, built];
    eventually("the metrics agree with the spans", agree).await;
}

#[tokio::test]
async fn an_operation_that_goes_alone_is_neither_a_hit_nor_a_miss() {
    let rig = rig_with_graphs(true).await;
    let start = rig.gpu.metrics();
    for _ in 0..20 {
        rig.bump_on(&rig.stream).await.unwrap();
    }
    assert_eq!(lookups(&closed("launch")), [None; 20]);
    assert_eq!(counts(&rig, &start), [0; 4]);
}

#[tokio::test]
async fn turned_off_they_show_nowhere() {
    let (mut rig, gates) = (rig_with_graphs(false).await, HostGates::new().await);
    let start = rig.gpu.metrics();
    for _ in 0..30 {
        assert_eq!(lookups(&request(&mut rig, &gates).await), [None; 4]);
    }
    assert!(closed("build").is_empty());
    assert_eq!(counts(&rig, &start), [0; 4]);
}
