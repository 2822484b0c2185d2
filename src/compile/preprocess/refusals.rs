//! Errors that apply only if a kernel can reach them.
//!
//! Each is a call of a function that nothing defines. The compiler drops it with any helper or branch
//! that is never used, and otherwise fails with its name.

use crate::error::Error;

/// The messages, each with its place in the source.
#[derive(Clone, Default, Hash)]
pub(super) struct Refusals(Vec<String>);

impl Refusals {
    /// An expression of type `void` that fails with `problem`.
    pub(super) fn add(&mut self, (file, line): (String, usize), problem: &str) -> String {
        self.0.push(format!("{file}:{line}: error: {problem}"));
        format!("::{}()", symbol(self.0.len() - 1))
    }

    /// What must precede the source.
    pub(super) fn declarations(&self) -> String {
        let declare = |number| format!("extern \"C\" __device__ void {}();\n", symbol(number));
        (0..self.0.len()).map(declare).collect()
    }

    /// The messages of those that a compiler has failed on, if any.
    pub(super) fn reached_in(&self, failure: &Error) -> Option<String> {
        let log = failure.to_string();
        let numbered = self.0.iter().enumerate();
        let reached = numbered.filter(|(number, _)| {
            let mut lines = log.lines().filter(|line| line.contains(&symbol(*number)));
            // Another error may quote the line that the call is on.
            lines.any(|line| line.contains("undefined ") || line.contains("Unresolved extern"))
        });
        let messages = Vec::from_iter(reached.map(|(_, message)| message.as_str()));
        (!messages.is_empty()).then(|| messages.join("\n"))
    }
}

fn symbol(number: usize) -> String {
    format!("__async_hip_refusal_{number}_")
}
