//! Lists what the system's loader would find, without loading it.
//!
//! The loader itself gives only its first match, and has run that file's code by then.

use std::ffi::{CStr, OsStr};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

const CACHE: &str = "/etc/ld.so.cache";
const CACHE_MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const CACHE_HEADER_BYTES: usize = 48;
const CACHE_ENTRY_BYTES: usize = 24;

/// The loader's folders and its cache, as they were when this was read.
pub(super) struct LoaderPath {
    folders: Vec<PathBuf>,
    cached: Vec<PathBuf>,
}

impl LoaderPath {
    pub(super) fn read() -> Self {
        let cache = fs::read(CACHE).unwrap_or_default();
        let cached = cache_entries(&cache).unwrap_or_default();
        Self {
            folders: folders(),
            cached: cached.into_iter().map(PathBuf::from).collect(),
        }
    }

    /// The files of these names, in the loader's order. A name that has none stays bare, since the
    /// loader may know more places.
    pub(super) fn files(&self, names: &[&str]) -> Vec<PathBuf> {
        let Self { folders, cached } = self;
        let (before_cache, after_cache) = folders.split_at(folders.len() - system_folders(folders));

        // Names without a version are for the linker, and often lead to stubs.
        let (plain, versioned): (Vec<&str>, Vec<&str>) =
            names.iter().partition(|name| name.ends_with(".so"));
        let mut all: Vec<PathBuf> = Vec::new();
        for names in [versioned, plain] {
            let within = |folders: &[PathBuf]| -> Vec<PathBuf> {
                let in_folder =
                    |folder: &PathBuf| Vec::from_iter(names.iter().map(|n| folder.join(n)));
                folders.iter().flat_map(in_folder).collect()
            };
            let in_cache = |name| cached.iter().filter(move |path| path.ends_with(name));
            let in_cache = names.iter().flat_map(in_cache).cloned().collect();
            let paths = [within(before_cache), in_cache, within(after_cache)].concat();
            let found = paths.into_iter().filter(|path| path.exists());
            all.extend(found.filter_map(|path| path::absolute(path).ok()));
            for name in names {
                if !all.iter().any(|path| path.ends_with(name)) {
                    all.push(name.into());
                }
            }
        }
        all
    }
}

/// How many of the last folders are built into the loader, which does not mark them.
fn system_folders(folders: &[PathBuf]) -> usize {
    let is_system = |folder: &Path| {
        let multiarch = folder.file_name().and_then(OsStr::to_str);
        let is_multiarch = multiarch.is_some_and(|name| name.contains("-linux-"));
        let base = folder.parent().filter(|_| is_multiarch).unwrap_or(folder);
        ["/lib", "/lib64", "/usr/lib", "/usr/lib64"]
            .map(Path::new)
            .contains(&base)
    };
    // A folder that is listed twice was also named by the user, at its first place.
    let is_built_in =
        |&at: &usize| is_system(&folders[at]) && !folders[at + 1..].contains(&folders[at]);
    (0..folders.len()).rev().take_while(is_built_in).count()
}

/// The paths in `ldconfig`'s cache, but for those that need special processors.
fn cache_entries(cache: &[u8]) -> Option<Vec<&Path>> {
    // An older table may come first.
    let cache = &cache[memchr::memmem::find(cache, CACHE_MAGIC)?..];
    let number = |bytes: &[u8], at: usize| -> Option<usize> {
        Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
    };
    let entries = cache
        .get(CACHE_HEADER_BYTES..)?
        .chunks_exact(CACHE_ENTRY_BYTES);
    let path = |entry: &[u8]| {
        let text = CStr::from_bytes_until_nul(cache.get(number(entry, 8)?..)?).ok()?;
        (entry[16..] == [0; 8]).then(|| Path::new(OsStr::from_bytes(text.to_bytes())))
    };
    Some(
        entries
            .take(number(cache, CACHE_MAGIC.len())?)
            .filter_map(path)
            .collect(),
    )
}

/// This program's run path, `LD_LIBRARY_PATH` as it was at the start, and the system's folders.
#[cfg(target_env = "gnu")]
fn folders() -> Vec<PathBuf> {
    use std::ffi::{c_char, c_int, c_uint, c_void};
    use std::mem::MaybeUninit;
    use std::ptr;

    const RTLD_DL_LINKMAP: c_int = 2;

    /// A `Dl_serinfo`, up to its list of folders.
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Header {
        bytes: usize,
        count: c_uint,
    }

    /// A `Dl_serpath`.
    #[repr(C)]
    struct Folder {
        name: *const c_char,
        flags: c_uint,
    }

    let mut caller: *mut c_void = ptr::null_mut();
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    let mut header = Header { bytes: 0, count: 0 };
    // SAFETY: a link map serves as a handle, and this code's own is never unloaded. The second
    // request gets a buffer of the size that the first asked for, which starts with its answer.
    unsafe {
        let here = folders as *const c_void;
        if libc::dladdr1(here, info.as_mut_ptr(), &mut caller, RTLD_DL_LINKMAP) == 0
            || libc::dlinfo(caller, libc::RTLD_DI_SERINFOSIZE, (&raw mut header).cast()) != 0
        {
            return Vec::new();
        }
        let mut buffer = vec![header; header.bytes.div_ceil(size_of::<Header>()).max(1)];
        let start = buffer.as_mut_ptr();
        if libc::dlinfo(caller, libc::RTLD_DI_SERINFO, start.cast()) != 0 {
            return Vec::new();
        }
        let list = std::slice::from_raw_parts(start.add(1).cast::<Folder>(), header.count as usize);
        let path = |it: &Folder| OsStr::from_bytes(CStr::from_ptr(it.name).to_bytes()).into();
        list.iter().map(path).collect()
    }
}

/// Other C libraries do not tell, so the names stay bare.
#[cfg(not(target_env = "gnu"))]
fn folders() -> Vec<PathBuf> {
    Vec::new()
}

#[cfg(all(test, target_env = "gnu"))]
mod tests {
    use super::*;
    use crate::sys::library::Handle;

    #[test]
    fn the_first_match_is_the_loaders_own() {
        let loader = LoaderPath::read();
        let loaded = Handle::already_loaded("libc.so.6".as_ref()).unwrap();
        assert_eq!(loader.files(&["libc.so.6"])[0], loaded.path().unwrap());
        assert_eq!(loader.files(&["libnone.so.1"]), [Path::new("libnone.so.1")]);
    }

    #[test]
    fn the_cache_is_read_and_may_be_cut_short() {
        let cache = fs::read(CACHE).unwrap();
        let entries = cache_entries(&cache).unwrap();
        assert!(entries.iter().all(|path| path.is_absolute()));
        assert!(entries.iter().any(|path| path.ends_with("libc.so.6")));
        for len in (0..200).chain([cache.len() / 2]) {
            assert!(cache_entries(&cache[..len]).unwrap_or_default().len() < entries.len());
        }
    }

    #[test]
    fn a_system_folder_that_was_asked_for_comes_before_the_cache() {
        let folders = [
            "/opt/lib",
            "/usr/lib",
            "/lib/x86_64-linux-gnu",
            "/lib",
            "/usr/lib",
        ];
        assert_eq!(system_folders(&folders.map(PathBuf::from)), 3);
    }
}
