//! What users call: a pool's methods, a task's handle, and groups of tasks.

mod control;
mod group;
mod pool;
mod scoped;
mod task;
mod task_builder;

pub use control::{LiveTask, TaskId, TaskState};
pub use group::{AnyError, CompletionQueue};
pub(crate) use scoped::{Placement, Spawned, wait_for_any};
pub use task::Task;
pub use task_builder::TaskBuilder;
