//! Tells the kinds of module file apart by their first bytes.

use std::fmt;

use object::elf::{ELFMAG, EM_AARCH64, EM_AMDGPU, EM_CUDA, EM_X86_64, Machine};

use super::ptx_tokens::starts_like_ptx;

pub(super) const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(super) const COMPRESSED_BUNDLE_MAGIC: &[u8] = b"CCOB";
pub(super) const FATBIN_MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();
const ELF_MACHINE_OFFSET: usize = 18;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Empty,
    CodeObject,
    Bundle,
    CompressedBundle,
    Cubin,
    Ptx,
    Fatbin,
    Bitcode,
    CpuElf,
    OtherElf,
    ElfFragment,
    Text,
    Unknown { len: usize },
}

impl Format {
    pub(super) fn of(bytes: &[u8]) -> Self {
        match bytes {
            [] => Self::Empty,
            _ if bytes.starts_with(&ELFMAG) => Self::of_elf(bytes),
            _ if bytes.starts_with(BUNDLE_MAGIC) => Self::Bundle,
            _ if bytes.starts_with(COMPRESSED_BUNDLE_MAGIC) => Self::CompressedBundle,
            _ if bytes.starts_with(FATBIN_MAGIC) => Self::Fatbin,
            _ if bytes.starts_with(b"BC\xc0\xde") => Self::Bitcode,
            _ if starts_like_ptx(bytes) => Self::Ptx,
            _ if is_text(bytes) => Self::Text,
            _ => Self::Unknown { len: bytes.len() },
        }
    }

    fn of_elf(bytes: &[u8]) -> Self {
        let machine = bytes
            .get(ELF_MACHINE_OFFSET..)
            .and_then(<[u8]>::first_chunk);
        match machine.map(|&number| Machine(u16::from_le_bytes(number))) {
            Some(EM_AMDGPU) => Self::CodeObject,
            Some(EM_CUDA) => Self::Cubin,
            Some(EM_X86_64 | EM_AARCH64) => Self::CpuElf,
            Some(_) => Self::OtherElf,
            None => Self::ElfFragment,
        }
    }
}

fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes)
        .is_ok_and(|text| text.chars().all(|c| c.is_whitespace() || !c.is_control()))
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "an empty file",
            Self::CodeObject => "an AMD code object",
            Self::Bundle => "an AMD offload bundle",
            Self::CompressedBundle => "a compressed AMD offload bundle",
            Self::Cubin => "an NVIDIA cubin",
            Self::Ptx => "NVIDIA PTX",
            Self::Fatbin => "an NVIDIA fatbin",
            Self::Bitcode => "LLVM bitcode, which is not supported",
            Self::CpuElf => "an ELF file for the CPU",
            Self::OtherElf => "an ELF file for another kind of processor",
            Self::ElfFragment => "an ELF file that is cut off in its header",
            Self::Text => "text that is not PTX (source must be compiled first)",
            Self::Unknown { len } => return write!(f, "{len} bytes in no known format"),
        })
    }
}
