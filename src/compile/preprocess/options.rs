//! Sorts a source's options into macros, folders and what the compiler gets.

use std::path::PathBuf;

use super::macros::Macro;
use crate::compile::{Backend, Source};
use crate::error::{Error, Result};

/// These change the target or the kind of output. A `*` stands for any ending.
const REPLACE_OURS: &str = "-c -S -E -M* -o -x* -### -emit* -fsyntax-only --help* -help --version \
    -arch* --gpu-architecture* --offload* --cuda-* -target --target* -mcpu=gfx* -march=gfx* -m32 \
    -rdc* --relocatable-device-code* -dc --device-c -fgpu-rdc -dlto --dlink-time-opt \
    -optix-ir --optix-ir -static*";

/// hiprtc runs LLVM in this process, and what these reach exits on an argument that it dislikes.
const UNSAFE_FOR_HIPRTC: &str = "-mllvm* --mllvm* -X* -Wl,* -Wa,* -Wp,* -mcpu* -march* -mcmodel* \
    -fplugin* -fpass-plugin* --config* -print* --print* -dump*";

/// A sanitizer's runtime ends a process that did not start with it.
const UNSAFE_FOR_CPU: &str = "-fsanitize*";

/// These read no file, unless they are among the exceptions.
const SELF_CONTAINED: &str = "-O* -W* -w -f* -g* -m* -std=* --std=* -pedantic* -G --device-debug \
    -lineinfo --generate-line-info -use_fast_math --use_fast_math --fmad=* --ftz=* -prec-* \
    --prec-* --maxrregcount=* -restrict --restrict -default-device \
    --device-as-default-execution-space -extra-device-vectorization \
    --extra-device-vectorization -dopt=* --dopt=* -device-int128 --device-int128 -diag-* \
    --diag-* --disable-warnings --gpu-max-threads-per-block=* -Xptxas=-O* --ptxas-options=-O*";
const EXCEPTIONS: &str = "-Wl,* -Wa,* -Wp,* -fplugin* -fprofile* -fauto-profile* -fmodule* \
    -fbranch-probabilities -fuse-ld* -fsanitize* -march=native -mcpu=native -mtune=native -mllvm*";

/// Our headers need C++17, which these are raised to.
const OLD_STANDARDS: &str = "-std=c++03 -std=c++11 -std=c++14 --std=c++03 --std=c++11 --std=c++14 \
    -std=gnu++11 -std=gnu++14";

const READ_HEADERS: &str = "-include* --include* -imacros* --pre-include*";

#[derive(Default)]
pub(super) struct Options {
    pub macros: Vec<Macro>,
    pub include_dirs: Vec<PathBuf>,
    pub flags: Vec<String>,
    /// Whether the flags' text tells all about their effect.
    pub are_self_contained: bool,
    pub reads_headers: bool,
}

impl Options {
    pub(super) fn sort(source: &Source, backend: Backend) -> Result<Self> {
        let defines = source.defines.iter().cloned();
        let mut sorted = Self {
            macros: defines.map(|(name, value)| (name, Some(value))).collect(),
            include_dirs: source.include_dirs.clone(),
            ..Self::default()
        };
        let mut options = (source.options.iter())
            .filter(|(only, _)| only.is_none_or(|only| only == backend))
            .map(|(_, option)| option.trim());
        while let Some(option) = options.next() {
            if let Some(definition) = value_of(option, &["-D", "--define-macro"], &mut options)? {
                let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
                sorted.macros.push((name.into(), Some(value.into())));
            } else if let Some(name) = value_of(option, &["-U", "--undefine-macro"], &mut options)?
            {
                sorted.macros.push((name.into(), None));
            } else if let Some(folder) = value_of(option, FOLDER_OPTIONS, &mut options)? {
                sorted.include_dirs.push(folder.into());
            } else if !is_in(OLD_STANDARDS, option) {
                check(option, sorted.flags.last(), backend)?;
                sorted.flags.push(option.to_owned());
            }
        }

        // The prelude's `assert` has to see this one.
        let ndebug = sorted.macros.iter().rfind(|(name, _)| name == "NDEBUG");
        let has_no_asserts = ndebug.is_some_and(|(_, value)| value.is_some());
        sorted.reads_headers = sorted.flags.iter().any(|flag| is_in(READ_HEADERS, flag));
        sorted.are_self_contained = (sorted.flags.iter())
            .all(|flag| is_in(SELF_CONTAINED, flag) && !is_in(EXCEPTIONS, flag));
        if has_no_asserts {
            sorted.flags.insert(0, "-DNDEBUG".to_owned());
        }
        Ok(sorted)
    }
}

const FOLDER_OPTIONS: &[&str] = &["-I", "--include-path", "-isystem", "-iquote", "-idirafter"];

/// The value of an option with one of these names, which is joined to it or else the next one.
fn value_of<'a>(
    option: &'a str,
    names: &[&str],
    later: &mut impl Iterator<Item = &'a str>,
) -> Result<Option<&'a str>> {
    match names.iter().find_map(|name| option.strip_prefix(name)) {
        Some("") => match later.next() {
            Some(value) => Ok(Some(value)),
            None => Err(invalid(option, "a value after it")),
        },
        joined => Ok(joined.map(|value| value.trim_start_matches(['=', ' ']))),
    }
}

fn check(option: &str, previous: Option<&String>, backend: Backend) -> Result<()> {
    let is_unsafe = match backend {
        Backend::Hip => is_in(UNSAFE_FOR_HIPRTC, option),
        Backend::Cpu => is_in(UNSAFE_FOR_CPU, option),
        Backend::Cuda => false,
    };
    // Anything else without a dash is an input, or a file of options that nothing has checked.
    let may_be_value = previous.is_some() && !option.is_empty() && !option.starts_with('@');
    let is_option = option.starts_with('-') && !option.trim_start_matches('-').is_empty();
    let expected = if option.contains(char::is_control) {
        "no control characters"
    } else if !is_option && (!may_be_value || option.starts_with('-')) {
        "a name that starts with a dash"
    } else if is_in(REPLACE_OURS, option) {
        "one that leaves the target and the kind of output as they are"
    } else if is_unsafe {
        "one that cannot end this process"
    } else {
        return Ok(());
    };
    Err(invalid(option, expected))
}

fn is_in(patterns: &str, option: &str) -> bool {
    let mut patterns = patterns.split_whitespace();
    patterns.any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => option.starts_with(start),
        None => option == pattern,
    })
}

fn invalid(option: &str, expected: &'static str) -> Error {
    Error::InvalidSetting {
        what: "compiler option",
        value: option.to_owned(),
        expected,
    }
}
