//! The invariants. A judge hears of each change before it is made, and of each revision after it is stored.

mod oracle;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use prereq_core::OWNER_LABEL;
use serde_json::{Value, json};

use crate::{
    history::Change,
    past::Past,
    subject::{Kind, Objects, Place, Subject, holds_canary, items, text},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Invariant {
    Settles,
    TrueAtRest,
    FreshStartWritesNothing,
    NoWrongDelete,
    NoAdoption,
    NothingDangles,
    DeposedLeaderIsSilent,
    NoSecretShown,
    NothingLeftOver,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation(pub Invariant, pub String);

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0, self.1)
    }
}

impl std::error::Error for Violation {}

impl Invariant {
    pub fn holds(self, is_so: bool, otherwise: impl FnOnce() -> String) -> Result<(), Violation> {
        if is_so { Ok(()) } else { Err(Violation(self, otherwise())) }
    }
}

/// Fails if `text`, which is what `source` shows, holds a Secret value.
pub fn check_shown(source: &str, text: &str) -> Result<(), Violation> {
    let line = || text.lines().find(|line| holds_canary(line)).unwrap_or_default();
    Invariant::NoSecretShown.holds(!holds_canary(text), || format!("{source} shows {}", line()))
}

/// How often each thing of note happened, to show that histories reach what they are meant to.
#[derive(Default)]
pub struct Tally(pub BTreeMap<&'static str, usize>);

impl Tally {
    pub fn add(&mut self, what: &'static str, count: usize) {
        *self.0.entry(what).or_default() += count;
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(what, count)| self.add(what, *count));
    }
}

pub struct Judge {
    subject: &'static dyn Subject,
    pub objects: Objects,
    pub tally: Tally,
    past: Past,
    /// The keys, and the names of whole kinds, that the history has deleted since the last rest.
    deleted: BTreeSet<String>,
    /// Every status that the history has given an object that is no input, as the object's only field.
    reports: Vec<(String, Value)>,
    violation: Option<Violation>,
}

/// The UID of the resource whose output this is.
pub fn owner(object: &Value) -> Option<&str> {
    let metadata = &object["metadata"];
    metadata["ownerReferences"][0]["uid"].as_str().or(metadata["labels"][OWNER_LABEL].as_str())
}

pub fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub fn is_terminating(object: &Value) -> bool {
    object["metadata"].get("deletionTimestamp").is_some()
}

/// The first string that holds a Secret value.
fn leak(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => holds_canary(text).then_some(text),
        Value::Array(items) => items.iter().find_map(leak),
        Value::Object(members) => members.values().find_map(leak),
        _ => None,
    }
}

impl Judge {
    pub fn new(subject: &'static dyn Subject) -> Self {
        let (objects, tally, past) = (Objects::new(), Tally::default(), Past::default());
        Self { subject, objects, tally, past, deleted: BTreeSet::new(), reports: Vec::new(), violation: None }
    }

    pub fn expect(&mut self, key: &str, change: &Change) {
        let latest = self.past.latest(key);
        let with_status = |body: &Value, status: &Value| {
            let mut revision = body.clone();
            revision["status"] = status.clone();
            Some(revision)
        };
        let revision = match (change, latest) {
            (Change::Apply(body), Some(old)) => with_status(body, &old["status"]),
            (Change::Apply(body) | Change::Squat(body), _) => Some(body.clone()),
            (Change::Report(status), Some(old)) => with_status(old, status),
            (Change::Report(status), None) => {
                return self.reports.push((key.to_owned(), json!({"status": status})));
            }
            (Change::Damage(_), _) => return,
            (Change::Delete, _) => {
                self.deleted.insert(key.to_owned());
                None
            }
        };
        self.past.add(key, revision);
    }

    pub fn was_reported(&self, key: &str, test: impl Fn(&Value) -> bool) -> bool {
        self.reports.iter().any(|(other, report)| other == key && test(report))
    }

    /// Returns the keys of the objects that go with the CRD.
    pub fn expect_removal_of(&mut self, kind: Kind) -> Vec<String> {
        let known = self.subject.cast().keys().map(str::to_owned).chain(self.objects.keys().cloned());
        let keys: BTreeSet<String> = known.filter(|key| key.split('/').next() == Some(kind.name)).collect();
        for key in &keys {
            self.expect(key, &Change::Delete);
        }
        self.deleted.insert(kind.name.to_owned());
        keys.into_iter().collect()
    }

    /// Takes the next revision of an object, or its deletion.
    pub fn observe(&mut self, key: &str, new: Option<Value>) {
        self.tally.add("revisions judged", 1);
        let old = self.objects.remove(key);
        let shown = new.as_ref().map_or(Ok(()), |new| self.check_revision(key, new));
        let outcome = shown.and_then(|()| old.map_or(Ok(()), |old| self.check_loss(key, &old, new.as_ref())));
        self.objects.extend(new.map(|new| (key.to_owned(), new)));
        self.note(outcome);
    }

    pub fn note(&mut self, outcome: Result<(), Violation>) {
        self.violation = self.violation.take().or(outcome.err());
    }

    /// The first violation so far.
    pub fn verdict(&self) -> Result<(), Violation> {
        self.violation.clone().map_or(Ok(()), Err)
    }

    fn check_revision(&self, key: &str, object: &Value) -> Result<(), Violation> {
        let shown = if object["kind"] == "Secret" { &object["metadata"] } else { object };
        check_shown(key, leak(shown).unwrap_or_default())?;
        let flaw = owner(object).and_then(|_| self.subject.flaw(key, object));
        flaw.map_or(Ok(()), |flaw| Err(Violation(Invariant::NothingDangles, format!("in {key}, {flaw}"))))
    }

    fn check_loss(&mut self, key: &str, old: &Value, new: Option<&Value>) -> Result<(), Violation> {
        let new = new.filter(|new| uid(new) == uid(old));
        if let Some(new) = new {
            Invariant::NoAdoption.holds(owner(new) == owner(old), || format!("{key} has changed hands"))?;
        } else if self.deleted.contains(key) || self.deleted.contains(text(&old["kind"])) {
            return Ok(());
        }
        if owner(old).is_none() {
            return Invariant::NoWrongDelete
                .holds(new.is_some(), || format!("{key} is no output, and is gone"));
        }
        let kept = new.map(|new| self.holdings(key, new)).unwrap_or_default();
        let mut lost = self.holdings(key, old);
        lost.retain(|holding| !kept.contains(holding));
        if lost.is_empty() {
            return Ok(());
        }
        self.tally.add("removals justified", lost.len());
        self.subject.claims(&self.past).iter().filter(|claim| claim.is_protected).try_for_each(|claim| {
            let fault = || format!("{} was removed, though nothing that it needs was absent", claim.holding);
            Invariant::NoWrongDelete.holds(!lost.contains(&claim.holding), fault)
        })
    }

    fn holdings(&self, key: &str, output: &Value) -> Vec<String> {
        let mut holdings = self.subject.entries(key, output);
        holdings.push(key.to_owned());
        holdings
    }

    fn now(&self) -> Past {
        Past::starting_at(self.objects.iter().filter(|(_, object)| owner(object).is_none()))
    }

    /// The keys of the outputs whose owner is gone.
    pub fn orphans(&self) -> impl Iterator<Item = &String> {
        let is_gone = |owner: &str| self.objects.values().all(|other| uid(other) != owner);
        self.objects.iter().filter(move |(_, object)| owner(object).is_some_and(is_gone)).map(|(key, _)| key)
    }

    /// Checks outputs and statuses against the subject's own rules.
    pub fn check_rest(&self) -> Result<(), Violation> {
        let (now, truth) = (self.now(), Invariant::TrueAtRest);
        let orphan = self.orphans().next();
        Invariant::NothingLeftOver.holds(orphan.is_none(), || format!("{} has no owner", json!(orphan)))?;
        let outputs = self.objects.iter().filter(|(_, object)| owner(object).is_some());
        let held: BTreeSet<String> = outputs.flat_map(|(key, output)| self.holdings(key, output)).collect();
        for claim in self.subject.claims(&now) {
            let is_held = held.contains(&claim.holding);
            let fault =
                || format!("{} is {}", claim.holding, if is_held { "still there" } else { "missing" });
            truth.holds(claim.at_rest.is_none_or(|is_due| is_due == is_held), fault)?;
        }
        for (key, object) in &self.objects {
            truth.holds(!is_terminating(object), || format!("{key} is still being deleted"))?;
            let Some(is_due) = self.subject.should_be_ready(key, &now, &self.objects) else { continue };
            let (status, generation) = (&object["status"], &object["metadata"]["generation"]);
            let fault = || format!("{key} is {}ready, but says {status}", if is_due { "" } else { "not " });
            truth.holds(is_due == self.subject.is_ready(object), fault)?;
            let is_current = |it: &Value| it.get("observedGeneration").is_none_or(|seen| seen == generation);
            let fault = || format!("{key} is at generation {generation}, but says {status}");
            truth.holds(items(&status["conditions"]).iter().all(is_current), fault)?;
        }
        Ok(())
    }

    /// Checks every object against what an engine that knows nothing of the history makes of them.
    pub fn check_with_oracle(&self, place: &Place) -> Result<(), Violation> {
        oracle::check(self.subject, &self.objects, place)
    }

    /// Forgets the past. The subject must have seen all of it.
    pub fn rest(&mut self) {
        let is_ready = |(key, it): &(&String, &Value)| {
            self.subject.remembered(key, it).map(|_| self.subject.is_ready(it))
        };
        for is_ready in self.objects.iter().filter_map(|entry| is_ready(&entry)).collect::<Vec<_>>() {
            self.tally.add(if is_ready { "statuses at rest, ready" } else { "statuses at rest, held" }, 1);
        }
        self.past = self.now();
        self.deleted.clear();
    }
}
