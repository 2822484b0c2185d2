//! What a shared library's file tells without being loaded.

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use object::elf::{
    DT_NEEDED, DT_RPATH, DT_RUNPATH, DT_SONAME, FileHeader32, FileHeader64, SHT_DYNSYM,
};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endianness, ReadCache};

pub(crate) struct LibraryFile {
    pub path: PathBuf,
    /// What follows `.so.` in its real name, or else in the name that it gives itself.
    pub version: Option<String>,
    /// The names of the libraries that it is linked to.
    pub(super) needed: Vec<String>,
    /// The folders in which it asks the loader to look for them.
    pub(super) run_path: Vec<PathBuf>,
}

impl LibraryFile {
    pub fn named(path: PathBuf) -> Self {
        let real = fs::canonicalize(&path).unwrap_or_else(|_| path.clone());
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        Self {
            version: version_in(&name),
            path,
            needed: Vec::new(),
            run_path: Vec::new(),
        }
    }

    pub fn major(&self) -> Option<u32> {
        self.version.as_ref()?.split('.').next()?.parse().ok()
    }

    pub fn minor(&self) -> Option<u32> {
        self.version.as_ref()?.split('.').nth(1)?.parse().ok()
    }

    /// The file of this name in the same folder, if there is one.
    pub fn sibling(&self, name: &str) -> Option<Self> {
        let path = self.path.with_file_name(name);
        path.exists().then(|| Self::named(path))
    }

    pub(super) fn is_elf_32(path: &Path) -> bool {
        contents(path).is_some_and(|data| FileHeader32::<Endianness>::parse(&data).is_ok())
    }

    /// Whether it exports a 32-bit constant of this name whose value is zero.
    pub fn exports_zero(&self, name: &str) -> bool {
        let is_zero = || {
            let data = &contents(&self.path)?;
            let header = FileHeader64::<Endianness>::parse(data).ok()?;
            let endian = header.endian().ok()?;
            let sections = header.sections(endian, data).ok()?;
            let table = sections.symbols(endian, data, SHT_DYNSYM).ok()?;
            let (index, symbol) = (table.enumerate())
                .find(|(_, symbol)| table.symbol_name(endian, symbol) == Ok(name.as_bytes()))?;
            let section = table.symbol_section(endian, symbol, index).ok()??;
            let section = sections.section(section).ok()?;
            let at = symbol
                .st_value(endian)
                .checked_sub(section.sh_addr(endian))?;
            let bytes = section.data(endian, data).ok()?.get(at as usize..)?;
            Some(bytes.starts_with(&[0; 4]))
        };
        is_zero() == Some(true)
    }

    /// Reads its headers. Returns the first of `symbols` that it does not export.
    pub fn read(&mut self, symbols: &[&'static str]) -> Result<Option<&'static str>, String> {
        // Opening a pipe would wait for ever.
        if !self.path.is_file() {
            return Err("it is not a file".to_owned());
        }
        let file = File::open(&self.path).map_err(|cause| cause.to_string())?;
        self.parse(file, symbols)
            .map_err(|cause| format!("it is not a whole 64-bit ELF library: {cause}"))
    }

    fn parse(
        &mut self,
        file: File,
        symbols: &[&'static str],
    ) -> Result<Option<&'static str>, Box<dyn Error>> {
        let len = file.metadata()?.len();
        let data = &ReadCache::new(file);
        let header = FileHeader64::<Endianness>::parse(data)?;
        let endian = header.endian()?;
        for segment in header.program_headers(endian, data)? {
            let (offset, bytes) = segment.file_range(endian);
            // The loader would map it, and the process would get SIGBUS.
            if offset.saturating_add(bytes) > len {
                return Err("it is cut short".into());
            }
        }

        let sections = header.sections(endian, data)?;
        // A library needs no sections, and is then judged once it is loaded.
        let Some((entries, strings)) = sections.dynamic(endian, data)? else {
            return Ok(None);
        };
        let strings = sections.strings(endian, data, strings)?;
        for entry in entries {
            let text = || entry.string(endian, strings).map(String::from_utf8_lossy);
            match entry.d_tag(endian) {
                DT_NEEDED => self.needed.push(text()?.into_owned()),
                DT_SONAME => self.learn_own_name(&text()?),
                DT_RPATH | DT_RUNPATH => self.learn_run_path(&text()?),
                _ => {}
            }
        }
        if symbols.is_empty() {
            return Ok(None);
        }

        let table = sections.symbols(endian, data, SHT_DYNSYM)?;
        let defined = table.iter().filter(|symbol| !symbol.is_undefined(endian));
        let names = defined.filter_map(|symbol| table.symbol_name(endian, symbol).ok());
        let exported: Vec<&[u8]> = names.collect();
        let is_missing = |symbol: &&str| !exported.contains(&symbol.as_bytes());
        Ok(symbols.iter().copied().find(is_missing))
    }

    fn learn_run_path(&mut self, list: &str) {
        let origin = self.path.parent().unwrap_or(&self.path).to_string_lossy();
        let expand = |it: &str| {
            it.replace("${ORIGIN}", "$ORIGIN")
                .replace("$ORIGIN", &origin)
        };
        self.run_path = list.split(':').map(expand).map(PathBuf::from).collect();
    }

    /// Takes the version from the `SONAME`. The file may have been renamed, so the version in its
    /// name stays only if it is a more exact form of that one.
    fn learn_own_name(&mut self, soname: &str) {
        let Some(own) = version_in(soname) else {
            return;
        };
        let start = format!("{own}.");
        if !(self.version.as_ref()).is_some_and(|named| named.starts_with(&start)) {
            self.version = Some(own);
        }
    }
}

fn contents(path: &Path) -> Option<ReadCache<File>> {
    let file = path.is_file().then(|| File::open(path))?;
    file.ok().map(ReadCache::new)
}

fn version_in(name: &str) -> Option<String> {
    Some(name.split_once(".so.")?.1.to_owned())
}
