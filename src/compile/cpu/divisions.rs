//! Keeps an integer division from ending the process.
//!
//! A GPU gives some value for a division by zero, or of the least integer by -1, and a kernel may
//! go on to discard it. So do Arm processors, but x86-64 raises a signal.

use std::env;

use super::assembly::Line;

/// Without this, g++ ends a path with a trap where it can see that the divisor is zero.
pub(super) const GCC_FLAG: &str = "-fno-isolate-erroneous-paths-dereference";

pub(super) fn guard(assembly: String) -> String {
    if env::consts::ARCH != "x86_64" {
        return assembly;
    }
    let mut result = String::with_capacity(assembly.len());
    for (number, text) in assembly.lines().enumerate() {
        let replaced = match Line::parse(text) {
            Line::Instruction { mnemonic, operands } => guarded(mnemonic, operands, number),
            _ => None,
        };
        result += replaced.as_deref().unwrap_or(text);
        result.push('\n');
    }
    result
}

/// Changes only what the division itself does: its two results, and the flags.
fn guarded(mnemonic: &str, operands: &str, number: usize) -> Option<String> {
    let (kind, width) = mnemonic.split_once("div")?;
    // The dividend starts out in the quotient's register.
    let (quotient, remainder) = match width {
        "b" => ("%al", "%ah"),
        "w" => ("%ax", "%dx"),
        "l" => ("%eax", "%edx"),
        "q" => ("%rax", "%rdx"),
        _ => return None,
    };
    let divisor = operands.split('#').next()?;
    let label = format!(".Ldivision{number}");
    let by_minus_one = match kind {
        "" => String::new(),
        "i" => format!(
            "cmp{width} $-1, {divisor}; jne {label}_by_other
             neg{width} {quotient}; mov{width} $0, {remainder}; jmp {label}_end"
        ),
        _ => return None,
    };
    Some(format!(
        "cmp{width} $0, {divisor}; jne {label}_by_nonzero
         mov{width} {quotient}, {remainder}; mov{width} $-1, {quotient}; jmp {label}_end
         {label}_by_nonzero: {by_minus_one}
         {label}_by_other: {mnemonic} {divisor}
         {label}_end:"
    ))
}
