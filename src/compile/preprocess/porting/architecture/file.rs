//! One text of a source, with its conditions and its functions.

use std::collections::HashSet;
use std::ops::Range;

use super::blocks::{Block, Markers, blocks};
use crate::compile::preprocess::conditionals::{Branch, Outline, Step, directive};
use crate::compile::preprocess::tokens::{Token, lines};

/// Places are indices into the outline's tokens.
pub(super) struct File<'a> {
    /// What it is included by.
    pub name: &'a str,
    pub text: &'a [u8],
    pub outline: &'a Outline<'a>,
    blocks: Vec<Block<'a>>,
    /// For each token of code, how many groups it is in.
    depths: Vec<Option<usize>>,
    kernels: Vec<usize>,
    /// The words of the code that is under no condition.
    constant_words: HashSet<&'a [u8]>,
}

impl<'a> File<'a> {
    pub(super) fn new(
        (name, text): (&'a str, &'a [u8]),
        outline: &'a Outline<'a>,
        markers: &Markers,
    ) -> Self {
        let all = &outline.tokens;
        let (mut depths, mut depth) = (Vec::with_capacity(all.len()), 0_usize);
        for line in lines(all) {
            match Step::of(line) {
                Some(Step::Open) => depth += 1,
                Some(Step::Close) => depth = depth.saturating_sub(1),
                _ => {}
            }
            let is_code = !line[0].starts_directive();
            depths.extend(line.iter().map(|_| is_code.then_some(depth)));
        }
        let is_kernel = |&at: &usize| depths[at].is_some() && markers.kernel.contains(all[at].text);
        let top = outline.top.lines.iter().cloned().flatten();
        Self {
            name,
            text,
            outline,
            blocks: blocks(all, markers),
            kernels: (0..all.len()).filter(is_kernel).collect(),
            constant_words: (top.filter(|&at| depths[at].is_some()))
                .map(|at| all[at].text)
                .collect(),
            depths,
        }
    }

    pub(super) fn directives(&self, group: &[Branch]) -> Vec<&'a [Token<'a>]> {
        let lines = group.iter().map(|branch| branch.directive.clone());
        lines.map(|line| &self.outline.tokens[line]).collect()
    }

    pub(super) fn functions(&self) -> impl Iterator<Item = &Block<'a>> {
        self.blocks.iter().filter(|block| block.is_function)
    }

    pub(super) fn is_code(&self, at: usize) -> bool {
        self.depths[at].is_some()
    }

    /// The code in `range` that is under no more conditions than its start.
    pub(super) fn unconditional_in(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let depth = self.depths[range.start];
        range.filter(move |&at| self.depths[at] == depth)
    }

    /// The groups in `range` that are under no more conditions than its start.
    pub(super) fn groups_directly_in(
        &self,
        range: &Range<usize>,
    ) -> impl Iterator<Item = &'a [Branch]> {
        let groups = &self.outline.groups;
        let first = groups.partition_point(|group| group[0].directive.start < range.start);
        let mut end = range.start;
        (groups[first..].iter().map(Vec::as_slice))
            .take_while(|group| group[0].directive.start < range.end)
            .filter(move |group| {
                let is_outermost = end <= group[0].directive.start;
                end = end.max(group[group.len() - 1].span.end);
                is_outermost
            })
    }

    /// Whether the branch is whole statements of a function, and means nothing outside it.
    pub(super) fn holds_statements(&self, group: &[Branch], branch: &Branch) -> bool {
        let all = &self.outline.tokens;
        let start = group[0].directive.start;
        let is_boundary =
            |at: Option<usize>| at.is_some_and(|at| matches!(all[at].text, b"{" | b"}" | b";"));
        let code = || branch.span.clone().filter(|&at| self.is_code(at));
        let count = |brace| code().filter(|&at| all[at].is(brace)).count();
        let changes_macros = lines(&all[branch.span.clone()])
            .any(|line| matches!(directive(line), Some(b"define" | b"undef" | b"include")));
        self.functions().any(|found| found.body.contains(&start))
            && is_boundary((0..start).rfind(|&at| self.is_code(at)))
            && is_boundary(code().next_back())
            && count("{") == count("}")
            && !changes_macros
    }

    pub(super) fn is_in_block(&self, at: usize) -> bool {
        self.blocks.iter().any(|found| found.body.contains(&at))
    }

    pub(super) fn is_for_both_sides(&self, at: usize) -> bool {
        (self.blocks.iter()).any(|found| found.is_for_both_sides && found.body.contains(&at))
    }

    pub(super) fn has_kernel(&self, range: Range<usize>) -> bool {
        self.kernels.iter().any(|at| range.contains(at))
    }

    pub(super) fn always_names(&self, name: &[u8]) -> bool {
        self.constant_words.contains(name)
    }
}
