//! A CPU module's bytes: a shared library, followed by a trailer with a checksum.
//!
//! The system's loader crashes on a damaged library and runs the constructors of any other, so it
//! sees only what [`unseal`] has accepted. The trailer holds, in little-endian order, [`MAGIC`],
//! the ABI version (4 bytes), the library's length (8), and a CRC-32 of everything before it (4).

use object::elf;

use super::abi;
use crate::error::{Error, Result};

const MAGIC: &[u8; 8] = b"AHIP-CPU";

pub(crate) fn seal(mut library: Vec<u8>) -> Vec<u8> {
    let length = library.len() as u64;
    library.extend(MAGIC);
    library.extend(abi::VERSION.to_le_bytes());
    library.extend(length.to_le_bytes());
    library.extend(crc32fast::hash(&library).to_le_bytes());
    library
}

/// The library inside an intact image for this machine.
pub(crate) fn unseal(image: &[u8]) -> Result<&[u8]> {
    let Some((library, trailer)) = split(image) else {
        return Err(Error::invalid_module(describe_unsealed(image)));
    };
    let checked = &image[..image.len() - size_of_val(&trailer.checksum)];
    let here = std::env::consts::ARCH;
    let reason =
        if trailer.length != library.len() as u64 || trailer.checksum != crc32fast::hash(checked) {
            "this CPU module is damaged: its length or checksum is wrong".to_owned()
        } else if trailer.version != abi::VERSION {
            format!(
                "this CPU module has format {}, and format {} is needed; compile it again",
                trailer.version,
                abi::VERSION
            )
        } else if let built_for = architecture(library)
            && built_for != here
        {
            format!("this CPU module was built for {built_for}, not for {here}")
        } else {
            return Ok(library);
        };
    Err(Error::invalid_module(reason))
}

struct Trailer {
    version: u32,
    length: u64,
    checksum: u32,
}

fn split(image: &[u8]) -> Option<(&[u8], Trailer)> {
    let (rest, checksum) = image.split_last_chunk()?;
    let (rest, length) = rest.split_last_chunk()?;
    let (rest, version) = rest.split_last_chunk()?;
    let trailer = Trailer {
        version: u32::from_le_bytes(*version),
        length: u64::from_le_bytes(*length),
        checksum: u32::from_le_bytes(*checksum),
    };
    Some((rest.strip_suffix(MAGIC)?, trailer))
}

fn elf_machine(bytes: &[u8]) -> Option<elf::Machine> {
    let field = bytes.get(18..)?.first_chunk()?;
    bytes
        .starts_with(&elf::ELFMAG)
        .then(|| elf::Machine(u16::from_le_bytes(*field)))
}

fn architecture(library: &[u8]) -> &'static str {
    match elf_machine(library) {
        Some(elf::EM_X86_64) => "x86_64",
        Some(elf::EM_AARCH64) => "aarch64",
        _ => "another architecture",
    }
}

fn describe_unsealed(bytes: &[u8]) -> &'static str {
    const EM_CUDA: elf::Machine = elf::Machine(190);
    const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]);
    match elf_machine(bytes) {
        Some(EM_CUDA) => "this is a cubin, for NVIDIA GPUs",
        Some(elf::EM_AMDGPU) => "this is a code object, for AMD GPUs",
        Some(_) => "this ELF file is cut off, or was not compiled by the CPU backend",
        None if bytes.starts_with(&elf::ELFMAG) => "this ELF file is cut off",
        None if bytes.is_empty() => "it is empty",
        None if bytes.starts_with(&FATBIN_MAGIC) => "this is a fatbin, for NVIDIA GPUs",
        None if start.starts_with("__CLANG_OFFLOAD_BUNDLE__") || start.starts_with("CCOB") => {
            "this is an offload bundle, for AMD GPUs"
        }
        None if start.contains(".version") && start.contains(".target") => {
            "this is PTX, for NVIDIA GPUs"
        }
        None if start.contains("__global__") => "this is kernel source, which must be compiled",
        None => "these bytes are in no known format",
    }
}
