//! Finds the variables that need a dynamic initialiser.
//!
//! Initialisers are host code, which we never run. So it is an error for a kernel to use such a
//! variable, and the others are left out of the module. The candidates are all the variables that
//! an initialiser refers to.

use std::collections::HashSet;

use object::{Object, ObjectSection, ObjectSymbol};

use super::definitions::{Candidate, Definitions};
use super::names::{self, Namespaces};
use super::sections;
use crate::compile::TranslationUnit;
use crate::compile::metadata::stem;
use crate::error::{Error, Result};

/// Keeps destructors, which do not matter here, out of the initialisers.
const PROBE_FLAGS: &[&str] = &[
    "-c",
    "-fno-lto",
    "-ffunction-sections",
    "-fdata-sections",
    "-fno-use-cxa-atexit",
];
const PREPROCESSED_FLAGS: &[&str] = &["-S", "-O0", "-x", "c++-cpp-output"];
const SUSPECT_FILE: &str = "async-hip-candidate-";

/// The optimiser drops all that follows an initialiser which cannot return, and then one of these
/// too. g++ initialises templates' variables last, and clang++ apart from the others.
const LAST: &str = "
int __async_hip_unknown();
template <int> int __async_hip_last_instance = __async_hip_unknown();
__attribute__((__used__)) int* __async_hip_to_instance = &__async_hip_last_instance<0>;
__attribute__((__used__)) int __async_hip_last_plain = __async_hip_unknown();
";
const LAST_SYMBOLS: [&str; 2] = [
    "__async_hip_last_plain",
    "_Z25__async_hip_last_instanceILi0EE",
];

/// Has the preprocessor choose the words that demand a constant value, and put them last.
const DEMAND: &str = "
__async_hip_demand
#ifdef __clang__
__attribute__((__require_constant_initialization__))
#else
__constinit
#endif
";
const DEMAND_MARK: &str = "__async_hip_demand";

/// `compile` takes a text and flags, and optimises as the library's own pass does.
pub(super) fn check(
    definitions: &mut Definitions,
    namespaces: &Namespaces,
    unit: &TranslationUnit,
    text: &[u8],
    compile: impl Fn(&[u8], &[&str]) -> Result<Vec<u8>>,
) -> Result<()> {
    if let Some(symbol) = &definitions.guarded_static {
        return Err(unit.failure(format!(
            "error: a kernel uses the static `{}`, which has a dynamic initialiser or a destructor; \
             device code needs a constant initialiser, or a `constexpr` constructor",
            names::plain(symbol)
        )));
    }
    let mut candidates = std::mem::take(&mut definitions.candidates);
    if candidates.is_empty() {
        return Ok(());
    }
    // A constructor that does nothing, which GPUs allow, is gone after optimising.
    let addresses =
        keep_addresses(definitions, &candidates, namespaces).map_err(|log| unit.failure(log))?;
    let object = compile(
        &[text, addresses.as_bytes(), LAST.as_bytes()].concat(),
        PROBE_FLAGS,
    )?;
    let changed = given_a_value(&object).map_err(|error| {
        unit.failure(format!(
            "error: the compiler's output cannot be read: {error}"
        ))
    })?;
    if LAST_SYMBOLS.iter().all(|&symbol| changed.contains(symbol)) {
        candidates.retain(|candidate| changed.contains(stem(&candidate.symbol)));
    }
    if candidates.is_empty() {
        return Ok(());
    }

    let preprocessed = compile(&[text, DEMAND.as_bytes()].concat(), &["-E", "-P"])?;
    let preprocessed = String::from_utf8_lossy(&preprocessed);
    let (preprocessed, demand) = preprocessed.rsplit_once(DEMAND_MARK).unwrap_or_default();
    let constant = constant_among(&candidates, preprocessed, demand.trim(), &compile)?;
    for (_, candidate) in (candidates.iter().enumerate()).filter(|(at, _)| !constant.contains(at)) {
        if let Some(kernel) = &candidate.used_by {
            return Err(unit.failure(format!(
                "error: the kernel `{}` uses `{}`, which has a dynamic initialiser; device code \
                 needs a constant one",
                names::plain(kernel),
                names::plain(&candidate.symbol)
            )));
        }
        definitions.forget(&candidate.symbol);
    }
    Ok(())
}

/// The host can read a global, so the optimiser must not drop its initialiser as unused.
fn keep_addresses(
    definitions: &Definitions,
    candidates: &[Candidate],
    namespaces: &Namespaces,
) -> Result<String, String> {
    let is_candidate = |symbol| {
        candidates
            .iter()
            .any(|candidate| candidate.symbol == symbol)
    };
    let globals = definitions
        .globals
        .iter()
        .filter(|symbol| is_candidate(symbol.as_str()));
    let keep = |(number, symbol): (usize, &String)| {
        let name = names::qualified(symbol, namespaces)?;
        Ok(format!(
            "\n__attribute__((__used__)) auto __async_hip_kept_{number} = \
             __builtin_addressof({name});"
        ))
    };
    globals.enumerate().map(keep).collect()
}

/// The variables that do not stay zeros: initialisers reach them, or the optimiser has run those.
fn given_a_value(object: &[u8]) -> object::Result<HashSet<String>> {
    let file = object::File::parse(object)?;
    let reached = sections::references(&file)?.reachable(sections::initialisers(&file)?);
    let mut symbols = HashSet::new();
    for symbol in file.symbols() {
        if let Some(index) = symbol.section_index()
            && (reached.contains(&index) || !file.section_by_index(index)?.kind().is_bss())
        {
            symbols.insert(stem(symbol.name()?).to_owned());
        }
    }
    Ok(symbols)
}

/// The positions of the candidates that only appear in another variable's initialiser. We find them
/// by demanding a constant value in each declaration, and seeing which ones the compiler accepts.
fn constant_among(
    candidates: &[Candidate],
    preprocessed: &str,
    demand: &str,
    compile: impl Fn(&[u8], &[&str]) -> Result<Vec<u8>>,
) -> Result<HashSet<usize>> {
    let declarations = names::declarations(preprocessed);
    let mut places = Vec::new();
    for (position, candidate) in candidates.iter().enumerate() {
        let plain = names::plain(&candidate.symbol);
        let own = declarations
            .iter()
            .filter(|(name, _)| plain.rsplit("::").next() == Some(name));
        places.extend(own.map(|&(_, start)| (start, position)));
    }
    places.sort_unstable();
    while !places.is_empty() {
        let (mut text, mut copied) = (String::new(), 0);
        for same in places.chunk_by(|a, b| a.0 == b.0) {
            let start = same[0].0;
            text += &preprocessed[copied..start];
            text += &format!("\n# 1 \"{SUSPECT_FILE}{start}\"\n{demand} ");
            copied = start;
        }
        text += &preprocessed[copied..];
        let log = match compile(text.as_bytes(), PREPROCESSED_FLAGS) {
            Ok(_) => break,
            Err(Error::Compile { log, .. }) => log,
            Err(other) => return Err(other),
        };
        // A compiler may stop before its last error, so only a pass without errors clears the rest.
        let errors = log.lines().filter(|line| line.contains("error:"));
        let starts = errors.filter_map(|line| line.strip_prefix(SUSPECT_FILE)?.split(':').next());
        let starts: HashSet<usize> = starts.filter_map(|start| start.parse().ok()).collect();
        let blamed = places.iter().filter(|(start, _)| starts.contains(start));
        let blamed: HashSet<usize> = blamed.map(|&(_, position)| position).collect();
        places.retain(|(_, position)| !blamed.is_empty() && !blamed.contains(position));
    }
    Ok(places.into_iter().map(|(_, position)| position).collect())
}
