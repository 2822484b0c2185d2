//! Finds a text's blocks: which are functions, and which of those are for both host and device.

use std::collections::HashSet;
use std::ops::Range;

use crate::compile::preprocess::conditionals::{Step, is_never};
use crate::compile::preprocess::macros::{Definition, leading_to};
use crate::compile::preprocess::tokens::{Token, lines};

/// A pair of braces, other than those of a namespace or an `extern "C"`.
pub(super) struct Block<'a> {
    pub is_function: bool,
    /// None for an operator or a lambda.
    pub name: Option<&'a [u8]>,
    pub is_for_both_sides: bool,
    /// The tokens from its opening brace to its closing one.
    pub body: Range<usize>,
}

/// The words that mark a function for each side, the source's macros among them.
pub(super) struct Markers<'a> {
    host: HashSet<&'a [u8]>,
    device: HashSet<&'a [u8]>,
    pub kernel: HashSet<&'a [u8]>,
}

impl<'a> Markers<'a> {
    pub(super) fn among(macros: &[Definition<'a>]) -> Self {
        Self {
            host: leading_to(macros, &["__host__"]),
            device: leading_to(macros, &["__device__"]),
            kernel: leading_to(macros, &["__global__", "ASYNC_HIP_TASK"]),
        }
    }
}

/// What has been seen of the declaration under way.
#[derive(Clone, Copy, Default)]
struct Head<'a> {
    name: Option<&'a [u8]>,
    has_parameters: bool,
    is_host: bool,
    is_device: bool,
    is_namespace: bool,
}

#[derive(Clone, Default)]
struct Position<'a> {
    head: Head<'a>,
    /// Each open brace, with what came before it.
    braces: Vec<(usize, Head<'a>)>,
}

pub(super) fn blocks<'a>(all: &[Token<'a>], markers: &Markers) -> Vec<Block<'a>> {
    let mut found = Vec::new();
    let mut position = Position::default();
    // Each branch of an `#if` may open the same brace. So every branch starts from the same state,
    // and we go on from the end of the first.
    let mut groups: Vec<(Position, Option<Position>, bool)> = Vec::new();
    let mut start = 0;
    for line in lines(all) {
        let range = start..start + line.len();
        start = range.end;
        match (Step::of(line), groups.last_mut()) {
            (Some(Step::Open), _) => groups.push((position.clone(), None, is_never(line))),
            (Some(step), Some((before, after, is_disabled))) => {
                let end = std::mem::replace(&mut position, before.clone());
                if !std::mem::take(is_disabled) {
                    after.get_or_insert(end);
                }
                if let Step::Close = step {
                    position = after.take().unwrap_or(position);
                    groups.pop();
                }
            }
            _ if line[0].starts_directive() => {}
            _ => found.extend(range.filter_map(|at| position.advance(all, at, markers))),
        }
    }
    found
}

impl<'a> Position<'a> {
    /// Returns the block that the token ends.
    fn advance(&mut self, all: &[Token<'a>], at: usize, markers: &Markers) -> Option<Block<'a>> {
        let (token, next) = (all[at], all.get(at + 1).map(|next| next.text));
        match token.text {
            b";" => self.head = Head::default(),
            b"{" => self.braces.push((at, std::mem::take(&mut self.head))),
            b"}" => {
                let (start, head) = self.braces.pop()?;
                // The braces of a default argument or of a member's initialiser are in the head.
                let goes_on = matches!(next, Some(b"{" | b"," | b")"));
                self.head = if goes_on { head } else { Head::default() };
                let is_statement = head.name.is_some_and(|name| STATEMENTS.contains(&name));
                return (!head.is_namespace).then_some(Block {
                    is_function: head.has_parameters && !is_statement,
                    name: head.name,
                    is_for_both_sides: head.is_host && head.is_device,
                    body: start..at + 1,
                });
            }
            word => {
                self.head.is_namespace |=
                    token.is("namespace") || word[0] == b'"' && next == Some(b"{");
                self.head.is_host |= markers.host.contains(word);
                self.head.is_device |= markers.device.contains(word);
                let is_specifier = word.starts_with(b"__") || SPECIFIERS.contains(&word);
                if next == Some(b"(") && !is_specifier && !self.head.has_parameters {
                    self.head.has_parameters = true;
                    self.head.name = token.is_word().then_some(word);
                }
            }
        }
        None
    }
}

const STATEMENTS: [&[u8]; 5] = [b"if", b"constexpr", b"for", b"while", b"switch"];
const SPECIFIERS: [&[u8]; 4] = [b"alignas", b"decltype", b"sizeof", b"("];
