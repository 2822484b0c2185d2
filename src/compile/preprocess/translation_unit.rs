//! All that a compiler is given.

use std::path::PathBuf;

use super::macros;
use super::refusals::Refusals;
use super::tokens::tokens;
use crate::compile::{Backend, FileStamp};
use crate::error::Error;

pub(crate) const TASKS_HEADER: &str = "async_hip/tasks.h";

#[derive(Clone, Hash)]
pub(crate) struct TranslationUnit {
    pub name: String,
    pub(super) backend: Backend,
    /// What follows the prelude. It has no NUL, and ends its last line.
    pub text: Vec<u8>,
    /// The user's headers, under the names that `text` now includes them by.
    pub headers: Vec<(String, Vec<u8>)>,
    pub options: Vec<String>,
    /// Whether the compiler has to find some of the user's files itself.
    pub has_hidden_includes: bool,
    /// Whether the user's code is known to include `tasks.h`, under any condition.
    pub has_tasks: bool,
    pub(super) refusals: Refusals,
    pub(super) requested_instances: Vec<String>,
    pub(super) explicit_instances: Vec<String>,
    pub(super) system_headers: Vec<FileStamp>,
    /// The files that were read, and the folders that hidden includes may come from.
    pub inputs: Vec<PathBuf>,
    /// Whether the result depends on nothing but this and the compiler.
    pub is_complete: bool,
}

impl TranslationUnit {
    pub(crate) fn failure(&self, log: String) -> Error {
        Error::Compile {
            name: self.name.clone(),
            log,
        }
    }

    pub(crate) fn not_a_kernel(&self, instance: &str) -> Error {
        self.failure(format!("error: `{instance}` is not a __global__ function"))
    }

    /// Whether `word` is anywhere in the user's code, as far as that is known.
    pub(crate) fn may_mention(&self, word: &str) -> bool {
        let mut tokens = self.texts().flat_map(tokens);
        self.has_hidden_includes || tokens.any(|token| token.is(word))
    }

    pub(crate) fn has_in_a_string(&self, part: &str) -> bool {
        let mut strings =
            (self.texts().flat_map(tokens)).filter(|token| token.text.ends_with(b"\""));
        strings.any(|string| memchr::memmem::find(string.text, part.as_bytes()).is_some())
    }

    pub(super) fn contains(&self, part: &str) -> bool {
        (self.texts()).any(|text| String::from_utf8_lossy(text).contains(part))
    }

    /// The macros that the user's code defines, under any condition.
    pub(crate) fn macro_names(&self) -> impl Iterator<Item = &str> {
        self.texts().flat_map(macros::defined_in)
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &[u8]> {
        let headers = self.headers.iter().map(|(_, text)| text);
        [&self.text].into_iter().chain(headers).map(Vec::as_slice)
    }

    pub(super) fn texts_mut(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        let headers = self.headers.iter_mut().map(|(_, text)| text);
        [&mut self.text].into_iter().chain(headers)
    }
}
