//! Rewrites a directive's condition for given values of `__CUDA_ARCH__` and
//! `__HIP_DEVICE_COMPILE__`.

use std::collections::HashSet;

use crate::compile::Backend;
use crate::compile::preprocess::conditionals::directive;
use crate::compile::preprocess::tokens::{Token, spelled};

pub(super) const CUDA: &str = "__CUDA_ARCH__";
pub(super) const HIP: &str = "__HIP_DEVICE_COMPILE__";

/// Ampere, the first with bfloat16 and `__reduce_add_sync`. Later ones add nothing that we have.
pub(super) const ASSUMED: u32 = 800;
const OLDER: [u32; 6] = [750, 700, 600, 530, 350, 100];

const ALWAYS_DEFINED: &[u8] = b"__cplusplus";
const NEVER_DEFINED: &[u8] = b"__ASYNC_HIP_UNDEFINED__";

/// The values that the two macros are assumed to have.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub architecture: Option<u32>,
    pub is_hip_device: bool,
}

impl Reading {
    /// In order of preference. The last is the closest to what a host's compiler sees.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        [true, false].into_iter().flat_map(|is_hip_device| {
            let numbers = [ASSUMED].into_iter().chain(OLDER).map(Some);
            numbers.chain([None]).map(move |architecture| Self {
                architecture,
                is_hip_device,
            })
        })
    }
}

/// What is known of the whole source.
pub(super) struct Context<'a> {
    pub backend: Backend,
    /// Whether it defines `__CUDA_ARCH__` itself, under any condition.
    pub is_chosen: bool,
    /// Its macros that stand for the architecture, or for a comparison of it.
    pub aliases: HashSet<&'a [u8]>,
}

pub(super) struct Condition<'a> {
    /// `defined` for `#ifdef`, with a `!` for `#ifndef`.
    prefix: &'static str,
    tokens: &'a [Token<'a>],
    /// Whether `__CUDA_ARCH__` means a device here, and not NVIDIA.
    means_device: bool,
    /// Whether the group has a later branch for this very backend.
    gives_way: bool,
}

impl<'a> Condition<'a> {
    /// A group's conditions, from its directives. `#else` has none.
    pub(super) fn of_group(
        directives: &[&'a [Token<'a>]],
        is_for_both_sides: bool,
        backend: Backend,
    ) -> Vec<Self> {
        let conditions = directives.iter().enumerate().filter_map(|(at, line)| {
            let prefix = match directive(line)? {
                b"if" | b"elif" => "",
                b"ifdef" | b"elifdef" => "defined ",
                b"ifndef" | b"elifndef" => "!defined ",
                _ => return None,
            };
            // Compilers let anything follow the name in an `#ifdef`.
            let end = if prefix.is_empty() {
                line.len()
            } else {
                line.len().min(3)
            };
            let tokens = &line[2..end];
            let gives_way = directives[at + 1..]
                .iter()
                .any(|line| names_only(line, backend));
            let is_bare_device_test =
                is_for_both_sides && !gives_way && tokens.iter().any(|token| token.is(CUDA));
            Some(Self {
                prefix,
                tokens,
                means_device: backend != Backend::Cuda && (compares(tokens) || is_bare_device_test),
                gives_way,
            })
        });
        conditions.collect()
    }

    /// The body of a macro.
    pub(super) fn of_expression(tokens: &'a [Token<'a>]) -> Self {
        Self {
            prefix: "",
            tokens,
            means_device: true,
            gives_way: false,
        }
    }

    pub(super) fn under(&self, reading: Reading, context: &Context) -> String {
        let value = match (reading.architecture, context.is_chosen) {
            (Some(number), true) => format!("(defined {CUDA} ? {CUDA} : {number})"),
            (number, _) => number.unwrap_or_default().to_string(),
        };
        let has_value = self.means_device && reading.architecture.is_some();
        let is_hip_device =
            context.backend == Backend::Hip || reading.is_hip_device && !self.gives_way;
        let mut text = self.prefix.to_owned();
        for (at, token) in self.tokens.iter().enumerate() {
            let is_tested = !self.prefix.is_empty() || follows_defined(&self.tokens[..at]);
            let is_alias = !is_tested && context.aliases.contains(token.text);
            let word = match token.text {
                _ if token.is(CUDA) && has_value && is_tested => ALWAYS_DEFINED,
                _ if token.is(CUDA) && has_value => value.as_bytes(),
                _ if token.is(HIP) && !is_hip_device => NEVER_DEFINED,
                _ if is_alias && reading.architecture.is_none() => NEVER_DEFINED,
                word => word,
            };
            if at > 0 && self.tokens[at - 1].end() < token.start {
                text.push(' ');
            }
            text += &String::from_utf8_lossy(word);
        }
        text
    }

    pub(super) fn as_written(&self) -> String {
        format!("{}{}", self.prefix, spelled(self.tokens))
    }

    /// Such a macro may be defined only where the condition stands, and be an error elsewhere.
    pub(super) fn calls_a_macro(&self) -> bool {
        let mut pairs = self.tokens.array_windows();
        pairs.any(|[word, next]| word.is_word() && !word.is("defined") && next.is("("))
    }

    /// The names in it, unless it negates anything.
    pub(super) fn required(&self) -> impl Iterator<Item = &'a [u8]> {
        let negates = self.prefix.starts_with('!') || self.tokens.iter().any(|t| t.is("!"));
        let words = self.tokens.iter().filter(move |t| t.is_word() && !negates);
        words.map(|token| token.text)
    }
}

/// Whether the architecture's value is used for more than its truth.
fn compares(tokens: &[Token]) -> bool {
    let is_operator =
        |token: Option<&Token>| token.is_some_and(|token| b"<>=+-*/%,".contains(&token.text[0]));
    (0..tokens.len()).any(|at| {
        let before = tokens[..at].iter().rfind(|token| !token.is("("));
        let mut after = tokens[at + 1..].iter().filter(|token| !token.is(")"));
        let next = after.next().and_then(|next| {
            if next.is("!") {
                after.next()
            } else {
                Some(next)
            }
        });
        tokens[at].is(CUDA)
            && !follows_defined(&tokens[..at])
            && (is_operator(before) || is_operator(next))
    })
}

pub(super) fn follows_defined(before: &[Token]) -> bool {
    (before.iter().rfind(|token| !token.is("("))).is_some_and(|token| token.is("defined"))
}

/// Whether the directive is a plain test for the backend.
fn names_only(line: &[Token], backend: Backend) -> bool {
    let own: &[&str] = match backend {
        Backend::Cpu => &["__ASYNC_HIP_CPU__"],
        Backend::Cuda => &[CUDA, "__ASYNC_HIP_NVIDIA__", "__CUDACC__", "__CUDACC_RTC__"],
        Backend::Hip => &[
            HIP,
            "__AMDGCN__",
            "__HIP__",
            "__HIPCC__",
            "__HIPCC_RTC__",
            "__HIP_PLATFORM_AMD__",
        ],
    };
    let is_filler = |token: &&Token| matches!(token.text, b"defined" | b"(" | b")");
    let words = Vec::from_iter(line[1..].iter().filter(|token| !is_filler(token)));
    matches!(words[..], [test, name]
        if matches!(test.text, b"elif" | b"elifdef") && own.iter().any(|own| name.is(own)))
}
