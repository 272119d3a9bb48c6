//! Work that runs later, or again and again.

mod series;
mod timing;

pub use series::Schedule;
pub(crate) use timing::{Cron, Rule, parse_cron, parse_zone};
pub use timing::{Timing, TimingError};
