//! The steps from a source to its translation unit.

use std::fs;

use super::includes::Includes;
use super::options::Options;
use super::refusals::Refusals;
use super::{TASKS_HEADER, TranslationUnit, instances, macros, porting, text};
use crate::compile::source::Origin;
use crate::compile::{Backend, Source};
use crate::error::{Error, Result};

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
}
