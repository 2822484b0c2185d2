//! Finds the functions that work only on another vendor's device, by a test of their own.
//!
//! Such a helper has its code under the test, and elsewhere nothing or a trap. Its callers repeat the
//! test, and have the portable code under their own `#else`.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::condition::Context;
use super::file::File;
use super::group::Group;
use super::vendor_code::VendorCode;
use crate::compile::preprocess::conditionals::Branch;
use crate::compile::preprocess::macros::{Definition, leading_to};

/// The words that a stub has in place of real work.
const STUB_WORDS: [&str; 7] = [
    "__brkpt",
    "__builtin_trap",
    "__builtin_unreachable",
    "__trap",
    "assert",
    "printf",
    "static_assert",
];

/// For each function's name, the conditions under which it is only a stub.
pub(super) struct Helpers<'a>(HashMap<&'a [u8], BTreeSet<String>>);

impl<'a> Helpers<'a> {
    pub(super) fn find_in(
        files: &'a [File<'a>],
        macros: &[Definition<'a>],
        vendor_code: &VendorCode,
        context: &Context,
    ) -> Self {
        let excuses = leading_to(macros, &STUB_WORDS);
        let mut functions = Vec::new();
        for file in files {
            for function in file.functions() {
                let Some(name) = function.name else { continue };
                let own = file.groups_directly_in(&function.body).filter_map(|group| {
                    let has_some = |branch: &Branch| vendor_code.is_in(file, &branch.body);
                    let has_no_substitute = (group.iter())
                        .all(|branch| has_some(branch) || is_stub(file, branch, &excuses));
                    has_no_substitute.then(|| Group::new(file, group, context).prefers(has_some))?
                });
                functions.push((name, file, &function.body, BTreeSet::from_iter(own)));
            }
        }
        // A function that calls such a function counts as one too.
        let mut helpers = Self(HashMap::new());
        loop {
            let mut found: HashMap<&[u8], BTreeSet<String>> = HashMap::new();
            let mut complete = HashSet::new();
            for (name, file, body, own) in &functions {
                let called = helpers.called_at(file, file.unconditional_in((*body).clone()));
                let conditions = BTreeSet::from_iter(own.iter().map(String::as_str).chain(called));
                if conditions.is_empty() {
                    complete.insert(*name);
                }
                let conditions = conditions.into_iter().map(str::to_owned);
                found.entry(name).or_default().extend(conditions);
            }
            // A call may be to any function of that name.
            found.retain(|name, _| !complete.contains(name));
            if found == helpers.0 {
                return helpers;
            }
            helpers.0 = found;
        }
    }

    /// The conditions of the helpers that those tokens call.
    pub(super) fn called_at(
        &self,
        file: &File,
        places: impl Iterator<Item = usize>,
    ) -> BTreeSet<&str> {
        let all = &file.outline.tokens;
        let is_call = |&at: &usize| {
            file.is_code(at) && all.get(at + 1).is_some_and(|t| t.is("(") || t.is("<"))
        };
        let called = places
            .filter(is_call)
            .filter_map(|at| self.0.get(all[at].text));
        called.flatten().map(String::as_str).collect()
    }
}

/// Whether the branch only complains, marks parameters as used, or returns zero.
fn is_stub(file: &File, branch: &Branch, excuses: &HashSet<&[u8]>) -> bool {
    let code = branch.span.clone().filter(|&at| file.is_code(at));
    let words = Vec::from_iter(code.map(|at| file.outline.tokens[at].text));
    words
        .split(|word| *word == b";")
        .all(|statement| match statement {
            [] | [b"(", b"void", ..] | [b"return"] | [b"return", b"0" | b"false"] => true,
            [b"return", b"{", b"}"] => true,
            [first, ..] => excuses.contains(first) || first.ends_with(b"UNUSED"),
        })
}
