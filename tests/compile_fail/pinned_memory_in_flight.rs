use async_hip::{Buffer, PinnedBuffer, Stream};

fn read(stream: &Stream, data: &Buffer<u8>, host: PinnedBuffer<u8>) -> u8 {
    let _copy = stream.download_into(data, host);
    host[0]
}

fn write(stream: &Stream, data: &mut Buffer<u8>, mut host: PinnedBuffer<u8>) {
    let _copy = stream.upload_into(data, host);
    host[0] = 1;
}

fn main() {}
