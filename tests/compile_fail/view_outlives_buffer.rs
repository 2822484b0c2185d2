use async_hip::{Buffer, Stream};

fn download(stream: &Stream, data: Buffer<u8>) {
    let view = data.slice(..4).unwrap();
    drop(data);
    drop(stream.download(&view));
}

fn main() {}
