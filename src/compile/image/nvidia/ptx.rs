//! PTX text. Only its outline is checked: the driver parses it, and stops at the terminator.

use std::borrow::Cow;

use super::ComputeCapability;
use crate::compile::image::ptx_tokens::{BYTE_ORDER_MARK, Tokens};
use crate::compile::image::{Format, Refusal};

pub(super) fn read(device: ComputeCapability, bytes: &[u8]) -> Result<Cow<'_, str>, Refusal> {
    let damaged = |flaw| Refusal::damaged(Format::Ptx, flaw);

    let text = str::from_utf8(bytes).map_err(|_| damaged("it is not UTF-8"))?;
    let text = text.trim_end_matches('\0');
    if text.contains('\0') {
        return Err(damaged("it has a NUL byte in the middle"));
    }
    let target = target(text).ok_or_else(|| damaged("it names no target"))?;
    if !is_complete(text) {
        return Err(damaged("it ends in the middle of a declaration"));
    }
    if !device.runs_ptx_for(target) {
        return Err(Refusal::made_for(Format::Ptx, target));
    }
    Ok(for_the_driver(text))
}

/// The driver refuses a byte-order mark, and takes only a line feed for the end of a comment.
fn for_the_driver(text: &str) -> Cow<'_, str> {
    if text.contains([BYTE_ORDER_MARK, '\r']) {
        let text = text.replace(BYTE_ORDER_MARK, " ").replace("\r\n", "\n");
        text.replace('\r', "\n").into()
    } else {
        text.into()
    }
}

fn target(text: &str) -> Option<ComputeCapability> {
    let mut after_directive = Tokens(text).skip_while(|&token| token != ".target");
    after_directive.find_map(ComputeCapability::parse)
}

/// Whether every brace is closed, and every function or variable that starts also ends.
fn is_complete(text: &str) -> bool {
    let mut depth = 0_usize;
    let mut in_declaration = false;
    for token in Tokens(text) {
        match token {
            ".visible" | ".extern" | ".weak" | ".entry" | ".func" | ".global" | ".const" => {
                in_declaration = true;
            }
            "{" => depth += 1,
            "}" if depth == 0 => return false,
            "}" => (depth, in_declaration) = (depth - 1, false),
            ";" => in_declaration = false,
            _ => {}
        }
    }
    depth == 0 && !in_declaration
}
