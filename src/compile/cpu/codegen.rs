//! Turns a source and its table into a shared library, by way of assembly.
//!
//! Most kernels are optimised. Those that need [`tracing`] come from a second build, and one
//! library holds both. Each build's [`conversions`] are made to saturate, and
//! its [`divisions`] are guarded.

use super::abi::MODULE_SYMBOL;
use super::conversions::{self, Method};
use super::needs::Needs;
use super::passes::{Passes, UNIT};
use super::tracing::{self, Extent, Traced};
use super::{assembly, divisions, marks};
use crate::error::{Error, Result};

/// The user's options follow these.
pub(super) const DEFAULT_FLAGS: &[&str] = &[
    "-O3",
    // Kernels reinterpret memory freely, and GPU compilers let them.
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-math-errno",
    // A large frame must not leap over its stack's guard.
    "-fstack-clash-protection",
];

pub(super) const ASSEMBLY_FLAGS: &[&str] =
    &["-S", "-fno-lto", "-fno-verbose-asm", "-fdata-sections"];

pub(super) const GCC_FLAGS: &[&str] = &[
    // Spares a second copy of each inlined kernel.
    "-fwhole-program",
    // Without this, g++ calls an initialiser that does not exist, where a template has an
    // `extern __shared__`.
    "-fno-extern-tls-init",
    divisions::GCC_FLAG,
];

pub(super) const LINK_FLAGS: &[&str] = &[
    "-shared",
    // With `-ffast-math`, `-Ofast`, `-mpc32` and the like, wherever they come from, the start files
    // would change the floating-point mode of the thread that loads the library.
    "-nostartfiles",
    // They also define this, which can be any address in the library.
    "-Wl,--defsym=__dso_handle=__async_hip_module",
    // Exporting a unique symbol would keep the library loaded, and share it between loads.
    "-Wl,--version-script=exports.map",
    // A traced build keeps host functions that nothing calls, whose own callees may not exist.
    "-Wl,--gc-sections",
    "-Wl,--as-needed,--no-undefined,-z,noexecstack",
];

/// `text` is the source, and `globals` are the variables in `table`.
pub(super) fn library(
    passes: &Passes,
    needs: &Needs,
    text: &[u8],
    table: &str,
    globals: &[String],
) -> Result<Vec<u8>> {
    let workspace = &passes.workspace;
    for (name, text) in &passes.unit.headers {
        workspace.write(&format!("include/{name}"), marks::add(text))?;
    }
    workspace.write(UNIT, [&marks::add(text), table.as_bytes()].concat())?;
    let exports = format!("{{ global: {MODULE_SYMBOL}; local: *; }};");
    workspace.write("exports.map", exports)?;

    let build = |method| {
        Build {
            passes,
            needs,
            method,
        }
        .library(globals)
    };
    match (needs.casts.method(), build(needs.casts.method())) {
        // Wide vectors, for one, leave AVX-512 in the assembly.
        (Method::SignedAndUnsigned, Err(Error::Compile { .. })) => build(Method::SignedAndChecked),
        (_, result) => result,
    }
}

struct Build<'a> {
    passes: &'a Passes<'a>,
    needs: &'a Needs,
    method: Method,
}

impl Build<'_> {
    fn library(&self, globals: &[String]) -> Result<Vec<u8>> {
        if !self.needs.converges && !self.passes.unit.may_mention("volatile") {
            return self.link([self.assembly(&[])?]);
        }
        let own = match self.needs.gcc_version {
            Some(_) => tracing::GCC_FLAGS,
            None => tracing::CLANG_FLAGS,
        };
        let instrumented = self.assembly(&[tracing::FLAGS, own].concat())?;
        let traced = Traced::new(&instrumented, globals);
        match &traced.extent {
            Extent::None => self.link([self.assembly(&[])?]),
            Extent::All => self.link([traced.finish()]),
            Extent::AllBut(shared) => {
                let builds = assembly::share(&self.assembly(&[])?, &traced.finish(), shared);
                self.link(builds.into())
            }
        }
    }

    fn assembly(&self, flags: &[&str]) -> Result<String> {
        let casts = (self.needs.gcc_version).map(|version| self.method.flags(version));
        let own = match &casts {
            Some(casts) => (GCC_FLAGS.iter().copied())
                .chain(casts.iter().map(String::as_str))
                .collect(),
            None => conversions::CLANG_FLAGS.to_vec(),
        };
        let flags = [
            DEFAULT_FLAGS,
            &self.passes.options,
            ASSEMBLY_FLAGS,
            &own,
            flags,
        ];
        let assembly = self.passes.compile(&flags, "unit.s")?;
        Ok(String::from_utf8_lossy(&assembly).into_owned())
    }

    fn link<const N: usize>(&self, builds: [String; N]) -> Result<Vec<u8>> {
        let names = &["async-hip-unit-1.s", "async-hip-unit-2.s"][..N];
        for (name, assembly) in names.iter().zip(builds) {
            let finished = divisions::guard(self.method.apply(assembly));
            self.passes.workspace.write(name, finished)?;
        }
        let flags = [LINK_FLAGS, self.method.link_flags(), &self.passes.options];
        self.passes.run(&flags, names, "module.so")
    }
}
