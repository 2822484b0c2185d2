use async_hip::{Buffer, Kernel, Out, Stream};

fn launch(stream: &Stream, kernel: &Kernel<(Out<[f32]>, Out<[f32]>)>, mut data: Buffer<f32>) {
    let mut front = data.slice_mut(..6).unwrap();
    let mut back = data.slice_mut(4..).unwrap();
    drop(stream.launch(kernel, 1, (&mut front, &mut back)));
}

fn main() {}
