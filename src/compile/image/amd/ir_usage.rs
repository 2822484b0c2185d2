//! Finds the variables that kernels reach in the text of LLVM's intermediate code.
//!
//! Unlike a code object, it names each reference, and tells `__constant__` from `__device__`.

use std::collections::{BTreeMap, HashMap};

use crate::compile::metadata::{References, Usage, Variable, stem};

/// Stands for whichever function a call through a pointer leads to.
const CALLED_INDIRECTLY: &str = "";

/// `None` unless `ir` is such text.
pub(crate) fn usage(ir: &[u8]) -> Option<Usage> {
    let ir = str::from_utf8(ir).ok()?.strip_prefix("; ModuleID")?;
    let types: HashMap<_, _> = ir
        .lines()
        .filter_map(|l| l.split_once(" = type "))
        .collect();
    let mut references = References::new();
    let (mut variables, mut kernels) = (BTreeMap::new(), Vec::new());
    let (mut functions, mut addresses) = (Vec::new(), Vec::new());
    let mut function = None;
    for line in ir.lines() {
        let mut names = symbols(line);
        let user = if line.starts_with("define ") {
            let name = names.next()?.0;
            functions.push(name);
            kernels.extend(line.contains(" amdgpu_kernel ").then_some((name, name)));
            *function.insert(name)
        } else if line.starts_with('@') && !line.starts_with("@llvm.") {
            let name = names.next()?.0;
            if let Some(part) = variable(name, line, &types) {
                let whole = variables.entry(name).or_insert_with(|| part.clone());
                whole.is_writable |= part.is_writable;
                whole.may_hold_address |= part.may_hold_address;
            }
            name
        } else if let Some(name) = function.filter(|_| line.starts_with(' ')) {
            if calls_through_pointer(line) {
                references.add(name, CALLED_INDIRECTLY);
            }
            name
        } else {
            continue;
        };
        for (name, is_called) in names {
            references.add(user, name);
            addresses.extend((!is_called).then_some(name));
        }
    }
    functions.sort_unstable();
    for name in addresses {
        if functions.binary_search(&name).is_ok() && !kernels.contains(&(name, name)) {
            references.add(CALLED_INDIRECTLY, name);
        }
    }
    Some(Usage::new(Vec::from_iter(variables), kernels, &references))
}

/// The global names in a line, and whether each is called there.
fn symbols(line: &str) -> impl Iterator<Item = (&str, bool)> {
    line.split('@').skip(1).map(|rest| {
        let (name, after) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len())),
        };
        (stem(name), after.starts_with('('))
    })
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '.' | '-')
}

fn calls_through_pointer(line: &str) -> bool {
    let is_local_callee = |rest: &str| rest.trim_start_matches(is_in_name).starts_with('(');
    line.contains(" call ") && line.split('%').skip(1).any(is_local_callee)
}

/// Reads a line such as `@total = protected addrspace(1) global i32 7, align 4`.
fn variable(name: &str, line: &str, types: &HashMap<&str, &str>) -> Option<Variable> {
    let mut words = line.split(' ');
    let is_constant = words
        .by_ref()
        .find(|w| matches!(*w, "global" | "constant"))?
        == "constant";
    let (qualifiers, rest) = line.split_once(if is_constant {
        " constant "
    } else {
        " global "
    })?;
    let is_in_constant_memory = qualifiers.contains("addrspace(4)");
    Some(Variable {
        symbol: name.to_owned(),
        is_writable: !is_constant && !is_in_constant_memory,
        may_hold_address: has_pointer(rest, types, 0),
    })
}

/// Whether `text` names a pointer's type, or a structure's with one inside.
fn has_pointer(text: &str, types: &HashMap<&str, &str>, depth: usize) -> bool {
    const DEEPEST: usize = 8;
    let mut words = text.split(|c| !is_in_name(c) && c != '%');
    words.any(|word| match types.get(word) {
        // A union has the type of only one member.
        _ if word.starts_with("%union") => true,
        Some(fields) => depth == DEEPEST || has_pointer(fields, types, depth + 1),
        None => word == "ptr" || word.starts_with('%'),
    })
}
