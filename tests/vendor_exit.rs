//! How a process ends beside the vendors' own libraries. `.ci/check-vendors` runs these tests.

mod support;

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, process, thread};

use async_hip::{Backend, Device, Source};
use futures::executor::block_on;
use libloading::os::unix::{Library, RTLD_NOW};
use support::child;

const CODE: i32 = 42;
const SEARCH_PATH: &str = "ASYNC_HIP_LIBRARY_PATH";
const PLOT: &str = "ASYNC_HIP_TEST_PLOT";

const LOADERS: [&str; 4] = ["library", "main", "worker", "ended-thread"];
const CALLERS: [&str; 4] = ["nobody", "main", "worker", "main,worker"];
const ENDINGS: [(&str, i32); 3] = [("return", 0), ("main", CODE), ("worker", CODE)];

/// A test is not given the main thread, so a child does its work before the harness starts.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_MAIN_THREAD: extern "C" fn() = follow_plot;

extern "C" fn follow_plot() {
    let Ok(plot) = env::var(PLOT) else { return };
    let [loader, callers, ending, work] = plot.split(' ').collect::<Vec<_>>()[..] else {
        panic!("`{plot}` is no plot");
    };
    child::leave_last_words();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = Box::leak(Box::new(runtime.worker_threads(1).build().unwrap()));
    let run_on = |thread, step: fn()| match thread {
        "main" => step(),
        "worker" => block_on(runtime.spawn(async move { step() })).unwrap(),
        "ended-thread" => thread::spawn(step).join().unwrap(),
        _ => {}
    };

    run_on(loader, || call_hip(0));
    block_on(Device::list()).unwrap();
    for caller in callers.split(',') {
        match work {
            "own-calls" => run_on(caller, || call_hip(libc::RTLD_NOLOAD)),
            _ => run_on(caller, use_a_device),
        }
    }
    child::prove_it_ran();
    run_on(ending, || process::exit(CODE));
}

/// As another library in the process would.
fn call_hip(flags: c_int) {
    let paths = ["libamdhip64.so.7", "libamdhip64.so.6"].map(|name| folder(SEARCH_PATH).join(name));
    let path = paths.iter().find(|path| path.exists()).unwrap();
    // SAFETY: the runtime's initialisers have no preconditions, and that is the function's type.
    unsafe {
        let hip = Library::open(Some(path.as_os_str()), RTLD_NOW | flags).unwrap();
        hip.get::<extern "C" fn(&mut c_int) -> c_int>("hipGetDevice")
            .unwrap()(&mut 0);
        std::mem::forget(hip);
    }
}

fn use_a_device() {
    let round_trip = async {
        let stream = Device::open("hip:1").await?.stream();
        let mut buffer = stream.upload(vec![1_u32; 4]).await?;
        stream.fill(&mut buffer, 7).await?;
        stream.download(&buffer).await
    };
    // A worker's budget is for tasks that yield.
    let copy = block_on(tokio::task::unconstrained(round_trip));
    assert_eq!(copy.unwrap(), [7; 4]);
}

fn folder(variable: &str) -> PathBuf {
    let folder = env::var_os(variable).map(PathBuf::from);
    let folder = folder.filter(|folder| folder.is_dir());
    folder.unwrap_or_else(|| panic!("{variable} names no folder; run .ci/check-vendors"))
}

fn assert_every_plot_ends_well(libraries: &Path, work: &str) {
    if child::role().is_some() {
        return;
    }
    let test = child::test_name();
    let with_loader = |loader| {
        for callers in CALLERS {
            for (ending, code) in ENDINGS {
                let plot = format!("{loader} {callers} {ending} {work}");
                let variables = [
                    (PLOT, plot.as_str()),
                    (SEARCH_PATH, libraries.to_str().unwrap()),
                    ("ASYNC_HIP_BACKEND", ""),
                ];
                child::expect_orderly_exit(&test, &plot, &variables, code);
            }
        }
    };
    thread::scope(|scope| {
        for loader in LOADERS {
            scope.spawn(move || with_loader(loader));
        }
    });
}

#[test]
#[ignore = "needs ROCm"]
fn any_thread_may_load_call_and_exit_with_rocm() {
    assert_every_plot_ends_well(&folder("ASYNC_HIP_ROCM").join("lib"), "own-calls");
}

#[test]
#[ignore = "needs ROCm 6.0"]
fn any_thread_may_load_call_and_exit_with_the_oldest_rocm() {
    assert_every_plot_ends_well(&folder("ASYNC_HIP_ROCM_6_0").join("lib"), "own-calls");
}

#[test]
#[ignore = "needs ROCm 7, through .ci/with-rocm-7"]
fn any_thread_may_load_call_and_exit_with_rocm_7() {
    assert_every_plot_ends_well(&folder("ASYNC_HIP_ROCM_7").join("lib"), "own-calls");
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn any_thread_may_load_use_a_device_and_exit_with_the_mock() {
    assert_every_plot_ends_well(&folder("ASYNC_HIP_MOCK"), "devices");
}

/// Its optimisation takes minutes.
fn endless_source() -> Source {
    let kernel = |number| {
        format!(
            "__global__ void k{number}(double* x) {{\n#pragma unroll\n\
             for (int i = 0; i < 200; i++) x[i] = pow(sin(x[i + 1]), x[i] + {number});\n}}\n"
        )
    };
    Source::new((0..500).map(kernel).collect::<String>())
}

/// A compiler that runs on after its teardown crashes only now and then, so this looks for the cause.
extern "C" fn expect_a_stopped_compiler() {
    let status = || {
        let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
        let mut all =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok());
        all.find(|status| status.contains("(hip-compiler)"))
            .unwrap()
    };
    // The 14th field is how long it has run.
    let run_time = || status().split(' ').nth(13).unwrap().to_owned();
    let before = run_time();
    thread::sleep(Duration::from_millis(500));
    assert_eq!(run_time(), before, "the compiler is still running");
}

fn assert_exit_cuts_a_compilation_short(backend: Backend, architecture: &'static str, from: &Path) {
    let Some(role) = child::role() else {
        let variables = [(SEARCH_PATH, from.to_str().unwrap())];
        for role in ["first", "later"] {
            child::expect_orderly_exit(&child::test_name(), role, &variables, CODE);
        }
        return;
    };
    child::leave_last_words();
    // SAFETY: a panic in the handler aborts the process.
    unsafe { libc::atexit(expect_a_stopped_compiler) };
    if role == "later" {
        let unique = Source::new(format!("__global__ void k{}() {{}}", fastrand::u64(..)));
        unique.precompile_for(backend, architecture).unwrap();
    }
    let compiler = thread::spawn(move || endless_source().precompile_for(backend, architecture));
    thread::sleep(Duration::from_millis(fastrand::u64(3000..4000)));
    assert!(!compiler.is_finished(), "{:?}", compiler.join());
    child::prove_it_ran();
    process::exit(CODE);
}

#[test]
#[ignore = "needs hiprtc"]
fn a_process_exits_while_hiprtc_compiles() {
    let rocm = folder("ASYNC_HIP_ROCM").join("lib");
    assert_exit_cuts_a_compilation_short(Backend::Hip, "gfx90a", &rocm);
}

#[test]
#[ignore = "needs ROCm 7, through .ci/with-rocm-7"]
fn a_process_exits_while_the_hiprtc_of_rocm_7_compiles() {
    let rocm = folder("ASYNC_HIP_ROCM_7").join("lib");
    assert_exit_cuts_a_compilation_short(Backend::Hip, "gfx90a", &rocm);
}

#[test]
#[ignore = "needs NVRTC"]
fn a_process_exits_while_nvrtc_compiles() {
    assert_exit_cuts_a_compilation_short(Backend::Cuda, "sm_90", &folder("ASYNC_HIP_NVRTC"));
}
