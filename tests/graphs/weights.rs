//! Memory that has only been read for a while is tracked in a cheaper way, which must not show.

use std::sync::Barrier;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use async_hip::{Buffer, Device, DeviceSlice, Graph, Op, Result, Stream};
use futures::executor::block_on;
use tokio::sync::oneshot;

use crate::rig::{MIB, Rig};
use crate::support;

/// Several times as many reads as it takes for memory to count as unchanging.
const WARM_UP: usize = 100;

/// The ways in which an operation declares that it reads.
#[derive(Clone, Copy)]
enum Way {
    Launch,
    Replay,
}

const WAYS: [Way; 2] = [Way::Launch, Way::Replay];

impl Rig {
    async fn weights(&self, len: usize, value: u32) -> Result<Buffer<u32>> {
        let (mut weights, mut output) = (self.zeros(len).await?, self.zeros(1).await?);
        self.stream.fill(&mut weights, value).await?;
        for _ in 0..WARM_UP {
            (self.stream.launch(&self.mix, 1, (&weights, &mut output, 0))).detach()?;
        }
        self.stream.synchronize().await?;
        Ok(weights)
    }

    /// What copies the first of `weights`. It keeps them only until it has been queued.
    async fn reader<'a>(&'a self, way: Way, weights: &'a DeviceSlice<u32>) -> Result<Reader<'a>> {
        let mut output = self.zeros(1).await?;
        let graph = match way {
            Way::Launch => None,
            Way::Replay => {
                let mut recording = self.gpu.record();
                recording.fill(&mut output, 0)?;
                recording.launch(&self.mix, 1, (weights, &mut output, 0))?;
                let graph = recording.build().await?;
                self.stream.replay(&graph).await?;
                Some(graph)
            }
        };
        Ok(Reader {
            rig: self,
            weights,
            output,
            graph,
        })
    }
}

struct Reader<'a> {
    rig: &'a Rig,
    weights: &'a DeviceSlice<u32>,
    output: Buffer<u32>,
    graph: Option<Graph>,
}

impl Reader<'_> {
    fn queue(mut self, stream: &Stream) -> Op<Vec<u32>> {
        let arguments = (self.weights, &mut *self.output, 0);
        match &self.graph {
            None => stream.launch(&self.rig.mix, 1, arguments).detach(),
            Some(graph) => stream.replay(graph).detach(),
        }
        .unwrap();
        stream.download(&self.output)
    }
}

#[tokio::test]
async fn a_write_waits_for_the_readers_on_every_stream_and_thread() -> Result<()> {
    let rig = Rig::new().await?;
    for (way, last) in WAYS.into_iter().flat_map(|way| [(way, 0), (way, 2)]) {
        let mut weights = rig.weights(1, 7).await?;
        let (mut readers, mut gates, mut reads) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..3 {
            readers.push(rig.reader(way, &weights).await?);
        }
        for reader in readers {
            let (stream, gate) = rig.gated_stream().await;
            let queue = || reader.queue(&stream);
            reads.push(std::thread::scope(|s| s.spawn(queue).join().unwrap()));
            gates.push(gate);
        }
        let write = rig.stream.fill(&mut weights, 8);
        let (last_gate, last_read) = (gates.remove(last), reads.remove(last));
        for (gate, read) in gates.into_iter().zip(reads) {
            gate.open().await;
            assert_eq!(read.await?, [7]);
        }
        assert!(!write.is_finished());
        let later = rig.gpu.stream().download(&weights);
        last_gate.open().await;
        assert_eq!((last_read.await?, later.await?), (vec![7], vec![8]));
    }
    Ok(())
}

#[tokio::test]
async fn a_write_waits_for_nothing_but_the_readers_of_its_bytes() -> Result<()> {
    let rig = Rig::new().await?;
    for way in WAYS {
        let (mut weights, others) = (rig.weights(2, 7).await?, rig.weights(1, 9).await?);
        let (stream, back) = (rig.gpu.stream(), weights.split_off(1)?);
        let before_gate = rig.reader(way, &weights).await?;
        let behind_gate = [
            rig.reader(way, &back).await?,
            rig.reader(way, &others).await?,
        ];
        let before_gate = before_gate.queue(&stream);
        let gate = rig.gpu.gate(&stream).await;
        let [of_back, of_others] = behind_gate.map(|reader| reader.queue(&stream));
        rig.stream.fill(&mut weights, 8).await?;
        gate.open().await;
        let read = [before_gate.await?, of_back.await?, of_others.await?];
        assert_eq!(read, [[7], [7], [9]]);
    }
    Ok(())
}

#[tokio::test]
async fn a_write_waits_for_each_of_thousands_of_readers() -> Result<()> {
    let rig = Rig::new().await?;
    let (mut weights, mut output) = (rig.weights(1, 7).await?, rig.zeros(1).await?);
    let (stream, gate) = rig.gated_stream().await;
    let mut expected = 0_u32;
    for _ in 0..2000 {
        (stream.launch(&rig.mix, 1, (&weights, &mut output, 0))).detach()?;
        expected = expected.wrapping_mul(31).wrapping_add(7);
    }
    rig.stream.fill(&mut weights, 8).detach()?;
    gate.open().await;
    assert_eq!(rig.read(&output).await, [expected]);
    Ok(())
}

#[tokio::test]
async fn dropped_weights_last_exactly_as_long_as_their_readers() -> Result<()> {
    const WORDS: usize = 6 * MIB / 4;
    let settings = Device::builder().memory_limit(8 * MIB);
    let rig = Rig::on(support::device_with(settings).await).await?;
    let has_weights = || rig.gpu.memory_usage().device.in_use >= 6 * MIB;
    for (way, is_written) in WAYS.into_iter().flat_map(|way| [(way, false), (way, true)]) {
        let mut weights = rig.weights(WORDS, 7).await?;
        let mut back = weights.split_off(1)?;
        let reader = rig.reader(way, &weights).await?;
        let (stream, gate) = rig.gated_stream().await;
        let read = reader.queue(&stream);
        let later_gate = rig.gpu.gate(&stream).await;
        if is_written {
            rig.stream.fill(&mut back, 8).await?;
        }
        drop((weights, back));
        assert!(has_weights());
        gate.open().await;
        assert_eq!(read.await?, [7]);
        assert!(!has_weights());
        later_gate.open().await;
    }

    let weights = rig.weights(WORDS, 7).await?;
    let reader = rig.reader(Way::Launch, &weights).await?;
    let (stream, gate) = rig.gated_stream().await;
    let read = reader.queue(&stream);
    drop(weights);
    let successor = rig.stream.zeros::<u32>(WORDS);
    assert!(!successor.is_finished());
    gate.open().await;
    assert_eq!(read.await?, [7]);
    successor.await.map(drop)
}

#[tokio::test]
async fn a_replay_sees_each_change_of_a_weight_and_its_poison() -> Result<()> {
    let rig = Rig::new().await?;
    let (mut weights, mut output) = (Vec::new(), rig.zeros(3).await?);
    let mut recording = rig.gpu.record();
    for (value, mut word) in (1..).zip(output.chunks_mut(1)?) {
        weights.push(rig.zeros(1).await?);
        let weight = weights.last_mut().unwrap();
        rig.stream.fill(weight, value).await?;
        recording.copy(&mut word, weight)?;
    }
    let graph = recording.build().await?;
    let warm_up = async || {
        (0..2 * WARM_UP).try_for_each(|_| rig.stream.replay(&graph).detach())?;
        rig.stream.synchronize().await
    };

    warm_up().await?;
    let (stream, gate) = rig.gated_stream().await;
    stream.fill(&mut weights[1], 5).detach()?;
    let replay = rig.stream.replay(&graph);
    assert!(!replay.is_finished());
    gate.open().await;
    assert_eq!(rig.read(&output).await, [1, 5, 3]);

    warm_up().await?;
    rig.poison(&mut weights[1]).await?;
    // No number of reads makes poison go away.
    for _ in 0..6 * WARM_UP {
        assert_fails!(rig.stream.replay(&graph).await, Poisoned);
    }
    rig.stream.fill(&mut weights[1], 6).detach()?;
    rig.stream.replay(&graph).await?;
    assert_eq!(rig.read(&output).await, [1, 6, 3]);
    Ok(())
}

#[tokio::test]
async fn a_reader_follows_a_write_that_waits_for_the_host() -> Result<()> {
    let rig = Rig::new().await?;
    for way in WAYS {
        let weights = rig.weights(1, 7).await?;
        let reader = rig.reader(way, &weights).await?;
        let scope = rig.gpu.scope(async |s| {
            let (go, signal) = oneshot::channel::<()>();
            let held = s.after(&s.spawn(async { Ok(signal.await) }));
            held.launch(&rig.count, 1, (&weights, 1));
            let read = reader.queue(&rig.gpu.stream());
            drop(go);
            read.await
        });
        let read: Result<_> = scope.await;
        assert_eq!(read?, [8]);
    }
    Ok(())
}

#[tokio::test]
async fn a_reader_behind_work_that_waits_for_the_host_keeps_dropped_weights() -> Result<()> {
    let rig = Rig::new().await?;
    for way in WAYS {
        let (weights, word) = (rig.weights(MIB, 7).await?, rig.zeros(1).await?);
        let scope = rig.gpu.scope(async |s| {
            let reader = rig.reader(way, &weights).await?;
            let (stream, gate) = rig.gated_stream().await;
            let (go, signal) = oneshot::channel::<()>();
            let held = s.after(&s.spawn(async { Ok(signal.await) }));
            held.launch(&rig.count, 1, (&word, 1));
            stream.download(&word).detach()?;
            let read = reader.queue(&stream);
            drop((weights, go));
            Ok((read, gate))
        });
        let queued: Result<_> = scope.await;
        let (read, gate) = queued?;
        let _canary = rig.zeros(MIB).await?;
        gate.open().await;
        assert_eq!(read.await?, [7]);
    }
    Ok(())
}

/// The writer also reads what the readers write, so an inconsistent order would be a cycle.
#[tokio::test]
async fn readers_that_race_with_a_write_come_before_it_or_after_it() -> Result<()> {
    const LEN: usize = 64;
    let rig = Rig::new().await?;
    for round in 0..20 {
        let weights = rig.weights(LEN, 0).await?;
        let (mut writer, mut readers) = (rig.gpu.record(), Vec::new());
        writer.launch(&rig.count, LEN, (&weights, 1))?;
        for way in [Way::Launch, Way::Replay, Way::Launch] {
            let (mut output, mut recording) = (rig.zeros(LEN).await?, rig.gpu.record());
            recording.copy(&mut output, &weights)?;
            writer.download(&output)?;
            readers.push((way, output, recording.build().await?));
        }
        let (writer, start) = (writer.build().await?, Barrier::new(readers.len() + 1));
        // Reads that were called, and writes that were called or have returned.
        let [reads, begun, returned] = &[0; 3].map(AtomicU32::new);
        let read_often = |(way, mut output, graph): (Way, Buffer<u32>, Graph)| {
            let stream = rig.gpu.stream();
            start.wait();
            let all = Vec::from_iter((0..20).map(|_| {
                let least = returned.load(SeqCst);
                reads.fetch_add(1, SeqCst);
                match way {
                    Way::Launch => stream.copy(&mut output, &weights).detach().unwrap(),
                    Way::Replay => stream.replay(&graph).detach().unwrap(),
                }
                (least..=begun.load(SeqCst), stream.download(&output))
            }));
            for (possible, read) in all {
                let read = block_on(read).unwrap();
                assert!(possible.contains(&read[0]), "round {round}");
                assert_eq!(read, [read[0]; LEN], "round {round}");
            }
        };
        let write = std::thread::scope(|threads| {
            for reader in readers {
                threads.spawn(|| read_often(reader));
            }
            start.wait();
            while reads.load(SeqCst) < 2 * round {
                std::thread::yield_now();
            }
            begun.store(1, SeqCst);
            let write = rig.stream.replay(&writer);
            returned.store(1, SeqCst);
            write
        });
        write.await?;
    }
    Ok(())
}
