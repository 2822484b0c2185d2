//! The program and the shared libraries that the process has loaded.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::{ptr, slice};

use libc::{Elf64_Phdr, PT_LOAD, PT_TLS, dl_phdr_info};

pub(super) struct Object<'a>(&'a dl_phdr_info);

/// `visit` must neither panic nor load a library.
pub(super) fn for_each_object<F: FnMut(Object<'_>)>(mut visit: F) {
    unsafe extern "C" fn call<F: FnMut(Object<'_>)>(
        object: *mut dl_phdr_info,
        _size: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader lends the description for this call, and passes our pointer on.
        unsafe { (*visit.cast::<F>())(Object(&*object)) };
        0
    }
    // SAFETY: the closure has the type that the callback expects, and outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call::<F>), (&raw mut visit).cast()) };
}

impl Object<'_> {
    /// Empty for the program.
    pub(super) fn file_name(&self) -> &[u8] {
        // SAFETY: the loader gives every object a C string, which lives as long as it does.
        let path = unsafe { CStr::from_ptr(self.0.dlpi_name) }.to_bytes();
        path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
    }

    /// Where its code and data lie.
    pub(super) fn segments(&self) -> impl Iterator<Item = Range<usize>> {
        self.headers(PT_LOAD).map(|header| {
            let start = self.address_of(header);
            start..start + header.p_memsz as usize
        })
    }

    /// This thread's block of its thread-locals, if the thread has used any, and the bytes that a
    /// new block begins with. The rest of a new block is zero.
    pub(super) fn thread_locals(&self) -> Option<(*mut [u8], &[u8])> {
        let header = self.headers(PT_TLS).next()?;
        let block = ptr::NonNull::new(self.0.dlpi_tls_data.cast::<u8>())?;
        let block = ptr::slice_from_raw_parts_mut(block.as_ptr(), header.p_memsz as usize);
        let initial = ptr::with_exposed_provenance(self.address_of(header));
        // SAFETY: the loader has mapped these bytes, and only ever reads them from now on.
        let initial = unsafe { slice::from_raw_parts(initial, header.p_filesz as usize) };
        Some((block, initial))
    }

    fn headers(&self, kind: u32) -> impl Iterator<Item = &Elf64_Phdr> {
        // SAFETY: the loader has that many headers there, for as long as the object is loaded.
        let all = unsafe { slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        all.iter().filter(move |header| header.p_type == kind)
    }

    fn address_of(&self, header: &Elf64_Phdr) -> usize {
        self.0.dlpi_addr.wrapping_add(header.p_vaddr) as usize
    }
}
