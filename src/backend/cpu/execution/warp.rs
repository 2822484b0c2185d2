//! What the lanes of one warp are waiting for, and which of them may go on together.
//!
//! An operation without a mask takes the lanes that are at the same position in the kernel, and
//! waits until no lane is behind that position. So lanes come together again after every branch,
//! loop and call, as early as they can.

use std::iter;

use crate::compile::cpu::abi::WarpOperation;

pub(super) const WARP_SIZE: usize = 32;

/// Lanes that are ahead wait for the lanes behind them. If those poll this many times instead of
/// catching up, we assume that they are waiting for the lanes ahead.
const MAX_POLLS: u32 = 4096;
/// A poll that has changed nothing counts as this many polls.
const IDLE_POLLS: u32 = 16;

/// A lane's part in a shuffle, a vote or the like.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub operation: WarpOperation,
    /// The lanes that a masked operation waits for.
    pub mask: u32,
    pub offer: u64,
}

/// Lanes that go on together.
pub(super) struct Group {
    pub lanes: u32,
    pub operation: WarpOperation,
    pub offers: [u64; WARP_SIZE],
}

/// The sets of lanes are masks. A lane that is in none of them has returned.
pub(super) struct Warp {
    pub at_barrier: u32,
    pub asleep: u32,
    masked: u32,
    /// The lanes that wait in an operation without a mask.
    converging: u32,
    /// Those of `converging` whose operation would not wait for the lanes behind on an NVIDIA GPU.
    independent: u32,
    /// How often lanes have polled while independent ones waited, since the warp last converged.
    polls: u32,
    /// The lanes that have been let past the lanes behind them in this round.
    overtakers: u32,
    requests: [Request; WARP_SIZE],
    /// The position of each lane that is converging or asleep. Empty in a kernel that is not
    /// traced.
    positions: [Vec<usize>; WARP_SIZE],
}

/// The lanes in a mask, from the lowest.
pub(super) fn lanes_in(mut mask: u32) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

fn select(lanes: u32, is_wanted: impl Fn(usize) -> bool) -> u32 {
    let wanted = lanes_in(lanes).filter(|&lane| is_wanted(lane));
    wanted.fold(0, |mask, lane| mask | 1 << lane)
}

impl Warp {
    pub(super) fn new() -> Self {
        let request = Request {
            operation: WarpOperation::Masked,
            mask: 0,
            offer: 0,
        };
        Self {
            at_barrier: 0,
            asleep: 0,
            masked: 0,
            converging: 0,
            independent: 0,
            polls: 0,
            overtakers: 0,
            requests: [request; WARP_SIZE],
            positions: Default::default(),
        }
    }

    #[inline]
    pub(super) fn add_request(&mut self, lane: usize, request: Request, position: &[usize]) {
        self.requests[lane] = request;
        if request.operation == WarpOperation::Masked {
            self.masked |= 1 << lane;
        } else {
            self.converging |= 1 << lane;
            self.independent |= u32::from(request.operation != WarpOperation::Exchange) << lane;
            position.clone_into(&mut self.positions[lane]);
        }
    }

    pub(super) fn add_sleeper(&mut self, lane: usize, is_idle: bool, position: &[usize]) {
        self.asleep |= 1 << lane;
        position.clone_into(&mut self.positions[lane]);
        if self.independent != 0 {
            self.polls = (self.polls).saturating_add(if is_idle { IDLE_POLLS } else { 1 });
        }
    }

    /// Takes out lanes whose operation can complete.
    pub(super) fn take_group(&mut self) -> Option<Group> {
        if self.masked | self.converging == 0 {
            if self.asleep == 0 {
                self.polls = 0;
            }
            return None;
        }
        let lanes = (self.masked_group())
            .or_else(|| self.overtaking_group())
            .or_else(|| self.hindmost_group())?;
        self.masked &= !lanes;
        self.converging &= !lanes;
        self.independent &= !lanes;

        let operation = self.requests[lanes.trailing_zeros() as usize].operation;
        if self.masked | self.converging | self.asleep == 0 {
            self.polls = 0;
        } else if operation == WarpOperation::VolatileRead && self.independent != 0 {
            self.polls = self.polls.saturating_add(1);
        }
        let mut offers = [0; WARP_SIZE];
        lanes_in(lanes).for_each(|lane| offers[lane] = self.requests[lane].offer);
        Some(Group {
            lanes,
            operation,
            offers,
        })
    }

    /// Says what is wrong if a lane still waits here, once no lane of the block can move.
    pub(super) fn deadlock(&self) -> Option<String> {
        let lane = lanes_in(self.masked).next()?;
        let mask = self.requests[lane].mask;
        let absent = lanes_in(mask & self.live() & !self.with_mask(mask)).next()?;
        let elsewhere = if self.at_barrier >> absent & 1 == 1 {
            "at __syncthreads".to_owned()
        } else {
            format!("with the mask {:#010x}", self.requests[absent].mask)
        };
        Some(format!(
            "lane {lane} waits with the mask {mask:#010x} for lane {absent}, which waits {elsewhere}"
        ))
    }

    fn live(&self) -> u32 {
        self.at_barrier | self.asleep | self.masked | self.converging
    }

    fn with_mask(&self, mask: u32) -> u32 {
        select(self.masked, |lane| self.requests[lane].mask == mask)
    }

    fn converged_with(&self, lane: usize) -> u32 {
        select(self.converging, |other| {
            self.positions[other] == self.positions[lane]
        })
    }

    fn masked_group(&self) -> Option<u32> {
        let mut rest = self.masked;
        loop {
            let mask = self.requests[lanes_in(rest).next()?].mask;
            let group = self.with_mask(mask);
            if mask & self.live() & !group == 0 {
                return Some(group);
            }
            rest &= !group;
        }
    }

    /// None if the lane that is furthest behind is asleep.
    fn hindmost_group(&self) -> Option<u32> {
        if self.converging == 0 {
            return None;
        }
        let lanes = lanes_in(self.converging | self.asleep);
        let lane = lanes.min_by_key(|&lane| &self.positions[lane])?;
        Some(self.converged_with(lane)).filter(|&group| group != 0)
    }

    /// After too many polls, each group runs once, since any of them may hold the lock that the
    /// others spin on. A vote or a shuffle still needs every lane, as on AMD's GPUs.
    fn overtaking_group(&mut self) -> Option<u32> {
        if self.polls < MAX_POLLS {
            return None;
        }
        let next = lanes_in(self.independent & !self.overtakers).next();
        let group = next.map(|lane| self.converged_with(lane));
        // The group that is furthest behind runs between rounds.
        self.overtakers = group.map_or(0, |group| self.overtakers | group);
        group
    }
}
