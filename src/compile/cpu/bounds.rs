//! Finds each kernel's `__launch_bounds__` with clang++, which cannot copy the attribute as
//! `entry.h` does with g++. The prelude makes it an annotation, and those show only in LLVM's IR.

use std::collections::HashMap;

/// These follow the flags of the first pass.
pub(super) const FLAGS: &[&str] = &["-S", "-emit-llvm"];

/// The annotation's name, as a constant of the IR.
const NAME: &str = r#"c"__async_hip_bounds\00""#;

/// The most threads in a block, by the kernel's symbol.
pub(super) fn in_ir(ir: &str) -> HashMap<String, u32> {
    let constants: HashMap<_, _> = (ir.lines())
        .filter_map(|line| line.strip_prefix('@')?.split_once(" = "))
        .collect();
    let annotations = constants.get("llvm.global.annotations").unwrap_or(&"");
    let names = annotations.split('@').skip(1);
    let names = Vec::from_iter(names.filter_map(|rest| rest.split([' ', ',']).next()));
    // A row names the function, the annotation, the file and the arguments.
    let bound = |row: &[&str]| {
        constants.get(row[1]).filter(|name| name.contains(NAME))?;
        let (_, argument) = constants.get(row[3])?.rsplit_once("i32 ")?;
        let threads = argument.split(' ').next()?.parse().ok()?;
        Some((unquoted(row[0])?, threads))
    };
    names.windows(4).filter_map(bound).collect()
}

/// A name that is not plain has quotes, and `\` with two hex digits for each odd byte.
fn unquoted(name: &str) -> Option<String> {
    let mut parts = name.trim_matches('"').split('\\');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}
