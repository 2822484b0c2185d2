//! Names the cause when a compiler fails on another backend's inline assembly.
//!
//! The compilers speak only of constraints, instructions or syntax.

use super::Unit;
use super::tokens::tokens;
use crate::driver::Backend;

/// What the compilers' messages about assembly contain.
const SYMPTOMS: [&str; 6] = [
    "asm",
    "ssembler",
    "ptxas",
    "constraint",
    "instruction",
    ": Error: ",
];

const AMD_PREFIXES: [&str; 6] = ["v_", "s_", "ds_", "global_", "flat_", "buffer_"];
/// Other instructions of PTX have a dot in them, and a host's have none.
const PLAIN_PTX: [&str; 3] = ["trap", "exit", "brkpt"];

pub(super) fn explain(unit: &Unit, log: String) -> String {
    if !SYMPTOMS.iter().any(|symptom| log.contains(symptom)) {
        return log;
    }
    let foreign = (unit.texts().flat_map(instructions))
        .filter_map(|instruction| Some((backend_of(&instruction)?, instruction)))
        .filter(|(backend, _)| *backend != unit.backend);
    // Those that the log is silent on may be under an `#if` already.
    let Some((backend, instruction)) = foreign.min_by_key(|(_, name)| !log.contains(name)) else {
        return log;
    };
    let (language, vendor, condition) = match backend {
        Backend::Cuda => ("PTX", "NVIDIA", "__CUDA_ARCH__"),
        _ => ("AMD assembly", "AMD", "__AMDGCN__"),
    };
    format!(
        "{log}\nnote: inline {language}, such as `{instruction}`, compiles only for {vendor} GPUs \
         and not for the {} backend; put it under `#ifdef {condition}`, with C++ under `#else`",
        unit.backend
    )
}

/// The first word of each `asm` statement.
fn instructions(text: &[u8]) -> Vec<String> {
    let mut tokens = tokens(text);
    let mut instructions = Vec::new();
    while tokens.any(|token| matches!(token.text, b"asm" | b"__asm" | b"__asm__")) {
        let operands = tokens.by_ref();
        let code: String = (operands.take_while(|token| !matches!(token.text, b":" | b")")))
            .filter(|token| token.text.contains(&b'"'))
            .map(|token| String::from_utf8_lossy(token.text))
            .collect();
        let code = code.replace("\\n", " ").replace("\\t", " ");
        let mut words = code.split(|c: char| !(c.is_alphanumeric() || "._".contains(c)));
        instructions.extend(words.find(|word| word.len() > 1).map(str::to_owned));
    }
    instructions
}

fn backend_of(instruction: &str) -> Option<Backend> {
    let has_dot = instruction.trim_start_matches('.').contains('.');
    if AMD_PREFIXES.iter().any(|p| instruction.starts_with(p)) {
        Some(Backend::Hip)
    } else {
        (has_dot || instruction == ".reg" || PLAIN_PTX.contains(&instruction))
            .then_some(Backend::Cuda)
    }
}
