use async_hip::{Buffer, In, Kernel, Out, Stream};

fn launch(stream: &Stream, kernel: &Kernel<(In<[f32]>, Out<[f32]>)>, mut data: Buffer<f32>) {
    drop(stream.launch(kernel, 1, (&data, &mut data)));
}

fn copy(stream: &Stream, mut data: Buffer<f32>) {
    drop(stream.copy(&mut data, &data));
}

fn main() {}
