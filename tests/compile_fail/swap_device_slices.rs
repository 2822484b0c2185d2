use async_hip::DeviceSlice;

// A swap would let a view's range escape from its borrow. `mem::swap` has this bound too, but its
// message quotes the standard library's source only where that is installed.
fn swap<T: Sized>(_: &mut T, _: &mut T) {}

fn escape(one: &mut DeviceSlice<u8>, other: &mut DeviceSlice<u8>) {
    swap(one, other);
}

fn main() {}
