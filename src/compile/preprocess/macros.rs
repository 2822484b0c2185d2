//! Writes the user's macros as directives, and finds those in a text.
//!
//! As options they would apply to the prelude too, which a macro named `T` or `N` would break.

use std::collections::HashSet;

use super::conditionals::directive;
use super::text::line_directive;
use super::tokens::{Token, closing, lines, tokens};
use crate::error::{Error, Result};

/// A name, with its parameters if it has any, and its value, unless it is to be undefined.
pub(super) type Macro = (String, Option<String>);

pub(super) fn directives(macros: &[Macro]) -> Result<String> {
    let mut text = String::new();
    for (name, value) in macros {
        let identifier = identifier_of(name).ok_or_else(|| Error::InvalidSetting {
            what: "macro name",
            value: name.clone(),
            expected: "an identifier, with or without parameters",
        })?;
        text += &format!("#undef {identifier}\n");
        let Some(value) = value else { continue };
        if value.contains(['\n', '\r', '\0']) || value.trim_end().ends_with('\\') {
            return Err(Error::InvalidSetting {
                what: "macro value",
                value: value.clone(),
                expected: "one line",
            });
        }
        text += &line_directive(&format!("<definition of {identifier}>"), 1);
        text += &format!("#define {name} {value}\n");
    }
    Ok(text)
}

pub(super) fn defined_in(text: &[u8]) -> Vec<&str> {
    let all = Vec::from_iter(tokens(text));
    (all.array_windows())
        .filter(|[hash, word, name]| hash.starts_directive() && word.is("define") && name.is_word())
        .filter_map(|[_, _, name]| str::from_utf8(name.text).ok())
        .collect()
}

/// A `#define`.
pub(super) struct Definition<'a> {
    pub name: &'a [u8],
    pub parameters: Option<&'a [Token<'a>]>,
    pub body: &'a [Token<'a>],
}

pub(super) fn definitions<'a>(all: &'a [Token<'a>]) -> impl Iterator<Item = Definition<'a>> {
    let lines = lines(all).filter(|line| directive(line) == Some(b"define"));
    lines.filter_map(|line| {
        let (name, rest) = line[2..].split_first()?;
        let end = closing(rest, "(", ")").filter(|_| rest[0].start == name.end());
        Some(Definition {
            name: name.text,
            parameters: end.map(|end| &rest[1..end]),
            body: &rest[end.map_or(0, |end| end + 1)..],
        })
    })
}

/// `words`, and the macros whose expansion may hold one of them.
pub(super) fn leading_to<'a>(macros: &[Definition<'a>], words: &[&'a str]) -> HashSet<&'a [u8]> {
    let mut found = HashSet::from_iter(words.iter().map(|word| word.as_bytes()));
    loop {
        let before = found.len();
        for Definition { name, body, .. } in macros {
            if body.iter().any(|token| found.contains(token.text)) {
                found.insert(name);
            }
        }
        if found.len() == before {
            return found;
        }
    }
}

fn identifier_of(name: &str) -> Option<&str> {
    let identifier = match name.split_once('(') {
        Some((identifier, parameters)) if parameters.ends_with(')') => identifier,
        _ => name,
    };
    let is_valid = identifier.starts_with(|c: char| !c.is_numeric())
        && identifier.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !name.contains(char::is_control);
    is_valid.then_some(identifier)
}
