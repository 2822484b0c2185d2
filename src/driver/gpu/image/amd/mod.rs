//! AMD's module files.

mod bundle;
mod code_object;
mod target;

pub(super) use bundle::MAGIC as BUNDLE_MAGIC;
pub(in crate::driver::gpu) use target::TargetId;

use super::{Format, Image, Refusal};

pub(super) fn read<'a>(device: &TargetId, bytes: &'a [u8]) -> Result<Image<'a>, Refusal> {
    let binary = match Format::of(bytes) {
        Format::CodeObject => code_object::read(device, bytes),
        Format::Bundle => {
            let entry = bundle::entry_for(device, bytes)?;
            let binary = match Format::of(entry) {
                Format::CodeObject => code_object::read(device, entry),
                other => Err(other.into()),
            };
            binary.map_err(|Refusal(found)| Refusal(format!("{} with {found}", Format::Bundle)))
        }
        other => Err(other.into()),
    };
    binary.map(Image::Binary)
}
