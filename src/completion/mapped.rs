//! An operation's value that changes its type as it is taken.

use parking_lot::Mutex;

use super::value::Convert;
use super::{Op, Value};
use crate::error::Error;

impl<T: Send + 'static> Op<T> {
    /// The same operation, which has not been polled. A value that nobody takes is not converted.
    pub(crate) fn map<U: 'static>(self, convert: impl FnOnce(T) -> U + Send + 'static) -> Op<U> {
        self.settle(move |value, failure| failure.is_none().then(|| convert(value)))
    }

    /// Like [`map`](Self::map). Where the user gets an error in place of the value, `convert` has
    /// that error too, and may put the value into it.
    pub(crate) fn settle<U: 'static>(
        mut self,
        convert: impl FnOnce(T, Option<&mut Error>) -> Option<U> + Send + 'static,
    ) -> Op<U> {
        let mut holder = self.split_off_value();
        let mut convert = Some(convert);
        let take: Convert<U> =
            Box::new(move |failure| convert.take()?(holder.take_value()?, failure));
        self.with_value(Value::Mapped(Box::new(Mutex::new(take))))
    }
}
