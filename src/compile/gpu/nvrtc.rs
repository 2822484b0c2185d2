//! NVIDIA's compiler: running it, and choosing between a cubin and PTX.

use std::{env, fs};

use tempfile::TempDir;

use super::api::Vendor;
use super::chains::UnfitChains;
use super::choice::Choices;
use super::constants;
use super::find_nvrtc::{self, Nvrtc};
use super::program::Program;
use crate::compile::image::{
    ComputeCapability, const_variables, is_compilers_constant, mark_constants, usage_in_ptx_given,
};
use crate::compile::metadata::Usage;
use crate::compile::{CompilerIdentity, RuntimeInfo, TranslationUnit};
use crate::error::{Error, Result};
use crate::sys::library::Release;

/// NVRTC would otherwise look for headers in the working directory, unlike the other compilers.
const NO_SEARCH: &str = "--no-source-include";
/// Otherwise generic lambdas, and functions with no `__device__`, are refused as host code.
const UNMARKED_IS_DEVICE: &str = "-default-device";

/// Before this release, `__has_include` looks only on the disk.
const SEES_HEADERS_IN_MEMORY: Release = (12, 3);

pub(super) static CHOICES: Choices<Nvrtc> = Choices::new(find_nvrtc::find);

pub(super) fn identity(runtime: Option<RuntimeInfo>) -> Option<CompilerIdentity> {
    Some(CompilerIdentity {
        files: vec![CHOICES.suiting(runtime).get().ok()?.file.clone()?],
        settings: vec![NO_SEARCH.into(), Usage::REVISION.into()],
    })
}

/// The cubin or PTX, and the symbols of `instances`.
pub(super) fn compile(
    runtime: Option<RuntimeInfo>,
    architecture: &str,
    unit: &TranslationUnit,
    instances: &[String],
) -> Result<(Vec<u8>, Vec<String>)> {
    let device = ComputeCapability::of_device(architecture)?;
    let nvrtc = CHOICES.suiting(runtime).get()?;
    let target = Target::choose(&nvrtc.known, device)?;
    let stand_ins = (unit.has_hidden_includes && nvrtc.version < SEES_HEADERS_IN_MEMORY)
        .then(|| stand_ins_for(unit))
        .transpose()?;
    let stand_ins_option =
        (stand_ins.as_ref()).map(|folder| format!("-I{}", folder.path().display()));
    let pass = |options: &[&str]| -> Result<Program> {
        let mut program = Program::new(&nvrtc.api, unit, instances)?;
        let search = if unit.has_hidden_includes {
            stand_ins_option.as_deref()
        } else {
            Some(NO_SEARCH)
        };
        program.compile(&[options, search.as_slice(), &[UNMARKED_IS_DEVICE]].concat())?;
        Ok(program)
    };
    let program = pass(&[&target.option()])?;
    let ptx = nvrtc.ptx_of(&program)?;
    let unfit = UnfitChains::find(&ptx);
    let ptx = unfit.withdraw_from_ptx(&ptx);
    let constants = leftover_constants(&ptx, || {
        nvrtc.ptx_of(&pass(&[&target.without_assembly().option(), "-rdc=true"])?)
    })?;
    let image = match target {
        Target::Cubin(_) => {
            let mut cubin = program.binary()?;
            unfit.withdraw_from_cubin(&mut cubin);
            mark_constants(&mut cubin, &constants);
            let usage = usage_in_ptx_given(&ptx, || {
                // The user's options may rule this pass out. Then nothing counts as `const`.
                let with_types = pass(&[&target.option(), "-G"]).and_then(|p| p.binary());
                with_types
                    .map(|cubin| const_variables(&cubin))
                    .unwrap_or_default()
            });
            let is_users = |symbol| !constants.contains(&symbol) && !is_compilers_constant(symbol);
            if usage.variables.iter().any(|v| is_users(&v.symbol)) {
                usage.attach_to(&mut cubin);
            }
            cubin
        }
        Target::Ptx(_) => constants::remove(&ptx, &constants).into_bytes(),
    };
    Ok((image, program.symbols()?))
}

/// An empty file for each header, which a `__has_include` of a macro can find. An `#include` takes
/// the one in memory first.
fn stand_ins_for(unit: &TranslationUnit) -> Result<TempDir> {
    let folder = tempfile::tempdir().map_err(|cause| Error::io(env::temp_dir(), cause))?;
    let ours = Vendor::Nvidia.headers().into_iter().map(|(name, _)| name);
    for name in ours.chain(unit.headers.iter().map(|(name, _)| name.as_str())) {
        let path = folder.path().join(name);
        (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&path, ""))
            .map_err(|cause| Error::io(path, cause))?;
    }
    Ok(folder)
}

/// The variables in `ptx` that neither kernels nor the host have any use for.
fn leftover_constants(
    ptx: &str,
    relocatable_ptx: impl FnOnce() -> Result<String>,
) -> Result<Vec<&str>> {
    let unreferenced = constants::unreferenced(ptx);
    if unreferenced.is_empty() {
        return Ok(Vec::new());
    }
    // A `__device__` variable that only the host uses must stay, and it takes a second pass to
    // tell it from a constant.
    let relocatable = relocatable_ptx()?;
    let external = constants::external(&relocatable);
    let mut leftovers = Vec::from_iter(unreferenced);
    leftovers.retain(|name| !external.contains(name));
    leftovers.sort_unstable();
    Ok(leftovers)
}

impl Nvrtc {
    fn ptx_of(&self, program: &Program) -> Result<String> {
        let ptx = program.output(self.ptx_size, self.ptx)?;
        Ok(String::from_utf8_lossy(&ptx).into_owned())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    Cubin(ComputeCapability),
    /// The driver finishes the job, for this architecture or a later one.
    Ptx(ComputeCapability),
}

impl Target {
    fn choose(known: &[u32], device: ComputeCapability) -> Result<Self> {
        match known
            .iter()
            .filter(|&&number| number <= device.number)
            .max()
        {
            Some(&number) if number == device.number => Ok(Self::Cubin(device)),
            Some(&number) => Ok(Self::Ptx(ComputeCapability::plain(number))),
            None => Err(Error::DriverUnsupported {
                library: Vendor::Nvidia.compiler(),
                reason: format!(
                    "this release no longer compiles for {device}; install an older one, and name \
                     its folder in ASYNC_HIP_LIBRARY_PATH"
                ),
            }),
        }
    }

    fn without_assembly(self) -> Self {
        let (Self::Cubin(architecture) | Self::Ptx(architecture)) = self;
        Self::Ptx(architecture)
    }

    fn option(self) -> String {
        match self {
            Self::Cubin(device) => format!("--gpu-architecture={device}"),
            Self::Ptx(oldest) => format!("--gpu-architecture={oldest}").replace("sm_", "compute_"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn option_for(architecture: &str) -> Result<String> {
        let device = ComputeCapability::of_device(architecture)?;
        let target = Target::choose(&[75, 80, 86, 90, 120], device)?;
        Ok(target.option())
    }

    #[test]
    fn a_known_architecture_gets_a_cubin() {
        assert_eq!(option_for("sm_86").unwrap(), "--gpu-architecture=sm_86");
        assert_eq!(option_for("sm_90a").unwrap(), "--gpu-architecture=sm_90a");
    }

    #[test]
    fn an_unknown_architecture_gets_the_newest_ptx_that_it_runs() {
        assert_eq!(
            option_for("sm_103").unwrap(),
            "--gpu-architecture=compute_90"
        );
        assert_eq!(
            option_for("sm_130").unwrap(),
            "--gpu-architecture=compute_120"
        );
    }

    #[test]
    fn a_retired_architecture_is_an_error() {
        let error = option_for("sm_70").unwrap_err().to_string();
        assert!(error.contains("no longer compiles for sm_70"), "{error}");
    }
}
