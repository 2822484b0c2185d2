//! Runs a compiler on a translation unit, and explains its failures.

use super::{TranslationUnit, assembly, host_code};
use crate::error::{Error, Result};

/// What a compiler made of a unit.
#[derive(Debug)]
pub(crate) struct Compiled {
    pub image: Vec<u8>,
    pub instances: Vec<Instance>,
}

/// An instance of a kernel template.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Instance {
    /// As the user wrote it.
    pub spelling: String,
    pub symbol: String,
}

impl TranslationUnit {
    /// Runs `compile`, which returns an image and the symbol of each instance that it is given.
    pub(crate) fn build(
        &self,
        compile: impl Fn(&[String]) -> Result<(Vec<u8>, Vec<String>)>,
    ) -> Result<Compiled> {
        let attempt = |spellings: &[String]| {
            let (image, symbols) = compile(spellings)?;
            let pairs = spellings.iter().cloned().zip(symbols);
            let instances = pairs.map(|(spelling, symbol)| Instance { spelling, symbol });
            Ok(Compiled {
                image,
                instances: instances.collect(),
            })
        };
        let mut all = self.requested_instances.clone();
        for explicit in &self.explicit_instances {
            if !all.contains(explicit) {
                all.push(explicit.clone());
            }
        }
        let result = match attempt(&all) {
            // An explicit instance's spelling may mean nothing at the end of the source.
            Err(Error::Compile { .. }) if all.len() > self.requested_instances.len() => {
                attempt(&self.requested_instances)
            }
            result => result,
        };
        result.map_err(|error| match (self.refusals.reached_in(&error), error) {
            (Some(log), _) => self.failure(log),
            (None, Error::Compile { log, .. }) => {
                self.failure(host_code::explain(self, assembly::explain(self, log)))
            }
            (None, other) => other,
        })
    }
}
