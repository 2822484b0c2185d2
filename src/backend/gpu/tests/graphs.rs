//! Graphs, as the mock sees them.

use super::assert_mentions;
use super::mock::{Bound, with_mock};
use crate::backend::Pattern;
use crate::backend::conformance::{Bench, fill};

#[test]
#[ignore = "needs the mock HIP runtime and hiprtc"]
fn copies_and_fills_follow_updates() {
    with_mock(&[], |mock| {
        Bench::new(&*Bound::open(1)).check_copies_and_fills();
        assert_eq!((mock.live(c"graphs"), mock.live(c"executables")), (0, 0));
    });
}

#[test]
#[ignore = "needs the mock HIP runtime and hiprtc"]
fn a_kernel_node_passes_its_function_shape_and_arguments() {
    with_mock(&[], |mock| {
        let gpu = Bound::open(1);
        let bench = Bench::new(&*gpu);
        let first = bench.kernel("nothing", [1, 1], &[]);
        let graph = bench.graph(&[(first, &[][..]); 9]).unwrap();
        assert_eq!(mock.live(c"edges"), 8, "it is a chain");
        for (name, [blocks, threads], arguments) in [
            ("add", [2, 3], &b"pointer!four"[..]),
            ("nothing", [4, 5], &[]),
        ] {
            bench.update(graph, 8, bench.kernel(name, [blocks, threads], arguments));
            bench.run(graph, 2);
            let launch = mock.last_launch();
            assert_eq!(launch.function().to_str(), Ok(name));
            assert_eq!(launch.arguments(), arguments);
            assert_eq!(
                (launch.grid, launch.block),
                ([blocks, 1, 1], [threads, 1, 1])
            );
        }
        assert_eq!(mock.calls(c"hipGraphExecKernelNodeSetParams"), 2);
        assert!(gpu.graph_update_limit().is_some());
    });
}

#[test]
#[ignore = "needs the mock HIP runtime and hiprtc"]
fn a_failed_build_leaves_no_graph() {
    with_mock(&[], |mock| {
        let gpu = Bound::open(0);
        let bench = Bench::new(&*gpu);
        let mut nodes = [(bench.kernel("nothing", [1, 1], &[]), &[][..]); 17];
        nodes[8].0 = fill(gpu.allocate(4).unwrap(), Pattern::U32(0), 1);
        for function in [
            c"hipGraphCreate",
            c"hipGraphAddKernelNode",
            c"hipGraphInstantiateWithFlags",
        ] {
            mock.fail_next(function, 1);
            assert_mentions(
                &bench.graph(&nodes).unwrap_err(),
                &[function.to_str().unwrap()],
            );
            assert_eq!((mock.live(c"graphs"), mock.live(c"executables")), (0, 0));
        }
    });
}
