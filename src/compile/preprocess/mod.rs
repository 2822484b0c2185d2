//! Turns a source into a translation unit: checked, ported to one backend, with all its files in
//! memory.
//!
//! The compilers differ in where they look for includes and in what they can read (NVRTC rejects a
//! byte-order mark), so they get copies. The cache therefore needs to hash only the translation
//! unit, and a file that changes later cannot make the result differ from the key.

mod assembly;
mod build;
mod computed;
mod conditionals;
mod edits;
mod host_code;
mod includes;
mod instances;
mod macros;
mod options;
mod porting;
mod prepare;
mod refusals;
mod substitutes;
mod text;
mod tokens;
mod translation_unit;

pub(crate) use self::build::{Compiled, Instance};
pub(super) use self::edits::Edits;
pub(super) use self::text::line_directive;
pub(crate) use self::tokens::tokens;
pub(super) use self::translation_unit::TASKS_HEADER;
pub(crate) use self::translation_unit::TranslationUnit;
