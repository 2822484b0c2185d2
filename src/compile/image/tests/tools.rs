//! Files that the vendors' own tools have made. They need no GPU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::damage::assert_survives_damage;
use super::*;
use crate::compile::{Source, image_for};
use crate::sys::child_test::vendor_folder;

const SOURCE: &str = include_str!("../../../../tests/shipping/shipped.cu");

/// A toolkit's programs, with a folder to run them in that holds the source.
struct Tools {
    programs: PathBuf,
    folder: tempfile::TempDir,
}

impl Tools {
    fn new(variable: &str) -> Self {
        let (programs, folder) = (vendor_folder(variable), tempfile::tempdir().unwrap());
        let tools = Self { programs, folder };
        tools.write("shipped.cu", SOURCE);
        tools
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(name), contents).unwrap();
    }

    /// Runs a command line, and gives the file `output` that it writes.
    fn run(&self, line: &str, output: impl AsRef<Path>) -> Vec<u8> {
        let mut words = line.split_whitespace();
        let mut command = Command::new(self.programs.join(words.next().unwrap()));
        let ended = command.args(words).current_dir(&self.folder).output();
        let ended = ended.expect(line);
        let log = String::from_utf8_lossy(&ended.stderr);
        assert!(ended.status.success(), "{line}: {log}");
        fs::read(self.folder.path().join(output)).unwrap()
    }

    fn nvcc(&self, options: &str) -> Vec<u8> {
        self.run(&format!("nvcc {options} shipped.cu -o built"), "built")
    }

    /// Assembles and links the PTX in `file`, as the driver would.
    fn assert_holds_ptx(&self, device: &str, file: &[u8]) {
        let Image::Ptx(text) = inspect(Cuda, device, file).unwrap() else {
            panic!("{device} got a cubin");
        };
        self.write("in.ptx", &*text);
        self.run(
            &format!("ptxas -c -arch={device} in.ptx -o in.cubin"),
            "in.cubin",
        );
        let linked = self.run(
            &format!("nvlink -arch={device} in.cubin -o linked"),
            "linked",
        );
        assert_holds_source(Cuda, device, &linked);
    }
}

#[track_caller]
fn assert_holds_source(backend: Backend, device: &str, file: &[u8]) {
    let mut binary = binary(backend, device, file);
    binary.kernels.sort_by(|a, b| a.symbol.cmp(&b.symbol));
    binary.globals.sort();
    let kernels = binary.kernels.iter().map(|kernel| {
        let places = kernel.parameters.iter().map(|p| (p.offset, p.size));
        (&*kernel.symbol, Vec::from_iter(places))
    });
    assert_eq!(
        Vec::from_iter(kernels),
        [
            ("_ZN6shapes4fillIdEEvPT_mS1_", vec![(0, 8), (8, 8), (16, 8)]),
            ("climb", vec![(0, 8), (8, 8), (16, 2)]),
        ]
    );
    assert_eq!(binary.globals, ["launches", "steps"]);
    assert!(binary.is_writable("launches"));
    if backend == Cuda {
        assert!(!binary.is_writable("steps"));
    }
}

fn assert_finds_printers(tools: &Tools) {
    let source = r#"
        #include <cassert>
        #include <cstdio>
        __device__ __noinline__ void say(int n) { printf("%d", n); }
        extern "C" __global__ void prints(int n) { printf("%d", n); }
        extern "C" __global__ void prints_in_helper(int n) { say(n); }
        extern "C" __global__ void asserts(int n) { assert(n); }
        extern "C" __global__ void idles() {}"#;
    tools.write("printers.cu", source);
    for options in ["-arch=sm_90", "-arch=sm_90 -G"] {
        let file = tools.run(
            &format!("nvcc -cubin {options} printers.cu -o built"),
            "built",
        );
        let kernels = binary(Cuda, "sm_90", &file).kernels;
        assert_eq!(kernels.len(), 4);
        for kernel in kernels {
            assert_eq!(
                kernel.prints,
                kernel.symbol.starts_with("prints"),
                "{kernel:?}"
            );
        }
    }
}

fn assert_reads_nvcc(tools: &Tools, compressions: &[&str]) {
    assert_finds_printers(tools);
    assert_holds_source(Cuda, "sm_90", &tools.nvcc("-cubin -arch=sm_90"));
    assert_holds_source(Cuda, "sm_90", &tools.nvcc("-fatbin -G -arch=sm_90"));
    tools.assert_holds_ptx("sm_90", &tools.nvcc("-ptx -lineinfo -arch=sm_80"));
    let unlinked = tools.nvcc("-fatbin -rdc=true -arch=sm_90");
    assert_refused(Cuda, "sm_90", &unlinked, "not linked");

    let targets = "-gencode arch=compute_80,code=[sm_86,compute_80] \
                   -gencode arch=compute_90a,code=sm_90a";
    for compression in compressions {
        let file = tools.nvcc(&format!("-fatbin {targets} {compression}"));
        assert_holds_source(Cuda, "sm_89", &file);
        assert_holds_source(Cuda, "sm_90", &file);
        tools.assert_holds_ptx("sm_80", &file);
        assert_refused(Cuda, "sm_75", &file, "fatbin for sm_80, sm_86, sm_90a;");
        assert_survives_damage(Cuda, "sm_90", &file);
    }
}

#[test]
#[ignore = "needs CUDA 12's nvcc"]
fn what_nvcc_12_builds_is_read() {
    let tools = Tools::new("ASYNC_HIP_NVCC_12");
    assert_reads_nvcc(&tools, &["", "-Xfatbin -compress-all"]);
}

#[test]
#[ignore = "needs CUDA 13's nvcc"]
fn what_nvcc_13_builds_is_read() {
    let tools = Tools::new("ASYNC_HIP_NVCC_13");
    let compressions = [
        "",
        "--compress-mode=none",
        "--compress-mode=speed -Xfatbin -compress-all",
        "--compress-mode=balance -Xfatbin -compress-all",
        "--compress-mode=size -Xfatbin -compress-all",
    ];
    assert_reads_nvcc(&tools, &compressions);

    let file = tools.nvcc(
        "-fatbin -gencode arch=compute_100f,code=sm_100f -gencode arch=compute_120,code=sm_120 \
         -gencode arch=compute_90,code=lto_90",
    );
    assert_holds_source(Cuda, "sm_103", &file);
    assert_holds_source(Cuda, "sm_121", &file);
    assert_refused(Cuda, "sm_90", &file, "fatbin for sm_100f, sm_120;");
}

fn assert_reads_bundler(tools: &Tools) {
    let mut line = "clang-offload-bundler -type=o -bundle-align=4096 -output=built \
                    -input=host -targets=host-x86_64-unknown-linux-gnu"
        .to_owned();
    tools.write("host", []);
    let devices = ["gfx90a:xnack-", "gfx1100"];
    let objects = devices.map(|device| image_for(Hip, device, &Source::new(SOURCE)));
    let objects = objects.map(Result::unwrap);
    for (device, object) in devices.iter().zip(&objects) {
        tools.write(device, object);
        line += &format!(",hipv4-amdgcn-amd-amdhsa--{device}");
    }
    line += &devices.map(|device| format!(" -input={device}")).concat();

    for compression in ["", "-compress"] {
        let file = tools.run(&format!("{line} {compression}"), "built");
        assert_eq!(file.starts_with(b"CCOB"), !compression.is_empty());
        for (device, object) in devices.iter().zip(&objects) {
            assert_holds_source(Hip, device, &file);
            let (bundled, alone) = (binary(Hip, device, &file), binary(Hip, device, object));
            assert_eq!((bundled.elf, bundled.usage), (alone.elf, alone.usage));
        }
        assert_refused(Hip, "gfx942", &file, "for gfx90a:xnack-, gfx1100;");
        assert_survives_damage(Hip, "gfx1100", &file);
    }
}

#[test]
#[ignore = "needs hiprtc and clang-offload-bundler"]
fn what_clang_bundles_is_read() {
    assert_reads_bundler(&Tools::new("ASYNC_HIP_BUNDLER"));
}
