//! Hides a source's macros from the headers of ours that it includes after defining them.
//!
//! `#define T float` would otherwise rewrite our templates.

use std::collections::BTreeSet;

use crate::compile::TranslationUnit;

/// The two files that such a header is included between, by path.
pub(super) fn files(unit: &TranslationUnit) -> [(&'static str, String); 2] {
    let names = BTreeSet::from_iter(unit.macro_names().filter(|name| may_clash(name)));
    let hide = |name| format!("#pragma push_macro(\"{name}\")\n#undef {name}\n");
    let restore = |name| format!("#pragma pop_macro(\"{name}\")\n");
    [
        ("async_hip/hide_macros.h", names.iter().map(hide).collect()),
        (
            "async_hip/restore_macros.h",
            names.iter().map(restore).collect(),
        ),
    ]
}

/// Other macros stay visible. They are settings such as `NDEBUG`, or may replace macros that the
/// headers need.
fn may_clash(name: &str) -> bool {
    // No macro may have these names, though a source can define them for another compiler.
    const OPERATORS: [&str; 5] = ["and", "or", "not", "xor", "defined"];
    let is_plain = name.len() <= 2 || name.contains(char::is_lowercase);
    is_plain
        && name.starts_with(char::is_alphabetic)
        && !["assert", "offsetof", "errno"].contains(&name)
        && !OPERATORS.contains(&name)
}
