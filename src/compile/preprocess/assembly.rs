//! Adds a note to the log when a compiler fails on another backend's inline assembly.
//!
//! The compilers' own messages only mention constraints, instructions or syntax.

use super::TranslationUnit;
use super::tokens::{Token, tokens};
use crate::compile::Backend;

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

pub(super) fn explain(unit: &TranslationUnit, log: String) -> String {
    if !SYMPTOMS.iter().any(|symptom| log.contains(symptom)) {
        return log;
    }
    let foreign = (unit.texts().flat_map(instructions))
        .filter_map(|instruction| Some((backend_of(&instruction)?, instruction)))
        .filter(|(backend, _)| *backend != unit.backend);
    // Prefers an instruction that the log mentions, since the others may be under an `#if` already.
    let Some((backend, instruction)) = foreign.min_by_key(|(_, name)| !log.contains(name)) else {
        return log;
    };
    let (language, vendor, condition) = match backend {
        Backend::Cuda => ("PTX", "NVIDIA", "__ASYNC_HIP_NVIDIA__"),
        _ => ("AMD assembly", "AMD", "__AMDGCN__"),
    };
    format!(
        "{log}\nnote: inline {language}, such as `{instruction}`, compiles only for {vendor} GPUs \
         and not for the {} backend; put it under `#ifdef {condition}`, with C++ under `#else`",
        unit.backend
    )
}

/// Whether the tokens start with an `asm` statement for another backend's hardware.
pub(super) fn is_foreign(all: &[Token], backend: Backend) -> bool {
    let Some(template) = template(all) else {
        return false;
    };
    // If a macro hides the instructions, we assume that they are foreign: a branch for device code
    // holds no assembly for the host.
    let is_hidden = template.iter().any(|token| token.is_word());
    let owner = words(template).iter().find_map(|word| backend_of(word));
    owner.map_or(is_hidden, |owner| owner != backend)
}

/// The first word of each `asm` statement.
fn instructions(text: &[u8]) -> Vec<String> {
    let all = Vec::from_iter(tokens(text));
    let templates = (0..all.len()).filter_map(|at| template(&all[at..]));
    (templates.filter_map(|template| words(template).into_iter().next())).collect()
}

/// If the tokens start with an `asm` statement, those that spell its instructions.
fn template<'a>(all: &'a [Token<'a>]) -> Option<&'a [Token<'a>]> {
    if !matches!(all[0].text, b"asm" | b"__asm" | b"__asm__") {
        return None;
    }
    let start = all.iter().take(4).position(|token| token.is("("))? + 1;
    (all[start..].split(|token| matches!(token.text, b":" | b")"))).next()
}

fn words(template: &[Token]) -> Vec<String> {
    let literals = template.iter().filter(|token| token.text.contains(&b'"'));
    let code = String::from_iter(literals.map(|token| String::from_utf8_lossy(token.text)));
    let code = code.replace("\\n", " ").replace("\\t", " ");
    let words = code.split(|c: char| !(c.is_alphanumeric() || "._".contains(c)));
    words
        .filter(|word| word.len() > 1)
        .map(str::to_owned)
        .collect()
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
