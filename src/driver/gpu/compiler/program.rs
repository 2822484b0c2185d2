//! One source's passage through either compiler.

use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::Once;

use super::api::{
    Api, COMPILATION_FAILED, Function, GetBytes, GetSize, RawProgram, SUCCESS, Vendor,
};
use super::headers::{PRELUDE, headers};
use crate::driver::Source;
use crate::error::{Error, Result};

/// hiprtc makes a file of this name, so the user's own goes in a `#line` directive instead.
const PROGRAM_NAME: &CStr = c"async_hip_module.hip";

pub(super) struct Program<'a> {
    api: &'a Api,
    raw: RawProgram,
    source: &'a Source,
}

impl<'a> Program<'a> {
    pub(super) fn new(api: &'a Api, source: &'a Source) -> Result<Self> {
        let text = with_prelude(source)?;
        let terminated = |text: &str| CString::new(text).expect("our own headers have no NUL");
        let files: Vec<(CString, CString)> = headers(api.vendor)
            .into_iter()
            .map(|(name, text)| (terminated(name), terminated(text)))
            .collect();
        let (names, headers): (Vec<_>, Vec<_>) = files
            .iter()
            .map(|(name, text)| (name.as_ptr(), text.as_ptr()))
            .unzip();
        let mut raw = ptr::null_mut();
        // SAFETY: every string is terminated and is copied by the call, and both arrays have the
        // stated length.
        let status = unsafe {
            (api.create_program.call)(
                &mut raw,
                text.as_ptr(),
                PROGRAM_NAME.as_ptr(),
                names.len() as _,
                headers.as_ptr(),
                names.as_ptr(),
            )
        };
        api.check(api.create_program.name, status)?;
        Ok(Self { api, raw, source })
    }

    /// Compiles as C++17. The options must name an architecture that the compiler knows.
    pub(super) fn compile(&mut self, options: &[&CStr]) -> Result<()> {
        let compile = self.api.compile_program;
        let options = options.iter().chain([&c"-std=c++17"]);
        let options: Vec<_> = options.map(|option| option.as_ptr()).collect();
        // SAFETY: the program is live, and the array holds the stated number of C strings.
        let code = unsafe { (compile.call)(self.raw, options.len() as _, options.as_ptr()) };
        outrank_exit_handlers(self.api.vendor, code == SUCCESS);

        let name = &self.source.name;
        let log = self.log()?;
        match code {
            SUCCESS => {
                if !log.is_empty() {
                    tracing::debug!(name, log, "compiled with warnings");
                }
                Ok(())
            }
            COMPILATION_FAILED => Err(Error::Compile {
                name: name.clone(),
                log,
            }),
            _ => Err(Error::Driver {
                call: compile.name,
                code,
                message: format!("{} {log}", self.api.describe(code))
                    .trim_end()
                    .to_owned(),
            }),
        }
    }

    /// The code object or cubin.
    pub(super) fn binary(&self) -> Result<Vec<u8>> {
        self.output(self.api.binary_size, self.api.binary)
    }

    fn log(&self) -> Result<String> {
        let log = self.output(self.api.log_size, self.api.log)?;
        let log = String::from_utf8_lossy(&log);
        Ok(log.trim_end_matches(['\0', '\n']).to_owned())
    }

    /// Copies out one of the program's results, given the pair of functions that belongs to it.
    pub(super) fn output(
        &self,
        size: Function<GetSize>,
        bytes: Function<GetBytes>,
    ) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is live.
        let status = unsafe { (size.call)(self.raw, &mut len) };
        self.api.check(size.name, status)?;

        // hiprtc's sizes, unlike NVRTC's, do not count a terminator.
        let mut output = vec![0; len + 1];
        // SAFETY: the program is live, and the buffer has the size that it asked for.
        let status = unsafe { (bytes.call)(self.raw, output.as_mut_ptr().cast()) };
        self.api.check(bytes.name, status)?;
        output.truncate(len);
        Ok(output)
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is live, and is not used again.
        unsafe { (self.api.destroy_program.call)(&mut self.raw) };
    }
}

/// A compiler registers exit handlers as each of its stages first runs, and ours must be newer.
/// A compile that fails has not run the later stages, so the first success counts on its own.
fn outrank_exit_handlers(vendor: Vendor, succeeded: bool) {
    static FIRST: [[Once; 2]; 2] = [const { [const { Once::new() }; 2] }; 2];
    FIRST[vendor as usize][usize::from(succeeded)].call_once(crate::os::watch_exit_and_fork);
}

fn with_prelude(source: &Source) -> Result<CString> {
    // A byte-order mark is legal only at the very start of a file.
    let text = source.text.strip_prefix('\u{feff}').unwrap_or(&source.text);
    let whole = format!("{PRELUDE}{}{text}\n", source.line_directive());
    CString::new(whole).map_err(|_| {
        let line = 1 + text.lines().take_while(|line| !line.contains('\0')).count();
        Error::Compile {
            name: source.name.clone(),
            log: format!(
                "{}:{line}: error: the source contains a NUL byte",
                source.name
            ),
        }
    })
}
