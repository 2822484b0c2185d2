//! Tells the headers what a source assumes of a warp, so that they can refuse what does not hold.

use std::collections::HashMap;

use crate::compile::preprocess::edits::Edits;
use crate::compile::preprocess::refusals::Refusals;
use crate::compile::preprocess::text::place_of;
use crate::compile::preprocess::tokens::{Token, closing, tokens};

/// Precedes a source that reads the device's `warpSize`, on AMD.
pub(super) const READS_WARP_SIZE: &str = "#include <async_hip/amd/reads_warp_size.h>\n";

const SHUFFLES: [&str; 4] = ["__shfl", "__shfl_up", "__shfl_down", "__shfl_xor"];
/// No backend's warp is narrower.
const SAFE_WIDTH: u32 = 32;
const TOO_WIDE: &str = "a shuffle's width exceeds the lanes of a warp on this device; use warpSize";

/// Whether the name stands for the device's own, and not for a member or a constant of the source's.
pub(super) fn reads_warp_size(files: &[Vec<Token>]) -> bool {
    let uses = files.iter().flat_map(|all| all.array_windows());
    let mut is_read = false;
    for [earlier, before, _] in uses.filter(|[_, _, name]| name.is("warpSize")) {
        match before.text {
            b"define" | b"int" | b"unsigned" | b"uint" | b"uint32_t" | b"auto" => return false,
            b"." => {}
            b">" if earlier.is("-") => {}
            _ => is_read = true,
        }
    }
    is_read
}

/// The names that stand only for numbers, one of which is too wide for some warps.
pub(super) struct WideConstants(Vec<Vec<u8>>);

impl WideConstants {
    /// None if the source compares `warpSize` with a number: a shuffle that is too wide may then be
    /// in a branch that this device never takes.
    pub(super) fn among(files: &[Vec<Token>]) -> Option<Self> {
        let mut widest: HashMap<&[u8], Option<u32>> = HashMap::new();
        for [before, name, first, second, third] in files.iter().flat_map(|all| all.array_windows())
        {
            let is_test = |token: &Token| matches!(token.text, b"=" | b"!" | b"<" | b">");
            let operand = if second.is("=") { third } else { second };
            if name.is("warpSize") && is_test(first) && number(operand).is_some() {
                return None;
            }
            let value = if before.is("define") {
                match first.text {
                    b"(" => number(second).filter(|_| third.is(")")),
                    _ => number(first).filter(|_| second.starts_line),
                }
            } else {
                continue;
            };
            merge(&mut widest, name.text, value);
        }
        for all in files {
            for [qualifier, kind, name, next, value, end] in all.array_windows() {
                // Any other declaration of the name may hide the constant.
                if kind.is_word() && name.is_word() && is_declarator_end(next) && !kind.is("define")
                {
                    let is_constant = matches!(qualifier.text, b"const" | b"constexpr");
                    let is_whole = is_constant && next.is("=") && end.is(";");
                    merge(&mut widest, name.text, number(value).filter(|_| is_whole));
                }
            }
        }
        widest.retain(|_, value| value.is_some_and(|value| value > SAFE_WIDTH));
        Some(Self(widest.into_keys().map(Vec::from).collect()))
    }

    /// Has the compiler check each such width, which would otherwise trap when the kernel runs.
    pub(super) fn check_shuffles(&self, text: &mut Vec<u8>, refusals: &mut Refusals) {
        let all = Vec::from_iter(tokens(text));
        let mut edits = Edits::default();
        for (at, width) in (0..all.len()).filter_map(|at| Some((at, width_of(&all[at..])?))) {
            let is_named = self.0.iter().any(|name| name == width.text);
            if is_named || number(&width).is_some_and(|value| value > SAFE_WIDTH) {
                let refusal = refusals.add(place_of(text, &all, at), TOO_WIDE);
                let value = String::from_utf8_lossy(width.text);
                let is_wide = format!("int({value}) > int(::__async_hip::warp_lanes)");
                edits.replace(
                    width.start..width.end(),
                    format!("({is_wide} ? {refusal} : void(), {value})"),
                );
            }
        }
        edits.apply(text);
    }
}

fn merge<'a>(widest: &mut HashMap<&'a [u8], Option<u32>>, name: &'a [u8], value: Option<u32>) {
    let known = widest.entry(name).or_insert(value);
    *known = known.zip(value).map(|(a, b)| a.max(b));
}

fn is_declarator_end(token: &Token) -> bool {
    matches!(token.text, b"=" | b";" | b"," | b")" | b"{" | b">")
}

/// If the tokens start with a shuffle whose width is a single one, that.
fn width_of<'a>(all: &[Token<'a>]) -> Option<Token<'a>> {
    let name = all[0].text.strip_suffix(b"_sync");
    let place = if name.is_some() { 3 } else { 2 };
    let name = name.unwrap_or(all[0].text);
    SHUFFLES.iter().find(|known| known.as_bytes() == name)?;
    let [_, arguments @ .., comma, width] = &all[1..=closing(&all[1..], "(", ")")?] else {
        return None;
    };
    let mut depth = 0;
    let commas = arguments.iter().filter(|token| {
        depth += i32::from(matches!(token.text, b"(" | b"{"));
        depth -= i32::from(matches!(token.text, b")" | b"}"));
        depth == 0 && token.is(",")
    });
    // A comma among a template's arguments would make the count wrong.
    let has_template =
        arguments.iter().any(|token| token.is("<")) && arguments.iter().any(|token| token.is(">"));
    (comma.is(",") && commas.count() + 1 == place && !has_template).then_some(*width)
}

fn number(token: &Token) -> Option<u32> {
    let digits = str::from_utf8(token.text).ok()?;
    digits.trim_end_matches(['u', 'U', 'l', 'L']).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_checked(code: &str) -> bool {
        let mut text = format!("; ; {code} ; ; ;").into_bytes();
        let constants = WideConstants::among(&[tokens(&text).collect()]);
        constants
            .inspect(|constants| constants.check_shuffles(&mut text, &mut Refusals::default()));
        String::from_utf8(text).unwrap().contains("warp_lanes")
    }

    #[test]
    fn only_a_wide_constant_in_the_place_of_the_width_is_checked() {
        for checked in [
            "__shfl(f(a, b), 0, 64)",
            "__shfl_up_sync(m, v, 1, 64u)",
            "\n#define W (64)\n__shfl(v, 0, W)",
            "constexpr int W = 64; __shfl(v, 0, W)",
        ] {
            assert!(is_checked(checked), "{checked}");
        }
        for left in [
            "__shfl(v, 0, 32)",
            "__shfl_sync(m, v, 63)",
            "__shfl(f<a, b>(), 63)",
            "int W = 64; __shfl(v, 0, W)",
            "const int W = 64; void f(int W) { __shfl(v, 0, W); }",
            "if (warpSize == 64) __shfl(v, 0, 64)",
        ] {
            assert!(!is_checked(left), "{left}");
        }
    }
}
