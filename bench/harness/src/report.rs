//! Printing figures, and ratios beside their targets.

use crate::Samples;

/// What a figure counts.
#[derive(Clone, Copy, Debug)]
pub enum Unit {
    /// Seconds, shown as milliseconds when there is less than one.
    Seconds,
    /// Millions of bytes.
    Megabytes,
    /// A ratio.
    Times,
    /// Things.
    Count,
}

impl Unit {
    fn show(self, figure: f64) -> String {
        match self {
            Self::Seconds if figure < 1.0 => format!("{:.1} ms", figure * 1e3),
            Self::Seconds => format!("{figure:.2} s"),
            Self::Megabytes => format!("{figure:.1} MB"),
            Self::Times => format!("{figure:.2}x"),
            Self::Count => format!("{figure}"),
        }
    }
}

/// What a figure should be.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// This or more.
    AtLeast(f64),
    /// This or less.
    AtMost(f64),
}

/// The results of a benchmark, printed line by line as they come.
#[derive(Debug)]
pub struct Report {
    met: usize,
    missed: usize,
}

impl Report {
    pub(crate) fn new(heading: &str) -> Self {
        println!("\n{heading}");
        Self { met: 0, missed: 0 }
    }

    /// Begins a group of lines.
    pub fn section(&self, title: &str) {
        println!("\n{title}");
    }

    /// Prints the median and the spread, and returns the median.
    pub fn figure(&self, name: &str, samples: &Samples, unit: Unit) -> f64 {
        let (median, (least, most)) = (samples.median(), samples.spread());
        println!("  {name:<56} {:>10}   ({} to {})", unit.show(median), unit.show(least), unit.show(most));
        median
    }

    /// Prints a figure beside its target, and whether it is met.
    pub fn judge(&mut self, name: &str, figure: f64, unit: Unit, target: Target) {
        let (words, limit, is_met) = match target {
            Target::AtLeast(limit) => ("at least", limit, figure >= limit),
            Target::AtMost(limit) => ("at most", limit, figure <= limit),
        };
        *if is_met { &mut self.met } else { &mut self.missed } += 1;
        let verdict = if is_met { "met" } else { "MISSED" };
        println!("  {name:<56} {:>10}   target {words} {}: {verdict}", unit.show(figure), unit.show(limit));
    }

    /// Prints how many targets were met. A miss is a result, not an error.
    pub fn finish(self) {
        println!("\n{} of {} targets met", self.met, self.met + self.missed);
    }
}
