//! Reduces the ways to write a C++ name, the demangler's among them, to one.

use crate::compile::tokens;

/// The tokens of `name`, each after a space, so that one name ends in another only at a token.
pub(super) fn canonical(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let name = name.trim_start().trim_start_matches("::");
    let tokens: Vec<String> = tokens(name.as_bytes())
        .map(|token| as_number(&String::from_utf8_lossy(token.text)))
        .collect();
    let mut canonical = String::new();
    for run in without_casts(&tokens).chunk_by_mut(|a, b| is_word(a) && is_word(b)) {
        // `const float` is `float const`, and `unsigned int` is `unsigned`.
        run.sort_unstable();
        let implies_int = (run.iter()).any(|word| matches!(*word, "unsigned" | "short" | "long"));
        for token in run.iter().filter(|word| !(implies_int && **word == "int")) {
            canonical.extend([" ", token]);
        }
    }
    canonical
}

fn is_word(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// A literal's value in decimal, and any other token as it is.
fn as_number(token: &str) -> String {
    let digits = token.trim_end_matches(['u', 'U', 'l', 'L']);
    let value = match digits.as_bytes() {
        _ if token == "true" => Some(1),
        _ if token == "false" => Some(0),
        [b'\'', character, b'\''] => Some(u64::from(*character)),
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16).ok(),
        [b'0', ..] => u64::from_str_radix(digits, 8).ok(),
        _ => digits.parse().ok(),
    };
    value.map_or_else(|| token.to_owned(), |value| value.to_string())
}

/// The demangler writes `(unsigned int)16` and `(Mode)1`.
fn without_casts(tokens: &[String]) -> Vec<&str> {
    let mut kept: Vec<&str> = Vec::new();
    for token in tokens {
        let starts_number = token.starts_with(|c: char| c.is_ascii_digit() || c == '-');
        if starts_number
            && let [before @ .., ")"] = &kept[..]
            && let Some(opening) = before.iter().rposition(|&token| token == "(")
            && matches!(before[..opening], [.., "<" | ","])
            && before.get(opening + 1).is_some_and(|first| is_word(first))
        {
            kept.truncate(opening);
        }
        kept.push(token);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_agree_only_where_they_mean_the_same() {
        let same = [
            ("::a :: f<b<int> >", "a::f<b<int>>"),
            ("f<unsigned, 0x10u>", "f<unsigned int, (unsigned int)16>"),
            ("f<const float *, true>", "f<float const*, (bool)1>"),
            ("f<long int, -3L, 'a'>", "f<long, (long)-3, (char)97>"),
        ];
        for (written, demangled) in same {
            assert_eq!(canonical(written), canonical(demangled));
        }
        let different = [
            ("f<010>", "f<10>"),
            ("f<(8) - 1>", "f<-1>"),
            ("f<const int *>", "f<int *const>"),
            ("f<long long>", "f<long>"),
        ];
        for (one, other) in different {
            assert_ne!(canonical(one), canonical(other));
        }
    }
}
