//! Where the vendors' runtimes depart from what their interfaces promise, by backend and version.
//!
//! Other code asks whether a quirk is in force, and never for a version. Some rows are only for the
//! report: either there is no remedy, or the remedy is always applied.

use std::env;
use std::ops::RangeInclusive;

use super::Backend;
use crate::sys::library::Release;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quirk {
    ExitUsesThreadState,
    UnreliablePools,
    FreesWaitForKernels,
    GraphsSkipWaits,
    WrongFillNodes,
    GraphUpdatesLeak,
    FaultsAbort,
    CopiesOutliveFaults,
    PrioritiesIgnored,
    NewStreamsWaitForKernels,
    PrintsOnlyWhenAwaited,
    LaunchesBlock,
}

const FIRST: Release = (0, 0);
const LAST: Release = (u32::MAX, u32::MAX);

enum When {
    /// The releases that get the remedy. Where it is cheap, that includes releases that are not
    /// known to need it.
    Releases(Backend, RangeInclusive<Release>),
    /// One of the backend's environment variables has a value other than empty or zero.
    Variables(&'static [(Backend, &'static str)]),
}

pub(crate) struct Entry {
    pub quirk: Quirk,
    when: When,
    pub behaviour: &'static str,
    pub remedy: &'static str,
    pub source: &'static str,
}

static TABLE: &[Entry] = &[
    Entry {
        quirk: Quirk::ExitUsesThreadState,
        when: When::Releases(Backend::Hip, FIRST..=LAST),
        behaviour: "on 6.3 and 6.4, its exit handler frees the exiting thread's object a second time",
        remedy: "the exiting thread's copy of its thread-locals is reset first",
        source: "~RuntimeTearDown in 6.3.3, seen with gdb; 6.0.2, 6.1.0 and 7.2.4 do not crash",
    },
    Entry {
        quirk: Quirk::UnreliablePools,
        when: When::Releases(Backend::Hip, FIRST..=LAST),
        behaviour: "stream-ordered pools are absent up to 6.1, and lose data or crash on 7",
        remedy: "memory comes from hipMalloc, and is cached",
        source: "ROCm/rocm-systems#10943 and #11642; JuliaGPU/AMDGPU.jl#901",
    },
    Entry {
        quirk: Quirk::FreesWaitForKernels,
        when: When::Releases(Backend::Hip, FIRST..=LAST),
        behaviour: "hipFree waits for every running kernel",
        remedy: "caches are trimmed only while the device is idle, and a free that an allocation needs has a thread of its own",
        source: "ihipFree in clr's hipamd/src/hip_memory.cpp",
    },
    Entry {
        quirk: Quirk::GraphsSkipWaits,
        when: When::Releases(Backend::Hip, FIRST..=LAST),
        behaviour: "a graph's node can start before its predecessor has ended",
        remedy: "a graph runs its steps one after another",
        source: "Graph::RunOneNode in clr's hipamd/src/hip_graph_internal.cpp",
    },
    Entry {
        quirk: Quirk::WrongFillNodes,
        when: When::Releases(Backend::Hip, FIRST..=LAST),
        behaviour: "a graph's memset node can write the wrong bytes",
        remedy: "fills stay out of the driver's graphs",
        source: "pytorch/pytorch#197377",
    },
    Entry {
        quirk: Quirk::GraphUpdatesLeak,
        when: When::Releases(Backend::Hip, FIRST..=LAST),
        behaviour: "each change to a graph's node leaks device memory until the graph is destroyed",
        remedy: "graphs are built anew after a bounded number of changes",
        source: "ROCm/rocm-systems#10713",
    },
    Entry {
        quirk: Quirk::FaultsAbort,
        when: When::Releases(Backend::Hip, FIRST..=(6, 4)),
        behaviour: "a device fault aborts the process",
        remedy: "none",
        source: "callbackQueue in clr's rocclr/device/rocm",
    },
    Entry {
        quirk: Quirk::CopiesOutliveFaults,
        when: When::Releases(Backend::Hip, FIRST..=LAST),
        behaviour: "a device fault does not stop copies that are in flight",
        remedy: "their pinned memory is never used again",
        source: "HIP_RETURN in clr's hipamd/src/hip_internal.hpp",
    },
    Entry {
        quirk: Quirk::PrioritiesIgnored,
        when: When::Releases(Backend::Hip, (7, 0)..=LAST),
        behaviour: "releases from July 2026 on ignore streams' priorities",
        remedy: "none",
        source: "ROCm/rocm-systems#8485",
    },
    Entry {
        quirk: Quirk::NewStreamsWaitForKernels,
        when: When::Releases(Backend::Cuda, FIRST..=LAST),
        behaviour: "about every 32nd new stream waits for every running kernel",
        remedy: "streams are leased from a pool",
        source: "measured with driver 580",
    },
    Entry {
        quirk: Quirk::PrintsOnlyWhenAwaited,
        when: When::Releases(Backend::Cuda, FIRST..=LAST),
        behaviour: "a kernel's printf is fetched by a call that waits, and never by a query",
        remedy: "while such a kernel is loaded, only the library's threads call the driver, and they synchronize each finished event",
        source: "measured with driver 580",
    },
    Entry {
        quirk: Quirk::LaunchesBlock,
        when: When::Variables(&[
            (Backend::Cuda, "CUDA_LAUNCH_BLOCKING"),
            (Backend::Hip, "HIP_LAUNCH_BLOCKING"),
            (Backend::Hip, "AMD_SERIALIZE_KERNEL"),
            (Backend::Hip, "AMD_SERIALIZE_COPY"),
        ]),
        behaviour: "a debugging variable makes each launch or copy wait for the device",
        remedy: "only the library's threads call the driver",
        source: "CUDA's programming guide; clr's rocclr/utils/flags.hpp",
    },
];

/// The quirks that are in force for one runtime.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Quirks(u32);

impl Quirks {
    /// A runtime whose release is unknown gets all the quirks of its backend.
    pub(crate) fn of(backend: Backend, release: Option<Release>) -> Self {
        let is_set = |name| env::var_os(name).is_some_and(|it| !it.is_empty() && it != "0");
        let applies = |entry: &&Entry| match &entry.when {
            When::Releases(its, releases) => {
                *its == backend && release.is_none_or(|it| releases.contains(&it))
            }
            When::Variables(all) => all
                .iter()
                .any(|&(its, name)| its == backend && is_set(name)),
        };
        let entries = TABLE.iter().filter(applies);
        entries.fold(Self::default(), |all, entry| all.with(entry.quirk))
    }

    pub(crate) fn with(self, quirk: Quirk) -> Self {
        Self(self.0 | 1 << quirk as u32)
    }

    #[inline]
    pub(crate) fn has(self, quirk: Quirk) -> bool {
        self == self.with(quirk)
    }

    /// The behaviour, the remedy and the source of each.
    pub(crate) fn describe(self) -> impl Iterator<Item = [&'static str; 3]> {
        let entries = TABLE.iter().filter(move |entry| self.has(entry.quirk));
        entries.map(|entry| [entry.behaviour, entry.remedy, entry.source])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quirk_holds_for_its_backend_and_releases_only() {
        let aborts = |backend, release| Quirks::of(backend, release).has(Quirk::FaultsAbort);
        assert!(aborts(Backend::Hip, Some((6, 4))));
        assert!(aborts(Backend::Hip, None));
        assert!(!aborts(Backend::Hip, Some((7, 0))));
        assert!(!aborts(Backend::Cuda, Some((6, 4))));
        assert_eq!(Quirks::of(Backend::Cpu, None), Quirks::default());
    }
}
