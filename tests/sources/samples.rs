//! Sources that are run on the device at hand, and compiled for the others.

use async_hip::Source;

use crate::rig::{Scratch, giving};

pub const PTX: &str =
    r#"__global__ void f(long *p) { asm volatile("mov.u64 %0, %%clock64;" : "=l"(*p)); }"#;
pub const AMD_ASSEMBLY: &str = r#"__global__ void f() { asm volatile("s_nop 0"); }"#;

pub const TEMPLATES: &str = r#"
    typedef float real;
    enum class Mode { Add, Multiply };
    #define WIDE 64
    template <class T, int N = 16> __global__ void tile(int *out, size_t) { *out = sizeof(T) * N; }
    namespace math {
    template <Mode M, bool Negate, unsigned N> static __global__ void apply(int *out, size_t) {
        *out = (Negate ? -1 : 1) * int(M == Mode::Add ? N + 3 : N * 3);
    }
    template <class T, Mode M = Mode::Multiply> __global__ void pick(int *out, size_t) {
        *out = sizeof(T) + int(M);
    }
    template __global__ void pick<real>(int *, size_t);
    }
    template <class T> __device__ void helper() {}
    template __global__ void tile<const short *, -2>(int *, size_t);
    #if 0
    template __global__ void tile<char, 1>(int *, size_t);
    #endif
"#;

pub fn instances() -> Source {
    Source::new(TEMPLATES)
        .instantiate("tile<real>")
        .instantiate("tile<float, 16>")
        .instantiate("tile< unsigned  char,\nWIDE >")
        .instantiate("math::apply<Mode::Multiply, true, 5>")
}

/// Gives 4321, from files as editors save them.
pub fn project(folder: &Scratch) -> Source {
    let once = b"\xef\xbb\xbf#pragma once\r\n// caf\xe9\r\nconstexpr int ONE = \\\r\n 1;";
    folder.write("src/one.h", once);
    folder.write(
        "lib dir/deep/tens.h",
        "#include \"near.h\"\n#include \"../../src/one.h\"",
    );
    folder.write("lib dir/deep/near.h", "#define TENS 20 // ends in \\");
    folder.write("lib dir/hundreds.h", "#error memory comes first");
    folder.write(
        "lib dir/hip/hip_runtime.h",
        "#error the library's comes first",
    );
    folder.write("src/unused.h", "\0");
    let includes = b"\xef\xbb\xbf/* \x93\xfa\x96\x7b */ #include \"one.h\"\r\n\
        #include <hip/hip_runtime.h>\r\n\
        # include <deep/tens.h>\r\n\
        #if __has_include(<hundreds.h>) && !__has_include(\"absent.h\")\r\n\
        #include <hundreds.h>\r\n\
        #else\r\n#include \"absent.h\"\r\n#include \"unused.h\"\r\n#endif\r\n";
    let kernel = giving("ONE + TENS + HUNDREDS + N");
    Source::file(folder.write("src/k.hip", [includes, kernel.as_bytes()].concat()))
        .include_dir(folder.path("absent"))
        .include_dir(folder.path("lib dir"))
        .header("hundreds.h", "\u{feff}#include \"my parts/a.h\"\r\n")
        .header("my parts/a.h", "#include \"b.h\"")
        .header("my parts/b.h", b"#define HUNDREDS 300 // \xe9")
        .define("N", 4000)
}

/// Gives 12, from headers that macros name.
pub fn computed_includes(folder: &Scratch) -> Source {
    folder.write("disk.h", "#define TEN 10\n");
    let text = format!("#include FIRST\n#include SECOND\n{}", giving("TEN + TWO"));
    Source::file(folder.write("k.hip", text))
        .header("memory.inc", "#define TWO 2")
        .define("FIRST", "\"disk.h\"")
        .define("SECOND", "<memory.inc>")
}

/// Has errors at `bad.h:2` and `k.hip:3`.
pub fn mistakes(folder: &Scratch) -> Source {
    folder.write(
        "bad.h",
        "\u{feff}// é\r\n__device__ int f() { return oops; }",
    );
    let text = format!("#include \"bad.h\"\r\n\r\n{}", giving("missing"));
    Source::file(folder.write("k.hip", text)).define("N", 1)
}
