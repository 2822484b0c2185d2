//! Writes the C++ that follows a source and describes it to the host.
//!
//! The source's macros are still defined there, so this uses only reserved and prefixed names.

use std::collections::{BTreeSet, HashMap};

use super::abi::{MAX_SHARED_BYTES, MODULE_SYMBOL};
use super::definitions::{Definitions, INSTANCE_POINTER, Kernel};
use super::names::{self, Namespaces};
use crate::compile::preprocess::line_directive;

/// The alignment of dynamic shared memory, which is that of an allocation.
const SHARED_ALIGN: usize = 256;

/// Takes the place of the functions that register a static variable's destructor, which would run
/// on the host when the process or a thread exits.
const NO_DESTRUCTORS: &str = r#"
extern "C" __attribute__((__used__)) int __cxa_atexit(void (*)(void*), void*, void*) noexcept {
    return 0;
}
extern "C" __attribute__((__used__))
int __cxa_thread_atexit(void (*)(void*), void*, void*) noexcept {
    return 0;
}
"#;

/// With a number of threads after it, the name of a [`bound_function`].
const BOUND_FUNCTION: &str = "__async_hip_bound_";

/// Instantiates each kernel by taking its address. The pointer then tells us the instance's symbol.
pub(super) fn instance_pointers(instances: &[String]) -> String {
    let pointer = |(number, instance): (usize, &String)| {
        format!(
            "{}extern \"C\" __attribute__((__used__)) \
             constexpr auto {INSTANCE_POINTER}{number} = &{instance};\n",
            line_directive(&format!("<instance {instance}>"), 1)
        )
    };
    instances.iter().enumerate().map(pointer).collect()
}

/// `bounds` are the launch bounds that the compiler cannot pass on by itself. The error is a
/// message for the compiler's log.
pub(super) fn generate(
    definitions: &Definitions,
    namespaces: &Namespaces,
    bounds: &HashMap<String, u32>,
) -> Result<String, String> {
    let kernels = definitions
        .kernels
        .iter()
        .map(|kernel| kernel_row(kernel, namespaces, bounds.get(&kernel.symbol).copied()));
    let globals = definitions
        .globals
        .iter()
        .map(|global| global_row(global, namespaces));
    let (kernel_count, global_count) = (kernels.len(), globals.len());
    let kernels = kernels.collect::<Result<String, _>>()?;
    let globals = globals.collect::<Result<String, _>>()?;
    let dynamic_shared = dynamic_shared(&definitions.dynamic_shared);
    let bounds = BTreeSet::from_iter(bounds.values().copied());
    let bounds: String = bounds.into_iter().map(bound_function).collect();
    // Each array has a spare row, as it cannot be empty. No initialiser runs, so both are constants.
    Ok(format!(
        r#"#line 1 "<table of kernels>"
{NO_DESTRUCTORS}{dynamic_shared}{bounds}
static constexpr __async_hip::Kernel __async_hip_kernels[] = {{ {kernels} {{}} }};
static constexpr __async_hip::Global __async_hip_globals[] = {{ {globals} {{}} }};
extern "C" __attribute__((__used__, __externally_visible__, __visibility__("default")))
const __async_hip::Module {MODULE_SYMBOL} =
    {{__async_hip_kernels, {kernel_count}, __async_hip_globals, {global_count}}};
"#
    ))
}

/// An empty function with a no-op for each thread, as `abi::Kernel` has it. In assembly, because
/// clang++'s own padding has fewer and longer ones.
fn bound_function(threads: u32) -> String {
    format!(
        r#"__attribute__((__naked__)) static void {BOUND_FUNCTION}{threads}() {{
    __asm__(".rept {threads}; nop; .endr; ret");
}}
"#
    )
}

fn kernel_row(
    kernel: &Kernel,
    namespaces: &Namespaces,
    bound: Option<u32>,
) -> Result<String, String> {
    let Kernel {
        symbol,
        static_shared_bytes,
        instances,
    } = kernel;
    let name = || names::qualified(symbol, namespaces);
    let function = match (instances.first(), names::parameter_list(symbol)) {
        (Some(number), _) => format!("+{INSTANCE_POINTER}{number}"),
        (None, Some(parameters)) => format!("static_cast<void (*){parameters}>(&{})", name()?),
        (None, None) => format!("__async_hip::returning_void(&{})", name()?),
    };
    let bound = bound.map_or_else(String::new, |threads| {
        format!(", {BOUND_FUNCTION}{threads}")
    });
    Ok(format!(
        "\n__async_hip::Entry<{function}>::__describe(\"{symbol}\", {static_shared_bytes}{bound}),"
    ))
}

/// Taking the address also keeps the optimiser from treating the first value as the only one.
fn global_row(symbol: &str, namespaces: &Namespaces) -> Result<String, String> {
    let name = names::qualified(symbol, namespaces)?;
    Ok(format!(
        "\n{{\"{symbol}\", __builtin_addressof({name}), sizeof({name}), \
         __async_hip::may_hold_address<decltype({name})>}},"
    ))
}

/// Defines every `extern __shared__` array as the start of one area.
fn dynamic_shared(symbols: &[String]) -> String {
    if symbols.is_empty() {
        return String::new();
    }
    let area = "__async_hip_dynamic_shared";
    let aliases: String = symbols
        .iter()
        .map(|symbol| format!("__asm__(\".globl {symbol}\\n.set {symbol}, {area}\");\n"))
        .collect();
    format!(
        "__attribute__((__used__, __aligned__({SHARED_ALIGN})))\n\
         thread_local unsigned char {area}[{MAX_SHARED_BYTES}];\n{aliases}"
    )
}
