//! Whether a stored object has reached its goal, still may, or never will.

use std::borrow::Cow;

use prereq_core::{Cause, Code, GroupKind, Lookup, Object, View, readiness};

use super::{
    Goal, JOB, Rollout, State,
    item::{Dependency, Item, Phase},
    mirror::{Read, Reader},
    prospect::Prospect,
};

struct Verdict(Phase, Vec<Cause>);

impl Verdict {
    const READY: Self = Self(Phase::Ready, Vec::new());

    fn waiting(cause: Cause) -> Self {
        Self(Phase::Waiting, vec![cause])
    }

    fn failed(cause: Cause) -> Self {
        Self(Phase::Failed, vec![cause])
    }

    /// Waiting is pointless for what may not be read.
    fn unless_forbidden(causes: Vec<Cause>) -> Self {
        let is_forbidden = causes.iter().any(|cause| cause.code == Code::Forbidden);
        Self(if is_forbidden { Phase::Failed } else { Phase::Waiting }, causes)
    }
}

impl Rollout<'_> {
    /// Looks at an item that is written, or that is only waited for.
    pub(super) fn try_judge(&mut self, index: usize) -> Vec<Read> {
        self.place(index);
        let view = self.mirror.reader();
        let Verdict(phase, mut causes) = self.judge(index, &view);
        let reads = view.into_reads();
        let mut seen = foldhash::HashSet::default();
        causes.retain(|cause| seen.insert(cause.message.clone()));
        // The next look will know more.
        let is_loading = causes.iter().any(|cause| cause.code == Code::Loading);
        match phase {
            Phase::Failed => self.announce(index, phase, State::Failed, causes),
            Phase::Ready => self.announce(index, phase, State::Ready, causes),
            Phase::Tolerated => self.announce(index, phase, State::Tolerated, causes),
            Phase::Waiting if !is_loading => self.announce(index, phase, State::Waiting, causes),
            _ => {
                self.enter(index, phase);
                self.items[index].causes = causes;
            }
        }
        reads
    }

    fn judge(&self, index: usize, view: &Reader<'_>) -> Verdict {
        let item = &self.items[index];
        if self.goal == Goal::Needs && item.dependencies.is_some() {
            return Self::needs(item.dependencies(), view);
        }
        if item.has_completed && self.goal == Goal::Ready {
            return Verdict::READY;
        }
        let lookup = view.get(&item.id);
        let found = match lookup.object(&item.id) {
            Err(_) if item.phase == Phase::Written && !matches!(lookup, Lookup::Absent) => {
                return Verdict(Phase::Written, Vec::new());
            }
            Err(cause) if cause.is_unknown() => return Verdict::unless_forbidden(vec![cause]),
            found => found,
        };
        let is_gone =
            item.uid.as_ref().is_some_and(|uid| found.as_ref().ok().is_none_or(|now| now.uid() != uid));
        let about = |code, words: &str| Cause::about(code, &item.id, words);
        match (self.goal, found) {
            (Goal::Deleted, Ok(object)) if !is_gone => {
                Verdict::waiting(about(Code::NotReady, &lingering(object)))
            }
            (Goal::Deleted, _) | (Goal::Exists, Ok(_)) => Verdict::READY,
            (_, found) if item.is_member && found.as_ref().ok().is_none_or(|now| !self.is_chosen(now)) => {
                Verdict(Phase::Left, Vec::new())
            }
            _ if is_gone && !item.is_member => Verdict::failed(about(Code::NotFound, "was deleted")),
            (_, Err(cause)) => Verdict::waiting(cause),
            (_, Ok(object)) if object.is_terminating() => {
                Verdict::failed(about(Code::NotFound, "is being deleted"))
            }
            _ if item.phase == Phase::Written => Verdict(Phase::Written, Vec::new()),
            (Goal::Needs, Ok(object)) => Self::needs(&self.dependencies(item, object), view),
            (Goal::Ready, Ok(object)) => {
                match (self.readiness(index, object, view), view.blindness(&item.id)) {
                    (Verdict(Phase::Waiting, causes), Some(blind)) if blind.is_unknown() => {
                        Verdict::unless_forbidden([causes, vec![blind]].concat())
                    }
                    (verdict, _) => verdict,
                }
            }
        }
    }

    /// Those of its manifest, or else those of the stored object, whose Namespace and CRD go without saying.
    pub(super) fn dependencies<'i>(&self, item: &'i Item, object: &Object) -> Cow<'i, [Dependency]> {
        item.dependencies.as_deref().map_or_else(
            || {
                let references = self.mirror.catalog.references(object);
                references.iter().filter_map(Dependency::of).filter(|it| !it.is_prerequisite()).collect()
            },
            Cow::Borrowed,
        )
    }

    /// Whether this run leaves a failed object as it is, and changes something that it needs. A Deployment past its
    /// progress deadline recovers once its Secret is there. What has run to its end does not.
    fn is_being_mended(&self, item: &Item) -> bool {
        let mut suppliers =
            item.dependencies().iter().filter(|it| !it.is_prerequisite()).filter_map(|it| it.supplier);
        let is_news = |other: &Item| !other.phase.is_hopeless() && (other.was_changed || !other.is_written);
        !item.was_changed
            && ![JOB, GroupKind::POD].contains(item.id.kind())
            && suppliers.any(|other| is_news(&self.items[other]))
    }

    fn needs(dependencies: &[Dependency], view: &Reader<'_>) -> Verdict {
        let unmet = |dependency: &Dependency| {
            let mut causes = dependency.need.judge(view);
            causes.retain(|cause| !(dependency.is_prerequisite() && cause.code == Code::Forbidden));
            causes
        };
        match dependencies.iter().flat_map(unmet).collect::<Vec<_>>() {
            causes if causes.is_empty() => Verdict::READY,
            causes if causes.iter().any(|it| matches!(it.code, Code::Failed | Code::Unresolved)) => {
                Verdict(Phase::Failed, causes)
            }
            causes => Verdict::unless_forbidden(causes),
        }
    }

    fn readiness(&self, index: usize, object: &Object, view: &Reader<'_>) -> Verdict {
        let (item, catalog) = (&self.items[index], &self.mirror.catalog);
        let readiness = catalog.assess_in(object, view);
        let Some(own) = readiness.cause(&item.id) else { return Verdict::READY };
        let crd = self.mirror.definition(item.id.kind());
        match readiness.state {
            readiness::State::Suspended => {
                let words = format_args!("is suspended: {}", readiness.message);
                return Verdict(Phase::Tolerated, vec![Cause::about(Code::NotReady, &item.id, words)]);
            }
            readiness::State::Unknown => match crd.map(|crd| view.get(&crd)) {
                Some(Lookup::Unavailable(cause)) if cause.code == Code::Loading => {
                    return Verdict::waiting(cause);
                }
                // An aggregated API says nowhere whether a status will come.
                Some(Lookup::Absent) if object.status_json().is_none() => return Verdict::READY,
                _ => {}
            },
            _ => {}
        }
        let errors = catalog.status_errors(object);
        let (prospect, causes) = if !errors.is_empty() {
            self.weigh_errors(index, object, &errors, view)
        } else if readiness.state == readiness::State::Failed {
            if self.is_being_mended(item) {
                return Verdict::waiting(Cause { code: Code::NotReady, ..own });
            }
            (Prospect::Fatal, vec![own])
        } else {
            let (prospect, lacking) = self.weigh_lacks(item, object, view);
            (prospect, [vec![own], lacking].concat())
        };
        let phase = match prospect {
            _ if readiness.state == readiness::State::Failed => Phase::Failed,
            Prospect::External => Phase::Tolerated,
            Prospect::Passing => Phase::Waiting,
            Prospect::Fatal => Phase::Failed,
        };
        Verdict(phase, causes)
    }
}

/// What keeps an object that should be gone.
fn lingering(object: &Object) -> String {
    let metadata = object.metadata();
    let finalizers = metadata["finalizers"].as_array().into_iter().flatten().filter_map(|it| it.as_str());
    match finalizers.collect::<Vec<_>>().join(", ") {
        _ if !object.is_terminating() => "still exists".into(),
        finalizers if finalizers.is_empty() => "is being deleted".into(),
        finalizers => format!("is being deleted, and waits for the finalizers {finalizers}"),
    }
}
