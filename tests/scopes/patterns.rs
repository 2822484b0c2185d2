//! The classic shapes of task graphs, in which each task checks its inputs.

use async_hip::{Buffer, Routine, Token};

use crate::board::{Board, Visitor};
use crate::rig::{Blend, Rig, blended, one, run_threaded};

const WIDTH: usize = 8;
const LAYERS: usize = 12;
const TASKS: usize = WIDTH * LAYERS;

/// The columns of the layer before that a task needs.
type Pattern = fn(layer: usize, column: usize) -> Vec<usize>;

fn inputs(pattern: Pattern, task: usize) -> Vec<usize> {
    let Some(layer) = (task / WIDTH).checked_sub(1) else {
        return Vec::new();
    };
    let columns = pattern(layer, task % WIDTH);
    columns
        .into_iter()
        .map(|column| layer * WIDTH + column)
        .collect()
}

async fn with_stated_edges(gpu: &Rig, pattern: Pattern, is_mixed: bool) {
    let board = Board::new(gpu, TASKS).await;
    let visitor = Visitor::new(gpu, board).await;
    let scope = gpu.scope(async |s| {
        let mut tokens = Vec::<Token>::new();
        for task in 0..TASKS {
            let inputs = inputs(pattern, task);
            board.expect(task, inputs.clone());
            let s = s.after_all(inputs.iter().map(|&input| &tokens[input]));
            let visit = move || {
                board.visit(task);
                Ok(())
            };
            let child = match (is_mixed, task % 7) {
                (true, 0) => s.spawn(async move { visit() }),
                (true, 2) => s.spawn_parallel(async move { visit() }),
                (true, 4) => s.spawn_blocking(visit),
                _ => visitor.visit(&s, task),
            };
            tokens.push(child.token());
        }
        Ok(())
    });
    scope.await.unwrap();
    let wrong = (0..TASKS).find(|&task| !board.has_run(task) || board.ran_out_of_turn(task));
    assert_eq!(wrong, None);
}

/// Two rows of buffers take turns, so a write must also wait for the readers before it. An input
/// that is wrong makes all that follows from it wrong.
async fn with_inferred_edges(gpu: &Rig, pattern: Pattern, is_mixed: bool) {
    let on_host = Routine::<Blend>::new("blend").with_closure("rust", |(a, b, into)| {
        into[0] = blended(a[0], b[0], into[0]);
        Ok(())
    });
    let mut expected = Vec::from_iter(0..2 * WIDTH as u32);
    let mut cells = Vec::<Buffer<u32>>::new();
    for &word in &expected {
        cells.push(gpu.word(word).await);
    }
    let scope = gpu.scope(async |s| {
        for task in 0..TASKS {
            for input in inputs(pattern, task) {
                let [from, to] = [input, task].map(|task| task % (2 * WIDTH));
                expected[to] = blended(expected[from], expected[from], expected[to]);
                let [from, to] = cells.get_disjoint_mut([from, to]).unwrap();
                if is_mixed && task % 3 == 0 {
                    s.call(&on_host, one(), (from, from, to));
                } else {
                    s.launch(&gpu.blend, one(), (from, from, to));
                }
            }
        }
        futures::future::try_join_all(cells.iter().map(|cell| s.download(cell))).await
    });
    assert_eq!(scope.await.unwrap().concat(), expected);
}

fn check(pattern: Pattern) {
    run_threaded(async |gpu| {
        for is_mixed in [false, true] {
            with_stated_edges(gpu, pattern, is_mixed).await;
            with_inferred_edges(gpu, pattern, is_mixed).await;
        }
    });
}

#[test]
fn chain() {
    check(|_, column| vec![column]);
}

#[test]
fn stencil() {
    check(|_, column| (column.saturating_sub(1)..WIDTH.min(column + 2)).collect());
}

#[test]
fn tree() {
    check(|layer, column| match layer % 6 {
        0..3 => vec![column / 2],
        _ => (2 * column..WIDTH.min(2 * column + 2)).collect(),
    });
}

#[test]
fn fft() {
    check(|layer, column| vec![column, column ^ (1 << (layer % WIDTH.ilog2() as usize))]);
}

#[test]
fn all_to_all() {
    check(|_, _| (0..WIDTH).collect());
}
