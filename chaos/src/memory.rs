//! Plays a history against a [`Plan`], where a seed decides every race.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use prereq::{GroupKind, Plan};
use serde_json::{Value, json};

use crate::{
    history::{Change, Event, Fault, History, Upheaval},
    judge::{Invariant, Judge, Tally, Violation, check_shown},
    subject::{Cast, Kind, Place, Subject, key_of},
};

/// Far more than any history needs to come to rest.
const STEP_LIMIT: usize = 20_000;

struct Player {
    subject: &'static dyn Subject,
    cast: &'static Cast,
    place: Place,
    plan: Plan,
    judge: Judge,
    hidden: Vec<GroupKind>,
    missing: Option<String>,
    /// The writes that are left before a crash.
    fuse: Option<usize>,
    /// Every event and write so far, if somebody is to read them.
    story: Option<Vec<String>>,
}

pub fn play(history: &History) -> Result<Tally, Violation> {
    let mut player = Player::new(history);
    player.play(history).map(|()| player.judge.tally)
}

/// The events of a history with the writes that followed each.
pub fn tell(history: &History) -> String {
    let mut player = Player { story: Some(Vec::new()), ..Player::new(history) };
    drop(player.play(history));
    player.story.unwrap_or_default().join("\n")
}

/// Leaves out events for as long as the history still breaks the same invariant.
pub fn shrink(mut history: History, mut violation: Violation) -> (History, Violation) {
    loop {
        let length = history.events.len();
        for index in (0..length).rev() {
            let mut shorter = history.clone();
            shorter.events.remove(index);
            if let Some(same) = play(&shorter).err().filter(|other| other.0 == violation.0) {
                (history, violation) = (shorter, same);
            }
        }
        if history.events.len() == length {
            return (history, violation);
        }
    }
}

impl Player {
    fn new(history: &History) -> Self {
        let (subject, place) = (history.subject(), Place::of(history.seed));
        let mut plan = Plan::new(subject.operator(&place).expect("only operators are played in memory"));
        subject.serve(&mut plan, true);
        let (cast, judge, hidden) = (subject.cast(), Judge::new(subject), Vec::new());
        Self { subject, cast, place, plan, judge, hidden, missing: None, fuse: None, story: None }
    }

    fn play(&mut self, history: &History) -> Result<(), Violation> {
        let play = || {
            for event in &history.events {
                self.story.iter_mut().for_each(|story| story.push(json!(event).to_string()));
                self.event(event, history.seed)?;
                self.judge.verdict()?;
            }
            self.finish(history)
        };
        catch_unwind(AssertUnwindSafe(play))
            .unwrap_or_else(|_| Err(Violation(Invariant::Settles, "a panic".to_owned())))
    }

    fn event(&mut self, event: &Event, seed: u64) -> Result<(), Violation> {
        match event {
            Event::Change(key, change) => self.change(key, change),
            Event::Fault(fault) => self.strike(fault),
            Event::Upheaval(Upheaval::RemoveCrd(name)) => {
                let kind = self.cast.kind(name);
                self.delete_all(kind);
                // The API server waits for finalizers, and lets nothing be created meanwhile.
                if self.cast.writes_far {
                    self.heal();
                    self.settle(seed)?;
                    self.delete_all(kind);
                }
                self.plan.set_installed(&kind.group_kind(), false);
                self.missing = Some(name.clone());
            }
            Event::Upheaval(Upheaval::InstallCrd(_)) => self.install_crd(),
            Event::Upheaval(Upheaval::RestartServer) => self.for_all_kinds(|plan, kind| plan.relist(kind)),
            Event::Run { steps, seed } => {
                let mut rng = Rng::with_seed((*seed).into());
                if rng.bool() {
                    self.plan.end_backoffs();
                }
                self.run(usize::from(*steps), &mut rng);
            }
            Event::Heal => self.heal(),
            Event::Rest => self.rest(seed)?,
        }
        Ok(())
    }

    fn change(&mut self, key: &str, change: &Change) {
        if self.missing.as_deref() == Some(self.cast.kind(key).name) {
            return;
        }
        self.judge.expect(key, change);
        let id = self.cast.id(key, &self.place);
        match change {
            Change::Squat(_) if self.plan.object(&id).is_some() => {}
            Change::Apply(body) | Change::Squat(body) => {
                let manifest = self.cast.manifest(key, body, &self.place).to_string();
                self.plan.apply(&manifest).expect("the subject makes valid manifests");
            }
            Change::Delete => _ = self.plan.delete(&id),
            Change::Report(status) => _ = self.plan.patch(&id, &json!({"status": status})),
            Change::Damage(patch) => _ = self.plan.patch(&id, patch),
        }
        self.observe();
    }

    fn delete_all(&mut self, kind: Kind) {
        for key in self.judge.expect_removal_of(kind) {
            self.change(&key, &Change::Delete);
        }
    }

    fn strike(&mut self, fault: &Fault) {
        self.judge.tally.add("faults", 1);
        let kind = |name: &str| self.cast.kind(name).group_kind();
        match fault {
            Fault::Stall(name) => _ = self.plan.set_stalled(&kind(name), true),
            Fault::Hide(name) => {
                self.plan.set_stalled(&kind(name), true);
                self.hidden.push(kind(name));
            }
            // A watch that is cut resumes where it was, and the order of steps delays everything anyway.
            Fault::Cut(_) | Fault::Delay(_) => {}
            Fault::Expire(name) => _ = self.plan.relist(&kind(name)),
            Fault::Answer { kind: name, code: 403, .. } => _ = self.plan.set_forbidden(&kind(name), true),
            Fault::Answer { kind: name, .. } => _ = self.plan.set_unreachable(&kind(name), true),
            Fault::LoseResponses(count) => _ = self.plan.lose_responses(*count),
            Fault::Partition => self.for_all_kinds(|plan, kind| plan.set_unreachable(kind, true)),
            Fault::Revoke => self.for_all_kinds(|plan, kind| plan.set_forbidden(kind, true)),
            Fault::ServiceDown => self.subject.serve(&mut self.plan, false),
            Fault::Kill | Fault::Depose { .. } => self.kill(),
            Fault::Crash { after, lands } => self.fuse = Some(after + usize::from(*lands)),
        }
    }

    fn kill(&mut self) {
        self.judge.tally.add("kills", 1);
        self.fuse = None;
        self.plan.restart();
    }

    fn for_all_kinds(&mut self, change: impl for<'a> Fn(&'a mut Plan, &GroupKind) -> &'a mut Plan) {
        for kind in self.cast.kinds {
            change(&mut self.plan, &kind.group_kind());
        }
    }

    fn install_crd(&mut self) {
        if let Some(name) = self.missing.take() {
            self.plan.set_installed(&self.cast.kind(&name).group_kind(), true);
        }
    }

    fn heal(&mut self) {
        for kind in self.hidden.drain(..) {
            self.plan.relist(&kind);
        }
        self.for_all_kinds(|plan, kind| {
            plan.set_stalled(kind, false).set_forbidden(kind, false).set_unreachable(kind, false)
        });
        self.subject.serve(self.plan.lose_responses(0), true);
    }

    /// Returns whether it ran out of things to do.
    fn run(&mut self, steps: usize, rng: &mut Rng) -> bool {
        for _ in 0..steps {
            if !self.plan.step(rng.usize(..)) {
                return true;
            }
            let writes = self.plan.take_writes();
            if writes.is_empty() {
                continue;
            }
            self.story
                .iter_mut()
                .for_each(|story| story.extend(writes.iter().map(|write| format!("    {write}"))));
            self.observe();
            self.judge.tally.add("writes", writes.len());
            self.fuse = self.fuse.map(|left| left.saturating_sub(writes.len()));
            if self.fuse == Some(0) {
                self.kill();
            }
        }
        false
    }

    /// Tells the judge what has changed.
    fn observe(&mut self) {
        let version = |object: &'_ Value| object["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        let mut gone: Vec<String> = self.judge.objects.keys().cloned().collect();
        for object in self.plan.ids().filter_map(|id| self.plan.object(id)) {
            let key = key_of(object);
            gone.retain(|other| *other != key);
            if self.judge.objects.get(&key).and_then(version) != version(object) {
                self.judge.observe(&key, Some(object.clone()));
            }
        }
        for key in gone {
            self.judge.observe(&key, None);
        }
    }

    /// Runs until the retries that are due change nothing.
    fn settle(&mut self, seed: u64) -> Result<(), Violation> {
        let mut rng = Rng::with_seed(seed);
        for _ in 0..50 {
            let before = self.judge.tally.0.get("revisions judged").copied();
            self.plan.end_backoffs();
            Invariant::Settles
                .holds(self.run(STEP_LIMIT, &mut rng), || "it never runs out of work".to_owned())?;
            if !self.plan.end_backoffs().step(0)
                && before == self.judge.tally.0.get("revisions judged").copied()
            {
                return self.judge.verdict();
            }
        }
        Err(Violation(Invariant::Settles, "it never runs out of retries".to_owned()))
    }

    fn rest(&mut self, seed: u64) -> Result<(), Violation> {
        self.install_crd();
        self.heal();
        self.settle(seed)?;
        self.fuse = None;
        self.judge.check_rest()?;
        self.judge.rest();
        Ok(())
    }

    fn finish(&mut self, history: &History) -> Result<(), Violation> {
        if !matches!(history.events.last(), Some(Event::Rest)) {
            self.rest(history.seed)?;
        }
        self.judge.check_with_oracle(&self.place)?;
        self.story.iter_mut().for_each(|story| story.push("a fresh start".to_owned()));
        self.plan.restart();
        // A real service takes longer to answer than the API server does.
        self.plan.set_tasks_stalled(true);
        self.settle(history.seed)?;
        self.plan.set_tasks_stalled(false);
        self.settle(history.seed)?;
        let writes = self.plan.stats().writes;
        Invariant::FreshStartWritesNothing.holds(writes == 0, || format!("it makes {writes} writes"))?;
        for id in self.plan.ids() {
            self.plan.report(id).map_or(Ok(()), |report| check_shown("a report", &format!("{report:?}")))?;
        }

        self.cast.inputs.iter().for_each(|key| self.change(key, &Change::Delete));
        self.settle(history.seed)?;
        self.judge.check_rest()?;
        let stats = self.plan.stats();
        let is_empty = (stats.resources, stats.edges, stats.secrets_held, stats.calls) == (0, 0, 0, 0);
        Invariant::NothingLeftOver.holds(is_empty, || format!("with no inputs, the engine has {stats:?}"))
    }
}
