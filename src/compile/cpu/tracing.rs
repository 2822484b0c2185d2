//! Builds the kernels whose lanes must know their position: those that can reach a warp function
//! without a mask, or a volatile access.
//!
//! An optimiser copies, merges and moves calls, after which nothing tells which lanes a GPU would
//! have together. Without it, the code is in the order of the source, and each loop is the span of
//! the jumps back to one place. Sanitizers provide calls at the start of each function and basic
//! block, and before each access. Here the few that are needed are pointed at `position.h` and
//! `lockstep.h`, and the rest are deleted.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::assembly::{INDIRECT_CALLEE, Line, Symbols, is_local};

/// These follow the user's options, and override them.
pub(super) const FLAGS: &[&str] = &[
    "-D__ASYNC_HIP_TRACED__",
    "-O0",
    "-fno-omit-frame-pointer",
    "-mno-omit-leaf-frame-pointer",
    "-ffunction-sections",
    "-fsanitize=thread",
];
pub(super) const GCC_FLAGS: &[&str] = &[
    "-fsanitize-coverage=trace-pc",
    "--param=tsan-distinguish-volatile=1",
];
pub(super) const CLANG_FLAGS: &[&str] = &[
    "-fsanitize-coverage=bb,no-prune,trace-pc",
    "-fno-sanitize-thread-atomics",
    "-mllvm",
    "-tsan-distinguish-volatile",
    "-mllvm",
    "-tsan-instrument-memintrinsics=0",
];

/// Each warp function without a mask calls this.
pub(super) const CONVERGED: &str = "__async_hip_converged";
const ENTRY_HOOK: &str = "__tsan_func_entry";
const BLOCK_HOOK: &str = "__sanitizer_cov_trace_pc";

/// Which of a module's kernels are traced.
pub(super) enum Extent<'a> {
    None,
    /// The optimised build provides these symbols: the other kernels, and the globals.
    AllBut(HashSet<&'a str>),
    All,
}

pub(super) struct Traced<'a> {
    assembly: &'a str,
    /// The functions that can reach a warp operation without a mask, or a volatile access.
    converging: HashSet<&'a str>,
    pub extent: Extent<'a>,
}

impl<'a> Traced<'a> {
    /// `globals` are the variables in the module's table.
    pub(super) fn new(assembly: &'a str, globals: &'a [String]) -> Self {
        let symbols = Symbols::of(assembly);
        let reach = |roots: &[&'a str]| symbols.references.reachable(roots.iter().copied());
        let globals = Vec::from_iter(globals.iter().map(String::as_str));
        let is_entry =
            |name: &&str| name.starts_with("_ZN11__async_hip5Entry") && name.contains("9run_lanes");
        let entries = Vec::from_iter(symbols.functions.iter().copied().filter(is_entry));
        let used = reach(&[&entries[..], &globals].concat());

        let mut named = used.iter().flat_map(|name| symbols.addresses.direct(name));
        let has_function_pointers = named.any(|name| symbols.functions.contains(name));
        let is_warp_operation = |name: &&str| *name == CONVERGED || lockstep_hook(name).is_some();
        let mut converging = HashSet::from_iter(used.iter().copied().filter(is_warp_operation));
        if has_function_pointers && !converging.is_empty() {
            converging.insert(INDIRECT_CALLEE);
        }
        loop {
            let leads_to_one = |name: &&str| {
                !converging.contains(name)
                    && symbols
                        .references
                        .direct(name)
                        .any(|to| converging.contains(to))
            };
            let callers = Vec::from_iter(used.iter().copied().filter(leads_to_one));
            if callers.is_empty() {
                break;
            }
            converging.extend(callers);
        }

        let (traced, others): (Vec<_>, Vec<_>) =
            entries.iter().partition(|name| converging.contains(**name));
        // The optimiser may have changed the form of a variable that is not in the table.
        let share_a_static = || {
            let mut common = &reach(&traced) & &reach(&others);
            common.retain(|name| symbols.writable.contains(name) && !globals.contains(name));
            !common.is_empty()
        };
        let extent = if converging.is_empty() {
            Extent::None
        } else if others.is_empty() || has_function_pointers || share_a_static() {
            Extent::All
        } else {
            Extent::AllBut(others.iter().chain(&globals).copied().collect())
        };
        Self {
            assembly,
            converging,
            extent,
        }
    }

    /// The assembly with its hooks in place, and the table of loops.
    pub(super) fn finish(&self) -> String {
        let lines = Vec::from_iter(self.assembly.lines());
        let parsed = Vec::from_iter(lines.iter().map(|line| Line::parse(line)));
        let mut hooks = HashMap::new();
        let mut labels: HashMap<usize, String> = HashMap::new();
        let mut table = String::new();
        let mut first = 0;
        let ends_function = |line: &Line| matches!(line, Line::Directive { name: ".size", .. });
        for function in parsed.split_inclusive(ends_function) {
            let loops = self.loops_to_count(function);
            if !loops.is_empty() {
                let entry = function
                    .iter()
                    .position(|line| line.callee() == Some(ENTRY_HOOK));
                hooks.extend(entry.map(|at| (first + at, "__async_hip_enter_function")));
            }
            // An inner loop that ends with an outer one must end first.
            for (start, end) in loops.into_iter().rev() {
                let (start, end) = (first + start, first + end);
                hooks.insert(start, "__async_hip_count_turn");
                *labels.entry(start).or_default() += &format!(".Lloop{start}:\n");
                *labels.entry(end).or_default() += &format!("nop\n.Lloop{start}_end:\n");
                table += &format!(".quad .Lloop{start}, .Lloop{start}_end\n");
            }
            first += function.len();
        }

        let mut finished = String::with_capacity(self.assembly.len());
        for (at, (text, line)) in lines.iter().zip(parsed).enumerate() {
            match line.callee().filter(|callee| is_instrumentation(callee)) {
                Some(callee) => match hooks.get(&at).copied().or_else(|| lockstep_hook(callee)) {
                    Some(hook) => finished += &text.replace(callee, hook),
                    None => continue,
                },
                None => finished += text,
            }
            finished.push('\n');
            finished += labels.get(&at).map_or("", String::as_str);
        }
        finished
            + ".section .data.rel.ro,\"aw\"\n.p2align 3\n__async_hip_loops:\n"
            + &table
            + ".quad 0, 0\n"
    }

    /// For each loop that can reach such an operation, the lines of its first hook and of its last
    /// jump.
    fn loops_to_count(&self, function: &[Line]) -> Vec<(usize, usize)> {
        let mut labels = HashMap::new();
        let mut spans = BTreeMap::new();
        for (at, line) in function.iter().enumerate() {
            match *line {
                Line::Label(label) if is_local(label) => drop(labels.insert(label, at)),
                Line::Instruction { operands, .. } => {
                    let target = operands.rsplit([',', ' ']).next();
                    let top = target.and_then(|label| labels.get(label));
                    let start = top.and_then(|&top| next_block_hook(&function[..at], top));
                    spans.extend(start.map(|start| (start, at)));
                }
                _ => {}
            }
        }
        // `goto` can make two loops overlap. The earlier then takes in the later.
        let mut loops = Vec::from_iter(spans);
        for outer in (0..loops.len()).rev() {
            for inner in outer + 1..loops.len() {
                if loops[inner].0 < loops[outer].1 {
                    loops[outer].1 = loops[outer].1.max(loops[inner].1);
                }
            }
        }
        let can_meet = |line: &Line| {
            line.callee()
                .is_some_and(|name| self.converging.contains(name))
        };
        loops.retain(|&(start, end)| function[start..end].iter().any(can_meet));
        loops
    }
}

fn next_block_hook(lines: &[Line], from: usize) -> Option<usize> {
    (from..lines.len()).find(|&at| lines[at].callee() == Some(BLOCK_HOOK))
}

/// `lockstep.h` defines the atomic ones, which do the operation itself.
fn is_instrumentation(callee: &str) -> bool {
    callee == BLOCK_HOOK || (callee.starts_with("__tsan_") && !callee.starts_with("__tsan_atomic"))
}

fn lockstep_hook(callee: &str) -> Option<&'static str> {
    let access = callee.strip_prefix("__tsan_")?;
    let access = access.strip_prefix("unaligned_").unwrap_or(access);
    match access.trim_end_matches(char::is_numeric) {
        "volatile_read" => Some("__async_hip_volatile_read"),
        "volatile_write" => Some("__async_hip_volatile_write"),
        _ => None,
    }
}
