//! Turns linker symbols back into C++ that names the same things.

use std::collections::HashMap;

use cpp_demangle::{DemangleOptions, Symbol};

/// The name, from the global namespace down. The error is a message for the compiler's log.
pub(super) fn qualified(symbol: &str, namespaces: &Namespaces) -> Result<String, String> {
    if !symbol.starts_with("_Z") {
        let namespace = namespaces.0.get(symbol).map_or("", String::as_str);
        return Ok(format!("::{namespace}{symbol}"));
    }
    demangle(symbol, DemangleOptions::new().no_params())
        .map(|name| format!("::{name}"))
        .ok_or_else(|| format!("error: the symbol `{symbol}` cannot be demangled"))
}

/// The name with its namespaces, or the symbol where it tells no more.
pub(super) fn plain(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_params()).unwrap_or_else(|| symbol.to_owned())
}

/// A function's parameter types in their parentheses, if the symbol has them.
pub(super) fn parameter_list(symbol: &str) -> Option<String> {
    let name = demangle(symbol, DemangleOptions::new().no_params())?;
    let whole = demangle(symbol, DemangleOptions::new())?;
    Some(whole.strip_prefix(&name)?.to_owned())
}

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    // A plain name such as `f` would be read as a type.
    let parsed = Symbol::new(symbol)
        .ok()
        .filter(|_| symbol.starts_with("_Z"))?;
    let text = parsed
        .demangle_with_options(&options.no_return_type())
        .ok()?;
    // A tag such as `[abi:cxx11]` is a part of the symbol only.
    let mut parts = text.split("[abi:");
    let untagged = parts.next().into_iter();
    let text: String =
        (untagged.chain(parts.filter_map(|part| Some(part.split_once(']')?.1)))).collect();
    let text = text.replace("(anonymous namespace)::", "");
    Some(text.replace("* restrict", "* __restrict__"))
}

/// The namespaces, each as `outer::inner::`, of the names in `extern "C"` declarations. Their
/// symbols do not say.
#[derive(Default)]
pub(super) struct Namespaces(HashMap<String, String>);

/// What lies between a pair of brackets.
#[derive(Clone, Default)]
struct Scope {
    /// None where names are not members of a namespace, as in a function's body.
    namespace: Option<String>,
    is_extern_c: bool,
}

impl Namespaces {
    pub(super) fn scan(preprocessed: &str) -> Self {
        let mut found = HashMap::new();
        for_each_outer_token(preprocessed, |token, before, scope| {
            if scope.is_extern_c || before.starts_with(&["extern", "\"C\""]) {
                let namespace = || scope.namespace.clone().unwrap_or_default();
                found.entry(token.to_owned()).or_insert_with(namespace);
            }
        });
        Self(found)
    }
}

/// The words that a declaration in a namespace has before any `=`, each with the offset at which a
/// specifier can be added to that declaration.
pub(super) fn declarations(preprocessed: &str) -> Vec<(&str, usize)> {
    let mut found = Vec::new();
    for_each_outer_token(preprocessed, |token, before, _| {
        let before = before.strip_prefix(&["extern", "\"C\""]).unwrap_or(before);
        if !before.contains(&"=") {
            let first = before.first().unwrap_or(&token);
            found.push((token, first.as_ptr().addr() - preprocessed.as_ptr().addr()));
        }
    });
    found
}

/// Shows each token that is in a namespace and in no brackets, with those before it in its
/// declaration.
fn for_each_outer_token<'a>(
    preprocessed: &'a str,
    mut visit: impl FnMut(&'a str, &[&'a str], &Scope),
) {
    let mut outer_scopes = Vec::new();
    let mut scope = Scope {
        namespace: Some(String::new()),
        is_extern_c: false,
    };
    let mut declaration = Vec::new();
    for token in tokens(preprocessed) {
        match token {
            "{" | "(" | "[" => {
                let inner = if token == "{" {
                    scope.opened_by(&std::mem::take(&mut declaration))
                } else {
                    Scope::default()
                };
                outer_scopes.push(std::mem::replace(&mut scope, inner));
            }
            "}" | ")" | "]" => scope = outer_scopes.pop().unwrap_or_default(),
            ";" => declaration.clear(),
            _ if scope.namespace.is_some() => {
                visit(token, &declaration, &scope);
                declaration.push(token);
            }
            _ => {}
        }
    }
}

impl Scope {
    /// The scope of a brace that follows `declaration` in this one.
    fn opened_by(&self, declaration: &[&str]) -> Self {
        let mut inner = self.clone();
        match (declaration, &mut inner.namespace) {
            (["extern", "\"C\""], _) => inner.is_extern_c = true,
            (["extern", "\"C++\""], _) => inner.is_extern_c = false,
            (["namespace", path @ ..] | ["inline", "namespace", path @ ..], Some(namespace)) => {
                for name in path
                    .iter()
                    .filter(|&&name| name != ":" && name != "__attribute__")
                {
                    namespace.extend([name, "::"]);
                }
            }
            _ => inner.namespace = None,
        }
        inner
    }
}

/// Words, literals and single marks of punctuation.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start();
            // Only pragmas are left of the directives.
            let Some(directive) = rest.strip_prefix('#') else {
                break;
            };
            rest = directive.split_once('\n')?.1;
        }
        let (token, after) = rest.split_at(token_length(rest)?);
        rest = after;
        Some(token)
    })
}

fn token_length(text: &str) -> Option<usize> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let first = text.chars().next()?;
    match first {
        '"' | '\'' => {
            let mut is_escaped = false;
            let end = text[1..].find(|c| {
                let is_end = c == first && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                is_end
            });
            Some(end? + 2)
        }
        'R' if text.starts_with("R\"") => {
            let closing = format!("){}\"", text[2..].split_once('(')?.0);
            Some(text.find(&closing)? + closing.len())
        }
        '0'..='9' => text.find(|c| !is_word(c) && c != '\''),
        _ if is_word(first) => text.find(|c| !is_word(c)),
        _ => Some(first.len_utf8()),
    }
}
