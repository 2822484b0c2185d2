//! A cycle among stated edges is an error, never a hang.

use async_hip::{ScopeOptions, Token};
use tokio::sync::oneshot;

use crate::rig::{run, succeed, tick};

#[test]
fn a_child_cannot_come_after_a_scope_around_it() {
    run(async |gpu| {
        let scope = gpu.scope(async |s| {
            let (sender, own) = oneshot::channel::<Token>();
            let nested = s.scope(async |middle| {
                let own = own.await.unwrap();
                Ok(middle.scope(async |inner| Ok(inner.after(own).zeros::<u8>(1))))
            });
            sender.send(nested.token()).unwrap();
            Ok(())
        });
        assert_fails!(scope.await, Cycle);
    });
}

#[test]
fn sibling_scopes_cannot_wait_for_each_other() {
    run(async |gpu| {
        let scope = gpu.scope(async |s| {
            let (sender, second) = oneshot::channel::<Token>();
            let first =
                s.scope(async |inner| Ok(inner.after(second.await.unwrap()).spawn(succeed())));
            let first = first.token();
            let second = s.scope(async |inner| Ok(inner.after(first).spawn(succeed())));
            sender.send(second.token()).unwrap();
            Ok(())
        });
        assert_fails!(scope.await, Cycle);
    });
}

#[test]
fn a_nested_scope_cannot_wait_for_what_follows_it_in_an_ordered_parent() {
    run(async |gpu| {
        for steps in [1, 2, 50] {
            let scope = gpu.scope_with(ScopeOptions::new().ordered(), async |s| {
                let (sender, later) = oneshot::channel::<Token>();
                s.scope(async |inner| Ok(inner.after(later.await.unwrap()).spawn(succeed())));
                let later = Vec::from_iter((0..steps).map(|_| s.zeros::<u8>(1)));
                sender.send(later[steps - 1].token()).unwrap();
                Ok(())
            });
            assert_fails!(scope.await, Cycle);
        }
    });
}

#[test]
fn a_nested_scope_that_waits_for_a_child_without_a_permit_releases_its_own() {
    run(async |gpu| {
        let scope = gpu.scope_with(ScopeOptions::new().limit(1), async |s| {
            let (sender, in_line) = oneshot::channel::<Token>();
            let nested = s.scope(async |inner| {
                inner
                    .after(in_line.await.unwrap())
                    .spawn(async { Ok(7) })
                    .await
            });
            sender.send(s.spawn(succeed()).token()).unwrap();
            nested.await
        });
        assert_eq!(scope.await.unwrap(), 7);
    });
}

#[test]
fn separate_scopes_cannot_wait_for_each_other() {
    run(async |gpu| {
        let ((to_right, from_left), (to_left, from_right)) =
            (oneshot::channel(), oneshot::channel());
        let side = async |sender: oneshot::Sender<Token>, receiver: oneshot::Receiver<Token>| {
            let scope = gpu.scope(async |s| {
                let nested = s
                    .scope(async |inner| Ok(inner.after(receiver.await.unwrap()).spawn(succeed())));
                sender.send(nested.token()).unwrap();
                Ok(())
            });
            scope.await
        };
        let (left, right) = tokio::join!(side(to_right, from_right), side(to_left, from_left));
        assert_fails!(left, Cycle);
        assert_fails!(right, Cycle);
    });
}

#[test]
fn an_edge_that_was_cancelled_makes_no_cycle() {
    run(async |gpu| {
        let scope = gpu.scope(async |outer| {
            let latch = outer.latch();
            let inner = gpu.scope(async |inner| {
                let cancelled = inner.after(&latch).spawn(succeed());
                cancelled.cancel();
                assert_fails!(cancelled.await, Cancelled);
                let waiting = inner.after_future(tick()).spawn(succeed());
                outer.after(&waiting).spawn(async { Ok(7) }).await
            });
            inner.await
        });
        assert_eq!(scope.await.unwrap(), 7);
    });
}

#[test]
fn a_child_of_an_ordered_scope_cannot_await_what_it_adds() {
    run(async |gpu| {
        for is_nested in [false, true] {
            let scope = gpu.scope_with(ScopeOptions::new().ordered(), async |s| {
                // The body may await anything.
                s.spawn(succeed());
                s.zeros::<u8>(1).await?;
                let own = s.clone();
                let step = async move { own.zeros::<u8>(1).await };
                if is_nested {
                    s.scope(async |inner| inner.spawn(step).await);
                } else {
                    s.spawn(step);
                }
                Ok(())
            });
            assert_fails!(scope.await, Cycle);
        }
    });
}
