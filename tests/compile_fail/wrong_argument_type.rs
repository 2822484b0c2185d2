use async_hip::{Buffer, In, Kernel, Out, Stream};

fn element(stream: &Stream, kernel: &Kernel<(In<[f32]>,)>, data: &Buffer<u32>) {
    drop(stream.launch(kernel, 1, (data,)));
}

fn value(stream: &Stream, kernel: &Kernel<(f32,)>) {
    drop(stream.launch(kernel, 1, (1.0_f64,)));
}

fn shared_output(stream: &Stream, kernel: &Kernel<(Out<[f32]>,)>, data: &Buffer<f32>) {
    drop(stream.launch(kernel, 1, (data,)));
}

fn main() {}
