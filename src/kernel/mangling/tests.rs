use std::path::Path;
use std::process::Command;

use super::*;
use crate::compile::damage::{damaged_copies, within_heap};

const READABLE: &[(&str, &str)] = &[
    ("_Z1fv", ""),
    ("_ZL1fPfd.intern.12ab", "float*, double"),
    (
        "_Z3addPKfmS0_Pf",
        "const float*, unsigned long, const float*, float*",
    ),
    ("_ZN1a1b1fEPiNS0_1SES1_PS2_", "int*, _, int*, _*"),
    ("_ZN12_GLOBAL__N_11fEPdS0_", "double*, double*"),
    ("_Z4tileIfLi16EEvPKT_PS0_S0_", "const float*, float*, float"),
    ("_ZN1n1fIidEEvPT0_T_S1_S3_", "double*, int, double, int"),
    ("_Z1fIfLi4EEv4TileIT_XT0_EEPS1_S3_", "_, float*, float*"),
    (
        "_Z1fP15HIP_vector_typeIfLj4EEPiS2_S1_",
        "_*, int*, int*, _*",
    ),
    ("_Z1fIL4Mode1EsEvPT0_S1_", "short*, short"),
    ("_Z1fI1SEvNT_4typeEPlS3_", "_, long*, long*"),
    ("_Z1fSt4pairIifEPjS1_", "_, unsigned*, unsigned*"),
    (
        "_Z1fPA4_fPDF16_PPVKbS3_",
        "_*, _*, const bool**, const bool*",
    ),
];

#[test]
fn substitutions_and_template_parameters_are_resolved() {
    for (symbol, expected) in READABLE {
        assert_eq!(spell(symbol), *expected, "{symbol}");
    }
}

#[test]
fn what_is_not_understood_gives_no_types() {
    let deep = format!("_Z1f{}f", "P".repeat(100_000));
    for symbol in [
        "add",
        "_Z1fIJlfEEvDpPT_",
        "_Z1fIZ4mainEUliE_EvT_Pf",
        "_Z1fILi1EENSt9enable_ifIXgtT_Li0EEvE4typeEPf",
        "_Z1fS5_",
        "_Z99999999999999999999999f",
        &deep,
    ] {
        assert!(parameter_types(symbol).is_none(), "{symbol}");
    }
}

#[test]
fn damaged_symbols_never_panic_or_take_much_memory() {
    for (symbol, _) in READABLE {
        for damaged in damaged_copies(symbol.as_bytes()).take(2_000) {
            let damaged = String::from_utf8_lossy(&damaged);
            within_heap(8 << 10, || parameter_types(&damaged));
        }
    }
}

/// Types as a template declares them, and as they read where `T` is `double` and `U` is `short*`.
const PARAMETERS: &[(&str, &str)] = &[
    ("int", "int"),
    ("float*", "float*"),
    ("const float* __restrict__", "const float*"),
    ("volatile unsigned*", "unsigned*"),
    ("const char* const*", "const char**"),
    ("void*", "void*"),
    ("long (*)[4]", "_*"),
    ("Plain", "_"),
    ("const a::b::Inner*", "const _*"),
    ("a::Mode", "_"),
    ("a::Tile<int*, 3>", "_"),
    ("a::Tile<a::Tile<float, 1>, 2>*", "_*"),
    ("T", "double"),
    ("T*", "double*"),
    ("const T*", "const double*"),
    ("U", "short*"),
    ("const U*", "short**"),
    ("a::Tile<T, N>", "_"),
    ("a::Tile<const T*, N>*", "_*"),
    ("typename a::Tile<T, N>::Cell*", "_*"),
];
const WITHOUT_TEMPLATE: usize = 12;

/// Compiles kernels with random parameters to assembly, and reads their symbols back.
fn assert_reads_symbols_of(compiler: &Path, options: &[&str]) {
    let mut source = "struct Plain { int x; };
        namespace a {
        enum Mode { One };
        template <class T, int N> struct Tile { using Cell = T; T cells[N]; };
        namespace b { struct Inner { int x; }; }
        }\n"
    .to_owned();
    let mut random = fastrand::Rng::with_seed(1);
    let mut expected = Vec::new();
    for number in 0..300 {
        let is_template = random.bool();
        let choices = if is_template {
            PARAMETERS.len()
        } else {
            WITHOUT_TEMPLATE
        };
        let chosen = (0..random.usize(..20)).map(|_| PARAMETERS[random.usize(..choices)]);
        let (declared, read): (Vec<_>, Vec<_>) = chosen.unzip();
        let (name, declared) = (format!("kernel{number:03}"), declared.join(", "));
        let mut text = format!("__global__ void {name}({declared}) {{}}");
        if is_template {
            text = format!(
                "template <class T, int N, class U> {text} \
                 auto use{number} = &{name}<double, 5, short*>;"
            );
        }
        source += &match random.choice(["", "a", "a::b", "c::d"]).unwrap() {
            "" => format!("{text}\n"),
            namespace => format!("namespace {namespace} {{ {text} }}\n"),
        };
        expected.push((name, read.join(", ")));
    }

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernels.cu"), source).unwrap();
    let output = Command::new(compiler)
        .args(options)
        .args(["-std=c++17", "kernels.cu", "-o", "assembly"])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let assembly = std::fs::read_to_string(folder.path().join("assembly")).unwrap();
    let words = assembly.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let symbols = Vec::from_iter(words.filter(|word| word.starts_with("_Z")));
    for (name, expected) in expected {
        let symbol = symbols
            .iter()
            .find(|symbol| symbol.contains(&name))
            .expect(&name);
        assert_eq!(spell(symbol), expected, "{symbol}");
    }
}

fn spell(symbol: &str) -> String {
    let types = parameter_types(symbol).expect(symbol);
    Vec::from_iter(types.iter().map(ToString::to_string)).join(", ")
}

#[test]
fn the_system_compilers_symbols_are_read() {
    assert_reads_symbols_of(Path::new("c++"), &["-S", "-D__global__=", "-xc++"]);
}

#[test]
#[ignore = "needs CUDA 13's nvcc"]
fn nvccs_symbols_are_read() {
    let folder = std::env::var_os("ASYNC_HIP_NVCC_13").expect("ASYNC_HIP_NVCC_13 is set");
    assert_reads_symbols_of(&Path::new(&folder).join("nvcc"), &["-ptx"]);
}
