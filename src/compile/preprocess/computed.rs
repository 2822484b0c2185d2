//! Works out which headers an `#include` or a `__has_include` of a macro may name.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::conditionals::directive;
use super::macros::definitions;
use super::tokens::{Token, lines, spelled, tokens};

#[derive(Default)]
pub(super) struct Candidates {
    /// Whatever looks like a path in such a line, or in a macro that the line may use.
    pub names: BTreeSet<String>,
    /// The string literals that such macros stand for and that no code uses, by text and place.
    pub literals: Vec<(usize, Range<usize>)>,
    /// The tokens of such lines and macros, if `##` may put them together.
    pieces: HashSet<Vec<u8>>,
}

impl Candidates {
    /// The files below `folder` whose names may be pasted together, relative to it.
    pub(super) fn pasted_in(&self, folder: &Path) -> Vec<PathBuf> {
        if self.pieces.is_empty() {
            return Vec::new();
        }
        let entries = fs::read_dir(Path::new(".").join(folder));
        let names = (entries.into_iter().flatten().flatten()).map(|entry| entry.file_name());
        let mut found = Vec::new();
        for name in names.filter(|name| self.can_paste(name.as_bytes())) {
            let below = self.pasted_in(&folder.join(&name));
            found.extend(below.iter().map(|file| Path::new(&name).join(file)));
            found.push(name.into());
        }
        found.sort();
        found
    }

    fn can_paste(&self, name: &[u8]) -> bool {
        let mut ends = vec![0];
        for end in 1..=name.len() {
            if (ends.iter()).any(|&start| self.pieces.contains(&name[start..end])) {
                ends.push(end);
            }
        }
        ends.last() == Some(&name.len())
    }
}

pub(super) fn candidates<'a>(texts: impl Iterator<Item = &'a [u8]>) -> Candidates {
    let files = Vec::from_iter(texts.map(|text| Vec::from_iter(tokens(text))));
    let numbered = files.iter().enumerate();
    let macros =
        Vec::from_iter(numbered.flat_map(|(n, all)| definitions(all).map(move |d| (n, d))));
    let all_lines = || files.iter().flat_map(|all| lines(all));
    let is_in_code = |name| {
        let mut code = all_lines()
            .filter(|line| directive(line).is_none())
            .flatten();
        code.any(|token| token.text == name)
    };

    let mut pending = Vec::from_iter(all_lines().filter_map(operand));
    let (mut found, mut seen) = (Candidates::default(), HashSet::new());
    let (mut unseen, mut pastes) = (Vec::from_iter(&macros), false);
    while !pending.is_empty() {
        for words in pending.drain(..) {
            // `#` can make a name of a macro's argument.
            let parts = words.split(|token| matches!(token.text, b"(" | b")" | b"," | b"<" | b">"));
            (found.names).extend(parts.map(|part| spelled(part).trim_matches('"').to_owned()));
            seen.extend(words.iter().map(|word| word.text));
            pastes |= (words.array_windows()).any(|[a, b]| a.is("#") && b.is("#"));
        }
        if pastes {
            found.pieces = seen.iter().map(|word| word.to_vec()).collect();
        }
        let is_used = |name| seen.contains(name) || pastes && found.can_paste(name);
        for (file, definition) in Vec::from_iter(unseen.extract_if(.., |(_, d)| is_used(d.name))) {
            pending.push(definition.body);
            if let [literal] = definition.body
                && matches!(literal.text, [b'"', .., b'"'])
                && !is_in_code(definition.name)
            {
                found.literals.push((*file, literal.start..literal.end()));
            }
        }
    }
    found.names.extend(joined(&found.names));
    found
}

/// A macro may take the folder from one place and the file from another, as in `FOLDER/file.h`.
fn joined(names: &BTreeSet<String>) -> Vec<String> {
    let files = names.iter().filter(|name| name.contains('.'));
    let files = files.map(|name| name.split_once('/').map_or(&**name, |(_, rest)| rest));
    let folders = names
        .iter()
        .filter(|name| !name.is_empty() && !name.contains('.'));
    (files.flat_map(|file| {
        folders
            .clone()
            .map(move |folder| format!("{folder}/{file}"))
    }))
    .collect()
}

fn operand<'a>(line: &'a [Token<'a>]) -> Option<&'a [Token<'a>]> {
    let start = match directive(line)? {
        b"include" => 2,
        _ => line.iter().position(|token| token.is("__has_include"))? + 2,
    };
    line.get(start..)
        .filter(|rest| rest.first().is_some_and(Token::is_word))
}
