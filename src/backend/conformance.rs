//! Checks of priorities, timing and graphs that every driver which runs kernels must pass.

use std::ptr;
use std::time::{Duration, Instant};

use super::{
    Direction, Driver, Geometry, GraphNode, LoadedModule, Pattern, Priority, RawCopy, RawEvent,
    RawGraph, RawStream, Step,
};
use crate::compile::{Source, TranslationUnit};

const SOURCE: &str = r#"
    extern "C" __global__ void add(unsigned* values, unsigned amount) {
        values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
    }

    extern "C" __global__ void multiply(unsigned* values, const unsigned* factors) {
        values[threadIdx.x] *= factors[threadIdx.x];
    }

    extern "C" __global__ void nothing() {}
"#;

/// A bound device with the kernels above. Handles and memory are leaked, and so stay valid.
pub(super) struct Bench<'a> {
    driver: &'a dyn Driver,
    module: LoadedModule,
    stream: RawStream,
}

impl<'a> Bench<'a> {
    pub(super) fn new(driver: &'a dyn Driver) -> Self {
        let unit =
            TranslationUnit::prepare(&Source::new(SOURCE), driver.info().id.backend()).unwrap();
        Self {
            driver,
            // SAFETY: the kernels are trusted.
            module: unsafe { driver.load(&driver.compile(&unit).unwrap().image) }.unwrap(),
            stream: driver.create_stream(Priority::Normal).unwrap(),
        }
    }

    pub(super) fn kernel<'b>(
        &self,
        name: &str,
        [blocks, threads]: [u32; 2],
        arguments: &'b [u8],
    ) -> Step<'b> {
        let mut kernels = self.module.kernels.iter();
        Step::Launch {
            function: kernels.find(|it| it.symbol == name).expect(name).function,
            geometry: Geometry {
                grid: [blocks, 1, 1],
                block: [threads, 1, 1],
                shared_bytes: 0,
            },
            arguments,
        }
    }

    pub(super) fn graph(&self, nodes: &[(Step<'_>, &[usize])]) -> crate::Result<RawGraph> {
        let nodes = nodes.iter().map(|&(step, after)| GraphNode { step, after });
        // SAFETY: the steps stay within memory that is never freed.
        unsafe { self.driver.create_graph(&nodes.collect::<Vec<_>>()) }
    }

    pub(super) fn update(&self, graph: RawGraph, index: usize, step: Step<'_>) {
        // SAFETY: `run` has waited for the graph, and the step is of the node's kind.
        unsafe { self.driver.update_graph(graph, index, step) }.unwrap();
    }

    pub(super) fn run(&self, graph: RawGraph, times: usize) {
        for _ in 0..times {
            // SAFETY: both handles are live.
            unsafe { self.driver.launch_graph(self.stream, graph) }.unwrap();
        }
        self.pass(self.driver.create_event().unwrap(), self.stream);
    }

    pub(super) fn destroy(&self, graph: RawGraph) {
        // SAFETY: `run` has waited for the graph.
        unsafe { self.driver.destroy_graph(graph) };
    }

    /// Records the event, and waits for it.
    fn pass(&self, event: RawEvent, stream: RawStream) -> RawEvent {
        let deadline = Instant::now() + Duration::from_secs(60);
        // SAFETY: both handles are live.
        unsafe {
            self.driver.record_event(event, stream).unwrap();
            while !self.driver.query_event(event).unwrap() {
                assert!(Instant::now() < deadline, "timed out");
                std::thread::sleep(Duration::from_micros(100));
            }
        }
        event
    }

    fn pinned(&self, values: [u32; 4]) -> usize {
        let memory = self.driver.allocate_pinned(16).unwrap().cast();
        // SAFETY: the memory is new, aligned and of that size.
        unsafe { memory.write(values) };
        memory.as_ptr().expose_provenance()
    }

    /// The seconds from one stream's event to another's, which is recorded after `pause`.
    pub(super) fn time(&self, pause: Duration) -> f64 {
        let [from, to] = [(); 2].map(|()| self.driver.create_timing_event().unwrap());
        let other = self.driver.create_stream(Priority::High).unwrap();
        // Only an event's last record counts.
        self.pass(to, self.stream);
        self.pass(from, self.stream);
        std::thread::sleep(pause);
        self.pass(to, other);
        // SAFETY: both are timing events that have finished.
        let seconds = |from, to| unsafe { self.driver.seconds_between(from, to) }.unwrap();
        assert!((seconds(from, to) + seconds(to, from)).abs() < 1e-5);
        assert_eq!(seconds(from, from), 0.0);
        seconds(from, to)
    }

    pub(super) fn check_timing(&self) {
        let start = Instant::now();
        let seconds = self.time(Duration::from_millis(50));
        assert!(
            (0.049..start.elapsed().as_secs_f64()).contains(&seconds),
            "{seconds}"
        );
    }

    pub(super) fn check_priorities(&self) {
        let (values, output) = (self.driver.allocate(16).unwrap(), self.pinned([0; 4]));
        let graph = self
            .graph(&[
                (self.kernel("add", [4, 1], &add(values, 1)), &[]),
                (copy(Direction::DeviceToHost, values, output), &[0]),
            ])
            .unwrap();
        self.run(
            self.graph(&[(fill(values, Pattern::U8(0), 16), &[])])
                .unwrap(),
            1,
        );
        for priority in [Priority::Low, Priority::Normal, Priority::High] {
            let stream = self.driver.create_stream(priority).unwrap();
            // SAFETY: both handles are live, and the last launch has finished.
            unsafe { self.driver.launch_graph(stream, graph) }.unwrap();
            self.pass(self.driver.create_event().unwrap(), stream);
        }
        assert_eq!(read(output), [3; 4]);
    }

    /// Needs no kernel to run.
    pub(super) fn check_copies_and_fills(&self) {
        let [a, b, c] = [(); 3].map(|()| self.driver.allocate(16).unwrap());
        let [input, other_input] = [[1, 2, 3, 4], [5, 6, 7, 8]].map(|it| self.pinned(it));
        let [output, other_output] = [(); 2].map(|()| self.pinned([0; 4]));
        let graph = self
            .graph(&[
                (copy(Direction::HostToDevice, input, a), &[]),
                (fill(a, Pattern::U8(0xab), 3), &[0]),
                (fill(a + 4, Pattern::U16(0x1234), 2), &[0]),
                (fill(a + 8, Pattern::U32(0x8765_4321), 1), &[0]),
                (copy(Direction::WithinDevice, a, b), &[1, 2, 3]),
                (copy(Direction::DeviceToHost, b, output), &[4]),
            ])
            .unwrap();
        assert_eq!(read(output), [0; 4]);
        self.run(graph, 1);
        assert_eq!(read(output), [0xab_abab, 0x1234_1234, 0x8765_4321, 4]);

        self.update(graph, 0, copy(Direction::HostToDevice, other_input, a));
        self.update(graph, 3, fill(a + 12, Pattern::U32(9), 1));
        self.update(graph, 4, copy(Direction::WithinDevice, a, c));
        self.update(graph, 5, copy(Direction::DeviceToHost, c, other_output));
        self.run(graph, 1);
        assert_eq!(read(other_output), [0xab_abab, 0x1234_1234, 7, 9]);
        self.destroy(graph);
    }

    pub(super) fn check_branches_and_updates(&self) {
        let [a, b] = [(); 2].map(|()| self.driver.allocate(16).unwrap());
        let (input, output) = (self.pinned([1, 2, 3, 4]), self.pinned([0; 4]));
        let graph = self
            .graph(&[
                (copy(Direction::HostToDevice, input, a), &[]),
                (fill(b, Pattern::U32(2), 4), &[]),
                (self.kernel("add", [2, 2], &add(a, 10)), &[0]),
                (self.kernel("add", [1, 4], &add(b, 1)), &[1]),
                (
                    self.kernel("multiply", [1, 4], bytemuck::bytes_of(&[a, b])),
                    &[3, 2],
                ),
                (self.kernel("nothing", [1, 1], &[]), &[4]),
                (copy(Direction::DeviceToHost, a, output), &[5]),
            ])
            .unwrap();
        self.run(graph, 3);
        assert_eq!(read(output), [33, 36, 39, 42]);

        self.update(graph, 2, self.kernel("add", [3, 1], &add(a, 20)));
        self.run(graph, 1);
        assert_eq!(read(output), [63, 66, 69, 12]);

        // Other functions, with more arguments and with fewer.
        self.update(graph, 3, self.kernel("nothing", [1, 1], &[]));
        self.update(
            graph,
            5,
            self.kernel("multiply", [1, 2], bytemuck::bytes_of(&[a, b])),
        );
        self.run(graph, 1);
        assert_eq!(read(output), [84, 88, 46, 8]);
        self.destroy(graph);
    }

    pub(super) fn check_long_chain(&self) {
        const LENGTH: usize = 1000;
        let (values, output) = (self.driver.allocate(16).unwrap(), self.pinned([0; 4]));
        let (one, indices) = (add(values, 1), Vec::from_iter(0..=LENGTH));
        let mut nodes = vec![(fill(values, Pattern::U32(0), 4), &[][..])];
        nodes.extend((0..LENGTH).map(|i| (self.kernel("add", [1, 4], &one), &indices[i..=i])));
        nodes.push((
            copy(Direction::DeviceToHost, values, output),
            &indices[LENGTH..],
        ));
        let graph = self.graph(&nodes).unwrap();
        for round in 0..4 {
            for index in 1..=LENGTH {
                let arguments = add(values, round * index as u32);
                self.update(graph, index, self.kernel("add", [1, 4], &arguments));
            }
            self.run(graph, 1);
            assert_eq!(read(output), [round * 500_500; 4]);
        }
        self.destroy(graph);
    }
}

/// The arguments of `add`.
fn add(values: usize, amount: u32) -> Vec<u8> {
    [&values.to_ne_bytes()[..], &amount.to_ne_bytes()].concat()
}

fn copy(direction: Direction, from: usize, to: usize) -> Step<'static> {
    Step::Copy(RawCopy {
        direction,
        from,
        to,
        bytes: 16,
    })
}

pub(super) fn fill(address: usize, pattern: Pattern, count: usize) -> Step<'static> {
    Step::Fill {
        address,
        pattern,
        count,
    }
}

fn read(pinned: usize) -> [u32; 4] {
    // SAFETY: the address came from `Bench::pinned`, and no work is pending.
    unsafe { ptr::with_exposed_provenance::<[u32; 4]>(pinned).read() }
}
