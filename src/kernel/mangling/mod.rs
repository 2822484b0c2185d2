//! Reads the types of a kernel's parameters out of its symbol, by the Itanium C++ ABI's grammar.
//!
//! A wrong reading would refuse a correct program, so whatever is rare or differs between
//! compilers (expressions, lambdas, expanded packs) ends the attempt. A demangler's text would not
//! show where it had guessed.

#[cfg(test)]
mod tests;

use super::types::CppType;

/// Bounds the recursion, whatever a module's symbols are.
const MAX_DEPTH: usize = 64;

/// `None` if the symbol is not mangled, or is beyond this reader.
pub(super) fn parameter_types(symbol: &str) -> Option<Vec<CppType>> {
    // Compilers mark private copies with a suffix after a dot.
    let mangled = symbol.strip_prefix("_Z")?.split('.').next()?;
    let mut reader = Reader {
        rest: mangled.as_bytes(),
        ..Reader::default()
    };
    let template_arguments = reader.name()?;
    // A function's own name, unlike a type's, cannot be referred to.
    reader.seen.pop();
    if let Some(arguments) = template_arguments {
        reader.template_arguments = arguments;
        let _result = reader.any_type()?;
    }
    let mut types = Vec::new();
    while !matches!((reader.rest, types.len()), ([], _) | (b"v", 0)) {
        types.push(reader.any_type()?);
    }
    Some(types)
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a [u8],
    /// What `S_`, `S0_` and so on stand for.
    seen: Vec<CppType>,
    /// What `T_`, `T0_` and so on stand for.
    template_arguments: Vec<CppType>,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn skip(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix.as_bytes());
        rest.map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, is_wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let len = self.rest.iter().take_while(|&byte| is_wanted(byte)).count();
        let taken;
        (taken, self.rest) = self.rest.split_at(len);
        taken
    }

    fn identifier(&mut self) -> Option<()> {
        let digits = str::from_utf8(self.take_while(u8::is_ascii_digit)).ok()?;
        self.rest = self.rest.get(digits.parse().ok()?..)?;
        Some(())
    }

    /// 0 for `_`, 1 for `0_`, and so on.
    fn index(&mut self, radix: u32) -> Option<usize> {
        let digits = self.take_while(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        self.skip("_").then_some(())?;
        match str::from_utf8(digits).ok()? {
            "" => Some(0),
            digits => usize::from_str_radix(digits, radix).ok()?.checked_add(1),
        }
    }

    fn remember(&mut self, found: CppType) -> CppType {
        self.seen.push(found);
        found
    }

    /// Reads a name, and gives the template arguments that end it, if any do.
    fn name(&mut self) -> Option<Option<Vec<CppType>>> {
        let is_nested = self.skip("N");
        if !self.skip("St") && matches!(self.rest, [b'S' | b'T', ..]) {
            self.reference()?;
        } else {
            self.component()?;
        }
        loop {
            let arguments = self.arguments_if_any()?;
            if !is_nested || self.skip("E") {
                return Some(arguments);
            }
            self.component()?;
        }
    }

    fn component(&mut self) -> Option<()> {
        let _has_internal_linkage = self.skip("L");
        self.identifier()?;
        while self.skip("B") {
            self.identifier()?;
        }
        self.remember(CppType::OPAQUE);
        Some(())
    }

    fn reference(&mut self) -> Option<CppType> {
        if self.skip("S") {
            let index = self.index(36)?;
            return self.seen.get(index).copied();
        }
        self.skip("T").then_some(())?;
        let index = self.index(10)?;
        Some(self.remember(*self.template_arguments.get(index)?))
    }

    fn arguments_if_any(&mut self) -> Option<Option<Vec<CppType>>> {
        if !self.skip("I") {
            return Some(None);
        }
        let mut arguments = Vec::new();
        while !self.skip("E") {
            arguments.push(self.argument()?);
        }
        self.remember(CppType::OPAQUE);
        Some(Some(arguments))
    }

    fn argument(&mut self) -> Option<CppType> {
        if self.skip("L") {
            self.any_type()?;
            self.take_while(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase());
        } else if self.skip("XT") {
            // The one expression that is common: a number passed on, as in `Tile<T, N>`.
            self.index(10)?;
        } else {
            return self.any_type();
        }
        self.skip("E").then_some(CppType::OPAQUE)
    }

    fn any_type(&mut self) -> Option<CppType> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let found = self.unguarded_type();
        self.depth -= 1;
        found
    }

    fn unguarded_type(&mut self) -> Option<CppType> {
        let ahead = self.rest;
        let found = match ahead {
            [b'r' | b'V' | b'K', ..] => {
                let qualifiers = self.take_while(|byte| b"rVK".contains(byte));
                self.any_type()?.qualified(qualifiers.contains(&b'K'))
            }
            [b'N' | b'0'..=b'9', ..] | [b'S', b't', ..] => {
                return self.name().map(|_| CppType::OPAQUE);
            }
            [b'S' | b'T', ..] => {
                let referred = self.reference()?;
                return Some(
                    self.arguments_if_any()?
                        .map_or(referred, |_| CppType::OPAQUE),
                );
            }
            _ if self.skip("P") => self.any_type()?.pointer_to(),
            _ if self.skip("R") => self.any_type().map(|_| CppType::OPAQUE)?,
            // Arrays and vectors.
            _ if self.skip("A") || self.skip("Dv") => {
                self.index(10)?;
                self.any_type().map(|_| CppType::OPAQUE)?
            }
            // Floats of 16 bits, for which Rust has no type of its own.
            _ if self.skip("Dh") || self.skip("DF16_") || self.skip("DF16b") => {
                return Some(CppType::OPAQUE);
            }
            _ => return CppType::builtin(*self.rest.split_off_first()?),
        };
        Some(self.remember(found))
    }
}
