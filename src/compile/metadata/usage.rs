//! A module's variables, and which of them each kernel can reach.
//!
//! A compiler's intermediate code shows this better than its final output does. So a module that
//! this library compiles ends with the list, as MessagePack in a [`trailer`]. Such modules are
//! shipped, so a new layout needs a new [`MAGIC`].

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use super::{References, trailer};
use crate::error::{Error, Result};

const MAGIC: &[u8; 12] = b"AHIP-USAGE-1";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Usage {
    /// All that kernels or the host can change, function-local statics included.
    pub variables: Vec<Variable>,
    /// By a kernel's symbol, the positions in `variables` that it reaches through calls and initial
    /// values, in order. A kernel that is missing may reach all.
    pub kernels: BTreeMap<String, Vec<usize>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Variable {
    pub symbol: String,
    /// Whether any kernel may change it.
    pub is_writable: bool,
    /// Whether a kernel may leave the address of another variable in it.
    pub may_hold_address: bool,
}

impl Usage {
    /// Part of a compiler's identity. Raise it when a compilation would give a different list.
    pub(crate) const REVISION: &str = "usage 2";

    /// Each variable and each kernel comes with its place in `references`.
    pub(crate) fn new<'a, K: Copy + Eq + Hash>(
        variables: Vec<(K, Variable)>,
        kernels: impl IntoIterator<Item = (K, &'a str)>,
        references: &References<K>,
    ) -> Self {
        let mut positions: HashMap<K, Vec<usize>> = HashMap::new();
        for (position, (key, _)) in variables.iter().enumerate() {
            positions.entry(*key).or_default().push(position);
        }
        let reach = |(key, symbol): (K, &str)| {
            let reached = references.reachable([key]).into_iter();
            let reached = reached.filter_map(|key| positions.get(&key)).flatten();
            let mut reached = Vec::from_iter(reached.copied());
            reached.sort_unstable();
            (symbol.to_owned(), reached)
        };
        Self {
            kernels: kernels.into_iter().map(reach).collect(),
            variables: Vec::from_iter(variables.into_iter().map(|(_, variable)| variable)),
        }
    }

    /// Takes over what `better` knows, which describes an earlier form of the same code. It is not
    /// trusted unless it has all of these variables.
    pub(crate) fn refine(&mut self, better: &Self) {
        let positions = better.variables.iter().enumerate();
        let positions: HashMap<_, _> = positions.map(|(at, v)| (stem(&v.symbol), at)).collect();
        let found = (self.variables.iter()).map(|own| positions.get(stem(&own.symbol)).copied());
        let Some(found) = found.collect::<Option<Vec<usize>>>() else {
            return;
        };
        for (own, &at) in self.variables.iter_mut().zip(&found) {
            own.is_writable &= better.variables[at].is_writable;
            own.may_hold_address = better.variables[at].may_hold_address;
        }
        for (kernel, reached) in &better.kernels {
            let own = (0..found.len()).filter(|&own| reached.binary_search(&found[own]).is_ok());
            self.kernels.insert(kernel.clone(), own.collect());
        }
    }

    pub(crate) fn attach_to(&self, image: &mut Vec<u8>) {
        let list = rmp_serde::to_vec(self).expect("names and numbers can be encoded");
        trailer::append(image, &list, MAGIC);
    }

    /// The compiler's own image, and the list if one was attached to it.
    pub(crate) fn detach(bytes: &[u8]) -> Result<(&[u8], Option<Self>)> {
        let Some(rest) = bytes.strip_suffix(MAGIC) else {
            return Ok((bytes, None));
        };
        let damaged = || Error::invalid_module("its list of variables is damaged");
        let (image, usage) = Self::split(rest).ok_or_else(damaged)?;
        Ok((image, Some(usage)))
    }

    fn split(bytes: &[u8]) -> Option<(&[u8], Self)> {
        let (image, list) = trailer::split(bytes)?;
        let usage: Self = rmp_serde::from_slice(list).ok()?;
        let is_valid = |reached: &Vec<usize>| {
            reached.is_sorted() && reached.last().is_none_or(|&at| at < usage.variables.len())
        };
        let are_valid = usage.kernels.values().all(is_valid);
        are_valid.then_some((image, usage))
    }
}

/// A symbol without the suffix that an optimiser gives to the parts and copies of what it names.
pub(crate) fn stem(symbol: &str) -> &str {
    match symbol.split_once('.') {
        Some((stem, _)) if !stem.is_empty() => stem,
        _ => symbol,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usage(variables: &[(&str, bool)], reached: Option<&[usize]>) -> Usage {
        let variable = |&(symbol, is_writable): &(&str, bool)| Variable {
            symbol: symbol.to_owned(),
            is_writable,
            may_hold_address: false,
        };
        Usage {
            variables: variables.iter().map(variable).collect(),
            kernels: BTreeMap::from_iter(reached.map(|reached| ("k".into(), reached.to_vec()))),
        }
    }

    #[test]
    fn a_better_list_counts_only_if_it_has_every_variable() {
        let better = usage(&[("gone", true), ("b", false), ("a", true)], Some(&[0, 2]));
        let mut split = usage(&[("a.0", true), ("a.1", true), ("b", true)], None);
        split.refine(&better);
        let variables = [("a.0", true), ("a.1", true), ("b", false)];
        assert_eq!(split, usage(&variables, Some(&[0, 1])));

        let other = usage(&[("b", true), ("c", true)], None);
        let mut refined = other.clone();
        refined.refine(&better);
        assert_eq!(refined, other);
    }

    #[test]
    fn a_damaged_list_is_an_error() {
        let (list, mut bytes) = (usage(&[("a", true)], Some(&[0])), b"image".to_vec());
        list.attach_to(&mut bytes);
        assert_eq!(Usage::detach(&bytes).unwrap(), (&b"image"[..], Some(list)));
        for at in b"image".len()..bytes.len() - MAGIC.len() {
            let mut damaged = bytes.clone();
            damaged[at] ^= 0x80;
            assert!(Usage::detach(&damaged).is_err());
        }
        usage(&[("a", true)], Some(&[1])).attach_to(&mut bytes);
        assert!(Usage::detach(&bytes).is_err());
    }
}
