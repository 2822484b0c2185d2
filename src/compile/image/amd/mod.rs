//! AMD's module files.

mod bundle;
mod code_object;
mod compressed;
mod ir_usage;
mod target;
mod variables;

pub(crate) use ir_usage::usage as usage_in_ir;
pub(crate) use target::TargetId;
pub(crate) use variables::ALIAS;

use super::compression::require_decoders;
use super::{Format, Image, Refusal};
use crate::compile::metadata::Usage;

pub(super) fn read<'a>(device: &TargetId, bytes: &'a [u8]) -> Result<Image<'a>, Refusal> {
    match Format::of(bytes) {
        Format::CodeObject => code_object::read(device, bytes).map(Image::Binary),
        Format::Bundle => read_bundle(device, bytes),
        format @ Format::CompressedBundle => {
            require_decoders(format)?;
            let bundle =
                compressed::unpack(bytes).map_err(|flaw| Refusal::damaged(format, flaw))?;
            read_bundle(device, &bundle).map(Image::into_owned)
        }
        other => Err(other.into()),
    }
}

fn read_bundle<'a>(device: &TargetId, bundle: &'a [u8]) -> Result<Image<'a>, Refusal> {
    let entry = bundle::entry_for(device, bundle)?;
    let (entry, listed) = Usage::detach(entry)
        .map_err(|_| Refusal::damaged(Format::Bundle, "an entry's list of variables is damaged"))?;
    let binary = match Format::of(entry) {
        Format::CodeObject => code_object::read(device, entry),
        other => Err(other.into()),
    };
    let mut binary = binary.map_err(|refusal| refusal.inside(Format::Bundle))?;
    if let Some(listed) = listed {
        binary.usage.refine(&listed);
    }
    Ok(Image::Binary(binary))
}
