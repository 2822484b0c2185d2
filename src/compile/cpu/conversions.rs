//! Makes casts from floating-point numbers to integers saturate, and give zero for a NaN.
//!
//! GPUs and Arm processors do that by themselves, and clang++ has an option for it. For g++ on
//! x86-64, each conversion in the assembly is replaced here. The replacements leave the flags alone
//! and use only registers that the compiler was told to keep free.
//!
//! g++ converts to an unsigned type with the signed instruction, unless it may use AVX-512. So a
//! source with such a cast is compiled as if it may, and the few AVX-512 instructions that scalar
//! code has are replaced too. The result needs AVX2.

use std::env;

use super::assembly::Line;

/// With these, [`Casts::in_code`] can tell signed casts from unsigned ones in the first pass.
pub(super) const FIRST_PASS_FLAGS: &[&str] = if cfg!(target_arch = "x86_64") {
    &["-mavx512f"]
} else {
    &[]
};

pub(super) const CLANG_FLAGS: &[&str] = &["-fno-strict-float-cast-overflow"];

const SCRATCH_FLAGS: &str = "-masm=att -ffixed-r11 -ffixed-xmm14 -ffixed-xmm15";

/// The casts that need help from this file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Casts {
    None,
    Signed,
    Unsigned,
}

/// How a build treats its casts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    Untouched,
    Signed,
    SignedAndUnsigned,
    /// Where that is impossible, an unsigned cast that is out of range fails the device.
    SignedAndChecked,
}

impl Casts {
    /// Of machine code made with [`FIRST_PASS_FLAGS`]. Other bytes that look like a conversion only
    /// make the module slower.
    pub(super) fn in_code(code: &[u8]) -> Self {
        let is_scalar = |prefix: u8| prefix & 0x7e == 0x7a;
        let is_unsigned = |bytes: &[u8]| matches!(*bytes, [0x62, map, prefix, 0x08, 0x78] if map & 0x0f == 1 && is_scalar(prefix ^ 4));
        if env::consts::ARCH != "x86_64" {
            Self::None
        } else if code.windows(5).any(is_unsigned) {
            Self::Unsigned
        } else if code
            .windows(2)
            .any(|bytes| is_scalar(bytes[0]) && bytes[1] == 0x2c)
        {
            Self::Signed
        } else {
            Self::None
        }
    }

    pub(super) fn method(self) -> Method {
        match self {
            Self::None => Method::Untouched,
            Self::Signed => Method::Signed,
            Self::Unsigned if has_avx2() => Method::SignedAndUnsigned,
            Self::Unsigned => Method::SignedAndChecked,
        }
    }
}

pub(super) fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

impl Method {
    /// These follow the user's options, and override them.
    pub(super) fn flags(self, gcc_version: u32) -> Vec<String> {
        let own = match self {
            Self::Untouched => return Vec::new(),
            Self::Signed => "-mno-avx",
            Self::SignedAndUnsigned => {
                "-mno-avx512f -mavx512f -mno-avx512vl -mno-avx512dq -mno-avx512bw \
                 -mprefer-vector-width=128 -fno-tree-vectorize"
            }
            Self::SignedAndChecked => {
                "-mno-avx -fsanitize=float-cast-overflow -D__ASYNC_HIP_CHECKS_CASTS__"
            }
        };
        let words = own.split_whitespace().chain(SCRATCH_FLAGS.split(' '));
        let mut flags = Vec::from_iter(words.map(str::to_owned));
        if self == Self::SignedAndUnsigned {
            flags.extend((16..32).map(|number| format!("-ffixed-xmm{number}")));
            flags.extend((0..8).map(|number| format!("-ffixed-k{number}")));
            if gcc_version >= 12 {
                flags.extend(["-mmove-max=128", "-mstore-max=128"].map(str::to_owned));
            }
        }
        flags
    }

    pub(super) fn link_flags(self) -> &'static [&'static str] {
        match self {
            // The system's loader then refuses the module on an older processor.
            Self::SignedAndUnsigned => &["-Wl,-z,x86-64-v3"],
            _ => &[],
        }
    }

    /// The result does not assemble if any AVX-512 is left in it.
    pub(super) fn apply(self, assembly: String) -> String {
        if self == Self::Untouched {
            return assembly;
        }
        let mut result = String::from(".arch .noavx512f\n");
        for text in assembly.lines() {
            let replaced = match Line::parse(text) {
                Line::Instruction { mnemonic, operands } => replace(mnemonic, operands),
                _ => None,
            };
            result += replaced.as_deref().unwrap_or(text);
            result.push('\n');
        }
        result + CONSTANTS
    }
}

const CONSTANTS: &str = "
.section .rodata
.p2align 4
.Lzero: .double 0, 0
.Lint_max: .double 2147483647, 2147483647
.Lunsigned_max: .double 4294967295, 4294967295
.Ltwo_to_63: .double 9223372036854775808, 9223372036854775808
.Ltwo_to_31: .float 2147483648, 2147483648, 2147483648, 2147483648
";

fn replace(mnemonic: &str, operands: &str) -> Option<String> {
    let (source, result) = operands.rsplit_once(", ")?;
    if let Some(kind) = mnemonic.strip_prefix("vrndscale") {
        return Some(format!("vround{kind} {operands}"));
    }
    if let Some(kind) = mnemonic.strip_prefix("vcvtusi2") {
        return from_unsigned(kind, source, result);
    }
    let kind = mnemonic.trim_start_matches('v').strip_prefix("cvtt")?;
    let (from, to) = kind.split_once('2')?;
    let load = match from {
        "ss" => format!("xorps %xmm15, %xmm15; cvtss2sd {source}, %xmm15"),
        "sd" if source.starts_with("%xmm") => format!("movaps {source}, %xmm15"),
        "sd" => format!("movsd {source}, %xmm15"),
        "ps" | "pd" => format!("movups {source}, %xmm15"),
        _ => return None,
    };
    let is_wide = result.starts_with("%r") && !result.ends_with('d');
    // x86 gives the least integer for all that is out of range. One less than that is the greatest.
    let convert = match (from, to.starts_with('u'), is_wide) {
        ("ps", ..) => format!(
            "movaps %xmm15, %xmm14; cmpordps %xmm14, %xmm14; andps %xmm14, %xmm15
             cvttps2dq %xmm15, {result}; cmpnltps .Ltwo_to_31(%rip), %xmm15; paddd %xmm15, {result}"
        ),
        ("pd", ..) => format!("{NAN_TO_ZERO}; minpd .Lint_max(%rip), %xmm15; cvttpd2dq %xmm15, {result}"),
        (_, false, false) => format!("{NAN_TO_ZERO}; minsd .Lint_max(%rip), %xmm15; cvttsd2si %xmm15, {result}"),
        (_, false, true) => format!(
            "{NAN_TO_ZERO}; cvttsd2si %xmm15, {result}; cmpnltsd .Ltwo_to_63(%rip), %xmm15
             movq %xmm15, %r11; leaq ({result},%r11), {result}"
        ),
        // `maxsd` also gives zero for a NaN.
        (_, true, false) => format!(
            "maxsd .Lzero(%rip), %xmm15; minsd .Lunsigned_max(%rip), %xmm15
             cvttsd2si %xmm15, %r11; movl %r11d, {result}"
        ),
        // Takes 2^63 off a larger number, and adds it to the result.
        (_, true, true) => format!(
            "maxsd .Lzero(%rip), %xmm15; movaps %xmm15, %xmm14; cmpnltsd .Ltwo_to_63(%rip), %xmm14
             andpd .Ltwo_to_63(%rip), %xmm14; subsd %xmm14, %xmm15; psrlq $62, %xmm14; psllq $63, %xmm14
             cvttsd2si %xmm15, {result}; cmpnltsd .Ltwo_to_63(%rip), %xmm15; paddq %xmm14, %xmm15
             movq %xmm15, %r11; leaq ({result},%r11), {result}"
        ),
    };
    Some(format!("{load}; {convert}"))
}

const NAN_TO_ZERO: &str = "movaps %xmm15, %xmm14; cmpordpd %xmm14, %xmm14; andps %xmm14, %xmm15";

/// `kind` is the mnemonic's end, such as `ssl`. `sources` are the integer and the register that
/// gives the result's upper part.
fn from_unsigned(kind: &str, sources: &str, result: &str) -> Option<String> {
    let (integer, upper) = sources.rsplit_once(", ")?;
    let (real, width) = kind.split_at_checked(2)?;
    let convert = format!("vcvtsi2{real}q %r11, {upper}, {result}");
    match width {
        "l" => Some(format!("movl {integer}, %r11d; {convert}")),
        // Halves a number of 64 bits, keeping its last bit for the rounding. The flags are saved
        // below the 128 bytes that a function may use under its stack pointer.
        "q" => Some(format!(
            "movq {integer}, %r11; leaq -128(%rsp), %rsp; pushfq; testq %r11, %r11; js 1f
             {convert}; jmp 3f
             1: shrq %r11; jnc 2f; orq $1, %r11
             2: {convert}; vadd{real} {result}, {result}, {result}
             3: popfq; leaq 128(%rsp), %rsp"
        )),
        _ => None,
    }
}
