//! Who takes part, and with which settings.

use async_hip::Backend;
use serde::{Deserialize, Serialize};

use super::workloads::Workload;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Way {
    Ours,
    CudaAsync { yields: bool },
    Cudarc,
    HostCallbacks,
}

pub struct Contender {
    pub name: &'static str,
    pub way: Way,
    pub variables: &'static [(&'static str, &'static str)],
    /// Settings that only trade speed for fairness have nothing to offer to a single task.
    only_many_tasks: bool,
}

pub const SPIN_BUDGET: &str = "CUDA_ASYNC_SPIN_BUDGET_US";
pub const HOST_SYNC: &str = "CUDA_ASYNC_HOST_SYNC";

const CUDA_ASYNC: Way = Way::CudaAsync { yields: false };

pub static OURS: Contender = Contender::new("async-hip", Way::Ours, &[]);

/// cuda-async's `block` mode is left out, being the same as `host callbacks`.
pub static PEERS: &[Contender] = &[
    Contender::new("cuda-async: spin 20 us", CUDA_ASYNC, &[(SPIN_BUDGET, "20")]),
    Contender::new("cuda-async: no spin", CUDA_ASYNC, &[(SPIN_BUDGET, "0")]),
    Contender::new("cuda-async: spin 5 us", CUDA_ASYNC, &[(SPIN_BUDGET, "5")]).only_many_tasks(),
    // A launch that ends within the spin never gives up its worker, unless its caller does.
    Contender::new(
        "cuda-async: spin 20 us, yield",
        Way::CudaAsync { yields: true },
        &[(SPIN_BUDGET, "20")],
    )
    .only_many_tasks(),
    // This needs a driver for CUDA 13.2.
    Contender::new(
        "cuda-async: spinning callbacks",
        CUDA_ASYNC,
        &[(SPIN_BUDGET, "0"), (HOST_SYNC, "spin")],
    ),
    Contender::new("cudarc + spawn_blocking", Way::Cudarc, &[]),
    Contender::new("host callbacks", Way::HostCallbacks, &[]),
];

impl Contender {
    const fn new(
        name: &'static str,
        way: Way,
        variables: &'static [(&'static str, &'static str)],
    ) -> Self {
        Self {
            name,
            way,
            variables,
            only_many_tasks: false,
        }
    }

    const fn only_many_tasks(mut self) -> Self {
        self.only_many_tasks = true;
        self
    }

    pub fn why_left_out(&self, backend: Backend) -> Option<&'static str> {
        match self.way {
            Way::CudaAsync { .. } | Way::Cudarc if backend != Backend::Cuda => {
                Some("cuda-async and cudarc are left out: they run only on NVIDIA's GPUs.")
            }
            Way::CudaAsync { .. } if !cfg!(feature = "cuda-async") => {
                Some("cuda-async is left out: it needs a toolkit, and so is in benches/peers.")
            }
            _ => None,
        }
    }

    /// In how many of a workload's rounds it takes part. The long workloads would take most of the
    /// benchmark's time, so only the library and its closest peer repeat those.
    pub fn rounds(&self, workload: Workload, rounds: usize) -> usize {
        if self.only_many_tasks && workload != Workload::ManyTasks {
            0
        } else if workload == Workload::RoundTrip
            || matches!(self.way, Way::Ours | Way::CudaAsync { yields: true })
        {
            rounds
        } else {
            1
        }
    }
}
