//! Columns of text for a terminal.

use std::fmt::{self, Display};
use std::time::Duration;

use crate::report::Plain;

pub(super) struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A table with these headings, which spaces divide.
    pub fn new(headings: &str) -> Self {
        Self { rows: vec![headings.split(' ').map(str::to_owned).collect()] }
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        self.rows.push(cells.iter().map(|cell| Plain(cell).to_string()).collect());
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<_> = (0..self.rows[0].len()).filter_map(width).collect();
        for row in &self.rows {
            let mut line = String::new();
            for (cell, width) in row.iter().zip(&widths) {
                line += cell;
                line.extend(std::iter::repeat_n(' ', width + 2 - cell.chars().count()));
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

pub(super) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

pub(super) fn duration(seconds: Option<f64>) -> String {
    let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    or_dash(time.map(|time| format!("{time:.1?}")))
}

/// A Unix time, in UTC and to the second.
pub(super) fn moment(time: Option<f64>) -> String {
    or_dash(time.and_then(|time| jiff::Timestamp::from_second(time as i64).ok()))
}
