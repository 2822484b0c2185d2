//! Works beside cudarc: awaits its stream, adopts its memory, and calls cuBLAS between two kernels.

use std::iter::repeat_with;
use std::process::ExitCode;
use std::sync::Arc;

use async_hip::{Backend, Buffer, Device, DevicePtr, Op, Out, RawStream, Stream, Uses};
use clap::Parser;
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::sys::cudaStream_t;
use cudarc::cublas::{self, CudaBlas};
use cudarc::driver::{CudaContext, CudaSlice, DevicePtr as _};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const SOURCE: &str = include_str!("../../kernels/cudarc_interop.hip");
const ROWS: usize = 96;
const INNER: usize = 80;
const COLUMNS: usize = 64;
const SHIFT: f32 = 1.0;

/// Computes max(0, (A + 1) × B) with cuBLAS between two kernels, and checks it.
/// Needs an NVIDIA GPU and cuBLAS.
#[derive(Parser)]
#[command(name = "cudarc_interop")]
struct Options;

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = run(Options::parse()).await {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn run(_: Options) -> Result<()> {
    let gpu = Device::best().await?;
    if gpu.id().backend() != Backend::Cuda {
        return Err(format!("this example needs an NVIDIA GPU, not {}", gpu.info()).into());
    }
    println!("Device: {}", gpu.info());

    let module = gpu.compile(SOURCE).await?;
    // SAFETY: each kernel stays within its slice, for any shape.
    let (shift, rectify) = unsafe {
        (
            module.kernel::<(Out<[f32]>, f32)>("shift")?,
            module.kernel::<(Out<[f32]>,)>("rectify")?,
        )
    };

    let (a, b) = (random_matrix(ROWS * INNER), random_matrix(INNER * COLUMNS));
    let expected = on_host(&a, &b);

    // cudarc's calls block, so they stay off the executor.
    let index = gpu.id().index();
    let theirs = tokio::task::spawn_blocking(move || Theirs::start(index, b)).await??;

    let stream = gpu.stream();
    let raw = RawStream::from_raw(Backend::Cuda, theirs.b.stream().cu_stream().cast());
    // SAFETY: the stream is of this device's primary context, and `theirs` keeps it alive.
    let theirs = unsafe { stream.wait_for_foreign_stream(raw, theirs) }.await?;
    println!("cudarc's stream has uploaded B.");
    // SAFETY: the slice has these elements, its upload has finished, and cudarc uses it no more.
    let b = unsafe { gpu.adopt::<f32>(theirs.b_pointer, theirs.b.len(), theirs.b) }?;

    let mut a = stream.upload(a).await?;
    let mut c = stream.zeros(ROWS * COLUMNS).await?;
    // All three are queued at once, and the device runs them in this order.
    stream.launch(&shift, a.len(), (&mut a, SHIFT)).detach()?;
    multiply(&stream, theirs.blas.clone(), &a, &b, &mut c).detach()?;
    stream.launch(&rectify, c.len(), (&mut c,)).detach()?;

    let c = stream.download(&c).await?;
    if let Some(i) = (0..c.len()).find(|&i| c[i] != expected[i]) {
        return Err(format!("element {i} is {}, not {}", c[i], expected[i]).into());
    }
    println!("All {} elements of the product are correct.", c.len());

    // The handle is dropped there too, which may block.
    let blas = theirs.blas;
    let is_back = move || stream_of(&blas).map(|now| now.cast() == raw.as_raw());
    if !tokio::task::spawn_blocking(is_back).await?? {
        return Err("cuBLAS was left on our stream".into());
    }
    println!("cuBLAS is back on cudarc's stream.");
    Ok(())
}

/// What the code that was here first has made with cudarc.
struct Theirs {
    blas: Arc<CudaBlas>,
    b: CudaSlice<f32>,
    b_pointer: DevicePtr,
    /// The upload's source.
    _b_on_host: Vec<f32>,
}

impl Theirs {
    /// Starts to upload `b`, and does not wait for that.
    fn start(device_index: usize, b_on_host: Vec<f32>) -> Result<Self> {
        // SAFETY: this only loads NVIDIA's library. Without it, cudarc would panic.
        if !unsafe { cublas::sys::is_culib_present() } {
            return Err("cuBLAS was not found: add its folder to LD_LIBRARY_PATH".into());
        }
        let stream = CudaContext::new(device_index)?.new_stream()?;
        let blas = Arc::new(CudaBlas::new(stream.clone())?);
        let b = stream.clone_htod(&b_on_host)?;
        let b_pointer = DevicePtr::from_address(b.device_ptr(&stream).0);
        Ok(Self {
            blas,
            b,
            b_pointer,
            _b_on_host: b_on_host,
        })
    }
}

/// Queues `c = a × b`. Nothing else may use `blas` until the closure has run.
fn multiply(
    stream: &Stream,
    blas: Arc<CudaBlas>,
    a: &Buffer<f32>,
    b: &Buffer<f32>,
    c: &mut Buffer<f32>,
) -> Op<()> {
    let lengths = [ROWS * INNER, INNER * COLUMNS, ROWS * COLUMNS];
    assert_eq!([a.len(), b.len(), c.len()], lengths);
    let pointers = [a, b, &*c].map(|matrix| matrix.as_device_ptr());
    let [rows, inner, columns] = [ROWS, INNER, COLUMNS].map(|size| size as i32);
    let uses = Uses::new().reads(a).reads(b).overwrites(c);
    // SAFETY: the product stays within the three matrices, and the closure owns the handle.
    unsafe {
        stream.call_foreign(uses, move |raw| {
            let [a, b, c] = pointers.map(|pointer| pointer.as_raw().cast::<f32>());
            let (handle, plain) = (*blas.handle(), CUBLAS_OP_N);
            let _on_ours = OnStream::new(&blas, raw)?;
            // cuBLAS takes our rows for columns, so it is asked for the transpose, Bᵀ × Aᵀ.
            cublas::result::sgemm(
                handle, plain, plain, columns, rows, inner, &1.0, b, columns, a, inner, &0.0, c,
                columns,
            )?;
            Ok(())
        })
    }
}

/// Has a cuBLAS handle on our stream, and puts it back on its own however the closure ends.
struct OnStream<'a> {
    blas: &'a CudaBlas,
    previous: cudaStream_t,
}

impl<'a> OnStream<'a> {
    /// # Safety
    ///
    /// `stream` is of the handle's device, and outlives the result.
    unsafe fn new(blas: &'a CudaBlas, stream: RawStream) -> Result<Self> {
        let previous = stream_of(blas)?;
        let guard = Self { blas, previous };
        // SAFETY: the caller's promise.
        unsafe { cublas::result::set_stream(*blas.handle(), stream.as_raw().cast()) }?;
        Ok(guard)
    }
}

impl Drop for OnStream<'_> {
    fn drop(&mut self) {
        // SAFETY: `blas` keeps its own stream alive.
        let restored = unsafe { cublas::result::set_stream(*self.blas.handle(), self.previous) };
        restored.expect("the handle has had this stream before");
    }
}

fn stream_of(blas: &CudaBlas) -> Result<cudaStream_t> {
    let mut stream = std::ptr::null_mut();
    // SAFETY: the handle is alive, and the pointer is to a local.
    unsafe { cublas::sys::cublasGetStream_v2(*blas.handle(), &mut stream) }.result()?;
    Ok(stream)
}

/// Small whole numbers, so that the sums are exact in any order.
fn random_matrix(len: usize) -> Vec<f32> {
    let element = || f32::from(fastrand::i8(-4..=4));
    repeat_with(element).take(len).collect()
}

fn on_host(a: &[f32], b: &[f32]) -> Vec<f32> {
    let element = |index: usize| {
        let (row, column) = (index / COLUMNS, index % COLUMNS);
        let terms = (0..INNER).map(|k| (a[row * INNER + k] + SHIFT) * b[k * COLUMNS + column]);
        terms.sum::<f32>().max(0.0)
    };
    (0..ROWS * COLUMNS).map(element).collect()
}
