//! Writes the user's macros as directives, and finds those in a text.
//!
//! As options they would apply to the prelude too, which a macro named `T` or `N` would break.

use super::text::line_directive;
use super::tokens::tokens;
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
