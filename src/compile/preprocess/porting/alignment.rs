//! Turns `__shared__ alignas(16) T x` into `alignas(16) __shared__ T x`.
//!
//! NVIDIA's compiler takes `alignas` among the specifiers. Standard C++ wants it before them.

use crate::compile::preprocess::tokens::{Token, tokens};

const SPECIFIERS: [&str; 5] = ["__shared__", "__device__", "extern", "static", "volatile"];

pub(super) fn put_first(text: &mut [u8]) {
    let all = Vec::from_iter(tokens(text));
    let moves = Vec::from_iter((0..all.len()).filter_map(|at| misplaced(&all, at)));
    for [start, gap, alignas, end] in moves {
        let swapped = [&text[alignas..end], &text[gap..alignas], &text[start..gap]].concat();
        text[start..end].copy_from_slice(&swapped);
    }
}

/// Where the specifiers before the token `at` start and end, and where its `alignas(…)` does.
fn misplaced(all: &[Token], at: usize) -> Option<[usize; 4]> {
    let (before, after) = all.split_at(at);
    if !after[0].is("alignas") || !after.get(1)?.is("(") {
        return None;
    }
    let is_specifier = |token: &&Token| SPECIFIERS.iter().any(|word| token.is(word));
    let specifiers = &before[at - before.iter().rev().take_while(is_specifier).count()..];
    // The words that end a directive belong to no declaration on the next line.
    let line = before.iter().rposition(|token| token.starts_line)?;
    if after[0].starts_line && before[line].is("#") {
        return None;
    }
    specifiers.iter().find(|token| token.is("__shared__"))?;
    let mut depth = 0;
    let closing = after[1..].iter().find(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0
    })?;
    let (start, gap) = (specifiers[0].start, before[at - 1].end());
    Some([start, gap, after[0].start, closing.end()])
}

#[cfg(test)]
mod tests {
    use super::super::edited;
    use super::*;

    #[test]
    fn only_a_shared_variables_alignas_moves() {
        let moved = edited(
            |text| put_first(text),
            "extern __shared__\nalignas(sizeof(T)) char a[];",
        );
        assert_eq!(moved, "alignas(sizeof(T)) extern __shared__ char a[];");
        for kept in [
            "struct alignas(8) A;",
            "__shared__ alignas(",
            "#define S __shared__\nalignas(8) int a;",
        ] {
            assert_eq!(
                edited(|text| put_first(text), kept),
                kept.replace('\n', " ")
            );
        }
    }
}
