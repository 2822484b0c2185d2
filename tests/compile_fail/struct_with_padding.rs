use async_hip::Param;

#[derive(Clone, Copy)]
#[repr(C)]
struct Padded {
    flag: u8,
    value: u32,
}

fn by_value<P: Param>() {}

fn pass() {
    by_value::<Padded>();
}

fn main() {}
