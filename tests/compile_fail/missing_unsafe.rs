use async_hip::{Arguments, Device, Module, Out, Stream, UntypedKernel};

fn bind(module: &Module) {
    drop(module.kernel::<(Out<[f32]>,)>("scale"));
}

fn load(device: &Device, image: Vec<u8>) {
    drop(device.load(image));
}

fn load_file(device: &Device) {
    drop(device.load_file("scale.hsaco"));
}

fn launch(stream: &Stream, kernel: &UntypedKernel) {
    drop(stream.launch_untyped(kernel, 1, &Arguments::new()));
}

fn main() {}
