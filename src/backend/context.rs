//! Gives access to a [`Driver`] only while its device is bound to the calling thread.

use std::ops::Deref;

use super::{DeviceInfo, Driver, PreviousBinding, Quirk};
use crate::compile::{Compiled, TranslationUnit};
use crate::error::Result;
use crate::sys::DriverCall;

pub(crate) struct Context(Box<dyn Driver>);

impl Context {
    pub(crate) fn new(driver: Box<dyn Driver>) -> Self {
        Self(driver)
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    pub(crate) fn pins_in_place(&self) -> bool {
        self.0.pin_in_place().is_some()
    }

    pub(crate) fn has(&self, quirk: Quirk) -> bool {
        self.0.quirks().has(quirk)
    }

    /// Whether this thread, which may be an executor's, may make quick calls.
    #[inline]
    pub(crate) fn admits_this_thread(&self) -> bool {
        self.0.admits_callers() || crate::sys::may_block()
    }

    /// Slow.
    pub(crate) fn compile(&self, unit: &TranslationUnit) -> Result<Compiled> {
        self.0.compile(unit)
    }

    /// Binds the device until the result is dropped. Quick.
    #[inline]
    pub(crate) fn enter(&self) -> Result<Bound<'_>> {
        let call = DriverCall::begin()?;
        Ok(Bound {
            driver: &*self.0,
            previous: self.0.bind()?,
            _call: call,
        })
    }
}

/// A driver whose device is current on this thread.
pub(crate) struct Bound<'a> {
    driver: &'a dyn Driver,
    previous: PreviousBinding,
    _call: DriverCall,
}

impl Deref for Bound<'_> {
    type Target = dyn Driver;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.driver
    }
}

impl Drop for Bound<'_> {
    #[inline]
    fn drop(&mut self) {
        self.driver.unbind(self.previous);
    }
}
