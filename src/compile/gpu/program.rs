//! One compilation by hiprtc or NVRTC.

use std::ffi::{CStr, CString};
use std::ptr;

use super::api::{
    Api, COMPILATION_FAILED, Function, GetBytes, GetSize, INVALID_OPTION, RawProgram, SUCCESS,
};
use crate::compile::TranslationUnit;
use crate::compile::headers::gpu::{PRELUDE, TASK_PRELUDE, UNEXPECTED_TASKS};
use crate::compile::preprocess::{TASKS_HEADER, line_directive};
use crate::error::{Error, Result};

/// hiprtc makes a file of this name, so the user's own goes in a `#line` directive instead.
const PROGRAM_NAME: &CStr = c"async_hip_module.hip";

pub(super) const STANDARD: &str = "-std=c++17";

pub(super) struct Program<'a> {
    api: &'a Api,
    raw: RawProgram,
    unit: &'a TranslationUnit,
    instances: Vec<CString>,
}

impl<'a> Program<'a> {
    pub(super) fn new(
        api: &'a Api,
        unit: &'a TranslationUnit,
        instances: &[String],
    ) -> Result<Self> {
        Self::with_epilogue(api, unit, instances, "")
    }

    /// `epilogue` is code of ours that follows the unit's.
    pub(super) fn with_epilogue(
        api: &'a Api,
        unit: &'a TranslationUnit,
        instances: &[String],
        epilogue: &str,
    ) -> Result<Self> {
        // hiprtc adds code for the instances, whose errors are on no line of the user's.
        let end = line_directive("<instances>", 1) + epilogue;
        let for_tasks = if unit.has_tasks { TASK_PRELUDE } else { "" };
        let start = [PRELUDE, for_tasks].concat();
        let text = terminated([start.as_bytes(), &unit.text, end.as_bytes()].concat());
        let ours = api
            .vendor
            .headers()
            .into_iter()
            .map(|(name, text)| match name {
                TASKS_HEADER if !unit.has_tasks => (name, UNEXPECTED_TASKS),
                _ => (name, text),
            });
        let ours = ours.map(|(name, text)| (terminated(name), terminated(text)));
        let users = unit.headers.iter();
        let users = users.map(|(name, text)| (terminated(&**name), terminated(&**text)));
        let files: Vec<(CString, CString)> = ours.chain(users).collect();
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
        let program = Self {
            api,
            raw,
            unit,
            instances: instances.iter().map(|name| terminated(&**name)).collect(),
        };
        for instance in &program.instances {
            // SAFETY: the program is live, and the name is a C string that lives as long.
            let status = unsafe { (api.add_name.call)(raw, instance.as_ptr()) };
            api.check(api.add_name.name, status)?;
        }
        Ok(program)
    }

    /// `options` must name an architecture that the compiler knows. The unit's own follow them.
    pub(super) fn compile(&mut self, options: &[&str]) -> Result<()> {
        let compile = self.api.compile_program;
        let users = Vec::from_iter(self.unit.options.iter().map(String::as_str));
        let options = [options, &[STANDARD], &users].concat();
        let options = Vec::from_iter(options.into_iter().map(terminated));
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the program is live, and the array holds the stated number of C strings.
        let code = unsafe { (compile.call)(self.raw, options.len() as _, options.as_ptr()) };

        let name = &self.unit.name;
        let log = self.log()?;
        match code {
            SUCCESS => {
                if !log.is_empty() {
                    tracing::debug!(name, log, "compiled with warnings");
                }
                Ok(())
            }
            COMPILATION_FAILED | INVALID_OPTION if !log.is_empty() => Err(self.unit.failure(log)),
            COMPILATION_FAILED | INVALID_OPTION => Err(self.unit.failure(format!(
                "error: {} failed without a message; check its options",
                self.api.vendor.compiler()
            ))),
            _ => Err(Error::Driver {
                call: compile.name,
                code,
                message: format!("{} {log}", self.api.describe(code))
                    .trim_end()
                    .to_owned(),
                unsent: Default::default(),
            }),
        }
    }

    /// The code object or cubin.
    pub(super) fn binary(&self) -> Result<Vec<u8>> {
        self.output(self.api.binary_size, self.api.binary)
    }

    /// The symbol of each instance.
    pub(super) fn symbols(&self) -> Result<Vec<String>> {
        let symbol_of = |instance: &CString| {
            let mut symbol = ptr::null();
            // SAFETY: the program is live, and the name is a C string.
            let status =
                unsafe { (self.api.lowered_name.call)(self.raw, instance.as_ptr(), &mut symbol) };
            if status != SUCCESS || symbol.is_null() {
                return Err(self.unit.not_a_kernel(&instance.to_string_lossy()));
            }
            // SAFETY: it is a C string that lives as long as the program.
            Ok(unsafe { CStr::from_ptr(symbol) }
                .to_string_lossy()
                .into_owned())
        };
        self.instances.iter().map(symbol_of).collect()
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

fn terminated(text: impl Into<Vec<u8>>) -> CString {
    CString::new(text).expect("neither a unit nor our own headers hold a NUL")
}
