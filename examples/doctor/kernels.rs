//! The self-test's kernels, and what they should compute.

use std::fmt::LowerHex;

use async_hip::{Device, In, Kernel, Module, Out, Result, Source, Task};

use crate::Outcome;

const SOURCE: &str = include_str!("../../kernels/doctor.hip");

/// With this many, `churn` outlasts the start of any work that fails to wait for it.
pub const ROUNDS: u32 = 500_000;

type Combine = (In<[u32]>, In<[u32]>, Out<[u32]>, u32);

pub struct Kernels {
    pub module: Module,
    pub combine: Kernel<Combine>,
    pub churn: Kernel<(Out<[u32]>, u32, u32)>,
    pub tally: Kernel<(u32,)>,
    pub append: Task<(Out<[u32]>, u32)>,
}

impl Kernels {
    pub async fn compile(gpu: &Device) -> Result<Self> {
        let module = gpu.compile(Source::new(SOURCE).named("doctor.hip")).await?;
        // SAFETY: each touches only its slices, within bounds for any shape, and the globals.
        unsafe {
            Ok(Self {
                combine: module.kernel("combine")?,
                churn: module.kernel("churn")?,
                tally: module.kernel("tally")?,
                append: module.task("append")?,
                module,
            })
        }
    }
}

pub fn combined(a: &[u32], b: &[u32], salt: u32) -> Vec<u32> {
    let combine = |(a, b): (&u32, &u32)| a.wrapping_mul(31).wrapping_add(*b).wrapping_add(salt);
    a.iter().zip(b).map(combine).collect()
}

pub fn churned(len: usize, mut seed: u32) -> Vec<u32> {
    for _ in 0..ROUNDS {
        seed ^= seed << 13;
        seed ^= seed >> 17;
        seed ^= seed << 5;
    }
    (0..len as u32).map(|i| seed.wrapping_add(i)).collect()
}

/// Values that differ from place to place and from seed to seed.
pub fn pattern(len: usize, seed: u32) -> Vec<u32> {
    let value = |i: u32| (i + 1).wrapping_mul(2_654_435_761) ^ seed;
    (0..len as u32).map(value).collect()
}

pub fn compare<T: PartialEq + LowerHex>(what: &str, actual: &[T], expected: &[T]) -> Outcome {
    let len = expected.len();
    if actual.len() != len {
        return Err(format!("{what}: {} values came back, not {len}", actual.len()).into());
    }
    let mut wrong = (0..len).filter(|&i| actual[i] != expected[i]);
    let Some(first) = wrong.next() else {
        return Ok(());
    };
    let (count, actual, expected) = (wrong.count() + 1, &actual[first], &expected[first]);
    let example = format!("[{first}] is {actual:#x}, not {expected:#x}");
    Err(format!("{what}: {count} of {len} values are wrong; {example}").into())
}
