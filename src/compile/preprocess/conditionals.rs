//! The structure of a text's `#if` groups. No condition is evaluated.

use std::ops::Range;

use super::tokens::{Token, tokens};

/// All ranges are of indices into `tokens`.
pub(super) struct Outline<'a> {
    pub tokens: Vec<Token<'a>>,
    /// In the order of their `#if`, so a group comes before those inside it.
    pub groups: Vec<Vec<Branch>>,
    /// What is outside every group. An include guard does not count as one.
    pub top: Body,
}

pub(super) struct Branch {
    pub directive: Range<usize>,
    /// From there to the group's next directive.
    pub span: Range<usize>,
    pub body: Body,
}

#[derive(Default)]
pub(super) struct Body {
    /// The lines that are in no inner group.
    pub lines: Vec<Range<usize>>,
    pub groups: Vec<usize>,
}

impl<'a> Outline<'a> {
    pub(super) fn of(text: &'a [u8]) -> Self {
        let tokens = Vec::from_iter(tokens(text));
        let (mut groups, mut top) = (Vec::<Vec<Branch>>::new(), Body::default());
        let mut open: Vec<usize> = Vec::new();
        let mut next = 0;
        for line in tokens.chunk_by(|_, next| !next.starts_line) {
            let range = next..next + line.len();
            next = range.end;
            let branch = Branch {
                directive: range.clone(),
                span: range.end..tokens.len(),
                body: Body::default(),
            };
            let (step, number) = (Step::of(line), groups.len());
            let current = open.last().and_then(|&group| groups[group].last_mut());
            match (step, current) {
                (Some(Step::Open), current) => {
                    let body = current.map_or(&mut top, |branch| &mut branch.body);
                    body.groups.push(number);
                    open.push(number);
                    groups.push(vec![branch]);
                }
                (Some(Step::Next), Some(current)) => {
                    current.span.end = range.start;
                    groups[open[open.len() - 1]].push(branch);
                }
                (Some(Step::Close), Some(current)) => {
                    current.span.end = range.start;
                    open.pop();
                }
                (_, Some(current)) => current.body.lines.push(range),
                (_, None) => top.lines.push(range),
            }
        }
        if let [group] = top.groups[..]
            && let [only] = &groups[group][..]
            && is_include_guard(&tokens[only.directive.start..])
        {
            top.lines.extend(only.body.lines.iter().cloned());
            top.groups = only.body.groups.clone();
        }
        Self {
            tokens,
            groups,
            top,
        }
    }

    /// Where some tokens, at least one, are in the text.
    pub(super) fn bytes(&self, range: &Range<usize>) -> Range<usize> {
        self.tokens[range.start].start..self.tokens[range.end - 1].end()
    }

    /// The tokens under each `#if 0`.
    pub(super) fn disabled(&self) -> impl Iterator<Item = Range<usize>> {
        let branches = self.groups.iter().flatten();
        let disabled = branches.filter(|branch| is_never(&self.tokens[branch.directive.clone()]));
        disabled.map(|branch| branch.span.clone())
    }
}

/// What a directive does to the groups.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Open,
    Next,
    Close,
}

impl Step {
    pub(super) fn of(line: &[Token]) -> Option<Self> {
        match directive(line)? {
            b"if" | b"ifdef" | b"ifndef" => Some(Self::Open),
            b"elif" | b"elifdef" | b"elifndef" | b"else" => Some(Self::Next),
            b"endif" => Some(Self::Close),
            _ => None,
        }
    }
}

/// The name of the directive that starts at the first token.
pub(super) fn directive<'a>(line: &[Token<'a>]) -> Option<&'a [u8]> {
    match line {
        [hash, name, ..] if hash.starts_directive() && !name.starts_line => Some(name.text),
        _ => None,
    }
}

pub(super) fn is_never(line: &[Token]) -> bool {
    matches!(line, [_, word, zero] if word.is("if") && zero.is("0"))
}

fn is_include_guard(tokens: &[Token]) -> bool {
    matches!(tokens, [_, test, tested, _, define, defined, ..]
        if test.is("ifndef") && define.is("define") && tested.text == defined.text)
}
