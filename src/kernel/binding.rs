//! Checks a signature, or a list of arguments, against a kernel's parameters.

use super::types::{Passed, Role};
use super::{Function, Signature};
use crate::compile::ParameterKind;
use crate::error::{Error, Result};

impl Function {
    pub(crate) fn check_signature<S: Signature>(&self) -> Result<()> {
        if self.takes_spawner() == Some(true) {
            let reason = "it takes a `Spawner`, so it is bound with `Module::parent`";
            return Err(self.signature_error(reason.into()));
        }
        let mut passed = Vec::new();
        S::describe(&mut passed);
        self.check_parameters(&passed)
    }

    pub(crate) fn check_signature_after_spawner<S: Signature>(&self) -> Result<()> {
        if self.takes_spawner() == Some(false) {
            let reason = "its first parameter is not an `async_hip::Spawner`";
            return Err(self.signature_error(reason.into()));
        }
        let mut passed = vec![Passed::new::<[usize; 1]>(Role::Value)];
        S::describe(&mut passed);
        self.check_parameters(&passed).map_err(|error| match error {
            Error::Signature { reason, .. } => {
                self.signature_error(format!("counting the spawner, {reason}"))
            }
            other => other,
        })
    }

    pub(super) fn check_parameters(&self, passed: &[Passed]) -> Result<()> {
        let parameters = self.parameters();
        if passed.len() != parameters.len() {
            let has_slices = passed.iter().any(|passed| passed.role == Role::Length);
            return Err(self.signature_error(format!(
                "the kernel has {} parameters, but is given {}{}",
                parameters.len(),
                passed.len(),
                if has_slices {
                    " (a slice is two: a pointer and a `size_t` length)"
                } else {
                    ""
                },
            )));
        }
        let declared = parameters.iter().zip(&self.types);
        for (number, ((parameter, cpp_type), passed)) in (1..).zip(declared.zip(passed)) {
            let layout = |has: &str| {
                let (given, size) = (passed.role.describe(), passed.size);
                format!("{has}, but is given {given} of {size} bytes")
            };
            let mismatch = match (parameter.kind, passed.role) {
                _ if parameter.size != passed.size => {
                    let sizes = layout(&format!("has {} bytes", parameter.size));
                    if cpp_type.accepts(passed) {
                        sizes
                    } else {
                        format!("{sizes}: it {}", cpp_type.contrast(passed))
                    }
                }
                _ if !cpp_type.accepts(passed) => cpp_type.contrast(passed),
                (ParameterKind::Value, Role::Pointer | Role::Slice) => layout("is not a pointer"),
                (ParameterKind::Pointer, Role::Length) => layout("is a pointer"),
                _ => continue,
            };
            return Err(self.signature_error(format!("parameter {number} {mismatch}")));
        }
        Ok(())
    }

    pub(crate) fn signature_error(&self, reason: String) -> Error {
        let name = self.name.clone();
        Error::Signature { name, reason }
    }
}
