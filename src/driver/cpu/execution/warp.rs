//! What the lanes of one warp are waiting for, and which of them may go on together.

use std::iter;

pub(super) const WARP_SIZE: usize = 32;

/// How many rounds of sleep an operation without a mask waits for sleepers to join it. They may be
/// spinning on a lock that one of its lanes holds.
const PATIENCE: u32 = 64;

/// A lane's part in a shuffle, a vote or the like.
#[derive(Clone, Copy, Default)]
pub(super) struct Request {
    /// The lanes to wait for or, in an operation without a mask, those to read from.
    pub mask: u32,
    /// Where an operation without a mask is in the source. Zero for one with a mask.
    pub line: u32,
    pub offer: u64,
}

/// The sets of lanes are masks. A lane that is in none of them has returned.
#[derive(Default)]
pub(super) struct Warp {
    pub at_barrier: u32,
    pub asleep: u32,
    requesting: u32,
    rounds_held_back: u32,
    requests: [Request; WARP_SIZE],
}

/// The lanes in a mask, from the lowest.
pub(super) fn lanes_in(mut mask: u32) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

impl Warp {
    pub(super) fn add_request(&mut self, lane: usize, request: Request) {
        self.requesting |= 1 << lane;
        self.requests[lane] = request;
    }

    /// Takes out lanes whose operation can complete, and returns them with their offers.
    pub(super) fn take_group(&mut self) -> Option<(u32, [u64; WARP_SIZE])> {
        if self.requesting == 0 {
            return None;
        }
        self.rounds_held_back = self.rounds_held_back.saturating_add(1);
        let group = self.masked_group().or_else(|| self.unmasked_group())?;
        self.rounds_held_back = 0;
        self.requesting &= !group;
        let mut offers = [0; WARP_SIZE];
        lanes_in(group).for_each(|lane| offers[lane] = self.requests[lane].offer);
        Some((group, offers))
    }

    /// Says what is wrong if a lane still waits here, once no lane of the block can move.
    pub(super) fn deadlock(&self) -> Option<String> {
        let lane = lanes_in(self.requesting).next()?;
        let mask = self.requests[lane].mask;
        let absent = lanes_in(mask & self.live() & !self.companions(lane)).next()?;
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
        self.at_barrier | self.asleep | self.requesting
    }

    /// The lanes that are in the same operation as `lane`.
    fn companions(&self, lane: usize) -> u32 {
        let own = self.requests[lane];
        lanes_in(self.requesting)
            .filter(|&other| {
                let other = self.requests[other];
                other.line == own.line && (own.line != 0 || other.mask == own.mask)
            })
            .fold(0, |group, other| group | 1 << other)
    }

    /// Each operation's lanes, with the request of the first.
    fn groups(&self) -> impl Iterator<Item = (u32, Request)> {
        let mut rest = self.requesting;
        iter::from_fn(move || {
            let first = lanes_in(rest).next()?;
            let group = self.companions(first);
            rest &= !group;
            Some((group, self.requests[first]))
        })
    }

    fn masked_group(&self) -> Option<u32> {
        self.groups()
            .find(|(group, first)| first.line == 0 && first.mask & self.live() & !group == 0)
            .map(|(group, _)| group)
    }

    /// A GPU's lanes come together again after a branch. Here the group that seems to be behind
    /// goes first, to catch up: one that reads from no lane elsewhere, on the earliest line.
    fn unmasked_group(&self) -> Option<u32> {
        if self.asleep != 0 && self.rounds_held_back <= PATIENCE {
            return None;
        }
        let reads_elsewhere = |group: u32| {
            lanes_in(group).any(|lane| self.requests[lane].mask & self.requesting & !group != 0)
        };
        self.groups()
            .filter(|(_, first)| first.line != 0)
            .min_by_key(|&(group, first)| (reads_elsewhere(group), first.line))
            .map(|(group, _)| group)
    }
}
