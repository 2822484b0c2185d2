use std::hint::black_box;

use super::*;
use crate::backend::Backend;
use crate::compile::TranslationUnit;
use crate::compile::cpu::{Toolchain, compile_with};
use crate::sys::child_test;

const SEVEN: &str = r#"extern "C" __global__ void seven(int* out) { *out = 7; }"#;

#[test]
fn loading_a_module_leaves_the_floating_point_mode_alone() {
    let cases = [
        ("c++", "-ffast-math"),
        ("c++", "-Ofast"),
        ("c++ -ffast-math", "-O2"),
    ];
    for (command, option) in cases {
        let unit =
            TranslationUnit::prepare(&Source::new(SEVEN).option(option), Backend::Cpu).unwrap();
        let compiled = compile_with(&Toolchain::new(Some(command.into())), &unit).unwrap();
        let rig = Rig::new(&compiled.image);
        assert_eq!(rig.output::<i32>("seven", shape(1, 1), 1), [7]);
        let subnormal = black_box(f32::MIN_POSITIVE) / black_box(2.0);
        assert_eq!(subnormal.to_bits(), 1 << 22, "{command} {option}");
    }
}

/// Compiles a good source and a bad one, in a process of its own with this action for `SIGCHLD`.
fn compile_with_action(action: libc::sighandler_t) {
    child_test::output_of([], || {
        // SAFETY: the action is a constant, or a function that may run in a signal's context.
        unsafe { libc::signal(libc::SIGCHLD, action) };
        let rig = Rig::new(&compile(SEVEN));
        assert_eq!(rig.output::<i32>("seven", shape(1, 1), 1), [7]);
        let error = try_compile("int x = missing;").unwrap_err();
        assert!(matches!(&error, Error::Compile { log, .. } if log.contains("missing")));
    });
}

#[test]
fn a_process_that_ignores_its_children_can_compile() {
    compile_with_action(libc::SIG_IGN);
}

#[test]
fn a_process_that_reaps_every_child_can_compile() {
    extern "C" fn reap(_: libc::c_int) {
        // SAFETY: the status may be null.
        while unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) } > 0 {}
    }
    compile_with_action(reap as *const () as libc::sighandler_t);
}

#[test]
fn another_processor_or_an_old_compiler_is_refused() {
    let cases = [
        ("-U__x86_64__ -U__aarch64__", "only on x86-64 and AArch64"),
        ("-U__clang__ -U__GNUC__ -D__GNUC__=10", "needs g++ 11"),
    ];
    for (disguise, expected) in cases {
        let toolchain = Toolchain::new(Some(format!("c++ {disguise}").into()));
        let unit = TranslationUnit::prepare(&Source::new(SEVEN), Backend::Cpu).unwrap();
        let error = compile_with(&toolchain, &unit).map(drop).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
