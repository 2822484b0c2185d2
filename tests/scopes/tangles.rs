//! Scopes whose children come after anything at all, cycles and lost latches included, always end.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_hip::{Error, Result, Scope, ScopeOptions, Token};
use fastrand::Rng;
use futures::future::{BoxFuture, join};
use tokio::task::yield_now;
use tokio::time::timeout;

use crate::random::setting;
use crate::rig::{origin, run, succeed};

/// Of all children so far, in all scopes.
type Tokens = Arc<Mutex<Vec<Token>>>;

fn options(rng: &mut Rng) -> ScopeOptions {
    match rng.u8(..4) {
        0 => ScopeOptions::new().ordered(),
        1 => ScopeOptions::new(),
        _ => ScopeOptions::new().limit(rng.usize(1..3)),
    }
}

fn tangle(
    s: Scope<'static>,
    tokens: Tokens,
    mut rng: Rng,
    depth: u32,
) -> BoxFuture<'static, Result<()>> {
    Box::pin(async move {
        let mut latches = Vec::new();
        for _ in 0..rng.u8(1..6) {
            let earlier = rng.choice(tokens.lock().unwrap().iter()).cloned();
            let s = s.after_all(earlier.filter(|_| rng.u8(..3) == 0));
            let token = match rng.u8(..8) {
                0 => latches.push_mut(s.latch()).token(),
                1 => s.zeros::<u8>(1).token(),
                2..5 if depth < 3 => {
                    let (tokens, fork) = (tokens.clone(), rng.fork());
                    s.scope_with(options(&mut rng), move |s| {
                        tangle(s, tokens, fork, depth + 1)
                    })
                    .token()
                }
                _ => s.spawn(succeed()).token(),
            };
            tokens.lock().unwrap().push(token);
            if rng.bool() {
                yield_now().await;
            }
        }
        for latch in latches {
            if rng.bool() {
                latch.release()
            } else {
                std::mem::forget(latch)
            }
        }
        Ok(())
    })
}

#[test]
fn tangled_scopes_end() {
    run(async |gpu| {
        let (first_seed, mut endings) = (setting("ASYNC_HIP_SEED").unwrap_or(0), [0; 3]);
        let graphs = setting("ASYNC_HIP_GRAPHS").unwrap_or(1000);
        for seed in (0..graphs).map(|index| first_seed.wrapping_add(index)) {
            let (mut rng, shared) = (Rng::with_seed(seed), Tokens::default());
            let mut root = || {
                let tokens = if seed % 3 == 0 {
                    shared.clone()
                } else {
                    Tokens::default()
                };
                let fork = rng.fork();
                gpu.scope_with(options(&mut rng), move |s| tangle(s, tokens, fork, 0))
            };
            let both = timeout(Duration::from_secs(30), join(root(), root())).await;
            let both = both.unwrap_or_else(|_| panic!("a tangle hung: ASYNC_HIP_SEED={seed}"));
            for result in <[_; 2]>::from(both) {
                match result.map_err(origin) {
                    Ok(()) => endings[0] += 1,
                    Err(Error::Cycle { .. }) => endings[1] += 1,
                    Err(Error::Unreleased) => endings[2] += 1,
                    // It came after a child that the other root withdrew.
                    Err(Error::Cancelled) if seed % 3 == 0 => {}
                    Err(error) => panic!("ASYNC_HIP_SEED={seed}: {error:?}"),
                }
            }
        }
        assert!(graphs < 1000 || !endings.contains(&0), "{endings:?}");
    });
}
