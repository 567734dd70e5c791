//! What is said once a run has ended.

use std::{
    io::{self, Write},
    time::Duration,
};

use foldhash::HashMap;
use prereq::{
    Snapshot,
    rollout::{Ending, Goal, Outcome, Rollout, State},
};
use prereq_core::{Code, Files, Id, Overlay, World, why::Why};

use super::{
    Run, Wording,
    lines::{Tally, name, reasons},
};
use crate::{
    commands::why::text::Page,
    terminal::{
        count, safe,
        styles::{BOLD, ERROR, GOOD, WARNING},
    },
};

/// How far past the deadline the search for root causes may go.
const AFTERMATH: Duration = Duration::from_secs(3);
/// With more objects than this, each root cause is shown with what it holds, and not each object with its causes.
const TREES: usize = 10;
/// So many objects are listed for the same reasons.
const ALIKE: usize = 20;

pub(super) struct Summary<'a> {
    pub run: &'a Run<'a>,
    pub rollout: &'a Rollout<'a>,
    pub tally: Tally,
    pub ending: Ending,
}

impl Summary<'_> {
    fn in_state(&self, states: &[State]) -> Vec<Outcome<'_>> {
        self.rollout.outcomes().filter(|outcome| states.contains(&outcome.state)).collect()
    }

    pub fn has_failures(&self) -> bool {
        !self.in_state(&[State::Failed]).is_empty()
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (held, waiting) = (self.in_state(&[State::Held]), self.in_state(&[State::Waiting]));
        let (unanswered, unwritten): (Vec<_>, Vec<_>) =
            held.into_iter().partition(|it| it.is_written.is_none());
        let (failed, tolerated) = (self.in_state(&[State::Failed]), self.in_state(&[State::Tolerated]));
        let is_dry = self.run.wording == Wording::DryRun;
        let unready = format!("not {}", self.run.wording.reached());
        let groups = [
            (&tolerated, "tolerated"),
            (&waiting, &*unready),
            (&unanswered, "sent without an answer"),
            (&unwritten, if is_dry { "held" } else { "not written" }),
            (&failed, "failed"),
        ];
        for (outcomes, heading) in groups.iter().filter(|(outcomes, _)| !outcomes.is_empty() && !is_dry) {
            writeln!(out, "\n{BOLD}{} {heading}:{BOLD:#}", count(outcomes.len(), "object"))?;
            // After an interruption, the names are what one wants to know.
            write_list(out, outcomes, if self.ending == Ending::Interrupted { usize::MAX } else { ALIKE })?;
        }
        for lack in self.rollout.lacks() {
            writeln!(out, "{WARNING}nothing to wait on{WARNING:#}: {}", safe(&lack.message))?;
        }
        if self.ending == Ending::TimedOut && self.run.wording != Wording::Wait(Goal::Deleted) {
            self.write_root_causes(out, &[&waiting[..], &unanswered, &unwritten].concat())?;
        }
        let has_cause = |outcomes: &[Outcome<'_>], code| {
            outcomes.iter().flat_map(|it| it.causes).any(|it| it.code == code)
        };
        if has_cause(&tolerated, Code::NotFound) {
            writeln!(
                out,
                "{WARNING}warning{WARNING:#}: what was declared external is still missing, and further errors may be hidden behind that"
            )?;
        }
        if has_cause(&failed, Code::Conflict) {
            writeln!(
                out,
                "{BOLD}help{BOLD:#}: drop those fields from the manifest, or take them over with --force-conflicts"
            )?;
        }
        self.write_totals(out, &groups.map(|(outcomes, word)| (outcomes.len(), word)))
    }

    fn write_totals(&self, out: &mut impl Write, others: &[(usize, &str)]) -> io::Result<()> {
        let Tally { created, changed, applied, unchanged } = self.tally;
        let words = match self.run.wording {
            Wording::DryRun => ["to create", "to change", "to apply"],
            _ => ["created", "changed", "applied"],
        };
        let reached = (self.in_state(&[State::Ready]).len(), self.run.wording.reached());
        let numbers =
            [created, changed, applied].into_iter().zip(words).chain([(unchanged, "unchanged"), reached]);
        let parts = numbers.chain(others.iter().copied()).filter(|(number, _)| *number > 0);
        let parts: Vec<String> = parts.map(|(number, word)| format!("{number} {word}")).collect();
        let (style, lead) = match self.ending {
            _ if self.run.wording == Wording::DryRun => (BOLD, "Dry run done"),
            Ending::Done => (GOOD, "Done"),
            Ending::Failed => (ERROR, "Failed"),
            Ending::TimedOut => (ERROR, "Timed out"),
            Ending::Interrupted => (WARNING, "Interrupted"),
        };
        let totals = if parts.is_empty() { "no objects".into() } else { parts.join(", ") };
        let is_unfinished =
            self.ending == Ending::Interrupted && matches!(self.run.wording, Wording::Apply { .. });
        let advice = if is_unfinished { " Run it again to finish." } else { "" };
        writeln!(
            out,
            "{style}{lead}{style:#} after {:.1} s: {totals}.{advice}",
            self.run.start.elapsed().as_secs_f64()
        )
    }

    /// What `why` would print. An object that was not written is judged by its manifest.
    fn write_root_causes(&self, out: &mut impl Write, outcomes: &[Outcome<'_>]) -> io::Result<()> {
        if outcomes.is_empty() {
            return Ok(());
        }
        let Run { connection, catalog, set, wording, .. } = self.run;
        let is_unwritten =
            |outcome: &Outcome<'_>| outcome.state == State::Held || *wording == Wording::Wait(Goal::Needs);
        let manifests =
            outcomes.iter().filter(|it| is_unwritten(it)).filter_map(|it| set.manifest(it.object));
        let unwritten =
            Files::new(manifests.cloned().collect(), &connection.namespace, |kind| set.files.scope(kind));
        let known: Vec<_> = unwritten.objects().cloned().collect();
        let ids: Vec<Id> = outcomes.iter().map(|outcome| outcome.object.clone()).collect();
        let search = async {
            let mut cluster = Snapshot::open(connection.client.clone(), (*catalog).clone()).await.ok()?;
            let ask = |cluster: &Snapshot| {
                let view = Overlay::keeping_status(&unwritten, cluster);
                Why::ask(World { known: &known, ..World::live(&view) }, ids.iter().cloned())
            };
            Some(cluster.settle(ask).await)
        };
        match connection.runtime.block_on(async { tokio::time::timeout(AFTERMATH, search).await }) {
            Ok(Some(why)) if why.groups().is_empty() && why.unverified().is_empty() => Ok(()),
            Ok(Some(why)) => {
                writeln!(out)?;
                let page = Page { why: &why, set: Some(set), is_verbose: false };
                page.write(out, ids.len() <= TREES, &why.unverified().iter().collect::<Vec<_>>())
            }
            _ => writeln!(out, "\nThe cluster did not answer in time to look for root causes."),
        }
    }
}

/// Each object with its reasons, and at most `alike` with the same ones.
fn write_list(out: &mut impl Write, outcomes: &[Outcome<'_>], alike: usize) -> io::Result<()> {
    let (mut seen, mut omitted) = (HashMap::<String, usize>::default(), 0);
    for outcome in outcomes {
        let reasons = reasons(outcome.object, outcome.causes);
        let line = format!("{}{}{reasons}", name(outcome.object), if reasons.is_empty() { "" } else { ": " });
        let times = seen.entry(reasons).or_default();
        *times += 1;
        if *times > alike { omitted += 1 } else { writeln!(out, "  {line}")? }
    }
    if omitted > 0 { writeln!(out, "  and {omitted} more for the same reasons") } else { Ok(()) }
}
