use async_hip::{Buffer, Kernel, Stream, WriteOnly};

fn cast(stream: &Stream, data: &mut Buffer<u8>) {
    drop(stream.fill(data.cast::<u32>().unwrap(), 1));
}

fn shared(stream: &Stream, kernel: &Kernel<(WriteOnly<[u8]>,)>, data: &Buffer<u8>) {
    drop(stream.launch(kernel, 1, (data,)));
}

fn main() {}
