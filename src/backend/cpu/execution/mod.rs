//! Runs work. A busy [`stream`] has a thread, which shares the blocks of a [`grid`] with
//! [`helpers`]. Each [`block`] stays on one thread, where its lanes take turns on fibers.
//! They call the [`host`] to wait, for the whole block or for others in their [`warp`].

mod block;
mod grid;
mod health;
mod helpers;
mod host;
mod launch;
mod spinning;
mod stack;
mod stream;
mod transfer;
mod warp;

pub(super) use health::Health;
pub(super) use helpers::Helpers;
pub(super) use stream::{Point, Stream, Work};
