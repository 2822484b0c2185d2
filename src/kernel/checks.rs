//! The checks that a binding carries.

use std::sync::Arc;

use super::{Dim3, Function, Shape, Signature};
use crate::error::{Error, Result};

type Check<S> =
    dyn for<'a> Fn(&Shape, &<S as Signature>::Args<'a>) -> Result<(), String> + Send + Sync;

pub(crate) struct Checks<S: Signature>(Vec<Arc<Check<S>>>);

impl<S: Signature> Checks<S> {
    pub(crate) fn add(
        &mut self,
        check: impl for<'a> Fn(&Shape, &S::Args<'a>) -> Result<(), String> + Send + Sync + 'static,
    ) {
        self.0.push(Arc::new(check));
    }

    /// A binding can only be narrowed, so a second, different block refuses every launch.
    pub(crate) fn fix_block(&mut self, fixed: &mut Option<Dim3>, block: Dim3) {
        let first = *fixed.get_or_insert(block);
        if first != block {
            self.add(move |_, _| Err(format!("it is bound to blocks of both {first} and {block}")));
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn run(&self, of: &Function, shape: &Shape, arguments: &S::Args<'_>) -> Result<()> {
        for check in &self.0 {
            check(shape, arguments).map_err(|reason| Error::CheckFailed {
                kernel: of.name.clone(),
                reason,
            })?;
        }
        Ok(())
    }
}

impl<S: Signature> Default for Checks<S> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<S: Signature> Clone for Checks<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
