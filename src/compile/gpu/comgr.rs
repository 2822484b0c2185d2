//! Asks comgr, the library behind hiprtc, which architectures it knows.
//!
//! hiprtc crashes when comgr refuses a target, so the same question is put to comgr first.

use std::ffi::{CStr, CString, c_char};
use std::path::PathBuf;
use std::ptr;

use libloading::os::unix::Library;

use super::api::{Function, SUCCESS, Status, Vendor};
use super::helper_library;
use crate::compile::FileStamp;
use crate::compile::image::TargetId;
use crate::error::{Error, Result};

const TRIPLE: &str = "amdgcn-amd-amdhsa--";

/// An `amd_comgr_action_info_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct ActionInfo {
    handle: u64,
}

pub(super) struct Comgr {
    create_action_info: Function<unsafe extern "C" fn(*mut ActionInfo) -> Status>,
    destroy_action_info: Function<unsafe extern "C" fn(ActionInfo) -> Status>,
    set_isa_name: Function<unsafe extern "C" fn(ActionInfo, *const c_char) -> Status>,
    isa_count: Function<unsafe extern "C" fn(*mut usize) -> Status>,
    isa_name: Function<unsafe extern "C" fn(usize, *mut *const c_char) -> Status>,
}

impl Comgr {
    pub(super) fn resolve(library: &'static Library) -> Result<Self> {
        let amd = Vendor::Amd;
        // SAFETY: amd_comgr.h declares the functions with the fields' signatures.
        unsafe {
            Ok(Self {
                create_action_info: Function::resolve(
                    amd,
                    library,
                    "amd_comgr_create_action_info",
                )?,
                destroy_action_info: Function::resolve(
                    amd,
                    library,
                    "amd_comgr_destroy_action_info",
                )?,
                set_isa_name: Function::resolve(
                    amd,
                    library,
                    "amd_comgr_action_info_set_isa_name",
                )?,
                isa_count: Function::resolve(amd, library, "amd_comgr_get_isa_count")?,
                isa_name: Function::resolve(amd, library, "amd_comgr_get_isa_name")?,
            })
        }
    }

    pub(super) fn file(&self) -> Option<PathBuf> {
        helper_library::file_containing(self.isa_count.call as _)
    }

    pub(super) fn stamp(&self) -> Option<FileStamp> {
        helper_library::stamp_of(self.isa_count.call as _)
    }

    pub(super) fn check_knows(&self, target: &TargetId) -> Result<()> {
        if self.accepts(target)? {
            return Ok(());
        }
        let (processor, known) = (target.processor, self.processors());
        let reason = if known.iter().any(|name| name == processor) {
            format!("it knows {processor}, but not with the features of {target}")
        } else {
            let known = known.join(", ");
            format!("it does not know {processor}, which may need a newer ROCm (it knows {known})")
        };
        Err(Error::DriverUnsupported {
            library: Vendor::Amd.compiler(),
            reason,
        })
    }

    fn accepts(&self, target: &TargetId) -> Result<bool> {
        let isa = CString::new(format!("{TRIPLE}{target}")).expect("a target holds no NUL");
        let mut action = ActionInfo { handle: 0 };
        // SAFETY: the call writes one handle.
        let code = unsafe { (self.create_action_info.call)(&mut action) };
        if code != SUCCESS {
            return Err(Error::Driver {
                call: self.create_action_info.name,
                code,
                message: "comgr is out of resources".to_owned(),
                unsent: Default::default(),
            });
        }
        // SAFETY: the handle is live until the second call, and the name is a C string.
        unsafe {
            let status = (self.set_isa_name.call)(action, isa.as_ptr());
            (self.destroy_action_info.call)(action);
            Ok(status == SUCCESS)
        }
    }

    fn processors(&self) -> Vec<String> {
        let mut count = 0;
        // SAFETY: the call writes one number, or fails and leaves it at zero.
        unsafe { (self.isa_count.call)(&mut count) };
        let processor = |index| {
            let mut name = ptr::null();
            // SAFETY: the index is in range, and on success `name` is a static C string.
            let name = unsafe {
                ((self.isa_name.call)(index, &mut name) == SUCCESS).then(|| CStr::from_ptr(name))
            };
            Some(name?.to_str().ok()?.strip_prefix(TRIPLE)?.to_owned())
        };
        (0..count).filter_map(processor).collect()
    }
}
