//! The blueprint of a graph that runs its steps one after another.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Blueprint, Update};
use crate::backend::{GraphNode, OwnedStep, Step};
use crate::error::Result;
use crate::runtime::{KernelCode, Launch};

pub(crate) type ChainContents = Vec<OwnedStep>;

#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    pub step: Step<'a>,
    pub kernel: Option<&'a KernelCode>,
}

impl<'a> Link<'a> {
    #[inline]
    pub(crate) fn of(launch: &'a Launch) -> Self {
        let (step, kernel) = (launch.step(), Some(&*launch.kernel));
        Self { step, kernel }
    }

    /// For a copy or a fill.
    pub(crate) fn plain(step: Step<'a>) -> Self {
        Self { step, kernel: None }
    }
}

pub(crate) struct Chain<'a> {
    links: &'a [Link<'a>],
    key: u64,
    is_fixed: bool,
}

impl<'a> Chain<'a> {
    /// For graphs that serve any kernels. Changing a node's kernel or shape costs several times as
    /// much as changing its arguments, so the key is made of those. Shapes do not count for a single
    /// launch, or a few kernels would take up all the stock.
    #[inline]
    pub(super) fn of_launches(links: &'a [Link<'a>]) -> Self {
        if let [
            Link {
                step: Step::Launch { function, .. },
                ..
            },
        ] = links
        {
            let key = function.0 as u64;
            return Self {
                links,
                key,
                is_fixed: false,
            };
        }
        let mut hasher = DefaultHasher::new();
        for link in links {
            if let Step::Launch {
                function, geometry, ..
            } = link.step
            {
                let shape = geometry.grid[0] ^ geometry.block[0] << 20;
                (function.0 as u64 ^ u64::from(shape) << 32).hash(&mut hasher);
            }
        }
        let key = hasher.finish();
        Self {
            links,
            key,
            is_fixed: false,
        }
    }

    /// For graphs that are given new kernels each time.
    pub(super) fn of_any(links: &'a [Link<'a>]) -> Self {
        let (key, is_fixed) = (0, false);
        Self {
            links,
            key,
            is_fixed,
        }
    }

    /// For graphs that all have the same kernels. One that last had the same buffers needs the fewest
    /// updates, and the launches at the two ends are a good sample of those.
    pub(crate) fn of_run(links: &'a [Link<'a>]) -> Self {
        let mut arguments = links.iter().filter_map(|link| match link.step {
            Step::Launch { arguments, .. } => Some(arguments),
            _ => None,
        });
        let mut hasher = DefaultHasher::new();
        (arguments.next(), arguments.next_back()).hash(&mut hasher);
        let key = hasher.finish();
        Self {
            links,
            key,
            is_fixed: true,
        }
    }
}

impl Blueprint for Chain<'_> {
    type Contents = ChainContents;

    #[inline]
    fn key(&self) -> u64 {
        self.key
    }

    #[inline]
    fn kernels(&self) -> impl Iterator<Item = &KernelCode> {
        self.links.iter().filter_map(|link| link.kernel)
    }

    #[inline]
    fn is_in(&self, contents: &ChainContents) -> bool {
        (self.links.iter().zip(contents)).all(|(link, node)| link.step == node.as_step())
    }

    #[inline]
    fn update(
        &self,
        contents: &mut ChainContents,
        _: bool,
        mut set: impl FnMut(usize, Step<'_>) -> Result<()>,
    ) -> Update {
        for (index, (link, node)) in self.links.iter().zip(contents).enumerate() {
            if link.step == node.as_step() {
                continue;
            } else if set(index, link.step).is_err() {
                return Update::Refused;
            }
            node.replace(link.step);
        }
        Update::Done
    }

    fn contents(&self, _: Option<ChainContents>) -> ChainContents {
        (self.links.iter().map(|link| OwnedStep::new(link.step))).collect()
    }

    fn is_fixed_chain(&self) -> bool {
        self.is_fixed
    }

    fn with_nodes<R>(&self, _: &ChainContents, create: impl FnOnce(&[GraphNode<'_>]) -> R) -> R {
        GraphNode::with_chain(self.links.iter().map(|link| link.step), create)
    }
}
