//! Finds the constants that NVRTC leaves behind as variables.
//!
//! NVRTC folds `constexpr int TILE = 16;` into the code, but also emits it exactly as it does a
//! `__device__ int`. Taken for one, it would keep the module's launches from running side by side.

use std::collections::{HashMap, HashSet};

use crate::compile::image::is_source_variable;

/// The variables in `ptx` that nothing refers to, and that no kernel can therefore change.
pub(super) fn unreferenced(ptx: &str) -> HashSet<&str> {
    let declared = ptx.lines().filter_map(|line| declared_by(line, ".global "));
    let mut mentions: HashMap<&str, usize> = declared
        .filter(|name| is_source_variable(name))
        .map(|name| (name, 0))
        .collect();
    for word in ptx.split(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '$'))) {
        if let Some(count) = mentions.get_mut(word) {
            *count += 1;
        }
    }
    mentions.retain(|_, count| *count == 1);
    mentions.into_keys().collect()
}

/// The variables with external linkage, which constants lack. Only relocatable PTX marks them.
pub(super) fn external(relocatable_ptx: &str) -> HashSet<&str> {
    let lines = relocatable_ptx.lines();
    lines
        .filter_map(|line| declared_by(line, ".visible .global "))
        .collect()
}

/// `ptx` without the declarations of `constants`.
pub(super) fn remove(ptx: &str, constants: &[&str]) -> String {
    let is_constant =
        |line| declared_by(line, ".global ").is_some_and(|name| constants.contains(&name));
    ptx.split_inclusive('\n')
        .filter(|line| !is_constant(line))
        .collect()
}

/// The name in a line such as `.global .align 4 .b8 table[8] = {1, 2};`.
fn declared_by<'a>(line: &'a str, directives: &str) -> Option<&'a str> {
    let declaration = line
        .strip_prefix(directives)?
        .trim_end()
        .strip_suffix(';')?;
    declaration
        .split(['[', '='])
        .next()?
        .split_whitespace()
        .last()
}
