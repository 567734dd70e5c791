//! Histories, and the one generator that makes them from seeds.

use std::fmt;

use anyhow::Context;
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::subject::{Kind, Place, SUBJECTS, Subject, pick, rarely};

/// The histories of this many seeds in a row are played side by side, and share the faults of the cluster.
pub const BATCH: u64 = 40;
/// The batches that follow each other on one control plane. Only the first removes CRDs, since nobody would
/// release the finalizers that an earlier one has left.
pub const BATCHES_PER_CLUSTER: u64 = 4;

/// One step of a history. Objects are named by their keys, and kinds by their names.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Change(String, Change),
    Fault(Fault),
    Upheaval(Upheaval),
    /// The subject gets on: in memory, for this many steps in an order that the seed picks.
    Run {
        steps: u8,
        seed: u32,
    },
    /// Every fault ends.
    Heal,
    /// Every fault ends, and the cluster has to come to rest in a true state.
    Rest,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Apply(Value),
    Delete,
    /// A status from another controller.
    Report(Value),
    /// A merge patch of an output.
    Damage(Value),
    /// Somebody else creates an object with the name of an output, if that is free.
    Squat(Value),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    Stall(String),
    Hide(String),
    Cut(String),
    Expire(String),
    /// Requests are late, and so are the answers to reads.
    Delay(String),
    /// Requests get this status. Watches that are open go on, unless they are cut too.
    Answer {
        kind: String,
        code: u16,
        cuts: bool,
    },
    LoseResponses(usize),
    Partition,
    Revoke,
    ServiceDown,
    Kill,
    /// The process is killed at the write that follows this many, which `lands` or does not.
    Crash {
        after: usize,
        lands: bool,
    },
    /// The leader is paused, or else cut off from its Lease, until the standby leads.
    Depose {
        pauses: bool,
    },
}

/// What happens to a whole batch at once.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Upheaval {
    RemoveCrd(String),
    InstallCrd(String),
    RestartServer,
}

#[derive(Clone, Debug)]
pub struct History {
    pub seed: u64,
    pub events: Vec<Event>,
}

pub fn subject_of(seed: u64) -> &'static dyn Subject {
    SUBJECTS[usize::try_from(seed % SUBJECTS.len() as u64).expect("it is an index")]
}

/// The kind whose CRD a subject loses in a batch. Successive clusters take its custom kinds in turn.
pub fn removed_kind(subject: &dyn Subject, batch: u64) -> Kind {
    let custom: Vec<Kind> = subject.cast().kinds.iter().copied().filter(|kind| kind.is_custom()).collect();
    custom[usize::try_from(batch / BATCHES_PER_CLUSTER % custom.len() as u64).expect("it is an index")]
}

pub fn upheavals(subject: &dyn Subject, batch: u64) -> Vec<Upheaval> {
    let kind = removed_kind(subject, batch).name.to_owned();
    match batch % BATCHES_PER_CLUSTER {
        0 => vec![Upheaval::RemoveCrd(kind.clone()), Upheaval::InstallCrd(kind), Upheaval::RestartServer],
        2 => vec![Upheaval::RestartServer],
        _ => Vec::new(),
    }
}

impl History {
    /// First the inputs arrive in any order, and then they change. Faults strike throughout.
    pub fn generate(seed: u64) -> Self {
        let subject = subject_of(seed);
        let mut author =
            Author { subject, place: Place::of(seed), rng: Rng::with_seed(seed), events: Vec::new() };
        author.arrive();
        author.churn(&upheavals(subject, seed / BATCH));
        Self { seed, events: author.events }
    }

    pub fn subject(&self) -> &'static dyn Subject {
        subject_of(self.seed)
    }

    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let seed = lines.next().and_then(|line| line.strip_prefix("seed ")?.parse().ok());
        let event = |line| serde_json::from_str(line).with_context(|| format!("{line} is not an event"));
        let seed = seed.context("a history starts with a line like `seed 7`")?;
        Ok(Self { seed, events: lines.map(event).collect::<anyhow::Result<_>>()? })
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "seed {}", self.seed)?;
        self.events.iter().try_for_each(|event| writeln!(f, "{}", serde_json::json!(event)))
    }
}

struct Author {
    subject: &'static dyn Subject,
    place: Place,
    rng: Rng,
    events: Vec<Event>,
}

impl Author {
    fn arrive(&mut self) {
        let mut keys = self.subject.cast().inputs.to_vec();
        self.rng.shuffle(&mut keys);
        for key in keys {
            if !rarely(&mut self.rng, 10) {
                self.apply(key);
            }
            if rarely(&mut self.rng, 8) {
                self.fault();
            }
            self.run();
        }
        self.events.push(Event::Run { steps: 100, seed: self.rng.u32(..) });
        (0..3).for_each(|_| self.report());
        self.events.push(Event::Rest);
    }

    fn churn(&mut self, upheavals: &[Upheaval]) {
        let has_operator = !self.subject.cast().outputs.is_empty();
        if has_operator && rarely(&mut self.rng, 8) {
            self.events.push(Event::Fault(Fault::Depose { pauses: self.rng.bool() }));
            self.change();
        }
        for upheaval in upheavals {
            (0..self.rng.u8(..4)).for_each(|_| self.anything());
            // A CRD goes only when the operator has released its objects.
            if matches!(upheaval, Upheaval::RemoveCrd(_)) && self.subject.cast().writes_far {
                self.events.push(Event::Heal);
            }
            self.events.push(Event::Upheaval(upheaval.clone()));
            self.run();
        }
        (0..self.rng.u8(3..14)).for_each(|_| self.anything());
        self.events.push(Event::Rest);
    }

    fn anything(&mut self) {
        match self.rng.u8(..20) {
            0..9 => self.change(),
            9..17 => self.fault(),
            17 | 18 => self.overtake(),
            _ => self.events.push(Event::Heal),
        }
        self.run();
    }

    /// Changes one input and then others, so that the subject hears of the others first.
    fn overtake(&mut self) {
        let cast = self.subject.cast();
        let first = pick(&mut self.rng, cast.inputs);
        self.events.push(Event::Fault(Fault::Stall(cast.kind(first).name.to_owned())));
        self.apply(first);
        for _ in 0..2 {
            let next = pick(&mut self.rng, cast.inputs);
            self.apply(next);
        }
    }

    fn run(&mut self) {
        if let steps @ 1.. = pick(&mut self.rng, &[0, 0, 2, 5, 12, 40]) {
            self.events.push(Event::Run { steps, seed: self.rng.u32(..) });
        }
    }

    fn push(&mut self, key: &str, change: Change) {
        self.events.push(Event::Change(key.to_owned(), change));
    }

    fn apply(&mut self, key: &str) {
        let body = self.subject.make(key, &mut self.rng, &self.place);
        self.push(key, Change::Apply(body));
    }

    fn report(&mut self) {
        if let Some((key, status)) = self.subject.report(&mut self.rng) {
            self.push(key, Change::Report(status));
        }
    }

    fn change(&mut self) {
        let cast = self.subject.cast();
        let input = pick(&mut self.rng, cast.inputs);
        match (self.rng.u8(..20), self.rng.choice(cast.outputs).copied()) {
            (0..8, _) => self.apply(input),
            (8..11, _) => self.push(input, Change::Delete),
            (11..14, _) => {
                self.push(input, Change::Delete);
                self.run();
                self.apply(input);
            }
            (14 | 15, Some(output)) => self.push(output, Change::Delete),
            (16, Some(output)) => self.push(output, Change::Damage(self.subject.damage(output))),
            (17, Some(output)) => {
                self.push(output, Change::Delete);
                let body = self.subject.make(output, &mut self.rng, &self.place);
                self.push(output, Change::Squat(body));
            }
            _ => self.report(),
        }
    }

    fn fault(&mut self) {
        let rng = &mut self.rng;
        let kind = pick(rng, self.subject.cast().kinds).name.to_owned();
        self.events.push(Event::Fault(match rng.u8(..22) {
            0..3 => Fault::Stall(kind),
            3..6 => Fault::Hide(kind),
            6 => Fault::Cut(kind),
            7 => Fault::Expire(kind),
            8 => Fault::Delay(kind),
            9..13 => Fault::Answer { kind, code: pick(rng, &[403, 403, 429, 500]), cuts: !rarely(rng, 3) },
            13 => Fault::LoseResponses(rng.usize(1..4)),
            14 => Fault::Partition,
            15 => Fault::Revoke,
            16 => Fault::ServiceDown,
            17 | 18 => Fault::Kill,
            _ => Fault::Crash { after: rng.usize(..4), lands: rng.bool() },
        }));
    }
}
