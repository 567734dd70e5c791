//! Printing figures, and ratios beside their targets.

use crate::{
    Samples,
    saved::{Lead, Section},
};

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
    section: Section,
    is_saved: bool,
}

impl Report {
    /// With no `rounds`, nothing is saved for the chart.
    pub(crate) fn new(benchmark: &str, rounds: Option<usize>) -> Self {
        let section = Section {
            benchmark: benchmark.to_owned(),
            rounds: rounds.unwrap_or_default(),
            ..Section::default()
        };
        Self { met: 0, missed: 0, section, is_saved: rounds.is_some() }
    }

    /// Begins a group of lines.
    pub fn section(&mut self, title: &str) {
        println!("\n{title}");
        title.clone_into(&mut self.section.title);
        self.section.leads.clear();
    }

    /// Prints the median and the spread, and returns the median.
    pub fn figure(&self, name: &str, samples: &Samples, unit: Unit) -> f64 {
        let (median, (least, most)) = (samples.median(), samples.spread());
        println!("  {name:<64} {:>10}   ({} to {})", unit.show(median), unit.show(least), unit.show(most));
        median
    }

    /// Prints a figure beside its target, and whether it is met.
    pub fn judge(&mut self, name: &str, figure: f64, unit: Unit, target: Target) {
        let verdict = self.verdict(figure, unit, target);
        println!("  {name:<64} {:>10}   {verdict}", unit.show(figure));
    }

    /// Judges the ratio of two medians, and prints it with the least and the most ratio within a round.
    pub fn judge_ratio(&mut self, name: &str, over: &Samples, under: &Samples, target: Target) {
        let (ratio, (least, most)) = (over.median() / under.median(), over.over(under).spread());
        let verdict = self.verdict(ratio, Unit::Times, target);
        let [ratio, least, most] = [ratio, least, most].map(|figure| Unit::Times.show(figure));
        println!("  {name:<64} {ratio:>10}   ({least} to {most})   {verdict}");
    }

    /// Judges a cost of ours, such as a time, against the peer with the least, and saves that for the chart.
    /// [`Target::AtMost`] bounds ours over the peer's, and [`Target::AtLeast`] the peer's over ours.
    /// With no peers it does nothing.
    pub fn judge_against_best<'a>(
        &mut self,
        name: &str,
        ours: &Samples,
        peers: impl IntoIterator<Item = (&'a str, &'a Samples)>,
        target: Target,
    ) {
        let best = peers.into_iter().min_by(|(_, a), (_, b)| a.median().total_cmp(&b.median()));
        let Some((peer, theirs)) = best else { return };
        let (over, under, goal) = match target {
            Target::AtLeast(limit) => (theirs, ours, limit),
            Target::AtMost(limit) => (ours, theirs, limit.recip()),
        };
        self.judge_ratio(&format!("{name} against {peer}"), over, under, target);
        self.section.leads.push(Lead {
            name: name.to_owned(),
            peer: peer.to_owned(),
            ratio: theirs.median() / ours.median(),
            spread: theirs.over(ours).spread(),
            goal,
        });
        if self.is_saved
            && let Err(error) = self.section.save()
        {
            eprintln!("cannot save this for the chart: {error:#}");
        }
    }

    /// Prints how many targets were met. A miss is a result, not an error.
    pub fn finish(self) {
        println!("\n{} of {} targets met", self.met, self.met + self.missed);
    }

    fn verdict(&mut self, figure: f64, unit: Unit, target: Target) -> String {
        let (words, limit, is_met) = match target {
            Target::AtLeast(limit) => ("at least", limit, figure >= limit),
            Target::AtMost(limit) => ("at most", limit, figure <= limit),
        };
        *if is_met { &mut self.met } else { &mut self.missed } += 1;
        format!("target {words} {}: {}", unit.show(limit), if is_met { "met" } else { "MISSED" })
    }
}
