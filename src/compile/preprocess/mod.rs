//! A source made ready for one backend's compiler: checked, with all its files in memory.
//!
//! The compilers differ in where they look for includes and in what they can read (NVRTC rejects a
//! byte-order mark), so they get copies. A unit is thus also all that the cache need hash, and a
//! file that changes later cannot make the result differ from the key.

mod assembly;
mod computed;
mod conditionals;
mod edits;
mod host_code;
mod includes;
mod instances;
mod macros;
mod options;
mod porting;
mod refusals;
mod substitutes;
mod text;
mod tokens;

use std::fs;
use std::path::PathBuf;

pub(super) use self::edits::Edits;
use self::includes::Includes;
use self::options::Options;
use self::refusals::Refusals;
pub(super) use self::text::line_directive;
pub(crate) use self::tokens::tokens;
use super::source::Origin;
use super::{Backend, Source, Stamp};
use crate::error::{Error, Result};

pub(super) const TASKS_HEADER: &str = "async_hip/tasks.h";

#[derive(Clone, Hash)]
pub(crate) struct TranslationUnit {
    pub(super) name: String,
    backend: Backend,
    /// What follows the prelude. It has no NUL, and ends its last line.
    pub(super) text: Vec<u8>,
    /// The user's headers, under the names that `text` now includes them by.
    pub(super) headers: Vec<(String, Vec<u8>)>,
    pub(super) options: Vec<String>,
    /// Whether the compiler has to find some of the user's files itself.
    pub(super) has_hidden_includes: bool,
    /// Whether the user's code is known to include `tasks.h`, under any condition.
    pub(super) has_tasks: bool,
    refusals: Refusals,
    requested_instances: Vec<String>,
    explicit_instances: Vec<String>,
    system_headers: Vec<Stamp>,
    /// The files that were read, and the folders that hidden includes may come from.
    pub inputs: Vec<PathBuf>,
    /// Whether the result depends on nothing but this and the compiler.
    pub is_complete: bool,
}

/// What a compiler made of a unit.
#[derive(Debug)]
pub(crate) struct Compiled {
    pub image: Vec<u8>,
    pub instances: Vec<Instance>,
}

/// An instance of a kernel template.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Instance {
    /// As the user wrote it.
    pub spelling: String,
    pub symbol: String,
}

impl TranslationUnit {
    /// Slow.
    pub(crate) fn prepare(source: &Source, backend: Backend) -> Result<Self> {
        let options = Options::sort(source, backend)?;
        let requested_instances = instances::checked(&source.instances)?;
        let (saved, path) = match &source.origin {
            Origin::Text(text) => (text.clone().into_bytes(), None),
            Origin::File(path) => {
                let text = fs::read(path).map_err(|cause| Error::io(path, cause))?;
                (text, Some(path.as_path()))
            }
        };
        let body = text::normalise(&saved).map_err(|(line, problem)| Error::Compile {
            name: source.name.clone(),
            log: format!("{}:{line}: error: {problem}", source.name),
        })?;

        let mut includes = Includes::new(source, backend, path, &options.include_dirs)?;
        let mut text = macros::directives(&options.macros)?.into_bytes();
        includes.note_words_in(&text);
        text.extend(text::labelled(&source.name, &includes.gather(&body)));
        let found = includes.finish(&mut text, options.reads_headers);

        let mut flags = options.flags;
        flags.extend((found.folders_for_compiler.iter()).map(|dir| format!("-I{}", dir.display())));
        let mut unit = Self {
            name: source.name.clone(),
            backend,
            text,
            headers: found.headers,
            options: flags,
            has_hidden_includes: found.has_hidden_includes,
            has_tasks: false,
            refusals: Refusals::default(),
            explicit_instances: instances::explicit(&body),
            requested_instances,
            system_headers: found.system_headers,
            inputs: [found.files, found.folders_for_compiler].concat(),
            is_complete: options.are_self_contained && found.is_complete,
        };
        unit.has_tasks = unit.contains(TASKS_HEADER);
        porting::adapt(&mut unit);
        Ok(unit)
    }

    /// Runs `compile`, which returns an image and the symbol of each instance that it is given.
    pub(super) fn build(
        &self,
        compile: impl Fn(&[String]) -> Result<(Vec<u8>, Vec<String>)>,
    ) -> Result<Compiled> {
        let attempt = |spellings: &[String]| {
            let (image, symbols) = compile(spellings)?;
            let pairs = spellings.iter().cloned().zip(symbols);
            let instances = pairs.map(|(spelling, symbol)| Instance { spelling, symbol });
            Ok(Compiled {
                image,
                instances: instances.collect(),
            })
        };
        let mut all = self.requested_instances.clone();
        for explicit in &self.explicit_instances {
            if !all.contains(explicit) {
                all.push(explicit.clone());
            }
        }
        let result = match attempt(&all) {
            // An explicit instance's spelling may mean nothing at the end of the source.
            Err(Error::Compile { .. }) if all.len() > self.requested_instances.len() => {
                attempt(&self.requested_instances)
            }
            result => result,
        };
        result.map_err(|error| match (self.refusals.reached_in(&error), error) {
            (Some(log), _) => self.failure(log),
            (None, Error::Compile { log, .. }) => {
                self.failure(host_code::explain(self, assembly::explain(self, log)))
            }
            (None, other) => other,
        })
    }

    pub(super) fn failure(&self, log: String) -> Error {
        Error::Compile {
            name: self.name.clone(),
            log,
        }
    }

    pub(super) fn not_a_kernel(&self, instance: &str) -> Error {
        self.failure(format!("error: `{instance}` is not a __global__ function"))
    }

    /// Whether `word` is anywhere in the user's code, as far as that is known.
    pub(super) fn may_mention(&self, word: &str) -> bool {
        let mut tokens = self.texts().flat_map(tokens);
        self.has_hidden_includes || tokens.any(|token| token.is(word))
    }

    pub(super) fn has_in_a_string(&self, part: &str) -> bool {
        let mut strings =
            (self.texts().flat_map(tokens)).filter(|token| token.text.ends_with(b"\""));
        strings.any(|string| memchr::memmem::find(string.text, part.as_bytes()).is_some())
    }

    fn contains(&self, part: &str) -> bool {
        (self.texts()).any(|text| String::from_utf8_lossy(text).contains(part))
    }

    /// The macros that the user's code defines, under any condition.
    pub(super) fn macro_names(&self) -> impl Iterator<Item = &str> {
        self.texts().flat_map(macros::defined_in)
    }

    fn texts(&self) -> impl Iterator<Item = &[u8]> {
        let headers = self.headers.iter().map(|(_, text)| text);
        [&self.text].into_iter().chain(headers).map(Vec::as_slice)
    }

    fn texts_mut(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        let headers = self.headers.iter_mut().map(|(_, text)| text);
        [&mut self.text].into_iter().chain(headers)
    }
}
