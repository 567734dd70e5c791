//! The record of one run: what it read, found and declared.

use std::{
    any::{Any, TypeId},
    collections::BTreeMap,
    sync::Arc,
};

use foldhash::HashMap;
use prereq_core::{Cause, Code, Digest, Id, Object, Verdict};
use serde_json::{Map, Value};

use crate::{
    READY,
    engine::{Contribution, Delivery, Edge, Place, Product, Write},
    kind::Wanted,
    read::{any_loading, any_unknown},
    task::Call,
};

/// What becomes of the outputs that a scope did not get to declare. Later variants win.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gate {
    Open,
    Withdrawn,
    Kept,
}

#[derive(Clone)]
pub(crate) struct Scope {
    /// The names of the enclosing scopes and its own, each followed by a slash; empty for the outermost.
    pub(crate) path: String,
    pub(crate) gate: Gate,
    pub(crate) causes: Vec<Cause>,
    /// One of its outputs is not stored, and may be the replacement of one that would be pruned.
    is_incomplete: bool,
    outputs: usize,
}

#[derive(Default)]
pub(crate) struct Finding {
    pub(crate) causes: Vec<Cause>,
    pub(crate) notes: Vec<String>,
}

pub(crate) struct Declared {
    pub(crate) content: Digest,
    /// Why this content is not stored, unless it is.
    pub(crate) stored: Result<(), Cause>,
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about one run")]
pub(crate) struct Run {
    pub(crate) edges: Vec<Edge>,
    /// Kinds that were read before they had a watch.
    pub(crate) new_kinds: Vec<Wanted>,
    /// Secrets whose values were read before they were fetched.
    pub(crate) wanted_values: Vec<Id>,
    pub(crate) calls: Vec<Call>,
    /// What providers were looked for.
    pub(crate) sought: Vec<Product>,
    /// The first of the moments that were read and have yet to come.
    pub(crate) alarm: Option<jiff::Timestamp>,

    scopes: Vec<Scope>,
    current: usize,
    pub(crate) findings: BTreeMap<&'static str, Finding>,
    pub(crate) status: Map<String, Value>,
    /// The fields of the resource's own spec that have to change; null removes one.
    pub(crate) spec: Map<String, Value>,
    pub(crate) answer: Option<Box<dyn Any>>,
    /// The objects that closed gates wait for, and the condition of the first such gate.
    pub(crate) waits_for: Vec<Id>,
    pub(crate) waiting_condition: Option<&'static str>,
    /// The first unknown that closed a gate, or else one that is still loading.
    pub(crate) undecided: Option<Cause>,
    /// Something that the status depends on is unknown.
    pub(crate) saw_unknown: bool,
    /// Something that the status depends on is about to be known.
    pub(crate) saw_loading: bool,

    pub(crate) outputs: HashMap<Id, Declared>,
    /// The writes that would bring the outputs about, in declared order.
    pub(crate) writes: Vec<(Write, Digest)>,
    /// Why those outputs are not stored that are not.
    pub(crate) unstored: Vec<Cause>,
    pub(crate) needs_finalizer: bool,

    pub(crate) contributions: Vec<Contribution>,
    pub(crate) deliveries: Vec<Delivery>,
    /// The types of entry whose parts have been told what became of them.
    pub(crate) merged_sorts: Vec<TypeId>,
    pub(crate) waits_for_parts: bool,
    /// The latest revision of each merged output.
    pub(crate) merged_outputs: Vec<Arc<Object>>,

    pub(crate) mistake: Option<String>,
}

impl Run {
    pub(super) fn new() -> Self {
        let outermost = Scope {
            path: String::new(),
            gate: Gate::Open,
            causes: Vec::new(),
            is_incomplete: false,
            outputs: 0,
        };
        Self { scopes: vec![outermost], ..Self::default() }
    }

    /// Why nothing may be declared at this point, if a gate has closed and the reconciler went on.
    pub(super) fn check_open(&self) -> Result<(), Vec<Cause>> {
        if self.scope().gate == Gate::Open { Ok(()) } else { Err(self.scope().causes.clone()) }
    }

    pub(super) fn scope(&self) -> &Scope {
        &self.scopes[self.current]
    }

    /// How far the run has come.
    pub(super) fn place(&self) -> Place {
        Place::new(&self.scope().path, self.scope().outputs)
    }

    pub(super) fn declare(&mut self, id: Id, output: Declared) {
        self.scopes[self.current].outputs += 1;
        self.outputs.insert(id, output);
    }

    /// The causes that closed the gates of any scope.
    pub(crate) fn gate_causes(&self) -> impl Iterator<Item = &Cause> {
        self.scopes.iter().flat_map(|scope| &scope.causes)
    }

    /// Every cause that was gated or reported, sorted.
    pub(crate) fn causes(&self) -> Vec<Cause> {
        let mut causes: Vec<Cause> = self.findings.values().flat_map(|found| found.causes.clone()).collect();
        causes.sort_by_cached_key(ToString::to_string);
        causes.dedup();
        causes
    }

    /// Enters a scope, which starts closed if the current one is. Returns the scope to go back to.
    pub(super) fn enter(&mut self, name: &str) -> usize {
        let path = format!("{}{}/", self.scope().path, name.replace('%', "%25").replace('/', "%2F"));
        self.scopes.push(Scope { path, is_incomplete: false, outputs: 0, ..self.scope().clone() });
        std::mem::replace(&mut self.current, self.scopes.len() - 1)
    }

    pub(super) fn leave(&mut self, outer: usize) {
        self.current = outer;
    }

    pub(super) fn close(&mut self, gate: Gate, condition: &'static str, causes: &[Cause]) {
        let scope = &mut self.scopes[self.current];
        scope.gate = scope.gate.max(gate);
        scope.causes.extend_from_slice(causes);
        for cause in causes {
            match (cause.code.verdict(), &cause.target) {
                (Verdict::Unknown, _) if self.undecided.is_none() || cause.code == Code::Loading => {
                    self.undecided = Some(cause.clone());
                }
                (Verdict::Unmet, Some(target)) => {
                    self.waits_for.push(target.clone());
                    self.waiting_condition.get_or_insert(condition);
                }
                _ => {}
            }
        }
    }

    /// Records an output that is not stored. It shows in the summary even if nobody reports it.
    pub(super) fn not_stored(&mut self, cause: Cause) -> Vec<Cause> {
        self.scopes[self.current].is_incomplete = true;
        self.find(READY.name, vec![cause.clone()]);
        self.unstored.push(cause.clone());
        vec![cause]
    }

    /// For each scope's path, what becomes of the undeclared outputs in it.
    pub(crate) fn gates(&self) -> HashMap<&str, Gate> {
        let mut gates: HashMap<&str, Gate> = HashMap::default();
        for scope in &self.scopes {
            let own = if scope.gate == Gate::Open && scope.is_incomplete { Gate::Kept } else { scope.gate };
            let gate = gates.entry(&scope.path).or_insert(own);
            *gate = own.max(*gate);
        }
        gates
    }

    pub(super) fn finding(&mut self, condition: &'static str) -> &mut Finding {
        self.findings.entry(condition).or_default()
    }

    pub(crate) fn find(&mut self, condition: &'static str, causes: Vec<Cause>) {
        self.saw(&causes);
        self.finding(condition).causes.extend(causes);
    }

    pub(super) fn saw(&mut self, causes: &[Cause]) {
        self.saw_unknown |= any_unknown(causes);
        self.saw_loading |= any_loading(causes);
    }

    /// Discards all that a failed run declared and keeps every output. Its reads stay, to wake it again.
    pub(crate) fn void(&mut self, cause: Cause) {
        let failed = std::mem::replace(self, Self::new());
        self.edges = failed.edges;
        self.new_kinds = failed.new_kinds;
        self.wanted_values = failed.wanted_values;
        self.calls = failed.calls;
        self.sought = failed.sought;
        self.alarm = failed.alarm;
        self.close(Gate::Kept, READY.name, std::slice::from_ref(&cause));
        self.find(READY.name, vec![cause]);
    }
}
