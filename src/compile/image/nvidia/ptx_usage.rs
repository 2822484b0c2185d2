//! Finds the variables that the kernels of a PTX text reach, and those that none can change.
//!
//! PTX does not mark a variable as `const`. So its address is followed through registers and calls:
//! if that only ever ends in loads, no kernel writes the variable.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use crate::compile::image::is_compilers_constant;
use crate::compile::image::ptx_tokens::Tokens;
use crate::compile::metadata::{References, Usage, Variable};

/// Stands for whichever function a call through a pointer leads to.
const CALLED_INDIRECTLY: &str = "(indirect)";
/// Stands for a function that the text does not show.
const ANYTHING: &str = "(anything)";
const DRIVERS_FUNCTIONS: [&str; 4] = ["vprintf", "__assertfail", "malloc", "free"];

/// `ptx` is complete, but need not be valid: the driver refuses it then.
pub(crate) fn usage(ptx: &str) -> Usage {
    usage_given(ptx, HashSet::new)
}

/// Calls `const_variables` only if the address of a variable that may be `const` escapes the
/// analysis.
pub(crate) fn usage_given(ptx: &str, const_variables: impl FnOnce() -> HashSet<String>) -> Usage {
    let const_variables = LazyCell::new(const_variables);
    let tokens = Vec::from_iter(Tokens(ptx));
    let program = Program::read(&tokens);
    let mut analysis = Analysis {
        program: &program,
        references: References::new(),
        sources: References::new(),
    };
    for (&name, data) in &program.data {
        analysis.references.add(ANYTHING, name);
        for &mentioned in data.value.iter().filter(|word| program.defines(word)) {
            analysis.note_address(name, mentioned);
            (analysis.sources).add(Value::Stored, Value::Address(mentioned));
        }
    }
    for (&name, function) in &program.functions {
        analysis.follow(name, function);
    }

    let stored = analysis.sources.reachable([Value::Stored]);
    let written = analysis.sources.reachable([Value::Written]);
    let is_any_stored = (program.data.keys()).any(|name| stored.contains(&Value::Address(name)));
    let variables = program.data.iter().map(|(&name, data)| {
        let may_be_const = !data.value.is_empty();
        let is_const = || may_be_const && const_variables.contains(name);
        let address = Value::Address(name);
        let is_written = || written.contains(&address) || stored.contains(&address) && !is_const();
        let variable = Variable {
            symbol: name.to_owned(),
            is_writable: !data.is_constant && !is_compilers_constant(name) && is_written(),
            may_hold_address: data.is_aligned_for_address && is_any_stored,
        };
        (name, variable)
    });
    let mut variables = Vec::from_iter(variables);
    variables.sort_unstable_by_key(|&(name, _)| name);
    let kernels = program.functions.iter().filter(|(_, f)| f.is_kernel);
    let kernels = kernels.map(|(&name, _)| (name, name));
    Usage::new(variables, kernels, &analysis.references)
}

type Words<'a> = &'a [&'a str];

#[derive(Default)]
struct Program<'a> {
    data: HashMap<&'a str, Data<'a>>,
    functions: HashMap<&'a str, Function<'a>>,
}

struct Data<'a> {
    is_constant: bool,
    is_aligned_for_address: bool,
    value: Words<'a>,
}

struct Function<'a> {
    is_kernel: bool,
    results: Vec<&'a str>,
    parameters: Vec<&'a str>,
    body: Words<'a>,
}

impl<'a> Program<'a> {
    fn read(mut words: Words<'a>) -> Self {
        let mut program = Self::default();
        while let Some((&word, rest)) = words.split_first() {
            words = rest;
            match word {
                ".global" | ".const" => program.read_data(word, take_until(&mut words, &[";"])),
                ".entry" | ".func" => program.read_function(word, &mut words),
                "{" => drop(take_group(&mut words, "{", "}")),
                _ => {}
            }
        }
        program
    }

    fn read_data(&mut self, space: &str, mut declaration: Words<'a>) {
        let head = take_until(&mut declaration, &["="]);
        let alignment = head.iter().skip_while(|&&word| word != ".align").nth(1);
        for name in names(head) {
            let data = Data {
                is_constant: space == ".const",
                is_aligned_for_address: !matches!(alignment, Some(&"1" | &"2" | &"4")),
                value: declaration,
            };
            self.data.insert(name, data);
        }
    }

    fn read_function(&mut self, kind: &str, words: &mut Words<'a>) {
        let mut head = take_until(words, &["{", ";"]);
        if words.split_off_first() != Some(&"{") {
            return;
        }
        let body = take_group(words, "{", "}");
        let results = take_list(&mut head);
        let Some(name) = head.split_off_first() else {
            return;
        };
        let function = Function {
            is_kernel: kind == ".entry",
            parameters: take_list(&mut head),
            results,
            body,
        };
        self.functions.insert(name, function);
    }

    fn defines(&self, name: &str) -> bool {
        self.data.contains_key(name) || self.functions.contains_key(name)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value<'a> {
    /// Of a variable or a function.
    Address(&'a str),
    /// A function's register or parameter.
    Local(&'a str, &'a str),
    /// The addresses that something is written to.
    Written,
    /// What is stored in memory, or escapes the analysis in another way.
    Stored,
}

struct Analysis<'a> {
    program: &'a Program<'a>,
    references: References<&'a str>,
    /// From each value to those that it may have been computed from.
    sources: References<Value<'a>>,
}

impl<'a> Analysis<'a> {
    fn follow(&mut self, name: &'a str, function: &Function<'a>) {
        // Every call uses the same names for its arguments, so each gets only the latest stores.
        let mut arguments: HashMap<&str, Vec<&str>> = HashMap::new();
        for statement in function.body.split(|&word| word == ";") {
            let Some((opcode, mut operands)) = instruction(statement) else {
                continue;
            };
            let has = |modifier| opcode.split('.').any(|part| part == modifier);
            if has("call") {
                self.call(name, operands, &std::mem::take(&mut arguments));
                continue;
            }
            for mentioned in names(operands).filter(|word| self.program.defines(word)) {
                self.note_address(name, mentioned);
            }
            let touches_memory = operands.contains(&"[");
            let first = take_operand(&mut operands);
            if has("ld") && has("param") {
                names(first).for_each(|to| self.flow(name, Value::Local(name, to), operands));
            } else if has("st") && has("param") {
                for to in names(first) {
                    arguments.entry(to).or_default().extend(names(operands));
                    self.flow(name, Value::Local(name, to), operands);
                }
            } else if has("ld") || has("ldu") || has("setp") || has("prefetch") {
                // These neither write through an address nor pass it on.
            } else if has("st") || has("red") {
                self.flow(name, Value::Written, first);
                self.flow(name, Value::Stored, operands);
            } else if has("atom") {
                self.flow(name, Value::Written, take_operand(&mut operands));
                self.flow(name, Value::Stored, operands);
            } else if touches_memory || names(operands).any(|word| is_in_memory(function, word)) {
                self.flow(name, Value::Stored, first);
                self.flow(name, Value::Stored, operands);
            } else {
                names(first).for_each(|to| self.flow(name, Value::Local(name, to), operands));
            }
        }
    }

    fn call(
        &mut self,
        caller: &'a str,
        mut operands: Words<'a>,
        stores: &HashMap<&str, Vec<&'a str>>,
    ) {
        let results = take_list(&mut operands);
        let target = take_until(&mut operands, &["("]);
        let target = names(target).next().unwrap_or(ANYTHING);
        let callee = self.program.functions.get(target);
        let called = match target {
            _ if callee.is_some() || DRIVERS_FUNCTIONS.contains(&target) => target,
            _ if target.starts_with('%') => CALLED_INDIRECTLY,
            _ => ANYTHING,
        };
        self.references.add(caller, called);

        operands.split_off_first();
        let arguments = take_group(&mut operands, "(", ")").split(|&word| word == ",");
        for (position, argument) in arguments.enumerate() {
            let parameter = callee.and_then(|callee| callee.parameters.get(position));
            let to = match (parameter, target) {
                (Some(parameter), _) => Value::Local(target, parameter),
                (None, "vprintf" | "__assertfail") => continue,
                (None, _) => Value::Stored,
            };
            for word in names(argument) {
                if self.program.defines(word) {
                    self.note_address(caller, word);
                }
                self.flow(caller, to, stores.get(word).map_or(&[word], Vec::as_slice));
            }
        }
        for (to, from) in results
            .into_iter()
            .zip(callee.map_or(&[][..], |c| &c.results))
        {
            (self.sources).add(Value::Local(caller, to), Value::Local(target, from));
        }
    }

    fn flow(&mut self, function: &'a str, to: Value<'a>, from: &[&'a str]) {
        for word in names(from) {
            self.sources.add(to, Value::Local(function, word));
            if self.program.data.contains_key(word) {
                self.sources.add(to, Value::Address(word));
            }
        }
    }

    fn note_address(&mut self, user: &'a str, of: &'a str) {
        self.references.add(user, of);
        if let Some(function) = self.program.functions.get(of) {
            self.references.add(CALLED_INDIRECTLY, of);
            for result in &function.results {
                self.sources.add(Value::Stored, Value::Local(of, result));
            }
        }
    }
}

/// Whether `word` is a parameter, of which only a load can be followed.
fn is_in_memory(function: &Function<'_>, word: &str) -> bool {
    !function.is_kernel && function.parameters.contains(&word)
}

/// The opcode and the operands, past any label, guard, brace or `.loc` line before them.
fn instruction<'a>(statement: Words<'a>) -> Option<(&'a str, Words<'a>)> {
    let is_opcode = |&at: &usize| {
        let (word, before) = (statement[at], statement[..at].last());
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && !matches!(word, "function_name" | "inlined_at")
            && !matches!(before, Some(&"@" | &"!" | &"function_name"))
            && !matches!(statement[at + 1..], [":", next, ..] if next != ":")
    };
    let at = (0..statement.len()).find(is_opcode)?;
    let mut operands = &statement[at + 1..];
    // The rest of a modifier such as `.L2::128B`.
    while let [":", ":", _, rest @ ..] = operands {
        operands = rest;
    }
    Some((statement[at], operands))
}

fn names<'a>(words: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let starts_name = |c: char| c.is_ascii_alphabetic() || matches!(c, '_' | '$' | '%');
    let names = words
        .iter()
        .filter(move |word| word.starts_with(starts_name));
    // `%v.x` is a part of `%v`.
    names.map(|word| word.split('.').next().unwrap_or(word))
}

fn take_until<'a>(words: &mut Words<'a>, ends: &[&str]) -> Words<'a> {
    let end = words.iter().position(|word| ends.contains(word));
    let taken;
    (taken, *words) = words.split_at(end.unwrap_or(words.len()));
    taken
}

/// Takes what follows an opening bracket, and drops the one that closes it.
fn take_group<'a>(words: &mut Words<'a>, open: &str, close: &str) -> Words<'a> {
    let mut depth = 1;
    let end = words.iter().position(|&word| {
        depth += usize::from(word == open);
        depth -= usize::from(word == close);
        depth == 0
    });
    let taken;
    (taken, *words) = words.split_at(end.unwrap_or(words.len()));
    words.split_off_first();
    taken
}

/// The names in the parentheses that `words` starts with, if it does.
fn take_list<'a>(words: &mut Words<'a>) -> Vec<&'a str> {
    let ["(", rest @ ..] = *words else {
        return Vec::new();
    };
    *words = rest;
    names(take_group(words, "(", ")")).collect()
}

fn take_operand<'a>(words: &mut Words<'a>) -> Words<'a> {
    let operand = match *words {
        ["{", rest @ ..] => {
            *words = rest;
            take_group(words, "{", "}")
        }
        _ => take_until(words, &[","]),
    };
    words.split_off_first();
    operand
}
