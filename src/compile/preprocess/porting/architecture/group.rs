//! Rewrites one `#if` group so that it selects code that the backend can compile.
//!
//! A condition may depend on any macro, so the choice is written as an expression, and left to the
//! compiler's preprocessor.

use super::condition::{Condition, Context, Reading};
use super::file::File;
use crate::compile::preprocess::conditionals::{Branch, directive};
use crate::compile::preprocess::edits::Edits;

/// Beyond this, a group does not tell the one around it what it holds, since each level repeats
/// the expression of the one inside.
const LONGEST_EXPRESSION: usize = 4096;

pub(super) struct Group<'a> {
    file: &'a File<'a>,
    branches: &'a [Branch],
    conditions: Vec<Condition<'a>>,
    /// The conditions under each reading that makes a difference, with the preferred one first.
    readings: Vec<Vec<String>>,
}

impl<'a> Group<'a> {
    pub(super) fn new(file: &'a File<'a>, branches: &'a [Branch], context: &Context) -> Self {
        let is_for_both_sides = file.is_for_both_sides(branches[0].directive.start);
        let directives = file.directives(branches);
        let conditions = Condition::of_group(&directives, is_for_both_sides, context.backend);
        let mut readings = Vec::new();
        for reading in Reading::all() {
            let spelled = Vec::from_iter(conditions.iter().map(|c| c.under(reading, context)));
            if !readings.contains(&spelled) {
                readings.push(spelled);
            }
        }
        Self {
            file,
            branches,
            conditions,
            readings,
        }
    }

    /// Whether a test for the device selects that branch, and not a condition of the source's own.
    pub(super) fn can_yield(&self, branch: usize) -> bool {
        let is_else = branch >= self.conditions.len();
        (self.readings[1..].iter())
            .any(|other| is_else || other[branch] != self.readings[0][branch])
    }

    /// `foreign` says for each branch when it holds another vendor's code. The first reading that
    /// selects none is taken, but a later one only if it selects something.
    pub(super) fn rewrite(&self, foreign: &[String], edits: &mut Edits) {
        let (preferred, others) = (&self.readings[0], &self.readings[1..]);
        let is_stuck = select(preferred, foreign);
        for (at, (branch, condition)) in self.branches.iter().zip(&self.conditions).enumerate() {
            let mut new = preferred[at].clone();
            if is_stuck != "0" && !others.is_empty() {
                let choices = others.iter().map(|reading| {
                    format!(
                        "({}) ? ({}) : ",
                        self.is_usable(reading, foreign),
                        reading[at]
                    )
                });
                new = format!(
                    "!({is_stuck}) ? ({new}) : {}({new})",
                    String::from_iter(choices)
                );
            }
            if new != condition.as_written() {
                let line = &self.file.outline.tokens[branch.directive.clone()];
                let is_first = directive(line).is_some_and(|name| name.starts_with(b"if"));
                let keyword = if is_first { "if" } else { "elif" };
                let end = self.file.outline.bytes(&branch.directive).end;
                edits.replace(line[1].start..end, format!("{keyword} {new}"));
            }
        }
    }

    /// When a test for the device would select such a branch, if that can be asked anywhere.
    pub(super) fn prefers(&self, is_such: impl Fn(&Branch) -> bool) -> Option<String> {
        let numbered = self.branches.iter().enumerate();
        let values = numbered.map(|(at, branch)| u8::from(self.can_yield(at) && is_such(branch)));
        let values = Vec::from_iter(values.map(|value| value.to_string()));
        let expression = select(&self.readings[0], &values);
        (expression != "0" && self.reads_anywhere()).then_some(expression)
    }

    fn reads_anywhere(&self) -> bool {
        !self.conditions.iter().any(Condition::calls_a_macro)
    }

    /// When the group is left with one of the branches that `missed` is true of.
    pub(super) fn is_left_with(&self, missed: &[String], foreign: &[String]) -> String {
        let mut expression = select(&self.readings[0], missed);
        if expression == "0" {
            return expression;
        }
        for reading in &self.readings[1..] {
            expression = format!("({expression}) && !({})", self.is_usable(reading, foreign));
        }
        if self.reads_anywhere() && expression.len() <= LONGEST_EXPRESSION {
            expression
        } else {
            "0".to_owned()
        }
    }

    fn is_usable(&self, reading: &[String], foreign: &[String]) -> String {
        let usable = self.branches.iter().zip(foreign).map(|(branch, foreign)| {
            match (branch.span.is_empty(), foreign.as_str()) {
                (true, _) | (_, "1") => "0".to_owned(),
                (_, "0") => "1".to_owned(),
                _ => format!("!({foreign})"),
            }
        });
        select(reading, &Vec::from_iter(usable))
    }
}

/// An expression for the value of the branch that is selected, or zero if none is.
fn select(conditions: &[String], values: &[String]) -> String {
    if values.iter().all(|value| value == "0") {
        return "0".to_owned();
    }
    let pairs = conditions.iter().zip(values);
    let tests = pairs.map(|(condition, value)| format!("({condition}) ? ({value}) : "));
    let otherwise = values.get(conditions.len()).map_or("0", String::as_str);
    format!("{}({otherwise})", String::from_iter(tests))
}
