//! Finds resources whose gates wait for each other.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};
use prereq_core::{Cause, Code, Id, way_back};

use super::{Engine, Key};

/// The search for a way back to a resource ends after this many waits, so that one huge cycle costs linear time.
const SEARCH_LIMIT: usize = 128;

#[derive(Default)]
pub(super) struct Cycles {
    /// For each resource with a closed gate, the reconciled resources that the gate waits for.
    waits: BTreeMap<Id, Vec<Id>>,
    /// `found` may be out of date.
    is_dirty: bool,
    found: HashMap<Id, Cause>,
    /// Resources whose status waits until `found` is up to date.
    deferred: BTreeSet<Key>,
}

impl Cycles {
    pub(super) fn set_waits(&mut self, resource: &Id, mut targets: Vec<Id>) {
        targets.sort();
        targets.dedup();
        if self.waits.get(resource).map_or(&[][..], Vec::as_slice) == targets {
            return;
        }
        // Losing all its edges can break only a cycle that the resource was in.
        self.is_dirty |= !targets.is_empty() || self.found.contains_key(resource);
        if targets.is_empty() {
            self.waits.remove(resource);
        } else {
            self.waits.insert(resource.clone(), targets);
        }
    }

    pub(super) fn forget(&mut self, resource: &Id) {
        self.set_waits(resource, Vec::new());
        self.found.remove(resource);
    }

    /// The cycle that `resource` is in, if any. `Err` if that is not known yet; it is then woken when it is.
    pub(super) fn of(&mut self, key: Key, resource: &Id) -> Result<Option<Cause>, ()> {
        if !self.waits.contains_key(resource) {
            return Ok(None);
        }
        if self.is_dirty {
            self.deferred.insert(key);
            return Err(());
        }
        Ok(self.found.get(resource).cloned())
    }

    fn search(&self) -> HashMap<Id, Cause> {
        let edges = self.waits.iter().flat_map(|(from, targets)| targets.iter().map(move |to| (from, to)));
        let graph: DiGraphMap<&Id, ()> = edges.collect();
        let is_cycle = |members: &Vec<&Id>| members.len() > 1 || graph.contains_edge(members[0], members[0]);
        let members = kosaraju_scc(&graph).into_iter().filter(is_cycle).flatten();
        members.map(|member| (member.clone(), self.describe(member))).collect()
    }

    /// Names the shortest way from `start` back to itself.
    fn describe(&self, start: &Id) -> Cause {
        let label = |id: &Id| {
            let is_peer = (id.kind(), id.namespace()) == (start.kind(), start.namespace());
            if is_peer { id.name().to_owned() } else { id.to_string() }
        };
        let way = way_back(start, |from| self.waits.get(from).into_iter().flatten(), SEARCH_LIMIT);
        let mut path: Vec<String> = way.map_or_else(
            || vec![label(start), "...".to_owned()],
            |members| members.into_iter().map(label).collect(),
        );
        path.push(label(start));
        Cause::new(Code::Cycle, format!("dependency cycle: {}", path.join(" -> ")))
    }
}

impl Engine {
    /// Brings the known cycles up to date. Returns whether that woke anyone.
    pub(super) fn find_cycles(&mut self) -> bool {
        if !self.cycles.is_dirty && self.cycles.deferred.is_empty() {
            return false;
        }
        // After a restart, a cycle is whole only when all its members have run.
        let is_pending = |id: &Id| self.keys.get(id).is_some_and(|key| !self.resources[key].has_decided);
        if self.queue.has_new() || self.cycles.waits.values().flatten().any(is_pending) {
            return false;
        }
        let old = std::mem::take(&mut self.cycles.found);
        self.cycles.found = self.cycles.search();
        self.cycles.is_dirty = false;

        let found = &self.cycles.found;
        let changed = old.keys().chain(found.keys()).filter(|id| old.get(*id) != found.get(*id));
        let mut woken = std::mem::take(&mut self.cycles.deferred);
        woken.extend(changed.filter_map(|id| self.keys.get(id)));
        for key in &woken {
            self.wake(*key, "the search for cycles");
        }
        !woken.is_empty()
    }
}
