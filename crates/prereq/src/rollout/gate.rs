//! Whether an object may be written yet.

use prereq_core::{Cause, Check, Code, GroupKind, Lookup, Overlay, Strength, View, readiness};

use super::{
    Rollout, State,
    bundle::defined_api,
    item::{Bond, Dependency, Item, Phase},
    mirror::{Read, Reader},
};

const CLAIM: GroupKind = GroupKind::of("", "PersistentVolumeClaim");

/// What keeps a gate shut. Later variants outweigh earlier ones.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Delay {
    #[default]
    None,
    /// A read or a write that is under way.
    Moment,
    /// Something that normally passes too soon to be worth a line.
    Brief,
    Long,
    Endless,
}

#[derive(Default)]
struct Gate {
    delay: Delay,
    causes: Vec<Cause>,
}

impl Gate {
    fn shut(&mut self, delay: Delay, cause: Option<Cause>) {
        if delay > self.delay && self.delay <= Delay::Brief {
            self.causes.clear();
        }
        self.delay = self.delay.max(delay);
        let is_new = |cause: &Cause| {
            cause.target.is_none()
                || self.causes.iter().rev().take(8).all(|known| known.target != cause.target)
        };
        if delay >= self.delay.min(Delay::Long) {
            self.causes.extend(cause.filter(is_new));
        }
    }

    fn shut_by(&mut self, cause: Cause) {
        let delay = match cause.code {
            Code::Loading => Delay::Moment,
            Code::Failed => Delay::Endless,
            Code::NotReady if cause.field.as_deref() == Some("kind") => Delay::Brief,
            _ => Delay::Long,
        };
        self.shut(delay, Some(cause));
    }

    /// Waits for an item that is not written, or has failed since.
    fn shut_for(&mut self, other: &Item) {
        let (delay, code, words) = match other.phase {
            Phase::Failed => (Delay::Endless, Code::Failed, "has failed"),
            Phase::Doomed => (Delay::Endless, Code::Failed, "is held by a failure"),
            _ if other.shown.is_none() => (Delay::Brief, Code::NotReady, "is not written yet"),
            _ => (Delay::Long, Code::NotReady, "is held"),
        };
        self.shut(delay, Some(Cause::about(code, &other.id, words)));
    }
}

impl Rollout<'_> {
    /// Looks at the gate of an item that is not written, and queues the write if it is open.
    pub(super) fn try_gate(&mut self, index: usize) -> Vec<Read> {
        let view = self.mirror.reader();
        let item = &self.items[index];
        let mut gate = Gate::default();
        self.errors(item, &view, &mut gate);
        let is_resolved = gate.delay == Delay::None;
        self.predecessors(item, &view, &mut gate);
        self.prerequisites(index, &view, &mut gate);
        let mut reads = view.into_reads();
        for dependency in self.items[index].dependencies.iter_mut().flatten().filter(|_| is_resolved) {
            self.has_release |= std::mem::take(&mut dependency.is_error);
        }
        let is_parked = self.items[index].phase == Phase::Parked;
        if gate.delay == Delay::None && !is_parked {
            reads.extend(self.pass(index, &mut gate));
        }
        match gate.delay {
            Delay::Endless => {
                self.queue.forget(index);
                self.announce(index, Phase::Doomed, State::Held, gate.causes);
            }
            _ if is_parked => {}
            Delay::None => {}
            Delay::Long => self.announce(index, Phase::Held, State::Held, gate.causes),
            Delay::Moment | Delay::Brief => {
                self.enter(index, if gate.delay == Delay::Brief { Phase::Held } else { Phase::Preparing });
                self.items[index].causes = gate.causes;
            }
        }
        reads
    }

    /// The errors of the check. What was missing need only appear.
    fn errors(&self, item: &Item, view: &Reader<'_>, gate: &mut Gate) {
        let Some(files) = self.files else { return };
        for dependency in item.dependencies().iter().filter(|dependency| dependency.is_error) {
            let causes = dependency.need.judge(&Overlay::new(files, view));
            causes.into_iter().filter(|it| it.code != Code::NotReady).for_each(|cause| gate.shut_by(cause));
        }
    }

    /// The items that are to be written first.
    fn predecessors(&self, item: &Item, view: &Reader<'_>, gate: &mut Gate) {
        let is_stored =
            |other: &Item| matches!(view.get(&other.id), Lookup::Found(it) if !it.is_terminating());
        for &(other, bond) in &item.follows {
            let other = &self.items[other];
            match bond {
                _ if other.phase.is_moving() => gate.shut(Delay::Moment, None),
                _ if other.is_written && other.phase != Phase::Failed => {}
                Bond::Soft => {}
                Bond::Admission if other.is_written => {}
                Bond::Exists | Bond::Admission if is_stored(other) => {}
                Bond::Ready | Bond::Exists | Bond::Admission => gate.shut_for(other),
            }
        }
        for dependency in item.dependencies().iter().filter(|_| item.is_unworkable) {
            let Some(other) = dependency.supplier.map(|other| &self.items[other]) else { continue };
            if other.is_unworkable && !other.is_written && other.id != item.id {
                match &dependency.need.judge(view)[..] {
                    [] => {}
                    [cause, ..] if cause.code == Code::Loading => gate.shut(Delay::Moment, None),
                    _ if other.phase.is_hopeless() => gate.shut_for(other),
                    _ => gate.shut(Delay::Long, Some(Cause::about(Code::NotReady, &other.id, "is held"))),
                }
            }
        }
    }

    /// The "before" needs, as the cluster meets them.
    fn prerequisites(&self, index: usize, view: &Reader<'_>, gate: &mut Gate) {
        for dependency in
            self.items[index].dependencies().iter().filter(|it| it.need.strength == Strength::Before)
        {
            if self.is_taken_as_met(index, dependency, view) {
                continue;
            }
            // What cannot be verified is left to the server, or was warned of by the check.
            let counts = |cause: &Cause| match cause.code {
                Code::Forbidden | Code::Unresolved => false,
                Code::Unreachable => dependency.need.check == Check::Ready && !dependency.is_prerequisite(),
                _ => true,
            };
            dependency.need.judge(view).into_iter().filter(counts).for_each(|cause| gate.shut_by(cause));
        }
    }

    fn is_taken_as_met(&self, index: usize, dependency: &Dependency, view: &Reader<'_>) -> bool {
        let [target] = dependency.need.target.ids() else { return false };
        let supplier = dependency.supplier.map(|other| &self.items[other]);
        match (supplier, &dependency.need.check) {
            (Some(other), _) if self.options.dry_run && other.is_written => true,
            // A predecessor that is not written has had its say.
            (Some(other), _)
                if other.id == *target && !other.is_written && dependency.supplier < Some(index) =>
            {
                true
            }
            // The check has passed it, or has found an error that holds the item by itself.
            (None, Check::Exists) => dependency.was_met || !dependency.is_external,
            // Nothing binds such a claim until the dependant is there.
            (_, Check::Ready) if *target.kind() == CLAIM => matches!(view.get(target), Lookup::Found(claim)
                if self.mirror.catalog.assess_in(&claim, view).state == readiness::State::Suspended),
            _ => false,
        }
    }

    /// Reads the stored object, and then skips or queues the write, unless that shuts the `gate` again.
    fn pass(&mut self, index: usize, gate: &mut Gate) -> Vec<Read> {
        let id = self.items[index].id.clone();
        let defined = self.files.filter(|_| self.mirror.api(id.kind()).is_none());
        if let Some(api) = defined.and_then(|files| defined_api(&self.mirror.catalog, files, id.kind())) {
            if self.options.dry_run {
                self.queue_write(index, Some(None));
                return Vec::new();
            }
            self.mirror.serve(api);
        }
        self.place(index);
        let view = self.mirror.reader();
        let id = &self.items[index].id;
        let mut stored = None;
        match view.get(id) {
            Lookup::Unavailable(cause) if cause.code == Code::Loading => gate.shut_by(cause),
            Lookup::Unavailable(cause) if self.mirror.api(id.kind()).is_none() => gate.shut_by(cause),
            Lookup::Unavailable(cause) if cause.code == Code::KindNotInstalled => stored = Some(None),
            Lookup::Unavailable(_) => {}
            Lookup::Found(old) if old.is_terminating() => {
                gate.shut_by(Cause::about(
                    Code::NotReady,
                    id,
                    "is being deleted, and is written once it is gone",
                ));
            }
            Lookup::Found(_) if view.awaits_definition(id.kind()) => gate.shut(Delay::Moment, None),
            Lookup::Found(old) => stored = Some(Some(old)),
            Lookup::Absent => stored = Some(None),
        }
        let crd = self.mirror.definition(id.kind()).and_then(|crd| view.get(&crd).object(&crd).ok().cloned());
        let reads = view.into_reads();
        match (&stored, &self.items[index].manifest) {
            _ if gate.delay != Delay::None => {}
            (Some(Some(old)), Some(manifest)) if self.schemas.is_unchanged(manifest, old, crd) => {
                self.conclude_write(index, old.uid(), State::Unchanged);
            }
            _ => self.queue_write(index, stored),
        }
        reads
    }

    /// Marks the items that have an error of the check, and all that cannot work without one of them.
    pub(super) fn spread_holds(&mut self) {
        let has_error = |item: &Item| {
            !item.is_written
                && (item.phase == Phase::Failed || item.dependencies().iter().any(|it| it.is_error))
        };
        let mut is_marked: Vec<bool> = self.items.iter().map(has_error).collect();
        let mut pending: Vec<usize> = (0..is_marked.len()).filter(|&index| is_marked[index]).collect();
        while let Some(index) = pending.pop() {
            for &other in &self.items[index].dependants {
                let needs_it =
                    || self.items[other].dependencies().iter().any(|it| it.supplier == Some(index));
                if !is_marked[other] && needs_it() {
                    is_marked[other] = true;
                    pending.push(other);
                }
            }
        }
        for (index, (item, is_marked)) in self.items.iter_mut().zip(is_marked).enumerate() {
            if std::mem::replace(&mut item.is_unworkable, is_marked) != is_marked {
                self.woken.extend(item.dependants.iter().chain([&index]));
            }
        }
    }
}
