//! Counts: a number, or arithmetic over `cpus`.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

const MAX_LENGTH: usize = 200;
/// A formula that fails for all of these numbers of CPUs is taken to fail on every machine.
const MACHINES: [usize; 6] = [1, 2, 3, 8, 64, 1024];

/// A count as written. One that does not mention `cpus` is a literal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Count {
    Literal(usize),
    Formula(String),
}

impl Count {
    pub fn formula(text: &str) -> Self {
        Self::Formula(text.to_owned())
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let cut_short = text.matches('(').count() > text.matches(')').count();
        let help = if cut_short {
            "close the bracket, or, inside `{ }`, put a formula with a comma in quotes"
        } else {
            "write a number, or arithmetic such as `cpus * 2`"
        };
        if text.len() > MAX_LENGTH {
            return Err(format!("a count is at most {MAX_LENGTH} characters long"));
        }
        let formula = text.to_lowercase();
        let value =
            evaluate(&formula, 1).ok_or_else(|| format!("`{text}` is not a count; {help}"))?;
        if MACHINES.iter().all(|cpus| evaluate(&formula, *cpus).is_some_and(f64::is_nan)) {
            Err(format!("`{text}` divides by zero"))
        } else if formula.contains("cpus") {
            Ok(Self::Formula(formula))
        } else if value >= 0.0 && value.fract() == 0.0 {
            Ok(Self::Literal(value as usize))
        } else {
            Err(format!("`{text}` is not a whole number of at least 0"))
        }
    }

    /// A formula is rounded down and kept within `range`, so that no machine breaks a file. If it
    /// had to be, the second value says so.
    pub fn value(&self, cpus: usize, range: RangeInclusive<usize>) -> (usize, Option<String>) {
        let text = match self {
            Self::Literal(count) => return (*count, None),
            Self::Formula(text) => text,
        };
        // The nudge keeps `cpus / 3 * 3` from falling just short.
        let exact = (evaluate(text, cpus).unwrap_or(f64::NAN) + 1e-9).floor();
        let value = (exact as usize).clamp(*range.start(), *range.end());
        let outcome =
            if exact.is_nan() { "divides by zero".to_owned() } else { format!("is {exact}") };
        let note = format!("`{text}` {outcome} where `cpus` is {cpus}, so {value} is used");
        (value, (value as f64 != exact).then_some(note))
    }

    pub fn is_literal(&self) -> bool {
        matches!(self, Self::Literal(_))
    }

    pub fn at_most(self, most: usize, unit: &str) -> Result<Self, String> {
        if MACHINES.iter().all(|cpus| self.value(*cpus, 0..=usize::MAX).0 > most) {
            return Err(format!("`{self}` is over the limit of {most} {unit}"));
        }
        Ok(self)
    }

    pub fn not_zero(self, problem: &str) -> Result<Self, String> {
        if self == Self::Literal(0) { Err(problem.to_owned()) } else { Ok(self) }
    }
}

impl From<usize> for Count {
    fn from(count: usize) -> Self {
        Self::Literal(count)
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(count) => count.fmt(f),
            Self::Formula(text) => text.fmt(f),
        }
    }
}

/// `None` if it is no formula, and NaN if it divides by zero.
fn evaluate(text: &str, cpus: usize) -> Option<f64> {
    let mut parser = Parser { rest: text, cpus: cpus as f64 };
    parser.sum().filter(|_| parser.rest.trim().is_empty())
}

/// Recursive descent; `MAX_LENGTH` bounds the depth.
struct Parser<'a> {
    rest: &'a str,
    cpus: f64,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn sum(&mut self) -> Option<f64> {
        self.chain(Self::product, [("+", |a, b| a + b), ("-", |a, b| a - b)])
    }

    fn product(&mut self) -> Option<f64> {
        self.chain(
            Self::atom,
            [("*", |a, b| a * b), ("/", |a, b| if b == 0.0 { f64::NAN } else { a / b })],
        )
    }

    fn chain(
        &mut self,
        operand: fn(&mut Self) -> Option<f64>,
        operators: [Operator; 2],
    ) -> Option<f64> {
        let mut value = operand(self)?;
        while let Some((_, apply)) = operators.iter().find(|(sign, _)| self.eat(sign)) {
            value = apply(value, operand(self)?);
        }
        Some(value)
    }

    fn atom(&mut self) -> Option<f64> {
        let functions: [Operator; 2] = [("min", f64::min), ("max", f64::max)];
        if let Some((_, apply)) = functions.iter().find(|(name, _)| self.eat(name)) {
            let first = self.eat("(").then(|| self.sum())??;
            let second = self.eat(",").then(|| self.sum())??;
            return self.eat(")").then(|| {
                if first.is_nan() || second.is_nan() { f64::NAN } else { apply(first, second) }
            });
        }
        if self.eat("cpus") {
            return Some(self.cpus);
        }
        if self.eat("(") {
            return self.sum().filter(|_| self.eat(")"));
        }
        if self.eat("-") {
            return Some(-self.atom()?);
        }
        let text = self.rest.trim_start();
        // Helm writes a million as `1e+06`.
        let mut previous = ' ';
        let end = text.find(|c: char| {
            let is_sign = std::mem::replace(&mut previous, c) == 'e' && "+-".contains(c);
            !(is_sign || c.is_ascii_digit() || "_.e".contains(c))
        });
        let (number, rest) = text.split_at(end.unwrap_or(text.len()));
        self.rest = rest;
        // `1.000` is a thousand to some readers and one to others.
        let grouped =
            number.split_once('.').is_some_and(|(whole, part)| part == "000" && whole != "0");
        number.replace('_', "").parse().ok().filter(|value: &f64| value.is_finite() && !grouped)
    }
}

type Operator = (&'static str, fn(f64, f64) -> f64);
