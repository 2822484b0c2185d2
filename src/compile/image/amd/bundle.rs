//! clang's offload bundles, which hold one code object for each of several targets.
//!
//! After the magic comes a count, and for each entry its offset, its size, the length of its name,
//! and the name. Numbers have 64 bits.

use super::TargetId;
use crate::compile::image::format::BUNDLE_MAGIC;
use crate::compile::image::{Format, Refusal};

/// The entry that suits `device` best.
pub(super) fn entry_for<'a>(device: &TargetId, bundle: &'a [u8]) -> Result<&'a [u8], Refusal> {
    let entries = gpu_entries(bundle)
        .ok_or_else(|| Refusal::damaged(Format::Bundle, "an entry lies beyond its end"))?;
    let usable = entries
        .iter()
        .filter(|(target, _)| target.may_run_on(device));
    match usable.max_by_key(|(target, _)| target.specificity()) {
        Some(&(_, contents)) => Ok(contents),
        None if entries.is_empty() => Err(Refusal::made_for(Format::Bundle, "no AMD GPU")),
        None => {
            let targets: Vec<_> = entries
                .iter()
                .map(|(target, _)| target.to_string())
                .collect();
            Err(Refusal::made_for(Format::Bundle, targets.join(", ")))
        }
    }
}

fn gpu_entries(bundle: &[u8]) -> Option<Vec<(TargetId<'_>, &[u8])>> {
    let mut table = bundle.strip_prefix(BUNDLE_MAGIC)?;
    let mut entries = Vec::new();
    for _ in 0..take_number(&mut table)? {
        let offset = take_number(&mut table)?;
        let size = take_number(&mut table)?;
        let name_len = take_number(&mut table)?;
        let name = table.split_off(..name_len)?;
        let contents = bundle.get(offset..)?.get(..size)?;
        if let Some(target) = str::from_utf8(name).ok().and_then(TargetId::after_triple) {
            entries.push((target, contents));
        }
    }
    Some(entries)
}

fn take_number(table: &mut &[u8]) -> Option<usize> {
    let (number, rest) = table.split_first_chunk()?;
    *table = rest;
    u64::from_le_bytes(*number).try_into().ok()
}
