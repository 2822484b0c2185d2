//! Collects the names of the template instances that a compiler is asked for.

use super::tokens::{Token, tokens};
use crate::error::{Error, Result};

/// The names, each on one line and only once. Compilers paste them into code and into strings.
pub(super) fn checked(requested: &[String]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for written in requested {
        let name = Vec::from_iter(written.split_whitespace()).join(" ");
        if name.is_empty() || name.contains(|c: char| c.is_control() || "\";#\\".contains(c)) {
            return Err(Error::InvalidSetting {
                what: "template instance",
                value: written.clone(),
                expected: "a kernel's name, such as `tile<float, 16>`",
            });
        }
        if !names.contains(&name) {
            names.push(name);
        }
    }
    Ok(names)
}

/// The kernels that `text` instantiates explicitly, outside any `#if`.
///
/// Their symbols do not tell typedefs, enumerators or which arguments were left out, so the
/// compiler is asked which symbol each spelling has.
pub(super) fn explicit(text: &[u8]) -> Vec<String> {
    let code = unconditional(text);
    let mut names = Vec::new();
    let mut scopes: Vec<String> = Vec::new();
    for statement in code.split_inclusive(|token| matches!(token.text, b";" | b"{" | b"}")) {
        match statement {
            [first, path @ .., last] if first.is("namespace") && last.is("{") => {
                scopes.push(match path {
                    [] => String::new(),
                    _ => spelling(text, path) + "::",
                });
            }
            [.., last] if last.is("{") => scopes.push(String::new()),
            [.., last] if last.is("}") => drop(scopes.pop()),
            [first, second, ..] if first.is("template") && !second.is("<") => {
                let name = kernel_named_in(statement);
                names.extend(name.map(|name| scopes.concat() + &spelling(text, name)));
            }
            _ => {}
        }
    }
    names.retain(|name| checked(std::slice::from_ref(name)).is_ok());
    names
}

/// The `tile<float, 16>` of `template __global__ void tile<float, 16>(float *);`.
fn kernel_named_in<'a>(statement: &'a [Token<'a>]) -> Option<&'a [Token<'a>]> {
    statement.iter().find(|token| token.is("__global__"))?;
    let mut start = statement.iter().position(|token| token.is("<"))? - 1;
    while start >= 3 && statement[start - 1].is(":") {
        start -= 3;
    }
    let name = &statement[start..];
    let mut ends = name.array_windows();
    let last = ends.position(|[a, b]| a.is(">") && b.is("("))?;
    name[0].is_word().then(|| &name[..=last])
}

fn spelling(text: &[u8], tokens: &[Token]) -> String {
    let mut spelling = String::new();
    for token in tokens {
        if !spelling.is_empty() && text[token.start - 1].is_ascii_whitespace() {
            spelling.push(' ');
        }
        spelling += &String::from_utf8_lossy(token.text);
    }
    spelling
}

/// The tokens that are neither in a directive nor under a condition.
fn unconditional(text: &[u8]) -> Vec<Token<'_>> {
    let all = Vec::from_iter(tokens(text));
    let (mut code, mut depth) = (Vec::new(), 0_usize);
    for line in all.chunk_by(|_, next| !next.starts_line) {
        match line {
            [hash, name, ..] if hash.is("#") && name.text.starts_with(b"if") => depth += 1,
            [hash, name, ..] if hash.is("#") && name.is("endif") => depth = depth.saturating_sub(1),
            _ if depth == 0 && !line[0].is("#") => code.extend(line),
            _ => {}
        }
    }
    code
}
