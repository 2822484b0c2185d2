//! Runs work. A busy [`stream`] has a thread, which shares the blocks of a [`grid`] with
//! [`helpers`]. Each [`block`] stays on one thread, where its lanes take turns on fibers.

mod block;
mod grid;
mod health;
mod helpers;
mod stack;
mod stream;
mod transfer;

pub(super) use grid::Launch;
pub(super) use health::Health;
pub(super) use helpers::Helpers;
pub(super) use stream::{Point, Stream, Work};
