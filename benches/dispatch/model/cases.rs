//! The cases against the raw driver.

use super::baseline::Method;
use super::ours::Recorded;
use super::setup::{CLIENTS, ROUNDS, Setup, is_cuda, print_graph_counts};
use crate::Result;
use crate::report::{Row, Samples};
use crate::rig::Rig;

/// One request at a time, against a ready graph and against raw launches.
pub async fn request(rig: &Rig) -> Result<Vec<Row>> {
    const WARM_UP_ROUNDS: usize = 2;
    let setup = Setup::get(rig).await?;
    let (mut plain, mut raw_clients) = (setup.plain.clone(), setup.raw_clients.lock().await);
    let (mut graph, mut launches) = (Samples::default(), Samples::default());
    let mut warm = rig.gpu.metrics();
    for round in 0..WARM_UP_ROUNDS + ROUNDS {
        if round == WARM_UP_ROUNDS {
            warm = rig.gpu.metrics();
        }
        let ours = setup.sentences.latencies(&mut plain).await?;
        for (samples, method) in [
            (&mut graph, Method::ReadyGraph),
            (&mut launches, Method::Launches),
        ] {
            let raw = (&rig.raw, &setup.raw_model);
            samples.ours.extend(&ours);
            samples.baseline.extend(setup.sentences.raw_latencies(
                raw,
                &mut raw_clients[0],
                method,
            )?);
            if round < WARM_UP_ROUNDS {
                samples.discard();
            }
        }
    }
    print_graph_counts(rig, "model_request", &warm);
    Ok(vec![
        graph.medians("model_request", "us"),
        launches.medians("model_request/raw launches", "us"),
    ])
}

pub async fn many(rig: &Rig) -> Result<Vec<Row>> {
    let setup = Setup::get(rig).await?;
    let mut cases = vec![("model_many", Method::Launches)];
    if is_cuda(rig) {
        cases.push(("model_many_updated_graphs", Method::UpdatedGraph));
    }
    let mut clients = vec![setup.plain.clone(); CLIENTS];
    setup
        .compare_rates(rig, &setup.sentences, &mut clients, &cases)
        .await
}

pub async fn lengths(rig: &Rig) -> Result<Vec<Row>> {
    let setup = Setup::get(rig).await?;
    let mut clients = vec![setup.plain.clone(); CLIENTS];
    let cases = [("model_lengths", Method::Launches)];
    setup
        .compare_rates(rig, &setup.mixed_lengths, &mut clients, &cases)
        .await
}

pub async fn recorded(rig: &Rig) -> Result<Vec<Row>> {
    const REPLAYS: usize = 200;
    let setup = Setup::get(rig).await?;
    let mut clients = Vec::new();
    for _ in 0..CLIENTS {
        clients.push(Recorded::new(&setup.plain).await?);
    }
    let cases = [("model_recorded", Method::ReadyGraph)];
    let mut rows = setup
        .compare_rates(rig, &setup.sentences, &mut clients, &cases)
        .await?;

    let (mut calls, raw_clients) = (Samples::default(), setup.raw_clients.lock().await);
    for _ in 0..REPLAYS {
        calls.ours.push(clients[0].time_replay().await?);
        calls
            .baseline
            .push(raw_clients[0].time_graph_launch(&rig.raw.enter()));
    }
    rows.push(calls.medians("model_recorded_call", "us"));
    Ok(rows)
}
