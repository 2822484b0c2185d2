//! Finds the user's headers, copies them, and points each `#include` at the copy.
//!
//! Conditions are not evaluated, so a header may be copied and never used. For the same reason,
//! one that is missing or unreadable is an error only once the compiler comes to it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Component, Path, PathBuf};
use std::{env, fs};

use super::substitutes;
use super::text::{labelled, line_directive, normalise};
use super::tokens::{Token, tokens};
use crate::driver::{self, Backend, Source, Stamp};
use crate::error::{Error, Result};

/// Its headers change with their packages, and all at once, so a stamp of the outermost will do.
const SYSTEM_FOLDER: &str = "/usr/include";
const LOCAL_FOLDER: &str = "/usr/local/include";
const FOLDER_VARIABLES: [&str; 2] = ["CPATH", "CPLUS_INCLUDE_PATH"];
const UNREPEATABLE_MACROS: [&str; 3] = ["__DATE__", "__TIME__", "__TIMESTAMP__"];

#[derive(Clone, PartialEq, Eq, Hash)]
enum Place {
    Memory(PathBuf),
    Disk(PathBuf),
    /// One of ours, with its text.
    Substitute(PathBuf, String),
}

#[derive(Default)]
pub(super) struct Found {
    pub headers: Vec<(String, Vec<u8>)>,
    pub files: Vec<PathBuf>,
    pub system_headers: Vec<Stamp>,
    /// Whether something is included by a name that only the compiler can work out.
    pub has_hidden_includes: bool,
    /// Where it may look for those.
    pub folders_for_compiler: Vec<PathBuf>,
    pub is_complete: bool,
}

pub(super) struct Includes<'a> {
    backend: Backend,
    in_memory: BTreeMap<PathBuf, &'a [u8]>,
    embedded: Vec<(&'static str, &'static str)>,
    file: Option<&'a Path>,
    include_dirs: &'a [PathBuf],
    /// Each header's number, by its canonical place, so that `#pragma once` still works.
    numbers: HashMap<Place, usize>,
    uncopied: Vec<(usize, Place)>,
    found: Found,
}

impl<'a> Includes<'a> {
    pub(super) fn new(
        source: &'a Source,
        backend: Backend,
        file: Option<&'a Path>,
        include_dirs: &'a [PathBuf],
    ) -> Result<Self> {
        let in_memory = source.headers.iter().map(|(name, text)| {
            let path = without_dots(Path::new(name)).filter(|_| !name.contains(char::is_control));
            let path = path.ok_or_else(|| Error::InvalidSetting {
                what: "header name",
                value: name.clone(),
                expected: "a relative path that does not lead upwards",
            })?;
            Ok((path, text.as_slice()))
        });
        Ok(Self {
            backend,
            in_memory: in_memory.collect::<Result<_>>()?,
            embedded: driver::embedded_headers(backend),
            file,
            include_dirs,
            numbers: HashMap::new(),
            uncopied: Vec::new(),
            found: Found {
                files: Vec::from_iter(file.map(Path::to_owned)),
                is_complete: true,
                ..Found::default()
            },
        })
    }

    /// The main text, with its includes redirected.
    pub(super) fn gather(&mut self, text: &[u8]) -> Vec<u8> {
        let place = self.file.map(|file| Place::Disk(file.to_owned()));
        self.redirect(text, place.as_ref())
    }

    /// Looks out for what makes two compilations of the same text differ.
    pub(super) fn note_words_in(&mut self, text: &[u8]) {
        let varies = |token: Token| {
            UNREPEATABLE_MACROS.iter().any(|name| token.is(name))
                || token.text.windows(7).any(|part| part == b".incbin")
        };
        self.found.is_complete &= !tokens(text).any(varies);
    }

    pub(super) fn finish(mut self, options_read_headers: bool) -> Found {
        self.found.has_hidden_includes |= options_read_headers;
        self.copy_headers();
        if self.found.has_hidden_includes {
            self.expose_to_compiler();
        }
        self.found
    }

    fn expose_to_compiler(&mut self) {
        self.found.is_complete = false;
        for name in Vec::from_iter(self.in_memory.keys().cloned()) {
            if !self.is_embedded(&name) {
                let forward = format!("#include <{}>\n", self.copy_of(Place::Memory(name.clone())));
                let name = name.display().to_string();
                self.found.headers.push((name, forward.into_bytes()));
            }
        }
        self.copy_headers();
        let folders = self.include_dirs.iter().map(PathBuf::as_path);
        self.found.folders_for_compiler = (folders.chain(self.file.and_then(Path::parent)))
            .filter_map(|folder| path::absolute(Path::new(".").join(folder)).ok())
            .filter(|folder| folder.is_dir())
            .collect();
    }

    fn copy_headers(&mut self) {
        while let Some((number, place)) = self.uncopied.pop() {
            let (name, saved) = match &place {
                Place::Memory(name) => (name, Ok(self.in_memory[name].to_vec())),
                Place::Substitute(name, text) => (name, Ok(text.clone().into_bytes())),
                Place::Disk(path) => {
                    self.found.files.push(path.clone());
                    (path, fs::read(path))
                }
            };
            let name = name.display().to_string();
            let failing = |line, problem: &str| {
                format!("{}#error {problem}\n", line_directive(&name, line)).into_bytes()
            };
            let copy = match saved.as_deref().map(normalise) {
                Ok(Ok(text)) => labelled(&name, &self.redirect(&text, Some(&place))),
                Ok(Err((line, problem))) => failing(line, problem),
                Err(cause) => failing(1, &format!("the file cannot be read: {cause}")),
            };
            self.found.headers.push((copy_name(number), copy));
        }
    }

    fn redirect(&mut self, text: &[u8], includer: Option<&Place>) -> Vec<u8> {
        self.note_words_in(text);
        let (mut redirected, mut done) = (Vec::with_capacity(text.len()), 0);
        for mention in mentions(text) {
            let Some(range) = mention.filter(|range| range.start >= done) else {
                self.found.has_hidden_includes = true;
                continue;
            };
            let name = Path::new(OsStr::from_bytes(&text[range.start + 1..range.end - 1]));
            // A source that asks with `__has_include` can do without, and expects the real thing.
            let is_query = text[..range.start].trim_ascii_end().ends_with(b"(");
            let place = self.resolve(name, text[range.start] == b'"', includer);
            match place.filter(|place| !(is_query && matches!(place, Place::Substitute(..)))) {
                Some(place) => {
                    redirected.extend(&text[done..range.start]);
                    redirected.extend(format!("<{}>", self.copy_of(place)).bytes());
                    done = range.end;
                }
                // The compiler would climb out of its own folder, into the shared temporary one.
                None if name.is_relative() && without_dots(name).is_none() => {
                    redirected.extend(&text[done..range.start]);
                    redirected.extend([b"<not-found/", name.as_os_str().as_bytes(), b">"].concat());
                    done = range.end;
                }
                None => self.leave_to_compiler(name),
            }
        }
        redirected.extend(&text[done..]);
        redirected
    }

    fn resolve(&self, name: &Path, is_quoted: bool, includer: Option<&Place>) -> Option<Place> {
        let on_disk = |path: PathBuf| path.is_file().then_some(Place::Disk(path));
        let in_memory = |path: &Path| {
            let name = without_dots(path).filter(|name| self.in_memory.contains_key(name));
            name.map(Place::Memory)
        };
        let beside_includer = || match includer.filter(|_| is_quoted)? {
            Place::Memory(header) => in_memory(&header.parent()?.join(name)),
            Place::Disk(file) => on_disk(file.parent()?.join(name)),
            Place::Substitute(..) => None,
        };
        let in_folders = || {
            // A `math.h` beside the source is not what `<math.h>` means.
            let may_be_beside = is_quoted || !Path::new(SYSTEM_FOLDER).join(name).is_file();
            let own = self.file.and_then(Path::parent).filter(|_| may_be_beside);
            let mut folders = self.include_dirs.iter().map(PathBuf::as_path).chain(own);
            folders.find_map(|folder| on_disk(folder.join(name)))
        };
        if name.is_absolute() {
            return on_disk(name.to_owned());
        }
        let nearest = match includer {
            Some(Place::Memory(_)) => beside_includer().or_else(|| in_memory(name)),
            _ => in_memory(name).or_else(beside_includer),
        };
        let substitute = || {
            let (name, text) = substitutes::find(name, self.backend)?;
            Some(Place::Substitute(name.into(), text))
        };
        nearest.or_else(|| {
            (!self.is_embedded(name))
                .then(in_folders)?
                .or_else(substitute)
        })
    }

    fn leave_to_compiler(&mut self, name: &Path) {
        let lists = Vec::from_iter(FOLDER_VARIABLES.into_iter().filter_map(env::var_os));
        let mut unmanaged = (lists.iter().flat_map(env::split_paths)).chain([LOCAL_FOLDER.into()]);
        if !self.is_embedded(name) && unmanaged.any(|folder| folder.join(name).is_file()) {
            self.found.is_complete = false;
        }
        let stamp = Stamp::of(&Path::new(SYSTEM_FOLDER).join(name));
        self.found.system_headers.extend(stamp);
    }

    fn is_embedded(&self, name: &Path) -> bool {
        self.embedded.iter().any(|(own, _)| Path::new(own) == name)
    }

    fn copy_of(&mut self, place: Place) -> String {
        let canonical = match &place {
            Place::Disk(path) => fs::canonicalize(path).ok().map(Place::Disk),
            Place::Memory(_) | Place::Substitute(..) => None,
        };
        let next = self.numbers.len();
        let entry = self.numbers.entry(canonical.unwrap_or(place.clone()));
        copy_name(*entry.or_insert_with(|| {
            self.uncopied.push((next, place));
            next
        }))
    }
}

fn copy_name(number: usize) -> String {
    format!("async_hip_header_{number}.h")
}

/// Where `text` names a header, with the quotes or brackets. None for each that it does not spell.
fn mentions(text: &[u8]) -> Vec<Option<Range<usize>>> {
    let name_at = |token: &Token| {
        let closing = match token.text[0] {
            b'"' => b'"',
            b'<' => b'>',
            _ => return None,
        };
        let mut line = text[token.start + 1..].iter().take_while(|&&c| c != b'\n');
        Some(token.start..token.start + line.position(|&c| c == closing)? + 2)
    };
    let tokens = Vec::from_iter(tokens(text));
    let mentions = tokens.array_windows().filter_map(|[first, second, third]| {
        let is_directive = |name| first.starts_directive() && second.is(name);
        if is_directive("include") || (first.is("__has_include") && second.is("(")) {
            Some(name_at(third))
        } else {
            let others = ["include_next", "import", "embed"];
            others.into_iter().any(is_directive).then_some(None)
        }
    });
    mentions.collect()
}

/// None for a path that is empty or absolute, or leads upwards.
fn without_dots(path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => plain.push(name),
            Component::CurDir => {}
            Component::ParentDir if plain.pop() => {}
            _ => return None,
        }
    }
    plain.file_name().is_some().then_some(plain)
}
