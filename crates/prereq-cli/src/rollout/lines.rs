//! One line for each change of state.

use std::io::Write;

use anstyle::Style;
use foldhash::HashSet;
use prereq::rollout::{Goal, State, Update};
use prereq_core::{Cause, Code, Id};

use crate::terminal::{
    safe,
    styles::{DIM, ERROR, GOOD, WARNING},
    write_json,
};

/// A line of text names this many causes at most.
const CAUSES: usize = 8;

/// How to print the changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// A line for each change and, on a terminal, what is blocking
    #[default]
    Text,
    /// A JSON object for each change
    Json,
}

/// What a run is after, which decides its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wording {
    Apply { waits: bool },
    DryRun,
    Wait(Goal),
}

impl Wording {
    /// What is said of an object that has reached the goal.
    pub fn reached(self) -> &'static str {
        match self {
            Self::Apply { waits: false } | Self::DryRun => "written",
            Self::Apply { waits: true } | Self::Wait(Goal::Ready) => "ready",
            Self::Wait(Goal::Exists) => "present",
            Self::Wait(Goal::Deleted) => "deleted",
            Self::Wait(Goal::Needs) => "unblocked",
        }
    }
}

/// How many objects were written in each way.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub created: usize,
    pub changed: usize,
    /// Written without a look at what was there.
    pub applied: usize,
    pub unchanged: usize,
}

pub(super) struct Lines {
    format: Format,
    wording: Wording,
    pub tally: Tally,
    /// Only of these is it news that they are ready.
    awaited: HashSet<Id>,
    lacks: Vec<Cause>,
}

impl Lines {
    pub fn new(format: Format, wording: Wording) -> Self {
        Self { format, wording, tally: Tally::default(), awaited: HashSet::default(), lacks: Vec::new() }
    }

    /// `lacks` tells why there is nothing to wait on yet.
    pub fn render(&mut self, updates: &[Update], lacks: &[Cause]) -> Vec<u8> {
        let mut out = Vec::new();
        for update in updates {
            let (style, word) = self.count(update);
            let is_news = self.is_news(update);
            match self.format {
                Format::Json => write_json(&mut out, update),
                Format::Text if is_news => write_text(&mut out, update, style, word),
                Format::Text => Ok(()),
            }
            .expect("memory takes any write");
        }
        if self.format == Format::Text && self.lacks != lacks {
            self.lacks = lacks.to_vec();
            for lack in lacks.iter().filter(|lack| lack.code != Code::Loading) {
                out.extend(format!("{WARNING}waiting{WARNING:#}: {}\n", safe(&lack.message)).bytes());
            }
        }
        out
    }

    fn count(&mut self, update: &Update) -> (Style, &'static str) {
        let is_dry = self.wording == Wording::DryRun;
        let (tally, style, done, planned) = match (update.state, update.created) {
            (State::Applied, Some(true)) => (&mut self.tally.created, GOOD, "created", "would be created"),
            (State::Applied, Some(false)) => (&mut self.tally.changed, GOOD, "changed", "would be changed"),
            (State::Applied, None) => (&mut self.tally.applied, GOOD, "applied", "would be applied"),
            (State::Unchanged, _) => (&mut self.tally.unchanged, DIM, "unchanged", "unchanged"),
            (State::Held, _) => return (WARNING, if is_dry { "would be held" } else { "held" }),
            (State::Waiting, _) => return (WARNING, "waiting"),
            (State::Ready, _) => return (GOOD, self.wording.reached()),
            (State::Tolerated, _) => return (WARNING, "tolerated"),
            (State::Failed, _) => return (ERROR, "failed"),
        };
        *tally += 1;
        (style, if is_dry { planned } else { done })
    }

    fn is_news(&mut self, update: &Update) -> bool {
        match update.state {
            State::Ready => self.awaited.remove(&update.object) || matches!(self.wording, Wording::Wait(_)),
            State::Waiting | State::Tolerated => {
                self.awaited.insert(update.object.clone());
                true
            }
            _ => true,
        }
    }
}

fn write_text(out: &mut impl Write, update: &Update, style: Style, word: &str) -> std::io::Result<()> {
    let (name, reasons) = (name(&update.object), reasons(&update.object, &update.causes));
    writeln!(out, "{name} {style}{word}{style:#}{}{reasons}", if reasons.is_empty() { "" } else { ": " })?;
    update
        .warnings
        .iter()
        .try_for_each(|warning| writeln!(out, "{name} {WARNING}warning{WARNING:#}: {}", safe(warning)))
}

/// `id`, fit to begin a line.
pub(super) fn name(id: &Id) -> String {
    let text = id.to_string();
    if text.starts_with(char::is_alphanumeric) {
        safe(&text).into()
    } else {
        format!("object {}", safe(&text))
    }
}

/// The `causes` of `id` as one line, which does not repeat its name.
pub(super) fn reasons(id: &Id, causes: &[Cause]) -> String {
    let own = format!("{id} ");
    let words = |cause: &Cause| {
        let text = cause.to_string();
        let Some(rest) = text.strip_prefix(&own) else { return text };
        let detail = ["is not ready: ", "has failed: "].iter().find_map(|lead| rest.strip_prefix(lead));
        detail.or((rest == "not found").then_some(rest)).map_or_else(|| format!("it {rest}"), Into::into)
    };
    let more =
        causes.len().checked_sub(CAUSES).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    safe(&causes.iter().take(CAUSES).map(words).chain(more).collect::<Vec<_>>().join("; ")).into()
}
