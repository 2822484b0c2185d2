//! Finds the tasks that cannot be chained, that is, run one after another in one block.
//!
//! In a chain, a thread that has returned does not exit, and memory changes from task to task.
//! `tasks/barriers.h` makes up for that in `__syncthreads`. But a warp instruction would wait for
//! the thread, and the read-only cache would keep old data. The PTX shows both, also where they
//! come from inline assembly or a vendor's header. On AMD only assembly can go wrong.

use std::collections::{HashMap, HashSet};

use crate::compile::TranslationUnit;
use crate::compile::headers::portable::CHAIN_PREFIX;

/// It has the same length as [`CHAIN_PREFIX`]. The host never launches an entry of this name.
const WITHDRAWN_PREFIX: &str = "__async_hip_alone_";
/// Ends the lines of `tasks/barriers.h`, which are safe.
const OWN_BARRIER: &str = "// async_hip barrier";

/// The option that withdraws all of a source's chains on AMD, if it waits or exits in assembly.
pub(super) fn option_for_amd(unit: &TranslationUnit) -> Option<&'static str> {
    let is_unfit = ["s_barrier", "s_endpgm"]
        .iter()
        .any(|word| unit.has_in_a_string(word));
    is_unfit.then_some("-D__ASYNC_HIP_NO_CHAINS")
}

/// The symbols of those tasks' chain entries.
pub(super) struct UnfitChains<'a>(Vec<&'a str>);

impl<'a> UnfitChains<'a> {
    pub(super) fn find(ptx: &'a str) -> Self {
        Self(unfit_entries(ptx))
    }

    pub(super) fn withdraw_from_ptx(&self, ptx: &str) -> String {
        let rename = |ptx: String, symbol: &&str| ptx.replace(symbol, &withdrawn(symbol));
        self.0.iter().fold(ptx.to_owned(), rename)
    }

    pub(super) fn withdraw_from_cubin(&self, cubin: &mut [u8]) {
        for symbol in &self.0 {
            for place in Vec::from_iter(memchr::memmem::find_iter(cubin, symbol)) {
                cubin[place..place + symbol.len()].copy_from_slice(withdrawn(symbol).as_bytes());
            }
        }
    }
}

fn withdrawn(symbol: &str) -> String {
    symbol.replacen(CHAIN_PREFIX, WITHDRAWN_PREFIX, 1)
}

fn unfit_entries(ptx: &str) -> Vec<&str> {
    if !ptx.contains(CHAIN_PREFIX) {
        return Vec::new();
    }
    let functions = words_by_function(ptx);
    let is_unfit = |entry: &&str| {
        let (mut seen, mut unread) = (HashSet::from([*entry]), vec![*entry]);
        while let Some(function) = unread.pop() {
            for &word in &functions[function] {
                if functions.contains_key(word) {
                    unread.extend(seen.insert(word).then_some(word));
                } else if needs_own_launch(word) {
                    return true;
                }
            }
        }
        false
    };
    let names = functions.keys().copied();
    Vec::from_iter(
        names
            .filter(|name| name.contains(CHAIN_PREFIX))
            .filter(is_unfit),
    )
}

/// The opcodes and operands of each function, without the safe barriers.
fn words_by_function(ptx: &str) -> HashMap<&str, HashSet<&str>> {
    let (mut functions, mut current) = (HashMap::<_, HashSet<_>>::new(), "");
    for line in ptx.lines().filter(|line| !line.ends_with(OWN_BARRIER)) {
        let code = line.split("//").next().unwrap_or(line);
        current = function_begun_by(code).unwrap_or(current);
        functions.entry(current).or_default().extend(words(code));
    }
    functions
}

fn function_begun_by(line: &str) -> Option<&str> {
    let (_, rest) = (line.split_once(".entry ")).or_else(|| line.split_once(".func "))?;
    // A function's result comes before its name, in parentheses.
    let result = rest.trim_start().strip_prefix('(');
    let rest = result
        .and_then(|result| result.split_once(')'))
        .map_or(rest, |(_, name)| name);
    words(rest).next()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && !"_$%.:".contains(c);
    text.split(is_separator).filter(|word| !word.is_empty())
}

fn needs_own_launch(word: &str) -> bool {
    let mut parts = word.split('.');
    let waits_or_exits = ["bar", "barrier", "mbarrier", "exit"];
    let reads_through_cache = ["ldu", "tex", "tld4"];
    let opcode = parts.next().unwrap_or(word);
    waits_or_exits.contains(&opcode)
        || reads_through_cache.contains(&opcode)
        // Nothing tells where an indirect call leads.
        || parts.any(|part| ["sync", "nc", "callprototype", "calltargets"].contains(&part))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_withdrawn(entry: &str, helper: &str) -> bool {
        let ptx = format!(
            ".func  (.param .b32 func_retval0) helper(\n)\n{{\n{helper}\n}}\n\
             .visible .entry _Z19__async_hip_chain_av(\n)\n{{\n{entry}\n}}\n\
             .visible .entry kernel()\n{{\nbar.sync 0;\n}}\n"
        );
        let image = UnfitChains::find(&ptx).withdraw_from_ptx(&ptx);
        let has_changed = image != ptx;
        assert!(!has_changed || image == ptx.replace("_chain_", "_alone_"));
        has_changed
    }

    #[test]
    fn an_instruction_counts_in_the_entry_and_in_what_it_calls() {
        for instruction in [
            "shfl.sync.down.b32 %r1|%p1, %r2, 1, 31, -1;",
            "@%p1 bar.warp.sync -1;",
            "{ mov.u32 %r1, 0; barrier.sync 0; }",
            "ld.global.nc.L1::evict_last.u32 %r1, [%rd1];",
            "exit;",
            "prototype_0 : .callprototype ()_ ();",
        ] {
            assert!(is_withdrawn(instruction, ""), "{instruction}");
            assert!(is_withdrawn(
                "call.uni (retval0),\nhelper,\n();",
                instruction
            ));
            assert!(!is_withdrawn("ret;", instruction));
        }
    }

    #[test]
    fn plain_code_comments_and_the_chains_own_barrier_do_not_count() {
        let own = "bar.sync 0; // async_hip barrier";
        for code in ["ld.global.u32 %r1, [%rd1]; // bar.sync", own] {
            assert!(!is_withdrawn(code, ""), "{code}");
        }
        assert!(!is_withdrawn("call.uni helper;", "call.uni helper;"));
    }
}
