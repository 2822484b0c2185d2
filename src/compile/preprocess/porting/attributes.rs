//! Keeps a compiler from ignoring the attributes that decide a type's size.
//!
//! NVRTC drops those that follow a type's closing brace, and all in the form `[[gnu::packed]]`.
//! What a compiler lacks altogether is refused by `refused_attributes.h`.

use std::collections::HashSet;

use crate::compile::preprocess::conditionals::Step;
use crate::compile::preprocess::edits::Edits;
use crate::compile::preprocess::macros::Definition;
use crate::compile::preprocess::tokens::{Token, closing, lines, spelled, tokens};

const KEYWORDS: [&str; 4] = [
    "__attribute__",
    "__attribute",
    "__align__",
    "__builtin_align__",
];
const LAYOUT: [&str; 6] = [
    "packed",
    "aligned",
    "align",
    "builtin_align",
    "vector_size",
    "ext_vector_type",
];

/// Makes errors of NVRTC's warnings that an attribute applies to nothing. Sources have harmless
/// ones too, such as `__device__ struct`, so this is only for those that need it.
pub(super) const STRICT: &str = "#pragma nv_diag_error 1835, 1866\n";

const REFUSAL: &str = "__attribute__((__ASYNC_HIP_REFUSED(trailing_attribute))) ";

/// A word, with whether it takes arguments.
type Word = (Vec<u8>, bool);

pub(super) struct Attributes {
    /// What stands for attributes and nothing else.
    words: HashSet<Word>,
    /// The macros that have one of `LAYOUT`, by whatever way.
    layouts: HashSet<Vec<u8>>,
    /// The macros that end with the closing brace of a type.
    type_ends: HashSet<Word>,
}

impl Attributes {
    pub(super) fn among(macros: &[Definition]) -> Self {
        let word_of = |found: &Definition| (found.name.to_vec(), found.parameters.is_some());
        let mut known = Self {
            words: KEYWORDS.iter().map(|&word| (word.into(), true)).collect(),
            layouts: HashSet::new(),
            type_ends: HashSet::new(),
        };
        loop {
            let before = known.words.len() + known.layouts.len();
            for found in macros.iter().filter(|found| !found.body.is_empty()) {
                let length = known.length(found.body);
                if length == found.body.len() {
                    known.words.insert(word_of(found));
                }
                if known.sets_layout(&found.body[..length.max(1)]) {
                    known.layouts.insert(found.name.to_vec());
                }
            }
            if known.words.len() + known.layouts.len() == before {
                break;
            }
        }
        let ends_type = |Definition { body, .. }: &&Definition| {
            (0..body.len()).any(|at| known.end_of_type(&body[at..]) == Some(body.len() - at))
        };
        known.type_ends = macros.iter().filter(ends_type).map(word_of).collect();
        known
    }

    /// Whether `put_first` has left one after a brace, which may be that of a type.
    pub(super) fn follows_a_brace_in(&self, text: &[u8]) -> bool {
        let all = Vec::from_iter(tokens(text));
        (1..all.len()).any(|at| all[at - 1].is("}") && self.starts_with_layout(&all[at..]))
    }

    fn starts_with_layout(&self, all: &[Token]) -> bool {
        let is_macro = |word: &Token| self.layouts.contains(word.text);
        all.first().is_some_and(is_macro) || self.sets_layout(&all[..self.length(all)])
    }

    fn sets_layout(&self, attributes: &[Token]) -> bool {
        (attributes.iter()).any(|word| is_layout(word) || self.layouts.contains(word.text))
    }

    /// Whether a macro may put an attribute after a closing brace that is not in its own text.
    pub(super) fn may_trail_in(&self, definition: &Definition) -> bool {
        let Definition { body, .. } = definition;
        let parameters = definition.parameters.unwrap_or_default();
        (1..body.len()).any(|at| {
            let (before, word) = (body[at - 1], body[at]);
            let is_parameter = before.is_word() && parameters.iter().any(|p| p.text == before.text);
            let is_stray = before.is("}") && !body.iter().any(|token| token.is("{"));
            let ends_macro = body[at + self.length(&body[at..])..]
                .iter()
                .all(|t| t.is(";"));
            let is_attribute = self.length(&body[at..]) > 0 && !word.is(";");
            is_attribute && (is_stray || (is_parameter || before.is("__VA_ARGS__")) && ends_macro)
        })
    }

    /// Turns `struct A { ... } ATTRIBUTE` into `struct ATTRIBUTE A { ... }`.
    pub(super) fn put_first(&self, text: &mut Vec<u8>) {
        let all = Vec::from_iter(tokens(text));
        let mut edits = Edits::default();
        for (at, keyword) in all.iter().enumerate() {
            if let Some(length) = length_of_use(&self.type_ends, &all[at..])
                && !all[..at].last().is_some_and(|before| before.is("define"))
                && self.starts_with_layout(&all[at + length..])
            {
                edits.insert(all[at + length].start, REFUSAL);
            }
            let Some(end) = self.end_of_type(&all[at..]) else {
                continue;
            };
            let line = all[..at + end].iter().rfind(|token| token.starts_line);
            let mut after = &all[at + end..];
            if line.is_some_and(Token::starts_directive) {
                after = &after[..after.iter().take_while(|token| !token.starts_line).count()];
            }
            if leaves_its_branch(&all[at..at + end]) {
                // The type may have another head, which would go without.
                if self.starts_with_layout(after) {
                    edits.insert(after[0].start, REFUSAL);
                }
            } else if let trailing @ [.., last] = &after[..self.length(after)] {
                edits.insert(keyword.end(), format!(" {} ", spelled(trailing)));
                edits.replace(trailing[0].start..last.end(), " ");
                after = &after[trailing.len()..];
            }
            // One under a condition of its own cannot move without it.
            while let Some(line) = after.chunk_by(|_, next| !next.starts_line).next()
                && Step::of(line).is_some()
            {
                after = &after[line.len()..];
                let (trailing, rest) = after.split_at(self.length(after));
                if self.sets_layout(trailing) {
                    edits.insert(trailing[0].start, REFUSAL);
                }
                after = rest;
            }
        }
        edits.apply(text);
    }

    /// How many tokens the attributes at the start take up.
    fn length(&self, all: &[Token]) -> usize {
        let mut length = 0;
        while let Some(more) = length_of_use(&self.words, &all[length..]) {
            length += more;
        }
        length
    }

    /// If the first token is the keyword of a type's definition, the index after its closing brace.
    fn end_of_type(&self, all: &[Token]) -> Option<usize> {
        let is_keyword = |t: &Token| matches!(t.text, b"struct" | b"class" | b"union" | b"enum");
        if !is_keyword(&all[0]) || is_keyword(all.get(1)?) {
            return None;
        }
        let (mut at, mut has_bases) = (1, false);
        loop {
            at += self.length(&all[at..]);
            let token = all.get(at)?;
            at += match token.text {
                b"{" => return Some(at + closing(&all[at..], "{", "}")? + 1),
                b"<" => end_of_arguments(&all[at..])?,
                b"[" => closing(&all[at..], "[", "]")?,
                b"alignas" | b"decltype" => closing(&all[at + 1..], "(", ")")? + 1,
                b":" => {
                    has_bases = true;
                    0
                }
                b"," if has_bases => 0,
                b"#" if !token.starts_line => 0,
                _ if token.is_word() => 0,
                _ => return None,
            } + 1;
        }
    }
}

/// If the tokens start with one of `words`, how many it takes up with its arguments.
fn length_of_use(words: &HashSet<Word>, all: &[Token]) -> Option<usize> {
    let (first, rest) = all.split_first()?;
    let is_known = |has_arguments| words.contains(&(first.text.to_vec(), has_arguments));
    let with_arguments = is_known(true).then(|| closing(rest, "(", ")")).flatten();
    (with_arguments.map(|end| end + 2)).or_else(|| is_known(false).then_some(1))
}

/// The index of the `>` that ends a template's arguments. One in parentheses is a comparison.
fn end_of_arguments(all: &[Token]) -> Option<usize> {
    let (mut angles, mut parentheses) = (0, 0);
    all.iter().position(|token| {
        parentheses += i32::from(token.is("(")) - i32::from(token.is(")"));
        if parentheses == 0 {
            angles += i32::from(token.is("<")) - i32::from(token.is(">"));
        }
        angles == 0
    })
}

/// Whether the tokens end outside the branch of an `#if` that they start in.
fn leaves_its_branch(all: &[Token]) -> bool {
    let mut depth = 0;
    lines(all).filter_map(Step::of).any(|step| {
        let is_outermost = depth == 0;
        depth += match step {
            Step::Open => 1,
            Step::Next => 0,
            Step::Close => -1,
        };
        is_outermost && depth <= 0
    })
}

/// Turns `[[gnu::packed]]` into `__attribute__((packed))`, and `vector_size` into the form that a
/// macro can catch.
pub(super) fn respell(text: &mut Vec<u8>, is_nvrtc: bool) {
    let all = Vec::from_iter(tokens(text));
    let mut edits = Edits::default();
    for (at, first) in all.iter().enumerate() {
        let list = match first.text {
            b"[" if all.get(at + 1).is_some_and(|next| next.is("[")) => {
                closing(&all[at..], "[", "]").map(|end| &all[at..=at + end])
            }
            b"__attribute__" | b"__attribute" => {
                closing(&all[at + 1..], "(", ")").map(|end| &all[at..=at + 1 + end])
            }
            _ => None,
        };
        let Some(list) = list else { continue };
        let is_lost = |name: &Token| is_layout(name) && (is_nvrtc || name.is("ext_vector_type"));
        if let [_, _, inside @ .., _, last] = list
            && first.is("[")
            && (inside.array_windows()).any(|[colon, name]| colon.is(":") && is_lost(name))
        {
            edits.replace(first.start..list[1].end(), "__attribute__((");
            edits.replace(list[list.len() - 2].start..last.end(), "))");
            for [space, _, colon] in inside.array_windows() {
                if matches!(space.text, b"gnu" | b"__gnu__" | b"clang") && colon.is(":") {
                    edits.replace(space.start..colon.end(), "");
                }
            }
        }
        for [name, next] in list.array_windows() {
            if is_nvrtc && name.is("vector_size") && next.is("(") {
                edits.replace(name.start..name.end(), "__vector_size__");
            }
        }
    }
    edits.apply(text);
}

fn is_layout(token: &Token) -> bool {
    let name = str::from_utf8(token.text).unwrap_or_default();
    LAYOUT.contains(&name.trim_matches('_').to_ascii_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    use super::super::edited;
    use super::*;

    fn moved(text: &str) -> String {
        edited(|text| Attributes::among(&[]).put_first(text), text)
    }

    #[test]
    fn an_attribute_moves_to_its_own_type() {
        assert_eq!(
            moved("struct A : B<C, D>, E { enum class F {} __align__(2) f; }\n__align__(8);"),
            "struct __align__(8) A : B<C, D>, E { enum class __align__(2) F {} f; } ;"
        );
    }

    #[test]
    fn that_of_the_next_declaration_stays() {
        for kept in [
            "struct A f() {} __align__(8) int a;",
            "template <class T> void f() {} __align__(8) int a;",
            "template <class T, class U> struct A; namespace n {} __align__(8) int a;",
            "#define A struct B {}\n__align__(8) int a;",
            "struct A {} a __align__(8);",
        ] {
            assert_eq!(moved(kept), kept.replace('\n', " "));
        }
    }
}
