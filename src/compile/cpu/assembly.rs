//! Reads a compiler's assembly line by line. It knows only the syntax that all processors share.

use std::collections::{BTreeSet, HashSet};

use crate::compile::metadata::References;

/// Stands for whichever function a call through a pointer leads to.
pub(super) const INDIRECT_CALLEE: &str = "*";

#[derive(Clone, Copy)]
pub(super) enum Line<'a> {
    Label(&'a str),
    Directive {
        name: &'a str,
        operands: &'a str,
    },
    Instruction {
        mnemonic: &'a str,
        operands: &'a str,
    },
    Other,
}

impl<'a> Line<'a> {
    pub(super) fn parse(line: &'a str) -> Self {
        let line = line.trim();
        let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let operands = rest.trim_start();
        if first.is_empty() || first.starts_with(['#', '/']) {
            Self::Other
        } else if let Some(label) = first.strip_suffix(':') {
            Self::Label(label.trim_matches('"'))
        } else if operands.starts_with('=') {
            // clang++'s way to write it.
            Self::Directive {
                name: ".set",
                operands: line,
            }
        } else if first.starts_with('.') {
            Self::Directive {
                name: first,
                operands,
            }
        } else {
            Self::Instruction {
                mnemonic: first,
                operands,
            }
        }
    }

    /// What this calls, if it is a call.
    pub(super) fn callee(self) -> Option<&'a str> {
        match self {
            Self::Instruction {
                mnemonic: "call" | "callq" | "bl",
                operands,
            } => {
                let is_indirect = operands.starts_with('*') && !operands.contains('@');
                words(operands)
                    .next()
                    .filter(|_| !is_indirect)
                    .or(Some(INDIRECT_CALLEE))
            }
            Self::Instruction {
                mnemonic: "blr", ..
            } => Some(INDIRECT_CALLEE),
            _ => None,
        }
    }

    /// The symbol whose binding, type or size this sets.
    fn subject(self) -> Option<&'a str> {
        match self {
            Self::Directive {
                name: ".globl" | ".global" | ".weak" | ".type" | ".size",
                operands,
            } => words(operands).next(),
            _ => None,
        }
    }
}

/// The words that could be symbols. Some are registers or numbers.
fn words(operands: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |c: char| c.is_alphanumeric() || "_.$%".contains(c) || !c.is_ascii();
    (operands.split(move |c| !is_in_word(c))).filter(|word| !word.is_empty())
}

pub(super) fn is_local(label: &str) -> bool {
    label.starts_with(".L")
}

/// The functions and variables that some assembly defines, and what they name.
pub(super) struct Symbols<'a> {
    pub references: References<&'a str>,
    /// Those of the references that are not calls.
    pub addresses: References<&'a str>,
    pub functions: HashSet<&'a str>,
    /// The variables that can change, apart from thread-local ones.
    pub writable: HashSet<&'a str>,
}

impl<'a> Symbols<'a> {
    pub(super) fn of(assembly: &'a str) -> Self {
        let mut symbols = Self {
            references: References::new(),
            addresses: References::new(),
            functions: HashSet::new(),
            writable: HashSet::new(),
        };
        let (mut owner, mut is_writable) = ("", false);
        for line in assembly.lines().map(Line::parse) {
            match line {
                // Outside a function, a local label names a constant.
                Line::Label(label) if !is_local(label) || !symbols.functions.contains(owner) => {
                    owner = label;
                    symbols.writable.extend(is_writable.then_some(label));
                }
                Line::Directive { name: ".size", .. } => owner = "",
                Line::Directive {
                    name: ".type",
                    operands,
                } if operands.ends_with("function") => {
                    symbols.functions.extend(line.subject());
                }
                Line::Directive { name: ".text", .. } => is_writable = false,
                Line::Directive {
                    name: ".section",
                    operands,
                } => {
                    is_writable = (operands.starts_with(".bss") || operands.starts_with(".data"))
                        && !operands.starts_with(".data.rel.ro");
                }
                Line::Directive {
                    name: ".set",
                    operands,
                } => {
                    let mut words = words(operands);
                    if let (Some(alias), Some(target)) = (words.next(), words.next()) {
                        symbols.references.add(alias, target);
                    }
                }
                _ if let Some(callee) = line.callee() => symbols.references.add(owner, callee),
                Line::Directive {
                    name: ".quad" | ".xword",
                    operands,
                }
                | Line::Instruction { operands, .. } => {
                    for word in words(operands).filter(|word| !word.starts_with('%')) {
                        symbols.references.add(owner, word);
                        symbols.addresses.add(owner, word);
                    }
                }
                _ => {}
            }
        }
        symbols
    }
}

/// Lets two builds of one source be linked together. `user` is left to take the `shared` symbols
/// from `provider`, which keeps all others to itself.
pub(super) fn share(provider: &str, user: &str, shared: &HashSet<&str>) -> (String, String) {
    let definitions = provider.lines().filter_map(|line| match Line::parse(line) {
        Line::Label(label) => Some(label),
        Line::Directive {
            name: ".set",
            operands,
        } => words(operands).next(),
        _ => None,
    });
    let defined = BTreeSet::from_iter(definitions);
    let shared = BTreeSet::from_iter(defined.iter().copied().filter(|name| shared.contains(name)));

    let mut provided = String::new();
    for text in provider.lines() {
        match Line::parse(text) {
            line @ Line::Directive {
                name: ".globl" | ".global" | ".weak",
                ..
            } if line
                .subject()
                .is_some_and(|symbol| defined.contains(symbol)) =>
            {
                continue;
            }
            // The linker would keep only one of two groups with the same name.
            Line::Directive {
                name: ".section", ..
            } => {
                // clang++ quotes a name that is not ASCII.
                let end = if text.contains("\",comdat") {
                    "\",comdat"
                } else {
                    ",comdat"
                };
                provided += &text.replace(end, &format!(".provider{end}"));
            }
            Line::Directive { name: ".type", .. } => {
                provided += &text.replace("gnu_unique_object", "object");
            }
            _ => provided += text,
        }
        provided.push('\n');
    }
    for symbol in &shared {
        provided += &format!(".globl \"{symbol}\"\n.hidden \"{symbol}\"\n");
    }

    let is_kept = |text: &&str| match Line::parse(text) {
        Line::Label(label) => !shared.contains(label),
        line => !line.subject().is_some_and(|symbol| shared.contains(symbol)),
    };
    (
        provided,
        user.lines()
            .filter(is_kept)
            .flat_map(|text| [text, "\n"])
            .collect(),
    )
}
