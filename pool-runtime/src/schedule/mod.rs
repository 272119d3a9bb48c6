//! Work that runs later, or again and again.

mod cron;
mod methods;
mod series;
mod status;
mod timetable;
mod timing;
mod zone;

pub(crate) use cron::{Cron, parse_cron};
pub use series::Schedule;
pub use status::{RunOutcome, ScheduleStatus};
pub(crate) use timing::Rule;
pub use timing::{Timing, TimingError};
pub(crate) use zone::parse_zone;
