//! Work that runs later, or again and again.

mod cron;
mod methods;
mod series;
mod status;
mod timetable;
mod timing;
mod zone;

use cron::Cron;
pub(crate) use cron::parse_cron;
pub use series::Schedule;
pub use status::{RunOutcome, ScheduleStatus};
use timing::Rule;
pub use timing::{Timing, TimingError};
pub(crate) use zone::parse_zone;
