//! Memory that the library does not track, in which CPU and GPU tasks check that those before them
//! have run.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use async_hip::{Child, DeviceSlice, In, Kernel, Out, Scope};

use crate::rig::{SOURCE, one};
use crate::support::Fixture;

const IN_TURN: u32 = 1;
const OUT_OF_TURN: u32 = 2;

/// The layout is in `scopes.hip`. It is never freed, since kernels may outlast their scope.
#[derive(Clone, Copy)]
pub struct Board {
    words: &'static [AtomicU32],
    width: usize,
}

impl Board {
    pub async fn new(device: &Fixture, tasks: usize) -> Self {
        let width = 2 + tasks;
        let mut memory = device.pinned::<u32>(tasks * width).await.unwrap();
        // SAFETY: the memory is leaked, and the host uses it only through this from now on.
        let words = unsafe { std::slice::from_raw_parts(memory.as_mut_ptr().cast(), memory.len()) };
        std::mem::forget(memory);
        Self { words, width }
    }

    fn row(&self, task: usize) -> &[AtomicU32] {
        &self.words[task * self.width..][..self.width]
    }

    /// Clears `task`'s mark, and says whose it must find.
    pub fn expect(&self, task: usize, earlier: impl IntoIterator<Item = usize>) {
        let (row, mut count) = (self.row(task), 0);
        for earlier in earlier {
            assert!(earlier < self.width - 2);
            row[2 + count].store(earlier as u32, SeqCst);
            count += 1;
        }
        row[0].store(0, SeqCst);
        row[1].store(count as u32, SeqCst);
    }

    pub fn visit(&self, task: usize) {
        let row = self.row(task);
        let earlier = &row[2..][..row[1].load(SeqCst) as usize];
        let has_run = |earlier: &AtomicU32| self.has_run(earlier.load(SeqCst) as usize);
        let is_in_turn = !self.has_run(task) && earlier.iter().all(has_run);
        row[0].store(if is_in_turn { IN_TURN } else { OUT_OF_TURN }, SeqCst);
    }

    pub fn has_run(&self, task: usize) -> bool {
        self.row(task)[0].load(SeqCst) != 0
    }

    /// Whether it ran too early, or twice.
    pub fn ran_out_of_turn(&self, task: usize) -> bool {
        self.row(task)[0].load(SeqCst) == OUT_OF_TURN
    }
}

type VisitUsing = (u64, u32, u32, In<[u32]>, Out<[u32]>);

/// Visits one board from one device.
pub struct Visitor {
    board: Board,
    plain: Kernel<(u64, u32, u32)>,
    using: Kernel<VisitUsing>,
}

impl Visitor {
    pub async fn new(device: &Fixture, board: Board) -> Self {
        let module = device.module(SOURCE).await;
        // SAFETY: the kernels stay private, and get only the board and one of its rows.
        let (plain, using) = unsafe { (module.kernel("visit"), module.kernel("visit_using")) };
        let (plain, using) = (plain.unwrap(), using.unwrap());
        Self {
            board,
            plain,
            using,
        }
    }

    pub fn visit<E>(&self, scope: &Scope<'_, E>, task: usize) -> Child<()> {
        scope.launch(&self.plain, one(), self.arguments(task))
    }

    pub fn visit_using<E>(
        &self,
        scope: &Scope<'_, E>,
        task: usize,
        (read, written): (&DeviceSlice<u32>, &mut DeviceSlice<u32>),
    ) -> Child<()> {
        let (board, width, task) = self.arguments(task);
        scope.launch(&self.using, one(), (board, width, task, read, written))
    }

    fn arguments(&self, task: usize) -> (u64, u32, u32) {
        let Board { words, width } = self.board;
        assert!(task < width - 2);
        (
            words.as_ptr().expose_provenance() as u64,
            width as u32,
            task as u32,
        )
    }
}
