//! Edits what a source assumes of its own toolchain, where no header could make it true.
//!
//! Every edit keeps the text's length and its line ends, so messages still point at the right place.

mod alignment;
mod architecture;
mod typedefs;

use super::Unit;
use crate::driver::Backend;

pub(super) fn adapt(unit: &mut Unit) {
    let is_foreign = unit.backend != Backend::Cuda;
    let needs_architecture = is_foreign && unit.texts().all(architecture::may_be_assumed);
    let headers = unit.headers.iter_mut().map(|(_, text)| text);
    for text in [&mut unit.text].into_iter().chain(headers) {
        typedefs::drop_standard(text);
        if is_foreign {
            alignment::put_first(text);
        }
        if needs_architecture {
            architecture::assume(text);
        }
    }
}

/// What `edit` makes of `text`, with single spaces.
#[cfg(test)]
fn edited(edit: fn(&mut [u8]), text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    edit(&mut bytes);
    let result = String::from_utf8(bytes).unwrap();
    assert_eq!(result.lines().count(), text.lines().count());
    Vec::from_iter(result.split_whitespace()).join(" ")
}
