//! A rollout that writes nothing.

use foldhash::HashMap;
use prereq_core::{Cause, Code, Files, Id, Object, Query, View};

use super::{
    Options, Rollout,
    item::{Dependency, Item, Phase},
    mirror::Mirror,
};
use crate::Snapshot;

/// What to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Its status says that it is ready.
    Ready,
    /// It exists.
    Exists,
    /// It is gone, or another object has taken its name.
    Deleted,
    /// Its own dependencies are met.
    Needs,
}

/// What to wait on.
#[derive(Clone, Debug)]
pub enum Subject {
    /// One object, which need not exist yet.
    Object(Id),
    /// The members of a set, as they come and go; with a name, only those that have it. There must be at least one.
    Set(Query, Option<String>),
}

impl Subject {
    fn contains(&self, object: &Object) -> bool {
        matches!(self, Self::Set(query, name)
            if query.matches(object) && name.as_ref().is_none_or(|name| name == object.id().name()))
    }
}

impl Rollout<'_> {
    /// Prepares to wait until all `subjects` have reached `goal`. For [`Goal::Needs`], an object that has a manifest
    /// among `files` is judged by that, and need not exist.
    pub fn wait(subjects: Vec<Subject>, goal: Goal, files: &Files, cluster: &Snapshot) -> Self {
        let served = cluster.resources().map(|resource| resource.api.clone());
        let mirror = Mirror::new(cluster.catalog().clone(), served, HashMap::default());
        let mut rollout = Self { goal, ..Self::new(mirror, None, Options::default()) };
        for subject in subjects {
            match subject {
                Subject::Object(id) if rollout.positions.contains_key(&id) => {}
                Subject::Object(id) => {
                    let manifest = files.manifest(&id).filter(|_| goal == Goal::Needs);
                    let references = manifest.map(|manifest| cluster.catalog().references(manifest.object()));
                    let dependencies = references.map(|all| all.iter().filter_map(Dependency::of).collect());
                    rollout.add(Item { dependencies, ..Item::new(id, Phase::Waiting) });
                }
                set @ Subject::Set(..) => {
                    rollout.sets.push((set, Some(Cause::new(Code::Loading, "it is being read"))));
                }
            }
        }
        rollout
    }

    /// Makes it look once, and end as if timed out unless the goal is reached already.
    #[must_use]
    pub fn once(self) -> Self {
        Self { is_patient: false, ..self }
    }

    /// Why there is nothing to wait on yet, or not all of it.
    pub fn lacks(&self) -> Vec<Cause> {
        let mut causes: Vec<Cause> = self.sets.iter().filter_map(|(_, cause)| cause.clone()).collect();
        let is_empty = self.count(&[Phase::Left]) == self.items.len();
        if self.goal == Goal::Deleted || !is_empty {
            causes.retain(Cause::is_unknown);
        } else if causes.is_empty() {
            causes.extend(self.sets.iter().filter_map(|(set, _)| match set {
                Subject::Set(query, None) => Some(query.no_match()),
                Subject::Set(query, Some(name)) => {
                    Some(Cause::not_found(&Id::new(query.kind.clone(), None, name)))
                }
                Subject::Object(_) => None,
            }));
        }
        causes
    }

    /// Whether `object` counts as a member of a set. One on its way out does only if that is waited for.
    pub(super) fn is_chosen(&self, object: &Object) -> bool {
        (self.goal == Goal::Deleted || !object.is_terminating())
            && self.sets.iter().any(|(set, _)| set.contains(object))
    }

    /// Makes an item of an object that has joined a set.
    pub(super) fn admit(&mut self, object: &Object) {
        match self.positions.get(object.id()) {
            _ if !self.is_chosen(object) => {}
            None => self.add(Item { is_member: true, ..Item::new(object.id().clone(), Phase::Waiting) }),
            Some(&index) if self.items[index].phase == Phase::Left => {
                (self.items[index].uid, self.items[index].has_completed) = (None, false);
                self.enter(index, Phase::Waiting);
                self.woken.insert(index);
            }
            Some(_) => {}
        }
    }

    /// Asks for the sets that are not listed yet. Their members then arrive as changes.
    pub(super) fn list_sets(&mut self) {
        let view = self.mirror.reader();
        for (set, lack) in &mut self.sets {
            if let (Subject::Set(query, _), Some(_)) = (set, &lack) {
                *lack = view.select(query).err();
            }
        }
        for read in view.into_reads() {
            self.want(read, true);
        }
    }
}
