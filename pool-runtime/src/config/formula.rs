//! Counts: a number, or arithmetic over `cpus`.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

const MAX_LENGTH: usize = 200;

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
        if formula.contains("cpus") {
            Ok(Self::Formula(formula))
        } else if value >= 0.0 && value.fract() == 0.0 {
            Ok(Self::Literal(value as usize))
        } else {
            Err(format!("`{text}` is not a whole number of at least 0"))
        }
    }

    /// A formula is rounded down and kept within `range`, so that no machine breaks it.
    pub fn value(&self, cpus: usize, range: RangeInclusive<usize>) -> usize {
        match self {
            Self::Literal(count) => *count,
            // The nudge keeps `cpus / 3 * 3` from falling just short.
            Self::Formula(text) => ((evaluate(text, cpus).unwrap_or(0.0) + 1e-9) as usize)
                .clamp(*range.start(), *range.end()),
        }
    }

    pub fn is_literal(&self) -> bool {
        matches!(self, Self::Literal(_))
    }

    pub fn at_most(self, most: usize, unit: &str) -> Result<Self, String> {
        match self {
            Self::Literal(count) if count > most => {
                Err(format!("`{self}` is over the limit of {most} {unit}"))
            }
            _ => Ok(self),
        }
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
        self.chain(Self::atom, [("*", |a, b| a * b), ("/", |a, b| a / b)])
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
            return self.eat(")").then(|| apply(first, second));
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
        let end =
            text.find(|c: char| !c.is_ascii_digit() && c != '_' && c != '.').unwrap_or(text.len());
        let (number, rest) = text.split_at(end);
        self.rest = rest;
        // `1.000` is a thousand to some readers and one to others.
        let grouped =
            number.split_once('.').is_some_and(|(whole, part)| part == "000" && whole != "0");
        number.replace('_', "").parse().ok().filter(|_| !grouped)
    }
}

type Operator = (&'static str, fn(f64, f64) -> f64);
