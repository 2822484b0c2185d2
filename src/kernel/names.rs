//! Matches the names that users write with the symbols that compilers emit.

use cpp_demangle::{DemangleOptions, Symbol};

use super::spelling::canonical;
use crate::compile::Instance;

#[derive(Debug)]
pub(super) struct Name {
    symbol: String,
    /// With its namespaces, without its parameters: `image::blur`.
    pub plain: String,
    /// That and its aliases, in [`canonical`] form.
    spellings: Vec<String>,
}

impl Name {
    pub(super) fn of(symbol: &str) -> Self {
        let options = DemangleOptions::new().no_params().no_return_type();
        // Without the prefix, a plain name such as `f` would be read as the type `float`.
        let demangled = symbol.starts_with("_Z").then(|| {
            Symbol::new(symbol)
                .ok()?
                .demangle_with_options(&options)
                .ok()
        });
        let plain = demangled.flatten().unwrap_or_else(|| symbol.to_owned());
        Self {
            symbol: symbol.to_owned(),
            spellings: vec![canonical(&plain)],
            plain,
        }
    }

    /// Adds the spellings of those instances that have this symbol.
    pub(super) fn with_aliases(mut self, instances: &[Instance]) -> Self {
        let own = instances.iter().filter(|each| each.symbol == self.symbol);
        let aliases = own.map(|instance| canonical(&instance.spelling));
        self.spellings.extend(aliases);
        self
    }

    pub(super) fn is_spelled(&self, spelling: &str) -> bool {
        self.spellings.contains(&canonical(spelling))
    }
}

/// A function's parameter types in their parentheses, if its symbol has them.
pub(super) fn parameter_list(symbol: &str) -> Option<String> {
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol))?;
    let options = DemangleOptions::new().no_return_type();
    let whole = parsed.ok()?.demangle_with_options(&options).ok()?;
    Some(whole.strip_prefix(&Name::of(symbol).plain)?.to_owned())
}

/// The one item that `wanted` names: by its symbol, any spelling, or one without namespaces.
/// Failing that, a name that would work for each item.
pub(super) fn find<'a, T>(items: &'a [(Name, T)], wanted: &str) -> Result<&'a T, Vec<String>> {
    let spelling = canonical(wanted);
    let ending = format!(" : :{spelling}");
    let rules: [&dyn Fn(&Name) -> bool; 4] = [
        &|name| name.symbol == wanted,
        &|name| name.plain == wanted,
        &|name| name.spellings.contains(&spelling),
        &|name| name.spellings.iter().any(|own| own.ends_with(&ending)),
    ];
    for rule in rules {
        let mut matches = items.iter().filter(|(name, _)| rule(name));
        match (matches.next(), matches.next()) {
            (Some((_, item)), None) => return Ok(item),
            (Some(_), Some(_)) => break,
            (None, _) => {}
        }
    }
    Err(unambiguous(items))
}

/// Each item's plain name, or its symbol where overloads share that.
pub(super) fn unambiguous<T>(items: &[(Name, T)]) -> Vec<String> {
    let is_unique = |plain: &str| items.iter().filter(|(n, _)| n.plain == plain).count() == 1;
    let best = |name: &Name| match is_unique(&name.plain) {
        true => name.plain.clone(),
        false => name.symbol.clone(),
    };
    let mut names: Vec<String> = items.iter().map(|(name, _)| best(name)).collect();
    names.sort();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_from_the_most_to_the_least_exact() {
        let symbols = [
            "f",
            "_Z3addPf",
            "_Z3addPi",
            "_ZN1a4blurEv",
            "_ZN1a3mixEv",
            "_Z3mixv",
        ];
        let items = symbols.map(|symbol| (Name::of(symbol), symbol));
        assert_eq!(find(&items, "f"), Ok(&"f"));
        assert_eq!(find(&items, "blur"), Ok(&"_ZN1a4blurEv"));
        assert_eq!(find(&items, "mix"), Ok(&"_Z3mixv"));
        assert_eq!(find(&items, "a::mix"), Ok(&"_ZN1a3mixEv"));
        assert_eq!(find(&items, "_Z3addPi"), Ok(&"_Z3addPi"));
        let known = ["_Z3addPf", "_Z3addPi", "a::blur", "a::mix", "f", "mix"];
        assert_eq!(find(&items, "add").unwrap_err(), known);
        assert_eq!(find(&items, "lur").unwrap_err(), known);
    }
}
