use async_hip::{Buffer, Stream};

fn copy_onto_itself(stream: &Stream, data: &mut Buffer<u8>) {
    let from = data.cast::<u32>().unwrap();
    drop(stream.copy(data.cast_mut::<u32>().unwrap(), from));
}

fn main() {}
