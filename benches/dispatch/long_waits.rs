//! What it costs to wait for kernels of 1 to 20 ms, in CPU time and in lateness.

use std::time::{Duration, Instant};

use crate::Result;
use crate::report::{Row, Samples};
use crate::rig::Rig;

const ROUNDS: usize = 3;
const WAITS: usize = 25;

pub async fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let millis = |time: Duration| time.as_secs_f64() * 1e3;
    let late =
        |start: Instant, micros: u32| start.elapsed().as_secs_f64() * 1e6 - f64::from(micros);
    let mut random = fastrand::Rng::with_seed(1);
    let (mut cpu, mut time, mut lateness) = <(Samples, Samples, Samples)>::default();

    for _ in 0..ROUNDS {
        let lengths = [(); WAITS].map(|()| random.u32(1_000..=20_000));

        let (cpu_start, round_start) = (process_cpu_time(), Instant::now());
        for micros in lengths {
            let start = Instant::now();
            rig.launch_busy(&rig.stream, micros).await?;
            lateness.ours.push(late(start, micros));
        }
        time.ours.push(millis(round_start.elapsed()));
        cpu.ours.push(millis(process_cpu_time() - cpu_start));

        let raw = rig.raw.enter();
        let (cpu_start, round_start) = (process_cpu_time(), Instant::now());
        for micros in lengths {
            let start = Instant::now();
            raw.launch(&rig.raw.busy, rig.raw_sequence.next_with(micros));
            raw.synchronize();
            lateness.baseline.push(late(start, micros));
        }
        time.baseline.push(millis(round_start.elapsed()));
        cpu.baseline.push(millis(process_cpu_time() - cpu_start));
    }
    Ok(vec![
        cpu.sums("long_wait_cpu", "ms"),
        time.sums("long_wait_delay", "ms"),
        lateness.percentiles("long_wait_lateness_p99", "us", 99),
    ])
}

/// Of all threads, in user and kernel mode.
pub fn process_cpu_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a local.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
