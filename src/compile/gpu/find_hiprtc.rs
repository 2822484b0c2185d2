//! Finds a hiprtc that belongs with the runtime, and the comgr that it was built for.

use std::fs;

use libloading::os::unix::Library;

use super::api::{Api, Function, GetBytes, GetSize, HIPRTC_SYMBOLS, Vendor};
use super::choice::{self, Choice};
use super::comgr::Comgr;
use super::helper_library;
use crate::compile::{FileStamp, RuntimeInfo};
use crate::error::Result;
use crate::sys::library::{Advice, Findings, LibraryFile, ROCM, Refusal, Search, Validator};

const HIPRTC: Search<'static> = Search {
    library: "hiprtc",
    names: &["libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so"],
    retired_names: &[],
    symbols: HIPRTC_SYMBOLS,
    is_exclusive: false,
    ..ROCM
};

/// Up to ROCm 6, the runtime holds a copy of hiprtc.
const RUNTIME_WITH_HIPRTC: Search<'static> = Search {
    names: &["libamdhip64.so.6"],
    is_exclusive: true,
    ..HIPRTC
};

const COMGR: Search<'static> = Search {
    library: "comgr",
    names: &["libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"],
    symbols: &[],
    ..HIPRTC
};

const OLDEST_MAJOR: u32 = 6;
const ADVICE: Advice = Advice {
    usual: "install ROCm 6.0 or later with hiprtc, comgr and the device libraries, and set \
        ROCM_PATH to the folder above its lib if it is in an unusual place",
    with_search_path: "install ROCm 6.0 or later with hiprtc, comgr and the device libraries, and \
        list its lib folder in ASYNC_HIP_LIBRARY_PATH, which is set and replaces the other places",
};

pub(super) struct Hiprtc {
    pub api: Api,
    pub bitcode_size: Function<GetSize>,
    pub bitcode: Function<GetBytes>,
    /// Every comgr that hiprtc may be using. It does not tell which, so each must know the target.
    pub comgrs: Vec<Comgr>,
    comgr_names: Vec<&'static str>,
    /// Taken at loading, since an upgrade replaces the files but not the code in this process.
    pub files: Option<Vec<FileStamp>>,
}

pub(super) fn find(runtime: Option<RuntimeInfo>) -> Choice<Hiprtc> {
    let path = runtime.map(|runtime| runtime.file);
    let validator = BelongsWith(path.map(|path| {
        let mut file = LibraryFile::named(path.to_owned());
        // If the file has been deleted, we go by its name.
        let _ = file.read(&[]);
        file
    }));
    let (mut found, mut findings) = HIPRTC.find(path, &validator);
    let is_installed = findings.has_refusals();
    if found.is_none() {
        let more;
        (found, more) = RUNTIME_WITH_HIPRTC.find(path, &validator);
        findings.append(more);
    }
    let compiler = match found {
        Some((hiprtc, comgr)) => {
            findings.append(comgr);
            hiprtc.complete()
        }
        None if is_installed => Err(findings.none_fits(ADVICE.text())),
        None => Err(choice::missing(HIPRTC.library, &findings, ADVICE.text())),
    };
    Choice {
        compiler,
        libraries: findings.reports,
    }
}

/// The runtime's file, if there is one. hiprtc and the runtime share one comgr, and a newer
/// compiler may write code objects that the runtime cannot read.
struct BelongsWith(Option<LibraryFile>);

impl Validator for BelongsWith {
    type Accepted = (Hiprtc, Findings);

    /// By the files' names, since `hiprtcVersion` gives the same number in every release.
    fn check_file(&self, file: &LibraryFile) -> Result<(), Refusal> {
        let version = file.version.as_deref().unwrap_or_default();
        if file.major().is_some_and(|major| major < OLDEST_MAJOR) {
            return Err(Refusal::Unfit(format!("it is version {version}")));
        }
        if has_empty_header(file) {
            let reason = "it is a broken build, whose built-in header is empty";
            return Err(Refusal::Unfit(reason.to_owned()));
        }
        let Some(runtime) = &self.0 else {
            return Ok(());
        };
        let differ =
            |ours: Option<u32>, its: Option<u32>| ours.zip(its).is_some_and(|(a, b)| a != b);
        if differ(file.major(), runtime.major()) || differ(file.minor(), runtime.minor()) {
            let wanted = runtime.version.as_deref().unwrap_or_default();
            let reason = format!("it is version {version}, and the runtime is {wanted}");
            return Err(Refusal::Unfit(reason));
        }
        Ok(())
    }

    fn accept(
        &self,
        library: &'static Library,
        file: &LibraryFile,
    ) -> Result<Self::Accepted, Refusal> {
        let api = Api::resolve(Vendor::Amd, library)?;
        // SAFETY: hiprtc.h declares the functions with the fields' signatures.
        let (bitcode_size, bitcode) = unsafe {
            (
                Function::resolve(api.vendor, library, "hiprtcGetBitcodeSize")?,
                Function::resolve(api.vendor, library, "hiprtcGetBitcode")?,
            )
        };
        let comgr_names = comgr_names_in(file);
        let (comgr, findings) = find_comgr(&api, file, &comgr_names)?;
        let hiprtc = Hiprtc {
            api,
            bitcode_size,
            bitcode,
            comgrs: vec![comgr],
            comgr_names,
            files: None,
        };
        Ok((hiprtc, findings))
    }
}

/// Such a hiprtc aborts as it creates a program. It hides its own copy of the header, but the
/// library of builtins from the same build exports one.
fn has_empty_header(hiprtc: &LibraryFile) -> bool {
    let name = |major: u32| format!("libhiprtc-builtins.so.{major}");
    let builtins = hiprtc
        .major()
        .and_then(|major| hiprtc.sibling(&name(major)));
    builtins.is_some_and(|builtins| builtins.exports_zero("__hipRTC_header_size"))
}

/// hiprtc opens comgr by a name that is a string in its file. The process may hold another too.
fn comgr_names_in(hiprtc: &LibraryFile) -> Vec<&'static str> {
    let bytes = fs::read(&hiprtc.path).unwrap_or_default();
    let mut names = COMGR.names.to_vec();
    // The name without a version is a prefix of the others, so it always matches when they do.
    names.retain(|name| memchr::memmem::find(&bytes, name.as_bytes()).is_some());
    if names.len() > 1 {
        names
    } else {
        COMGR.names.to_vec()
    }
}

/// hiprtc aborts the process if it finds no comgr.
fn find_comgr(
    api: &Api,
    hiprtc: &LibraryFile,
    names: &[&'static str],
) -> Result<(Comgr, Findings)> {
    let mut versioned = names.iter().filter(|name| !name.ends_with(".so"));
    if let Some(library) = versioned.find_map(|name| helper_library::load(api, name)) {
        let comgr = Comgr::resolve(library)?;
        let mut findings = Findings::new(COMGR.library);
        if let Some(path) = comgr.file() {
            findings.note_chosen(&LibraryFile::named(path), "loaded with hiprtc");
        }
        return Ok((comgr, findings));
    }
    match (Search { names, ..COMGR }).find(Some(&hiprtc.path), &ComgrNamed(names)) {
        (Some(comgr), findings) => Ok((comgr, findings)),
        (None, findings) if findings.has_refusals() => {
            Err(findings.none_fits("hiprtc needs comgr"))
        }
        (None, findings) => Err(choice::missing(
            "its comgr library",
            &findings,
            "hiprtc needs it",
        )),
    }
}

/// The names that hiprtc may ask for. A comgr's major version must match one of them.
struct ComgrNamed<'a>(&'a [&'static str]);

impl Validator for ComgrNamed<'_> {
    type Accepted = Comgr;

    fn check_file(&self, file: &LibraryFile) -> Result<(), Refusal> {
        let is_wanted = |major: u32| self.0.contains(&&*format!("libamd_comgr.so.{major}"));
        match file.major() {
            // If all names are wanted, we do not know this hiprtc's release, and accept any comgr.
            Some(major) if !is_wanted(major) && self.0 != COMGR.names => {
                Err(Refusal::Unfit(format!("it is version {major}")))
            }
            _ => Ok(()),
        }
    }

    fn accept(&self, library: &'static Library, _: &LibraryFile) -> Result<Comgr, Refusal> {
        Ok(Comgr::resolve(library)?)
    }
}

impl Hiprtc {
    fn complete(mut self) -> Result<Self> {
        for name in &self.comgr_names {
            let loaded = helper_library::already_loaded(name).map(Comgr::resolve);
            self.comgrs.extend(loaded.transpose()?);
        }
        crate::sys::watch_exit_and_fork();
        let own = helper_library::stamp_of(self.api.create_program.call as _);
        self.files = self.comgrs.iter().map(Comgr::stamp).chain([own]).collect();
        Ok(self)
    }
}
