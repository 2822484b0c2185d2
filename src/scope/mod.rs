//! Groups of GPU and CPU tasks that end together.
//!
//! An outermost scope and everything nested in it share one [`scheduler`], whose [`task_graph`]
//! knows what waits for what. An edge between two device children goes to the runtime with the
//! operation, so the device does the waiting. Every other edge is resolved by the thread that
//! finishes the earlier task.

mod child;
mod cross_scope;
mod current;
mod device_child;
mod enqueue;
mod executor;
mod handle;
mod latch;
mod launch;
mod new_buffer;
mod open;
mod operations;
mod options;
mod root;
mod running;
mod scheduler;
mod spawn;
mod state;
mod stop;
mod stream_pool;
mod submit;
mod task_graph;
mod token;

pub use child::Child;
pub(crate) use device_child::DeviceChild;
pub use handle::Scope;
pub use latch::Latch;
pub use options::ScopeOptions;
pub(crate) use stream_pool::StreamClass;
pub use token::Token;
