//! Ways in which a driver's quick calls turn slow. None of them may reach the executor.

use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::mpsc;
use std::time::Duration;

use async_hip::{Kernel, Shape};

use crate::child::{in_child, isolated, role};
use crate::rig::{Rig, block_on, in_time, run, tick};
use crate::support;

const SOURCE: &str = include_str!("../kernels/hazards_fast_paths.hip");

#[test]
fn a_variable_that_makes_launches_wait_blocks_no_executor() {
    let variables = [
        ("CUDA_LAUNCH_BLOCKING", "1"),
        ("HIP_LAUNCH_BLOCKING", "1"),
        ("AMD_SERIALIZE_KERNEL", "3"),
    ];
    let _exclusive = role().is_none().then(|| block_on(support::device()));
    block_on(in_child(&variables, async {
        let gpu = Rig::new(support::device().await).await;
        let stream = gpu.stream();
        for _ in 0..5 {
            let gate = gpu.gate(&stream).await;
            in_time(gate.reached()).await;
            gate.open().await;
            tick().await;
        }
        gpu.count_to(100).await;
    }));
}

/// Standard output is a pipe that is full until it is released, or the reader loses patience.
struct FullOutput {
    original: OwnedFd,
    release: mpsc::Sender<()>,
    reader: std::thread::JoinHandle<(bool, String)>,
}

impl FullOutput {
    fn new() -> Self {
        let (mut from, mut into) = std::io::pipe().unwrap();
        let original = std::io::stdout().as_fd().try_clone_to_owned().unwrap();
        // SAFETY: the descriptors are open, and null names every stream.
        unsafe {
            let room = libc::fcntl(into.as_raw_fd(), libc::F_GETPIPE_SZ);
            into.write_all(&vec![b' '; room as usize]).unwrap();
            libc::fflush(std::ptr::null_mut());
            libc::dup2(into.as_raw_fd(), libc::STDOUT_FILENO);
        }
        let (release, released) = mpsc::channel();
        let reader = std::thread::spawn(move || {
            let was_released = released.recv_timeout(Duration::from_secs(20)).is_ok();
            let mut text = String::new();
            from.read_to_string(&mut text).unwrap();
            (was_released, text)
        });
        Self {
            original,
            release,
            reader,
        }
    }

    /// Returns all that was printed.
    fn finish(self) -> String {
        // SAFETY: the descriptor is open, and null names every stream.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::dup2(self.original.as_raw_fd(), libc::STDOUT_FILENO);
        }
        let (was_released, text) = self.reader.join().unwrap();
        assert!(was_released, "the executor waited for the pipe");
        text
    }
}

#[test]
fn kernels_that_print_into_a_full_pipe_block_no_executor() {
    // Enough to overflow C's own buffer at the first launch.
    const THREADS: usize = 1024;
    const TURNS: u32 = 20;
    isolated(|| {
        run(async |gpu| {
            let (module, stream) = (gpu.module(SOURCE).await, gpu.stream());
            // SAFETY: it touches no memory.
            let print: Kernel<(u32,)> = unsafe { module.kernel("print_turn") }.unwrap();
            let output = FullOutput::new();
            let mut launches = Vec::new();
            for turn in 0..TURNS {
                let mut launch = stream.launch(&print, Shape::new(1, THREADS), (turn,));
                let patience = Duration::from_millis(10);
                match tokio::time::timeout(patience, &mut launch).await {
                    Ok(result) => result.unwrap(),
                    Err(_) => launches.push(launch),
                }
            }
            // It fails if the reader has given up.
            let _ = output.release.send(());
            futures::future::try_join_all(launches).await.unwrap();
            let lines = output.finish().matches("kernel ").count();
            assert_eq!(lines, THREADS * TURNS as usize);
        });
    });
}
