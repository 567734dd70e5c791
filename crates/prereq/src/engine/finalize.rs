//! A resource that is being deleted: its cleanup, then its outputs in other namespaces, then the finalizer.

use jiff::Timestamp;
use prereq_core::{Cause, Code, Digest, Id, Object, View};
use serde_json::json;

use super::{Effect, Engine, Key, Op, Transition, Write, finalizers_content, writer::Batch};
use crate::{Cx, READY, Read, Result, cx::Run};

/// What is left to do once the cleanup is over.
pub(super) struct Remains {
    outputs: Vec<Id>,
    /// Why the cleanup was given up, if it was.
    abandoned: Vec<Cause>,
}

impl Engine {
    /// Takes the place of the reconciler. Gives `None` if there is nothing to finalize, or not yet.
    pub(super) fn run_finalizer(&self, key: Key, object: &Object) -> (Run, Option<Remains>) {
        let resource = &self.resources[&key];
        let mut remains = None;
        if !self.has_finalizer(object) {
            return (Cx::record(self.world(resource), |_| Ok(())), None);
        }
        let run = Cx::record(self.world(resource), |cx| -> Result {
            let abandoned = match &self.operator.reconcilers[resource.reconciler].cleanup {
                Some((deadline, cleanup)) => {
                    let causes = cx.attempt(|| cleanup(cx, object));
                    let is_late = due(object, *deadline).is_none_or(|moment| cx.has_come(moment));
                    if is_worth_waiting(&causes, is_late) {
                        return cx.require(READY, Read::unless(causes));
                    }
                    causes
                }
                None => Vec::new(),
            };
            let keeps_outputs = finalizers(object).iter().any(|finalizer| finalizer == "orphan");
            let outputs = if keeps_outputs { Vec::new() } else { cx.require(READY, cx.labelled_outputs())? };
            remains = Some(Remains { outputs, abandoned });
            Ok(())
        });
        (run, remains)
    }

    pub(super) fn finalize(
        &mut self,
        key: Key,
        object: &Object,
        mut run: Run,
        remains: Option<Remains>,
    ) -> Option<Batch> {
        let Some(Remains { outputs, abandoned }) = remains else {
            return if self.has_finalizer(object) { self.status_write(key, object, run) } else { None };
        };
        if !outputs.is_empty() {
            let cached = |id: &Id| self.cache.get(id).object(id).ok().cloned();
            let writes = self.deletes(key, &outputs.iter().filter_map(cached).collect::<Vec<_>>(), &mut run);
            return if writes.is_empty() {
                self.status_write(key, object, run)
            } else {
                Some(Batch::Outputs(writes))
            };
        }
        if self.confirm_absences(key) {
            return None;
        }
        self.announce_abandoned(key, object, abandoned);
        let finalizer = self.operator.finalizer();
        if let Some(write) = self.set_finalizers(key, object, |all| all.retain(|other| *other != finalizer)) {
            return Some(Batch::Outputs(vec![write]));
        }
        run.find(READY.name, self.finalizer_failure(key, object).into_iter().collect());
        self.status_write(key, object, run)
    }

    fn announce_abandoned(&mut self, key: Key, object: &Object, causes: Vec<Cause>) {
        let announced = &mut self.resources.get_mut(&key).expect("it has just run").announced;
        let digest = Digest::of_bytes(b"abandoned");
        if causes.is_empty() || announced.replace(digest) == Some(digest) {
            return;
        }
        let mut judged = READY.judge(causes, vec!["the cleanup was given up".to_owned()]);
        judged.reason = "CleanupAbandoned".into();
        tracing::warn!(resource = %object.id(), cause = judged.message, "deleted without its cleanup");
        if self.operator.events {
            self.effects.push(Effect::Publish(Transition::of(object, self.shard_of(object.id()), &judged)));
        }
    }

    pub(super) fn has_finalizer(&self, object: &Object) -> bool {
        finalizers(object).contains(&self.operator.finalizer())
    }

    pub(super) fn finalizer_failure(&self, key: Key, object: &Object) -> Option<Cause> {
        self.resources[&key].standing(object.id(), finalizers_content()).failure.cloned()
    }

    /// The write that edits the finalizers, unless it is backing off.
    pub(super) fn set_finalizers(
        &self,
        key: Key,
        object: &Object,
        edit: impl FnOnce(&mut Vec<String>),
    ) -> Option<(Write, Digest)> {
        let mut all = finalizers(object);
        edit(&mut all);
        let body = json!({"metadata": {
            "uid": object.uid(), "resourceVersion": object.resource_version(), "finalizers": all,
        }});
        let write = Write { api: self.api_of(object)?, id: object.id().clone(), op: Op::Finalizers, body };
        let content = finalizers_content();
        self.resources[&key].standing(object.id(), content).may_write.then_some((write, content))
    }
}

/// Deletion never waits for a dependency, only for a task or for the sight of one. Even past the deadline it
/// waits for a first answer, which has a timeout of its own: the operator may have been down until now.
fn is_worth_waiting(causes: &[Cause], is_late: bool) -> bool {
    let is_on_its_way = |cause: &Cause| matches!(cause.code, Code::Loading | Code::Pending);
    let may_pass = |cause: &Cause| cause.is_unknown() || cause.code == Code::TaskFailed;
    causes.iter().any(is_on_its_way) || (!is_late && causes.iter().any(may_pass))
}

fn due(object: &Object, deadline: std::time::Duration) -> Option<Timestamp> {
    let deleted: Timestamp = object.metadata()["deletionTimestamp"].as_str()?.parse().ok()?;
    Some(deleted.checked_add(deadline).unwrap_or(Timestamp::MAX))
}

fn finalizers(object: &Object) -> Vec<String> {
    serde_json::from_value(object.metadata()["finalizers"].take()).unwrap_or_default()
}
