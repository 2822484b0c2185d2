//! Changes to a text that leave every line at its number, so that messages point at the right place.

use std::ops::Range;

/// Replacements, by their places in the text as it was.
#[derive(Default)]
pub(crate) struct Edits(Vec<(Range<usize>, Vec<u8>)>);

impl Edits {
    /// `new` should have no more line ends than what it replaces. Continued lines make up the rest.
    pub fn replace(&mut self, range: Range<usize>, new: impl Into<Vec<u8>>) {
        self.0.push((range, new.into()));
    }

    pub fn insert(&mut self, at: usize, new: impl Into<Vec<u8>>) {
        self.replace(at..at, new);
    }

    /// Of two that overlap, only the one that starts first is made.
    pub fn apply(mut self, text: &mut Vec<u8>) {
        if self.0.is_empty() {
            return;
        }
        self.0.sort_by_key(|(range, _)| range.start);
        let (mut edited, mut done) = (Vec::with_capacity(text.len()), 0);
        for (range, new) in self.0 {
            if range.start < done {
                continue;
            }
            let lost = line_ends(&text[range.clone()]).saturating_sub(line_ends(&new));
            edited.extend(&text[done..range.start]);
            edited.extend(new);
            edited.extend(b" \\\n".repeat(lost));
            done = range.end;
        }
        edited.extend(&text[done..]);
        *text = edited;
    }
}

pub(super) fn line_ends(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count()
}
