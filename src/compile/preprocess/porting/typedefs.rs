//! Drops a source's own global definitions of `int64_t` and its relatives.
//!
//! NVRTC has no `<stdint.h>`, so its users write these. `long` and `long long` are different
//! types of one width, and whichever our headers chose, some sources choose the other.

use crate::compile::preprocess::tokens::{Token, tokens};

/// A width in bits, and whether there is a sign.
type Integer = (u32, bool);

pub(super) fn drop_standard(text: &mut [u8]) {
    let all = Vec::from_iter(tokens(text));
    let lines = all.chunk_by(|_, next| !next.starts_line);
    let code = Vec::from_iter(lines.filter(|line| !line[0].is("#")).flatten().copied());
    // For each open brace, whether it starts a scope, which that of `extern "C"` does not.
    let mut braces = Vec::new();
    let mut redundant = Vec::new();
    for statement in code.split_inclusive(|token| matches!(token.text, b";" | b"{" | b"}")) {
        match statement {
            [.., word, _, last] if last.is("{") && word.is("extern") => braces.push(false),
            [.., last] if last.is("{") => braces.push(true),
            [.., last] if last.is("}") => drop(braces.pop()),
            [first, .., last] if !braces.contains(&true) && is_standard(statement) => {
                redundant.push(first.start..last.end());
            }
            _ => {}
        }
    }
    for range in redundant {
        // With a directive inside, the words are not one declaration.
        if !text[range.clone()].contains(&b'#') {
            let bytes = text[range].iter_mut().filter(|byte| **byte != b'\n');
            bytes.for_each(|byte| *byte = b' ');
        }
    }
}

fn is_standard(statement: &[Token]) -> bool {
    let (name, words) = match statement {
        [first, words @ .., name, _] if first.is("typedef") => (name, words),
        [first, name, equals, words @ .., _] if first.is("using") && equals.is("=") => {
            (name, words)
        }
        _ => return false,
    };
    named(name.text).is_some_and(|integer| spelled(words) == Some(integer))
}

fn named(name: &[u8]) -> Option<Integer> {
    Some(match name {
        b"int8_t" => (8, true),
        b"int64_t" | b"intptr_t" | b"intmax_t" | b"ptrdiff_t" => (64, true),
        b"uint64_t" | b"uintptr_t" | b"uintmax_t" | b"size_t" | b"ulong" => (64, false),
        _ => return None,
    })
}

fn spelled(words: &[Token]) -> Option<Integer> {
    let (mut bits, mut is_signed) = (32, true);
    for word in words {
        match word.text {
            b"char" => bits = 8,
            b"long" | b"int64_t" => bits = 64,
            b"uint64_t" | b"size_t" => (bits, is_signed) = (64, false),
            b"unsigned" => is_signed = false,
            b"signed" | b"int" => {}
            _ => return None,
        }
    }
    Some((bits, is_signed))
}

#[cfg(test)]
mod tests {
    use super::super::edited;
    use super::*;

    #[test]
    fn global_definitions_of_the_right_width_go() {
        let text = "typedef long\nint int64_t; struct A {}; using size_t = unsigned long long;\n\
                    extern \"C\" { typedef char int8_t; }";
        let expected = "struct A {}; extern \"C\" { }";
        assert_eq!(edited(|text| drop_standard(text), text), expected);
    }

    #[test]
    fn others_stay() {
        for kept in [
            "namespace own { typedef long int64_t; }",
            "typedef unsigned int size_t;",
            "typedef long long uint64_t;",
            "typedef long *intptr_t;",
            "typedef long index_t;",
            "#define TYPES typedef long int64_t;",
        ] {
            assert_eq!(edited(|text| drop_standard(text), kept), kept);
        }
    }
}
