//! `search_service`, through HTTP on the loopback interface.

mod answers;
pub mod client;
mod files;
mod load;
pub mod process;
mod reference;
mod refusals;
#[path = "../../../examples/search_service/service/mod.rs"]
mod service;
mod simulated;
mod slow_clients;
mod stopping;
