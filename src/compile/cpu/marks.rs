//! Inserts calls into a source, to mark what the compiler's output would not show.

use crate::compile::preprocess::{Edits, tokens};

/// Starts each loop's body with a call (`position.h`). Also replaces each empty `asm` that clobbers
/// memory, so that a spin loop lets other lanes run (`polling.h`).
pub(super) fn add(text: &[u8]) -> Vec<u8> {
    let tokens = Vec::from_iter(tokens(text));
    let mut edits = Edits::default();
    // For each open parenthesis, whether it is a loop's.
    let mut open = Vec::new();
    let mut ends_loop_head = false;
    for (at, token) in tokens.iter().enumerate() {
        if ends_loop_head && token.is("{") {
            edits.insert(token.end(), "::__async_hip::start_iteration();");
        }
        if token.is("(") {
            let before = tokens[..at].last();
            open.push(before.is_some_and(|word| word.is("for") || word.is("while")));
        }
        ends_loop_head = token.is("do") || (token.is(")") && open.pop() == Some(true));
        if let Some(length) = barrier_length(tokens[at..].iter().map(|token| token.text)) {
            let end = tokens[at + length - 1].end();
            edits.replace(token.start..end, "::__async_hip::compiler_barrier()");
        }
    }
    let mut text = text.to_vec();
    edits.apply(&mut text);
    text
}

/// How many tokens the barrier has, if `words` start with one.
fn barrier_length<'a>(words: impl Iterator<Item = &'a [u8]>) -> Option<usize> {
    const REST: [&str; 7] = ["(", "\"\"", ":", ":", ":", "\"memory\"", ")"];
    let mut words = words.peekable();
    words.next_if(|word| matches!(*word, b"asm" | b"__asm" | b"__asm__"))?;
    let qualifier =
        words.next_if(|word| matches!(*word, b"volatile" | b"__volatile" | b"__volatile__"));
    let is_barrier = words.take(REST.len()).eq(REST.map(str::as_bytes));
    is_barrier.then(|| 1 + usize::from(qualifier.is_some()) + REST.len())
}
