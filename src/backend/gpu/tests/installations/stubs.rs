//! Builds libraries with the vendors' names and symbols, whose functions mostly just succeed.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use super::Machine;

const RUNTIME_TABLES: &str = include_str!("../../abi/functions.rs");
const COMPILER_TABLES: &str = concat!(
    include_str!("../../../../compile/gpu/api.rs"),
    include_str!("../../../../compile/gpu/comgr.rs"),
    include_str!("../../../../compile/gpu/find_hiprtc.rs"),
    include_str!("../../../../compile/gpu/find_nvrtc.rs"),
);

const PRELUDE: &str = r#"
    #include <stdio.h>
    static int note(const char* event) {
        FILE* log = fopen(LOG, "a");
        fprintf(log, "%s %s\n", event, NAME);
        return fclose(log);
    }
    __attribute__((constructor)) static void on_load() { note("load"); }
    __attribute__((destructor)) static void on_unload() { note("unload"); }
"#;

/// Fails, as a stub has no code to give.
const COMPILE: &str = r#"() { note("compile"); return 11; }"#;

pub(super) struct Stub {
    /// Its real name, such as `libhiprtc.so.6.3`. It gets links that are as short as `.so`.
    file: String,
    /// The parameters and the body of each.
    functions: BTreeMap<&'static str, String>,
    options: Vec<String>,
    needs: Vec<&'static str>,
}

impl Stub {
    pub fn new(file: &str) -> Self {
        Self {
            file: file.to_owned(),
            functions: BTreeMap::new(),
            options: Vec::new(),
            needs: Vec::new(),
        }
    }

    /// With one device.
    pub fn hip(major: u32, minor: u32) -> Self {
        let version = major * 10_000_000 + minor * 100_000;
        Self::new(&format!("libamdhip64.so.{major}.{minor}"))
            .exporting(RUNTIME_TABLES, "hip")
            .with("hipInit", r#"() { return note("start"); }"#)
            .with(
                "hipRuntimeGetVersion",
                &format!(r#"(int* v) {{ *v = {version}; return 0; }}"#),
            )
            .with(
                "hipGetDeviceCount",
                "(int* count) { *count = 1; return 0; }",
            )
    }

    /// With one device, of compute capability `generation`.0.
    pub fn cuda(version: u32, generation: u32) -> Self {
        let attribute =
            format!("(int* v, int which) {{ *v = which == 75 ? {generation} : 0; return 0; }}");
        Self::new("libcuda.so.1")
            .exporting(RUNTIME_TABLES, "cu")
            .with("cuInit", r#"() { return note("start"); }"#)
            .with(
                "cuDriverGetVersion",
                &format!("(int* v) {{ *v = {version}; return 0; }}"),
            )
            .with("cuDeviceGetCount", "(int* count) { *count = 1; return 0; }")
            .with("cuDeviceGetAttribute", &attribute)
            // The real NVRTC asks a driver for this, to use its cache.
            .with("cuGetExportTable", "() { return 801; }")
    }

    /// As the real ones, 13 starts at `sm_75`.
    pub fn nvrtc(major: u32) -> Self {
        let oldest = if major < 13 { 50 } else { 75 };
        let version =
            format!("(int* major, int* minor) {{ *major = {major}; *minor = 0; return 0; }}");
        Self::new(&format!("libnvrtc.so.{major}"))
            .exporting(COMPILER_TABLES, "nvrtc")
            .with("nvrtcVersion", &version)
            .with(
                "nvrtcGetNumSupportedArchs",
                "(int* len) { *len = 1; return 0; }",
            )
            .with(
                "nvrtcGetSupportedArchs",
                &format!("(int* list) {{ *list = {oldest}; return 0; }}"),
            )
            .with("nvrtcCompileProgram", COMPILE)
    }

    pub fn hiprtc(major: u32, minor: u32) -> Self {
        let comgr = if (major, minor) < (6, 4) { 2 } else { 3 };
        Self::new(&format!("libhiprtc.so.{major}.{minor}"))
            .exporting(COMPILER_TABLES, "hiprtc")
            .with("hiprtcCreateProgram", r#"() { return note("create"); }"#)
            .with("hiprtcCompileProgram", COMPILE)
            .with(
                "comgr",
                &format!(r#"() {{ return note("libamd_comgr.so.{comgr}"); }}"#),
            )
    }

    pub fn comgr(major: u32) -> Self {
        Self::new(&format!("libamd_comgr.so.{major}")).exporting(COMPILER_TABLES, "amd_comgr_")
    }

    fn exporting(mut self, source: &'static str, prefix: &str) -> Self {
        let words = source.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for symbol in words.filter(|word| word.starts_with(prefix)) {
            self = self.with(symbol, "() { return 0; }");
        }
        self
    }

    pub fn with(mut self, function: &'static str, definition: &str) -> Self {
        self.functions.insert(function, definition.to_owned());
        self
    }

    pub fn without(mut self, function: &str) -> Self {
        self.functions.remove(function).unwrap();
        self
    }

    pub fn named(mut self, file: &str) -> Self {
        self.file = file.to_owned();
        self
    }

    /// Linked to a library in its own folder, with a run path as ROCm's have.
    pub fn needing(mut self, library: &'static str) -> Self {
        self.needs.push(library);
        self
    }

    pub fn never_unloaded(mut self) -> Self {
        self.options.push("-Wl,-z,nodelete".to_owned());
        self
    }

    pub fn install(self, machine: &Machine, folder: &str) {
        let parts = Vec::from_iter(self.file.split('.'));
        let soname = parts[..parts.len().min(3)].join(".");
        let name = format!("{folder}/{}", parts[0]);
        let folder = machine.0.join(folder);
        fs::create_dir_all(&folder).unwrap();

        let define = |(name, rest)| format!("extern \"C\" int {name}{rest}\n");
        let functions: String = self.functions.iter().map(define).collect();
        let source = machine.0.join("stub.cpp");
        fs::write(&source, format!("{PRELUDE}{functions}")).unwrap();
        let output = Command::new("g++")
            .args(["-shared", "-fPIC", "-o", &self.file])
            .arg(format!("-DNAME={name:?}"))
            .arg(format!("-DLOG={:?}", machine.0.join("log")))
            .arg(format!(
                "-Wl,-soname,{soname},--enable-new-dtags,-rpath,$ORIGIN"
            ))
            .arg(source)
            .args(
                self.needs
                    .iter()
                    .flat_map(|library| ["-Wl,--no-as-needed", library]),
            )
            .args(self.options)
            .current_dir(&folder)
            .output()
            .expect("g++ is installed");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        for len in 2..parts.len() {
            symlink(Path::new(&self.file), folder.join(parts[..len].join("."))).unwrap();
        }
    }
}
