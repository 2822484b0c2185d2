//! Random nests of branches, loops and calls, against a warp that runs each statement in step.

use std::fmt::Write;

use fastrand::Rng;

use super::*;

const KERNELS: usize = 40;
const HELPERS: usize = 6;

/// Each lane tosses its own coins. Those of loops stop coming up once its fuel is spent.
const PRELUDE: &str = "
struct Lane { unsigned seed, fuel, hash; };
struct Guard { __device__ ~Guard() {} };
__device__ bool toss(Lane& l) { return (l.seed = l.seed * 1664525 + 1013904223) >> 31; }
__device__ bool again(Lane& l) { return (toss(l) | toss(l)) && l.fuel && l.fuel--; }
__device__ bool vote(Lane& l) { l.hash = l.hash * 31 + __ballot(1); return toss(l); }
";

enum Statement {
    Vote,
    ShortCircuit,
    Choice,
    Call(usize),
    If(Vec<Statement>, Vec<Statement>),
    Switch(Vec<Statement>, Vec<Statement>),
    Guarded(Vec<Statement>),
    Loop(Loop, Vec<Statement>),
    /// Under a toss, after the statements.
    Jump(Jump, Vec<Statement>),
}

#[derive(Clone, Copy, PartialEq)]
enum Loop {
    For,
    While,
    /// With two conditions, and a vote in the second.
    WhileEither,
    Do,
    /// Left by a `break` at the end of its body, in which nothing says `continue`.
    Endless,
}

#[derive(Clone, Copy)]
enum Jump {
    Break,
    Continue,
    Return,
}

fn random_block(random: &mut Rng, depth: u32, helpers: usize, jumps: &[Jump]) -> Vec<Statement> {
    let statement = |random: &mut Rng| {
        let block =
            |random: &mut Rng, jumps: &[Jump]| random_block(random, depth - 1, helpers, jumps);
        match random.u32(..if depth == 0 { 4 } else { 12 }) {
            1 => Statement::ShortCircuit,
            2 => Statement::Choice,
            3 if helpers > 0 => Statement::Call(random.usize(..helpers)),
            4 => Statement::If(block(random, jumps), block(random, jumps)),
            5 => {
                let jumps = Vec::from_iter(
                    jumps
                        .iter()
                        .copied()
                        .filter(|jump| !matches!(jump, Jump::Break)),
                );
                Statement::Switch(block(random, &jumps), block(random, &jumps))
            }
            6 => Statement::Guarded(block(random, jumps)),
            7..10 => {
                let kinds = [
                    Loop::For,
                    Loop::While,
                    Loop::WhileEither,
                    Loop::Do,
                    Loop::Endless,
                ];
                let kind = random.choice(kinds).unwrap();
                let jumps = [Jump::Return, Jump::Break, Jump::Continue];
                Statement::Loop(
                    kind,
                    block(random, &jumps[..if kind == Loop::Endless { 2 } else { 3 }]),
                )
            }
            10.. => Statement::Jump(*random.choice(jumps).unwrap(), block(random, jumps)),
            _ => Statement::Vote,
        }
    };
    (0..random.u32(..4)).map(|_| statement(random)).collect()
}

fn spell(block: &[Statement]) -> String {
    let spell_one = |statement: &Statement| match statement {
        Statement::Vote => "vote(l);".to_owned(),
        Statement::ShortCircuit => "toss(l) && vote(l);".to_owned(),
        Statement::Choice => "toss(l) ? vote(l) : vote(l);".to_owned(),
        Statement::Call(helper) => format!("helper{helper}(l);"),
        Statement::If(yes, no) => {
            format!("if (toss(l)) {{ {} }} else {{ {} }}", spell(yes), spell(no))
        }
        Statement::Switch(first, second) => format!(
            "switch (int(toss(l))) {{ case 1: {{ {} }} default: {{ {} }} }}",
            spell(first),
            spell(second)
        ),
        Statement::Guarded(body) => format!("{{ Guard guard; {} }}", spell(body)),
        Statement::Loop(kind, body) => {
            let body = spell(body);
            match kind {
                Loop::For => format!("for (; again(l); vote(l)) {{ {body} }}"),
                Loop::While => format!("while (again(l)) {{ {body} }}"),
                Loop::WhileEither => {
                    format!("while (again(l) || (vote(l) && again(l))) {{ {body} }}")
                }
                Loop::Do => format!("do {{ {body} }} while (again(l));"),
                Loop::Endless => format!("while (true) {{ {body} if (!again(l)) break; }}"),
            }
        }
        Statement::Jump(jump, before) => {
            let word = ["break", "continue", "return"][*jump as usize];
            format!("if (toss(l)) {{ {} {word}; }}", spell(before))
        }
    };
    block
        .iter()
        .map(|statement| spell_one(statement) + "\n")
        .collect()
}

/// The sets of lanes are masks.
struct Model<'a> {
    helpers: &'a [Vec<Statement>],
    seeds: [u32; 32],
    fuel: [u32; 32],
    hashes: [u32; 32],
    /// By kind of jump, the lanes that wait where it leads.
    jumped: [u32; 3],
}

impl Model<'_> {
    fn select(&mut self, lanes: u32, mut holds: impl FnMut(&mut Self, usize) -> bool) -> u32 {
        let chosen = (0..32).filter(|&lane| lanes >> lane & 1 == 1 && holds(self, lane));
        chosen.map(|lane| 1 << lane).sum()
    }

    fn toss(&mut self, lanes: u32) -> u32 {
        self.select(lanes, |model, lane| {
            let seed = &mut model.seeds[lane];
            *seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            *seed >> 31 == 1
        })
    }

    fn again(&mut self, lanes: u32) -> u32 {
        let lucky = self.toss(lanes) | self.toss(lanes);
        self.select(lucky, |model, lane| {
            let fuel = model.fuel[lane];
            model.fuel[lane] = fuel.saturating_sub(1);
            fuel > 0
        })
    }

    fn vote(&mut self, lanes: u32) -> u32 {
        for lane in (0..32).filter(|lane| lanes >> lane & 1 == 1) {
            self.hashes[lane] = self.hashes[lane].wrapping_mul(31).wrapping_add(lanes);
        }
        self.toss(lanes)
    }

    /// Returns the lanes that reach the end.
    fn run(&mut self, block: &[Statement], lanes: u32) -> u32 {
        (block.iter()).fold(lanes, |lanes, statement| self.run_one(statement, lanes))
    }

    fn run_one(&mut self, statement: &Statement, lanes: u32) -> u32 {
        match statement {
            Statement::Vote => drop(self.vote(lanes)),
            Statement::ShortCircuit | Statement::Choice => {
                let chosen = self.toss(lanes);
                self.vote(chosen);
                if matches!(statement, Statement::Choice) {
                    self.vote(lanes & !chosen);
                }
            }
            Statement::Call(helper) => {
                let jumped = self.jumped;
                self.run(&self.helpers[*helper], lanes);
                self.jumped = jumped;
            }
            Statement::If(yes, no) => {
                let chosen = self.toss(lanes);
                return self.run(yes, chosen) | self.run(no, lanes & !chosen);
            }
            Statement::Switch(first, second) => {
                let chosen = self.toss(lanes);
                let fallen = self.run(first, chosen);
                return self.run(second, fallen | lanes & !chosen);
            }
            Statement::Guarded(body) => return self.run(body, lanes),
            Statement::Loop(kind, body) => return self.run_loop(*kind, body, lanes),
            Statement::Jump(jump, before) => {
                let chosen = self.toss(lanes);
                let jumping = self.run(before, chosen);
                self.jumped[*jump as usize] |= jumping;
                return lanes & !chosen;
            }
        }
        lanes
    }

    fn run_loop(&mut self, kind: Loop, body: &[Statement], lanes: u32) -> u32 {
        let [broken, continued, _] = self.jumped;
        let (mut inside, mut left) = (lanes, 0);
        let mut skips_test = matches!(kind, Loop::Do | Loop::Endless);
        while inside != 0 {
            let mut staying = inside;
            if !std::mem::take(&mut skips_test) {
                staying = self.again(inside);
                if kind == Loop::WhileEither {
                    let second = self.vote(inside & !staying);
                    staying |= self.again(second);
                }
            }
            left |= inside & !staying;
            self.jumped[..2].fill(0);
            inside = self.run(body, staying) | self.jumped[Jump::Continue as usize];
            left |= self.jumped[Jump::Break as usize];
            if kind == Loop::For {
                self.vote(inside);
            }
        }
        self.jumped[..2].copy_from_slice(&[broken, continued]);
        left
    }
}

#[test]
fn lanes_converge_as_the_source_is_nested() {
    let mut random = Rng::with_seed(17);
    let functions = (0..HELPERS + KERNELS).map(|number| {
        let depth = if number < HELPERS { 2 } else { 4 };
        random_block(&mut random, depth, number.min(HELPERS), &[Jump::Return])
    });
    let functions = Vec::from_iter(functions);
    let mut source = PRELUDE.to_owned();
    for (number, body) in functions.iter().enumerate() {
        writeln!(
            source,
            "__device__ void helper{number}(Lane& l) {{ {} }}
             extern \"C\" __global__ void kernel{number}(unsigned* out) {{
                 Lane l{{threadIdx.x * 2654435761u, 30, 0}};
                 helper{number}(l);
                 vote(l);
                 out[threadIdx.x] = l.hash;
             }}",
            spell(body)
        )
        .unwrap();
    }

    let rig = Rig::new(&compile(&source));
    for (number, body) in functions.iter().enumerate() {
        let mut model = Model {
            helpers: &functions,
            seeds: std::array::from_fn(|lane| (lane as u32).wrapping_mul(2_654_435_761)),
            fuel: [30; 32],
            hashes: [0; 32],
            jumped: [0; 3],
        };
        model.run(body, u32::MAX);
        model.vote(u32::MAX);
        let hashes = rig.output::<u32>(&format!("kernel{number}"), shape(1, 32), 32);
        assert!(hashes == model.hashes, "{}", spell(body));
    }
}
