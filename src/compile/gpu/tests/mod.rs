//! Tests against the real compilers, which `ASYNC_HIP_LIBRARY_PATH` must lead to. They need no GPU.

mod both;
mod dialect;
mod hiprtc;
mod nvrtc;
mod repository;
mod usage;

use std::collections::BTreeMap;

use crate::compile::image::{Image, inspect};
use crate::compile::{Backend, Parameter, Source, image_for};
use crate::error::Result;

/// A backend and an architecture.
#[derive(Clone, Copy, Debug)]
struct Target(Backend, &'static str);

const GFX90A: Target = Target(Backend::Hip, "gfx90a:sramecc+:xnack-");
const SM_90: Target = Target(Backend::Cuda, "sm_90");

/// Each kernel's parameters, as offsets and sizes.
type Layouts = BTreeMap<String, Vec<(usize, usize)>>;

struct Contents {
    kernels: BTreeMap<String, Vec<Parameter>>,
    /// Whether kernels may change each.
    globals: BTreeMap<String, bool>,
}

impl Target {
    fn compile(self, source: impl Into<Source>) -> Result<Vec<u8>> {
        image_for(self.0, self.1, &source.into())
    }

    fn image(self, source: impl Into<Source>) -> Vec<u8> {
        self.compile(source)
            .unwrap_or_else(|error| panic!("{self:?}: {error}"))
    }

    fn contents(self, source: impl Into<Source>) -> Contents {
        let image = self.image(source);
        let Image::Binary(binary) = inspect(self.0, self.1, &image).unwrap() else {
            panic!("{self:?} gave PTX");
        };
        let globals = binary.globals.iter();
        Contents {
            globals: (globals.map(|g| (g.clone(), binary.is_writable(g)))).collect(),
            kernels: binary
                .kernels
                .into_iter()
                .map(|k| (k.symbol, k.parameters))
                .collect(),
        }
    }
}

impl Contents {
    fn layouts(&self) -> Layouts {
        let layout = |list: &[Parameter]| list.iter().map(|p| (p.offset, p.size)).collect();
        self.kernels
            .iter()
            .map(|(name, list)| (name.clone(), layout(list)))
            .collect()
    }

    fn global_names(&self) -> Vec<&str> {
        self.globals.keys().map(String::as_str).collect()
    }
}
