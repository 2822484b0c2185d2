//! Recognises the code that only another vendor's compiler takes.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::condition::{CUDA, Condition};
use super::file::File;
use crate::compile::Backend;
use crate::compile::preprocess::assembly;
use crate::compile::preprocess::conditionals::{Body, Branch, directive};
use crate::compile::preprocess::macros::definitions;
use crate::compile::preprocess::tokens::{Token, spelled};

/// A vendor's prefixes of names and of headers' paths, and its namespaces.
struct Vocabulary {
    lacking: &'static [Backend],
    names: &'static str,
    headers: &'static str,
    namespaces: &'static str,
}

const VOCABULARIES: [Vocabulary; 4] = [
    Vocabulary {
        lacking: &[Backend::Cpu, Backend::Hip],
        names: "__barrier_sync __cluster __cvta_ __fadd2_ __ffma2_ __fmaf_ieee_rd __fmaf_ieee_ru \
            __fmaf_ieee_rz __fmul2_ __hcmadd __isCluster __isConstant __isCtaShared \
            __isGridConstant __nv_aligned __nv_associate __nv_atomic __nv_bswap __nv_cvt \
            __nv_fp128 __nv_fp4 __nv_fp6 __nv_fp8 __nv_memcpy __nvvm __pipeline_ __pm0 __pm1 __pm2 \
            __pm3 __prof_trigger __threadfence_cluster __u128Atomic __vabs2 __vabs4 __vabsss \
            __vavgs __vhaddu __viadd __vibm __vimax __vimin __vneg __vsads __vset \
            cudaGridDependency cudaTriggerProgrammatic h2tanh_approx htanh_approx memcpy_async \
            nvcuda this_cluster",
        headers: "cooperative_groups/memcpy_async cub/ cuda/ cuda_awbarrier cuda_fp4 cuda_fp6 \
            cuda_fp8 cuda_pipeline mma.h nv/ thrust/",
        namespaces: "cub thrust wmma",
    },
    Vocabulary {
        lacking: &[Backend::Cpu, Backend::Cuda],
        names: "_Float16 __AMDGCN_WAVEFRONT __amd_ __bf16 __builtin_amdgcn __builtin_nontemporal \
            __fp16 __hip_atomic __hip_ds_ __hip_fp8 __llvm_ __ockl_ __ocml_ ext_vector_type",
        headers: "hip/hip_fp8 hipcub/ rocprim/ rocwmma/",
        namespaces: "hipcub rocprim rocwmma",
    },
    Vocabulary {
        lacking: &[Backend::Cpu],
        names: "__brkpt __dp2a_ __fmaf_ieee __fns __isGlobal __isLocal __isShared surf1D surf2D \
            surf3D tex1D tex2D tex3D",
        headers: "",
        namespaces: "",
    },
    Vocabulary {
        lacking: &[Backend::Hip],
        names: "__fma_rd __fma_ru __fma_rz",
        headers: "",
        namespaces: "",
    },
];

/// What the source has that this backend cannot compile.
pub(super) struct VendorCode<'a> {
    backend: Backend,
    /// The functions and macros that have such code in each of their definitions.
    names: HashSet<&'a [u8]>,
    /// All that the source defines, which may be in a namespace `cuda` of its own.
    functions: HashSet<&'a [u8]>,
    /// The copied headers that have some under no condition, with whether each has a kernel.
    headers: HashMap<&'a str, bool>,
    /// The macros that enable such code, and whether a kernel would miss anything without it.
    switches: HashMap<&'a [u8], bool>,
}

impl<'a> VendorCode<'a> {
    pub(super) fn find_in(files: &'a [File<'a>], backend: Backend) -> Self {
        let mut code = Self {
            backend,
            names: HashSet::new(),
            functions: (files.iter().flat_map(File::functions))
                .filter_map(|function| function.name)
                .collect(),
            headers: HashMap::new(),
            switches: HashMap::new(),
        };
        // Code that uses such code counts as the vendor's too.
        loop {
            let known = code.names.len() + code.headers.len();
            code.names = code.find_names(files);
            for file in files {
                if code.is_in(file, &file.outline.top) {
                    code.headers
                        .insert(file.name, file.has_kernel(0..file.outline.tokens.len()));
                }
            }
            if code.names.len() + code.headers.len() == known {
                break;
            }
        }
        code.switches = code.find_switches(files);
        code
    }

    /// Leaves out the groups inside `body`.
    pub(super) fn is_in(&self, file: &File, body: &Body) -> bool {
        body.lines.iter().any(|line| self.is_on(file, line))
    }

    pub(super) fn is_on(&self, file: &File, line: &Range<usize>) -> bool {
        let all = &file.outline.tokens;
        let tokens = &all[line.clone()];
        match (directive(tokens), tokens) {
            (Some(b"include"), [_, _, name @ ..]) => {
                let name = header_name(name);
                self.headers.contains_key(&*name)
                    || self.lacks(|v| v.headers, |p| name.starts_with(p))
            }
            (Some(b"define"), [_, _, name, body @ ..]) => {
                (is_on(body) && self.switches.contains_key(name.text))
                    || (line.start + 3..line.end).any(|at| self.starts(&all[at..line.end]))
            }
            (Some(_), _) => false,
            (None, _) => line.clone().any(|at| self.starts(&all[at..])),
        }
    }

    /// Whether the branch only prepares for code elsewhere, which has a condition of its own.
    /// Leaving out such a branch changes no kernel.
    pub(super) fn is_dispensable(&self, files: &[File], file: &File, branch: &Branch) -> bool {
        let is_needed = |line: &Range<usize>| {
            let tokens = &file.outline.tokens[line.clone()];
            match (directive(tokens), tokens) {
                (Some(b"include"), [_, _, name @ ..]) => {
                    let has_kernel = self.headers.get(&*header_name(name));
                    has_kernel.is_some_and(|&has| has || file.is_in_block(line.start))
                }
                (Some(b"define"), [_, _, name, body @ ..]) => {
                    is_on(body) && self.switches.get(name.text) == Some(&true)
                }
                (Some(_), _) => false,
                (None, _) => !tokens[0].is("using") && file.is_in_block(branch.span.start - 1),
            }
        };
        let mut helpers = file
            .functions()
            .filter(|f| branch.span.contains(&f.body.start));
        !branch.body.lines.iter().any(is_needed)
            && !file.has_kernel(branch.span.clone())
            && !helpers.any(|helper| {
                (helper.name).is_none_or(|name| files.iter().any(|file| file.always_names(name)))
            })
    }

    fn find_names(&self, files: &'a [File<'a>]) -> HashSet<&'a [u8]> {
        let mut verdicts: HashMap<&[u8], bool> = HashMap::new();
        for file in files {
            let all = &file.outline.tokens;
            for found in definitions(all) {
                let has_some = (0..found.body.len()).any(|at| self.starts(&found.body[at..]));
                *verdicts.entry(found.name).or_insert(true) &= has_some;
            }
            for function in file.functions() {
                // A source's overload says nothing of the built-in function.
                let Some(name) = function.name.filter(|name| !name.starts_with(b"atomic")) else {
                    continue;
                };
                let mut own = file.unconditional_in(function.body.clone());
                *verdicts.entry(name).or_insert(true) &= own.any(|at| self.starts(&all[at..]));
            }
        }
        verdicts.retain(|_, has_some| *has_some);
        verdicts.into_keys().collect()
    }

    fn find_switches(&self, files: &'a [File<'a>]) -> HashMap<&'a [u8], bool> {
        let mut switches = HashMap::new();
        for file in files {
            for group in &file.outline.groups {
                let conditions = Condition::of_group(&file.directives(group), false, self.backend);
                for (at, (branch, condition)) in group.iter().zip(conditions).enumerate() {
                    if self.is_in(file, &branch.body) {
                        let has_other = group[at + 1..].iter().any(|later| !later.span.is_empty());
                        let is_needed = !has_other && !self.is_dispensable(files, file, branch);
                        for name in condition.required().filter(|name| *name != CUDA.as_bytes()) {
                            *switches.entry(name).or_default() |= is_needed;
                        }
                    }
                }
            }
        }
        switches
    }

    /// Whether the first token is the start of such code.
    fn starts(&self, all: &[Token]) -> bool {
        let (word, next) = (all[0].text, all.get(1).map(|next| next.text));
        if !all[0].is_word() {
            return false;
        }
        let is_call = matches!(next, Some(b"(" | b"<"));
        let is_upper_case = !word.iter().any(u8::is_ascii_lowercase);
        let is_library = matches!(all, [space, _, colon, name, ..]
            if space.is("cuda") && colon.is(":") && !name.is("std")
                && !self.functions.contains(name.text));
        assembly::is_foreign(all, self.backend)
            || (self.names.contains(word) && (is_call || is_upper_case))
            || (is_library && self.backend != Backend::Cuda)
            || self.lacks(|v| v.names, |prefix| word.starts_with(prefix.as_bytes()))
            || (next == Some(b":") && self.lacks(|v| v.namespaces, |name| word == name.as_bytes()))
    }

    fn lacks(&self, list: fn(&Vocabulary) -> &'static str, fits: impl Fn(&str) -> bool) -> bool {
        let foreign = VOCABULARIES
            .iter()
            .filter(|v| v.lacking.contains(&self.backend));
        foreign
            .flat_map(|v| list(v).split_ascii_whitespace())
            .any(fits)
    }
}

/// Whether a macro with this body is a switch that is on.
fn is_on(body: &[Token]) -> bool {
    matches!(&*spelled(body), "" | "1" | "(1)" | "true")
}

fn header_name(tokens: &[Token]) -> String {
    spelled(tokens).trim_matches(['<', '>', '"']).to_owned()
}
