//! AMD's ELF code objects, as <https://llvm.org/docs/AMDGPUUsage.html> describes them.

use std::collections::HashSet;

use object::elf::{SHT_DYNSYM, STT_OBJECT};
use serde::Deserialize;

use super::{TargetId, variables};
use crate::compile::image::elf::{Elf, Flaw, Symbol};
use crate::compile::image::{Binary, Format, KernelEntry, Refusal, is_source_variable};
use crate::compile::{Parameter, ParameterKind};

/// The ELF ABI version of code object version 4, the first whose metadata names its target.
const OLDEST_ABI_VERSION: u8 = 2;
const METADATA_NOTE: u32 = 32;
/// Real metadata nests five deep. The decoder recurses, so deep nesting could exhaust the stack.
const MAX_METADATA_DEPTH: usize = 16;

#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(rename = "amdhsa.target")]
    target: &'a str,
    #[serde(rename = "amdhsa.kernels", borrow)]
    kernels: Vec<Kernel<'a>>,
}

#[derive(Deserialize)]
struct Kernel<'a> {
    #[serde(rename = ".name")]
    name: &'a str,
    #[serde(rename = ".symbol")]
    descriptor: &'a str,
    #[serde(rename = ".kernarg_segment_size")]
    argument_bytes: usize,
    #[serde(rename = ".args", default, borrow)]
    arguments: Vec<Argument<'a>>,
    #[serde(rename = ".max_flat_workgroup_size", default)]
    max_threads: Option<u32>,
}

#[derive(Deserialize)]
struct Argument<'a> {
    #[serde(rename = ".offset")]
    offset: usize,
    #[serde(rename = ".size")]
    size: usize,
    #[serde(rename = ".value_kind")]
    kind: &'a str,
}

pub(super) fn read<'a>(device: &TargetId, bytes: &'a [u8]) -> Result<Binary<'a>, Refusal> {
    let format = Format::CodeObject;
    let damaged = |flaw: Flaw| Refusal::damaged(format, flaw);

    let elf = Elf::parse(bytes).map_err(damaged)?;
    if elf.is_relocatable() {
        return Err(Refusal(format!("{format} that is not linked")));
    }
    if elf.header.e_ident.abi_version < OLDEST_ABI_VERSION {
        return Err(Refusal(format!(
            "{format} in a format older than version 4"
        )));
    }
    let metadata = metadata(&elf).map_err(damaged)?;
    let target = TargetId::after_triple(metadata.target)
        .ok_or_else(|| Refusal::damaged(format, "it names no target"))?;
    if !target.may_run_on(device) {
        return Err(Refusal::made_for(format, target));
    }
    let symbols = elf.symbols(SHT_DYNSYM).map_err(damaged)?;
    let kernels = kernels(&metadata, &symbols).map_err(damaged)?;
    let variables = variables::read(&elf, target.processor, &symbols, &kernels).map_err(damaged)?;
    Ok(Binary {
        elf: bytes.into(),
        kernels,
        usage: variables.usage,
        storage: variables.storage,
        unexported: variables.unexported,
        globals: symbols.iter().filter_map(global).collect(),
    })
}

fn metadata<'a>(elf: &Elf<'a>) -> Result<Metadata<'a>, Flaw> {
    let note = elf
        .note(b"AMDGPU", METADATA_NOTE)?
        .ok_or("it has no metadata")?;
    let mut decoder = rmp_serde::Deserializer::from_read_ref(note);
    decoder.set_max_depth(MAX_METADATA_DEPTH);
    Metadata::deserialize(&mut decoder).map_err(|error| format!("bad metadata: {error}").into())
}

fn kernels(metadata: &Metadata, symbols: &[Symbol]) -> Result<Vec<KernelEntry>, Flaw> {
    let defined: HashSet<&str> = symbols.iter().map(|symbol| symbol.name).collect();
    let mut kernels = Vec::new();
    for kernel in &metadata.kernels {
        let name = kernel.name;
        if !defined.contains(kernel.descriptor) {
            return Err(format!("the kernel `{name}` has no descriptor").into());
        }
        let end = |argument: &Argument| argument.offset.saturating_add(argument.size);
        if kernel
            .arguments
            .iter()
            .any(|argument| end(argument) > kernel.argument_bytes)
        {
            return Err(format!("a parameter of `{name}` lies outside its buffer").into());
        }
        // The runtime itself launches the kernels that construct and destroy globals.
        if !name.starts_with("amdgcn.device.") {
            let parameters = kernel.arguments.iter().filter_map(parameter).collect();
            kernels.push(KernelEntry {
                max_threads: kernel.max_threads,
                ..KernelEntry::new(name, parameters)?
            });
        }
    }
    Ok(kernels)
}

fn parameter(argument: &Argument) -> Option<Parameter> {
    let kind = match argument.kind {
        filled_by_runtime if filled_by_runtime.starts_with("hidden_") => return None,
        "global_buffer" => ParameterKind::Pointer,
        "by_value" => ParameterKind::Value,
        _ => ParameterKind::Unknown,
    };
    Some(Parameter {
        offset: argument.offset,
        size: argument.size,
        kind,
    })
}

fn global(symbol: &Symbol) -> Option<String> {
    let is_global = symbol.entry.st_type() == STT_OBJECT && is_source_variable(symbol.name);
    is_global.then(|| symbol.name.to_owned())
}
