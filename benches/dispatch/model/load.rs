//! Sentences with known embeddings, and clients that send them one after another.

use std::ops::RangeInclusive;
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use futures::future::try_join_all;

use super::baseline::{Method, RawClient, RawModel, Wait};
use super::example::VOCABULARY;
use crate::Result;
use crate::launches::micros;
use crate::raw::Raw;

const SENTENCES: usize = 500;
/// In a round that times single requests.
const REQUESTS: usize = 200;

/// A client that awaits each embedding.
pub trait Client: Send + 'static {
    fn embed(&mut self, tokens: &[u32]) -> impl Future<Output = Result<Vec<f32>>> + Send;
}

struct Sentence {
    tokens: Vec<u32>,
    embedding: Vec<f32>,
}

impl Sentence {
    /// All contenders run the same kernels, which always add in the same order.
    fn check(&self, embedding: &[f32]) -> Result<()> {
        if embedding != self.embedding {
            return Err("an embedding differs from that of raw launches".into());
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Sentences(Arc<[Sentence]>);

impl Sentences {
    /// Each length comes up equally often. `embed` gives the right embedding.
    pub fn random(
        lengths: RangeInclusive<usize>,
        mut embed: impl FnMut(&[u32]) -> Vec<f32>,
    ) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sentences = Vec::<Sentence>::new();
        for len in lengths.cycle().take(SENTENCES) {
            let tokens = Vec::from_iter((0..len).map(|_| random.u32(..VOCABULARY as u32)));
            let embedding = embed(&tokens);
            let is_unit = (embedding.iter().map(|x| x * x).sum::<f32>() - 1.0).abs() < 1e-4;
            if !is_unit
                || sentences
                    .last()
                    .is_some_and(|last| last.embedding == embedding)
            {
                return Err("raw launches gave no new embedding of length 1".into());
            }
            sentences.push(Sentence { tokens, embedding });
        }
        Ok(Self(sentences.into()))
    }

    /// The sentences that a client sends, without end.
    fn of_client(&self, number: usize) -> impl Iterator<Item = &Sentence> {
        let mut random = fastrand::Rng::with_seed(number as u64);
        std::iter::repeat_with(move || &self.0[random.usize(..self.0.len())])
    }

    /// The microseconds of each of a round's requests.
    pub async fn latencies(&self, client: &mut impl Client) -> Result<Vec<f64>> {
        let mut times = Vec::new();
        for sentence in &self.0[..REQUESTS] {
            let start = Instant::now();
            let embedding = client.embed(&sentence.tokens).await?;
            times.push(micros(start));
            sentence.check(&embedding)?;
        }
        Ok(times)
    }

    pub fn raw_latencies(
        &self,
        (raw, model): (&Raw, &RawModel),
        client: &mut RawClient,
        method: Method,
    ) -> Result<Vec<f64>> {
        let raw = raw.enter();
        let time = |sentence: &Sentence| {
            let start = Instant::now();
            let embedding = client.embed(&raw, model, method, Wait::Spin, &sentence.tokens);
            let time = micros(start);
            sentence.check(embedding).map(|()| time)
        };
        self.0[..REQUESTS].iter().map(time).collect()
    }

    /// Thousands of requests a second, with a task for each client.
    pub async fn rate<C: Client>(&self, clients: &mut Vec<C>, length: Duration) -> Result<f64> {
        let start = Instant::now();
        let tasks = clients.drain(..).enumerate().map(|(number, mut client)| {
            let sentences = self.clone();
            tokio::spawn(async move {
                let mut count = 0;
                for sentence in sentences.of_client(number) {
                    if start.elapsed() >= length {
                        break;
                    }
                    sentence.check(&client.embed(&sentence.tokens).await?)?;
                    count += 1;
                }
                Result::Ok((client, count))
            })
        });
        let mut total = 0;
        for outcome in try_join_all(Vec::from_iter(tasks)).await? {
            let (client, count) = outcome?;
            clients.push(client);
            total += count;
        }
        Ok(thousands_a_second(total, start.elapsed()))
    }

    /// The same, with a thread for each client. The time starts when all of them are ready.
    pub fn raw_rate(
        &self,
        (raw, model): (&Raw, &RawModel),
        clients: &mut [RawClient],
        method: Method,
        length: Duration,
    ) -> Result<f64> {
        let wait = method.wait_among_many();
        let (ready, start) = (Barrier::new(clients.len()), std::sync::OnceLock::new());
        let run = |number, client: &mut RawClient| -> Result<(u32, Duration)> {
            let raw = raw.enter();
            ready.wait();
            let start = start.get_or_init(Instant::now);
            let mut count = 0;
            for sentence in self
                .of_client(number)
                .take_while(|_| start.elapsed() < length)
            {
                sentence.check(client.embed(&raw, model, method, wait, &sentence.tokens))?;
                count += 1;
            }
            Ok((count, start.elapsed()))
        };
        thread::scope(|scope| {
            let spawn = |(number, client)| scope.spawn(move || run(number, client));
            let (mut total, mut longest) = (0, Duration::ZERO);
            for thread in Vec::from_iter(clients.iter_mut().enumerate().map(spawn)) {
                let (count, time) = thread.join().expect("no raw driver call fails")?;
                (total, longest) = (total + count, longest.max(time));
            }
            Ok(thousands_a_second(total, longest))
        })
    }
}

fn thousands_a_second(count: u32, time: Duration) -> f64 {
    f64::from(count) / time.as_secs_f64() / 1e3
}
