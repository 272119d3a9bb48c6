//! What users call: a pool's methods, a task's handle, and groups of tasks.

mod control;
mod group;
mod pool;
mod task;
mod task_builder;

pub use control::{LiveTask, TaskId, TaskState};
pub use group::{AnyError, CompletionQueue};
pub use task::Task;
pub use task_builder::TaskBuilder;
