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

use super::text::{failing, labelled, normalise};
use super::tokens::{Token, tokens};
use super::{Edits, computed, substitutes};
use crate::compile::{Backend, FileStamp, Source, headers};
use crate::error::{Error, Result};

/// A package replaces all of its headers at once, so the stamp of the one that a source includes is
/// enough.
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
    pub system_headers: Vec<FileStamp>,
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
            embedded: headers::embedded(backend),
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

    /// Notes the words that can make two compilations of the same text differ.
    pub(super) fn note_words_in(&mut self, text: &[u8]) {
        let varies = |token: Token| {
            UNREPEATABLE_MACROS.iter().any(|name| token.is(name))
                || token.text.windows(7).any(|part| part == b".incbin")
        };
        self.found.is_complete &= !tokens(text).any(varies);
    }

    pub(super) fn finish(mut self, text: &mut Vec<u8>, options_read_headers: bool) -> Found {
        self.found.has_hidden_includes |= options_read_headers;
        self.copy_headers();
        if self.found.has_hidden_includes {
            self.expose_to_compiler(text);
        }
        self.found
    }

    fn expose_to_compiler(&mut self, text: &mut Vec<u8>) {
        self.found.is_complete = false;
        for name in Vec::from_iter(self.in_memory.keys().cloned()) {
            self.forward(&name, Place::Memory(name.clone()));
        }
        loop {
            self.copy_headers();
            self.find_computed(text);
            if self.uncopied.is_empty() {
                break;
            }
        }
        self.found.folders_for_compiler = self
            .folders()
            .filter_map(|folder| path::absolute(Path::new(".").join(folder)).ok())
            .filter(|folder| folder.is_dir())
            .collect();
    }

    fn folders(&self) -> impl Iterator<Item = &'a Path> + use<'a> {
        let folders = self.include_dirs.iter().map(PathBuf::as_path);
        folders.chain(self.file.and_then(Path::parent))
    }

    /// Finds the files that macros name. One that the compiler read itself would be neither
    /// checked nor adapted.
    fn find_computed(&mut self, text: &mut Vec<u8>) {
        let main = self.file.map(|file| Place::Disk(file.to_owned()));
        let on_disk = |includes: &Self, name: &Path| {
            let place = includes.resolve(name, true, main.as_ref());
            place.filter(|place| matches!(place, Place::Disk(_)))
        };
        let headers = self.found.headers.iter().map(|(_, text)| text.as_slice());
        let mut candidates = computed::candidates([text.as_slice()].into_iter().chain(headers));
        let pasted = Vec::from_iter(self.folders().flat_map(|dir| candidates.pasted_in(dir)));
        let spelled = candidates.names.iter().map(Path::new);
        for name in spelled.chain(pasted.iter().map(PathBuf::as_path)) {
            if let Some(place) = on_disk(self, name).filter(|_| can_be_forwarded(name)) {
                self.forward(name, place);
            }
        }
        // Backwards, so that a change moves no literal that is still to come.
        candidates.literals.sort_by_key(|(_, range)| range.start);
        for (number, range) in candidates.literals.into_iter().rev() {
            let header = number.checked_sub(1);
            let holder = header.map_or(&*text, |at| &self.found.headers[at].1);
            let name = Path::new(OsStr::from_bytes(&holder[range.start + 1..range.end - 1]));
            if let Some(place) = on_disk(self, name).filter(|_| !can_be_forwarded(name)) {
                let copy = format!("\"{}\"", self.copy_of(place));
                let holder = header.map_or(&mut *text, |at| &mut self.found.headers[at].1);
                holder.splice(range, copy.bytes());
            }
        }
    }

    /// Lets the compiler find the copy of `place` by `name`.
    fn forward(&mut self, name: &Path, place: Place) {
        let spelling = name.display().to_string();
        let is_taken = self
            .found
            .headers
            .iter()
            .any(|(other, _)| *other == spelling);
        if !is_taken && !self.is_embedded(name) {
            let forward = format!("#include <{}>\n", self.copy_of(place));
            self.found.headers.push((spelling, forward.into_bytes()));
        }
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
            let copy = match saved.as_deref().map(normalise) {
                Ok(Ok(text)) => labelled(&name, &self.redirect(&text, Some(&place))),
                Ok(Err((line, problem))) => failing(&name, line, problem),
                Err(cause) => failing(&name, 1, &format!("the file cannot be read: {cause}")),
            };
            self.found.headers.push((copy_name(number), copy));
        }
    }

    fn redirect(&mut self, text: &[u8], includer: Option<&Place>) -> Vec<u8> {
        self.note_words_in(text);
        let mut edits = Edits::default();
        for mention in mentions(text) {
            let Some(Mention { name: range, query }) = mention else {
                self.found.has_hidden_includes = true;
                continue;
            };
            let name = Path::new(OsStr::from_bytes(&text[range.start + 1..range.end - 1]));
            let place = self.resolve(name, text[range.start] == b'"', includer);
            // A source that tests with `__has_include` can do without the header, and would expect
            // the real one.
            let place =
                place.filter(|place| query.is_none() || !matches!(place, Place::Substitute(..)));
            match (place.map(|place| self.copy_of(place)), query) {
                // NVRTC before 12.3 would look only on the disk.
                (copy, Some(start)) if copy.is_some() || self.is_embedded(name) => {
                    edits.replace(start..range.end, "(1");
                }
                (Some(copy), _) => edits.replace(range, format!("<{copy}>")),
                // The compiler would leave its own folder, and search the shared temporary one.
                (None, _) if name.is_relative() && without_dots(name).is_none() => {
                    edits.replace(
                        range,
                        [b"<not-found/", name.as_os_str().as_bytes(), b">"].concat(),
                    );
                }
                (None, _) => self.leave_to_compiler(name),
            }
        }
        let mut redirected = text.to_vec();
        edits.apply(&mut redirected);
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
        let stamp = FileStamp::of(&Path::new(SYSTEM_FOLDER).join(name));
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

/// Whether a file of that name would lie in the compiler's own folder.
fn can_be_forwarded(name: &Path) -> bool {
    name.is_relative() && !name.components().any(|part| part == Component::ParentDir)
}

fn copy_name(number: usize) -> String {
    format!("async_hip_header_{number}.h")
}

struct Mention {
    /// With the quotes or brackets.
    name: Range<usize>,
    /// Where the `__has_include` starts, if it is in one.
    query: Option<usize>,
}

/// Where `text` names a header. None for each that it does not spell.
fn mentions(text: &[u8]) -> Vec<Option<Mention>> {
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
        let query = (first.is("__has_include") && second.is("(")).then_some(first.start);
        if is_directive("include") || query.is_some() {
            Some(name_at(third).map(|name| Mention { name, query }))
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
