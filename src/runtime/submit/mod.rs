//! What the holder of a stream's submit token does: it hands operations to the driver, in order.
//!
//! `drain` picks the runs, with `automatic` and `miss` for those that have gathered.
//! Each goes through `run`, and ends in `commit`. A host step ends there too.

mod automatic;
mod commit;
mod drain;
mod host;
mod miss;
mod order;
mod run;
mod token;
