//! Makes a source's tests for device code true on every backend.
//!
//! Off NVIDIA, `__CUDA_ARCH__` stays undefined, since a bare `#ifdef` is how sources fence off what
//! only NVIDIA has. But it is given a value where it is compared, and in a function for both host
//! and device. The prelude defines `__HIP_DEVICE_COMPILE__`. A test of either yields to another
//! branch if its own holds code that the backend lacks, and is refused if there is no other.

mod blocks;
mod condition;
mod file;
mod group;
mod helpers;
mod vendor_code;

use std::iter;
use std::ops::Range;

use self::blocks::Markers;
use self::condition::{ASSUMED, CUDA, Condition, Context, HIP, Reading, follows_defined};
use self::file::File;
use self::group::Group;
use self::helpers::Helpers;
use self::vendor_code::VendorCode;
use crate::compile::Backend;
use crate::compile::preprocess::TranslationUnit;
use crate::compile::preprocess::conditionals::{Branch, Outline};
use crate::compile::preprocess::edits::{Edits, line_ends};
use crate::compile::preprocess::macros::{Definition, definitions};
use crate::compile::preprocess::refusals::Refusals;
use crate::compile::preprocess::text::{failing, place_of};

pub(super) fn adapt(unit: &mut TranslationUnit, refusals: &mut Refusals) {
    let foreign_macros: &[&str] = match unit.backend {
        Backend::Cpu => &[CUDA, HIP],
        Backend::Cuda => &[HIP],
        Backend::Hip => &[CUDA],
    };
    if !foreign_macros.iter().any(|name| unit.contains(name)) {
        return;
    }
    let outlines = Vec::from_iter(unit.texts().map(Outline::of));
    let macros = Vec::from_iter(outlines.iter().flat_map(|file| definitions(&file.tokens)));
    let markers = Markers::among(&macros);
    let names = [""]
        .into_iter()
        .chain(unit.headers.iter().map(|(name, _)| name.as_str()));
    let texts = names.zip(unit.texts()).zip(&outlines);
    let files = Vec::from_iter(texts.map(|(text, outline)| File::new(text, outline, &markers)));

    let is_chosen = macros.iter().any(|found| found.name == CUDA.as_bytes());
    let gives_values = unit.backend != Backend::Cuda && !is_chosen;
    let aliases = macros
        .iter()
        .filter(|found| gives_values && found.parameters.is_none());
    let context = Context {
        backend: unit.backend,
        is_chosen,
        aliases: aliases
            .filter(|found| uses_value(found))
            .map(|found| found.name)
            .collect(),
    };
    let vendor_code = VendorCode::find_in(&files, unit.backend);
    let mut rewriter = Rewriter {
        files: &files,
        helpers: Helpers::find_in(&files, &macros, &vendor_code, &context),
        vendor_code,
        context,
        refusals,
        failing_headers: Vec::new(),
    };
    let edits = Vec::from_iter(files.iter().map(|file| {
        let mut edits = rewriter.rewrite_groups(file);
        if gives_values {
            rewriter.give_values(file, &mut edits);
        }
        edits
    }));
    let failing_headers = rewriter.failing_headers;
    for (text, edits) in unit.texts_mut().zip(edits) {
        edits.apply(text);
    }
    unit.headers.extend(failing_headers);
}

struct Rewriter<'a> {
    files: &'a [File<'a>],
    vendor_code: VendorCode<'a>,
    helpers: Helpers<'a>,
    context: Context<'a>,
    refusals: &'a mut Refusals,
    /// Including one gives an error at the line of a test, where no statement could stand.
    failing_headers: Vec<(String, Vec<u8>)>,
}

impl Rewriter<'_> {
    fn rewrite_groups(&mut self, file: &File) -> Edits {
        let mut edits = Edits::default();
        let groups = &file.outline.groups;
        // For each group, an expression for whether it is left with another vendor's code.
        let mut stuck = vec![String::new(); groups.len()];
        for (number, branches) in groups.iter().enumerate().rev() {
            let group = Group::new(file, branches, &self.context);
            let (mut foreign, mut missed) = (Vec::new(), Vec::new());
            for (at, branch) in branches.iter().enumerate() {
                let has_some = self.vendor_code.is_in(file, &branch.body);
                let inner = branch
                    .body
                    .groups
                    .iter()
                    .map(|&inner| stuck[inner].as_str());
                let own_tokens = branch.body.lines.iter().cloned().flatten();
                let when = if has_some {
                    "1".to_owned()
                } else {
                    any(inner.chain(self.helpers.called_at(file, own_tokens)))
                };
                let can_yield = group.can_yield(at);
                foreign.push(if can_yield {
                    when.clone()
                } else {
                    "0".to_owned()
                });
                missed.push(if !has_some || !can_yield {
                    when
                } else if self.vendor_code.is_dispensable(self.files, file, branch) {
                    self.leave_out(file, branch, &mut edits);
                    "0".to_owned()
                } else {
                    self.refuse(file, branches, at, &mut edits);
                    when
                });
            }
            group.rewrite(&foreign, &mut edits);
            stuck[number] = group.is_left_with(&missed, &foreign);
        }
        edits
    }

    /// Keeps the branch's portable directives, whose macros may switch other code on.
    fn leave_out(&self, file: &File, branch: &Branch, edits: &mut Edits) {
        let lines = branch.body.lines.iter();
        let kept =
            lines.filter(|line| !file.is_code(line.start) && !self.vendor_code.is_on(file, line));
        let mut start = branch.span.start;
        for line in kept
            .cloned()
            .chain(iter::once(branch.span.end..branch.span.end))
        {
            if start < line.start {
                overwrite(file, start..line.start, "", edits);
            }
            start = line.end;
        }
    }

    fn refuse(&mut self, file: &File, group: &[Branch], at: usize, edits: &mut Edits) {
        let branch = &group[at];
        let backend = self.context.backend;
        let problem = format!(
            "this branch is for device code, but has code that the {backend} backend lacks, and no \
             other branch can take its place; add an #else with portable code, or test for the \
             vendor with __ASYNC_HIP_NVIDIA__ or __HIPCC_RTC__"
        );
        let (name, line) = place_of(file.text, &file.outline.tokens, branch.directive.start);
        let refusal = if file.holds_statements(group, branch) {
            format!("{};", self.refusals.add((name, line), &problem))
        } else {
            let header = format!("async_hip_refusal_{}.h", self.failing_headers.len());
            let include = format!("#include <{header}>");
            (self.failing_headers).push((header, failing(&name, line, &problem)));
            include
        };
        overwrite(file, branch.span.clone(), &refusal, edits);
    }

    /// Replaces the architecture in code and in macros, where it would otherwise be unknown or zero.
    fn give_values(&self, file: &File, edits: &mut Edits) {
        let all = &file.outline.tokens;
        for (at, token) in all.iter().enumerate() {
            if token.is(CUDA) && file.is_code(at) {
                edits.replace(token.start..token.end(), ASSUMED.to_string());
            }
        }
        let reading = Reading {
            architecture: Some(ASSUMED),
            is_hip_device: true,
        };
        for found in definitions(all).filter(uses_value) {
            let body = Condition::of_expression(found.body).under(reading, &self.context);
            edits.replace(
                found.body[0].start..found.body[found.body.len() - 1].end(),
                body,
            );
        }
    }
}

fn uses_value(definition: &Definition) -> bool {
    let body = definition.body;
    (0..body.len()).any(|at| body[at].is(CUDA) && !follows_defined(&body[..at]))
}

/// Puts one line in place of those of some tokens.
fn overwrite(file: &File, tokens: Range<usize>, line: &str, edits: &mut Edits) {
    let bytes = file.outline.bytes(&tokens);
    let rest = "\n".repeat(line_ends(&file.text[bytes.clone()]));
    edits.replace(bytes, format!("{line}{rest}"));
}

fn any<'a>(expressions: impl Iterator<Item = &'a str>) -> String {
    let possible = expressions.filter(|expression| *expression != "0");
    let terms = Vec::from_iter(possible.map(|expression| format!("({expression})")));
    if terms.is_empty() {
        "0".to_owned()
    } else {
        terms.join(" || ")
    }
}
