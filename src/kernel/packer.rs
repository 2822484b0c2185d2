//! Packs a launch's arguments into bytes, and collects the memory that they use.

use std::fmt;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::Function;
use crate::compile::Parameter;
use crate::error::{Error, Result};
use crate::memory::{DeviceSlice, Region, Use};
use crate::runtime::{LatePointer, Mode, PackedArguments, Request};

/// The buffers of one launch, apart from empty ones.
pub(crate) type Listed<'a> = SmallVec<[(&'a Region, Mode); 4]>;

/// Lays out a launch's arguments and declares its buffers. Other crates cannot name it.
pub struct Packer<'a> {
    function: &'a Function,
    remaining: std::slice::Iter<'a, Parameter>,
    pub(crate) bytes: PackedArguments,
    pub(crate) request: Request<'a>,
    /// Where present, the buffers are only listed here, and `request` stays empty.
    pub(crate) listed: Option<Listed<'a>>,
    /// Whether a buffer that is not empty is write-only.
    overwrites: bool,
}

impl<'a> Packer<'a> {
    /// The arguments must match the function's parameters.
    #[inline(always)]
    pub(crate) fn new(function: &'a Function) -> Self {
        Self {
            function,
            remaining: function.parameters().iter(),
            bytes: function.zeroed_arguments().into(),
            request: Request::default(),
            listed: None,
            overwrites: false,
        }
    }

    #[inline]
    pub(crate) fn listing(function: &'a Function) -> Self {
        Self {
            listed: Some(Listed::new()),
            ..Self::new(function)
        }
    }

    /// Readies a listing packer for the function's next arguments, which need not outlive it.
    ///
    /// # Safety
    ///
    /// After `'b`, it is only restarted or dropped, as its list may refer to what is gone.
    #[inline]
    pub(crate) unsafe fn restart<'b>(&'b mut self) -> &'b mut Packer<'b> {
        self.remaining = self.function.parameters().iter();
        self.bytes.restart();
        self.overwrites = false;
        self.listed.iter_mut().for_each(Listed::clear);
        // SAFETY: the types differ only in a lifetime, and clearing or dropping a list of
        // references reads none of them.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }

    /// A listing packer's arguments, with the buffers and the module's globals, to be queued later.
    pub(crate) fn into_kept(self) -> (PackedArguments, Vec<Use>) {
        let uses = self
            .listed
            .into_iter()
            .flatten()
            .chain(self.function.globals());
        (
            self.bytes,
            uses.map(|(region, mode)| Use::new(region, mode)).collect(),
        )
    }

    /// Inlined, the copy has a constant size.
    #[inline(always)]
    pub(super) fn value(&mut self, value: &[u8]) {
        let position = self.next_position();
        self.bytes.write(position, value);
    }

    #[inline(always)]
    fn next_position(&mut self) -> usize {
        self.remaining.next().expect("the count was checked").offset
    }

    /// The address of a region that is declared too. If its memory has not come, it is filled in later.
    #[inline(always)]
    pub(super) fn pointer(&mut self, region: &Region) {
        match region.pooled_address() {
            Some(address) => self.value(&address.to_ne_bytes()),
            None => self.other_pointer(region),
        }
    }

    #[inline(never)]
    fn other_pointer(&mut self, region: &Region) {
        let Some(arrival) = region.pending_arrival() else {
            return self.value(&region.address().to_ne_bytes());
        };
        let (position, offset) = (self.next_position(), region.offset());
        self.bytes.write(position, &0_usize.to_ne_bytes());
        // Nothing waits for the memory of an empty region, so its pointer stays null.
        if region.bytes() > 0 {
            self.bytes.write_later(LatePointer {
                position,
                arrival,
                offset,
            });
        }
    }

    /// Inlined, the mode is a constant, and most of the checks fall away.
    #[inline(always)]
    pub(super) fn slice<T: Pod>(&mut self, slice: &'a DeviceSlice<T>, mode: Mode) -> Result<()> {
        let region = slice.region();
        self.pointer(region);
        self.value(&slice.len().to_ne_bytes());
        self.declare(region, mode)
    }

    /// A null pointer and a length of zero.
    pub(super) fn absent_slice(&mut self) {
        self.value(&0_usize.to_ne_bytes());
        self.value(&0_usize.to_ne_bytes());
    }

    /// For when all is packed. Refuses a launch that runs no block, yet promises to write a buffer.
    #[inline]
    pub(crate) fn check_writes(&self, has_blocks: bool) -> Result<()> {
        if self.overwrites && !has_blocks {
            return Err(writes_nothing(&self.function.name));
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn declare(&mut self, region: &'a Region, mode: Mode) -> Result<()> {
        let engine = self.function.engine();
        engine.check_owns("buffer", region.engine())?;
        if region.bytes() == 0 {
            return Ok(());
        }
        self.overwrites |= mode == Mode::Overwrite;
        match &mut self.listed {
            Some(listed) => list(listed, region, mode),
            None => region.declare(mode, &mut self.request),
        }
    }
}

fn list<'a>(listed: &mut Listed<'a>, region: &'a Region, mode: Mode) -> Result<()> {
    let clashes = |(other, its_mode): &(&Region, Mode)| {
        other.access(*its_mode).clashes_with(&region.access(mode))
    };
    if listed.iter().any(clashes) {
        return Err(Error::Overlap);
    }
    listed.push((region, mode));
    Ok(())
}

/// Skipping such a launch in silence would leave an earlier user's bytes to pass for its output.
#[cold]
pub(crate) fn writes_nothing(kernel: &str) -> Error {
    Error::LaunchShape {
        kernel: kernel.to_owned(),
        reason: "a grid with no blocks cannot write a write-only slice that has elements".into(),
    }
}

impl fmt::Debug for Packer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packer").finish_non_exhaustive()
    }
}
