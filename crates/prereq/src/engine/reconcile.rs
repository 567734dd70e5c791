//! One run of one resource, and the next write that it calls for: outputs, pruning, its spec, its status.

use std::sync::Arc;

use foldhash::HashMap;
use prereq_core::{Code, Digest, Id, Object, Query, View};
use serde_json::{Value, json};

use super::{
    Engine, Key, Op, Subject, Write,
    queue::Turn,
    writer::{Batch, retry_id},
};
use crate::{
    Cx, READY,
    cx::{Gate, Run, scope_of},
    kind::Api,
};

impl Engine {
    pub(super) fn reconcile(&mut self, key: Key, turn: Turn) {
        let Some(resource) = self.resources.get_mut(&key) else { return };
        resource.is_waiting_to_write &= turn != Turn::Granted;
        let is_new = std::mem::take(&mut resource.is_new);
        if self.in_flight.contains_key(&key) {
            // It runs when its writes are done.
            resource.is_woken = true;
            return;
        }
        if !std::mem::take(&mut resource.is_woken) && turn == Turn::Woken {
            return;
        }
        let object = Arc::clone(&resource.object);
        let index = resource.reconciler;
        let reconciler = &self.operator.reconcilers[index];
        let observer = reconciler.observer.clone();
        let grace = reconciler.grace;
        let is_finalizing = object.is_terminating() && observer.is_none() && grace.is_none();
        let (mut run, remains) = if is_finalizing {
            self.run_finalizer(key, &object)
        } else {
            self.totals.runs[index] += 1;
            (Cx::record(self.world(&self.resources[&key]), |cx| reconciler.run(cx, &object)), None)
        };
        run.needs_finalizer |= reconciler.cleanup.is_some();
        // What a task does could not be undone if the resource were deleted before it has its finalizer.
        if !self.leads(object.id()) || (reconciler.cleanup.is_some() && !self.has_finalizer(&object)) {
            run.calls.clear();
        }
        self.commit_reads(key, &mut run);
        let is_confirmed = self.commit_contributions(key, &mut run);
        self.deliver(key, &mut run);

        let (is_loading, asks) = (run.saw_loading, self.fetches.asks);
        let batch = match observer {
            Some(observer) if !run.saw_loading && !self.confirm_absences(key) => {
                observer(&object, Some(run.answer.take().ok_or_else(|| run.causes())));
                None
            }
            None if let Some(grace) = grace => {
                self.announce(key, grace, run);
                None
            }
            None if self.leads(object.id()) && is_finalizing => self.finalize(key, &object, run, remains),
            None if self.leads(object.id()) => self.next_writes(key, &object, run, is_confirmed),
            _ => None,
        };
        if is_new {
            let mut edges = self.resources[&key].edges.iter();
            let is_in_vain =
                is_loading && batch.is_none() && edges.any(|edge| self.cache.is_listing(&edge.subject));
            self.effects.extend(self.queue.on_first_run(is_in_vain));
        }
        match batch {
            Some(batch) => self.submit(key, turn, batch),
            None if is_loading || self.fetches.asks != asks => {}
            None => self.resources.get_mut(&key).expect("it has just run").woken_at = None,
        }
    }

    fn commit_reads(&mut self, key: Key, run: &mut Run) {
        for wanted in std::mem::take(&mut run.new_kinds) {
            if self.cache.learn(&wanted, &mut self.effects) {
                self.cache.pin_monitored(wanted.kind(), &mut self.effects);
                self.wake_kind_readers(wanted.kind());
            }
        }
        self.replace_edges(key, std::mem::take(&mut run.edges));
        for secret in run.wanted_values.drain(..) {
            self.fetches.want(Subject::Object(secret), Some(key));
        }

        self.cache.providers.seek(key, std::mem::take(&mut run.sought));
        self.set_alarm(key, run.alarm);
        self.replace_calls(key, std::mem::take(&mut run.calls), run.saw_loading);

        let resource = self.resources.get_mut(&key).expect("it has just run");
        let is_loading = run.undecided.as_ref().is_some_and(|cause| cause.code == Code::Loading);
        if !is_loading {
            resource.has_decided = true;
            resource.merged_outputs = std::mem::take(&mut run.merged_outputs).into();
            resource.written.retain_mut(|(id, _)| self.cache.share_id(id) || run.outputs.contains_key(id));
            let mut targets = std::mem::take(&mut run.waits_for);
            targets.retain(|target| self.operator.reconciler_of(target.kind()).is_some());
            self.cycles.set_waits(resource.object.id(), targets);
        }
    }

    fn next_writes(&mut self, key: Key, object: &Object, mut run: Run, is_confirmed: bool) -> Option<Batch> {
        let mut writes = std::mem::take(&mut run.writes);
        if run.needs_finalizer && !self.has_finalizer(object) {
            let finalizer = self.operator.finalizer();
            // An output that only the finalizer can remove is not written without it.
            if let Some(write) = self.set_finalizers(key, object, |all| all.push(finalizer)) {
                return Some(Batch::Outputs(vec![write]));
            }
            run.find(READY.name, self.finalizer_failure(key, object).into_iter().collect());
            writes.retain(|(write, _)| write.id.namespace() == object.id().namespace());
        }
        // What is still loading may bring the replacement of an output that would be pruned now.
        if writes.is_empty() && run.saw_loading {
            return None;
        }
        let mut doomed = Vec::new();
        if writes.is_empty() {
            doomed = self.prunable(object, &run);
            writes = self.deletes(key, &doomed, &mut run);
        }
        if writes.is_empty() {
            writes.extend(self.spec_patch(key, object, &mut run));
        }
        let resource = self.resources.get_mut(&key).expect("it has just run");
        let is_open = |id: &Id| {
            id == object.id()
                || *id == retry_id(object.id(), Op::Status)
                || (!run.spec.is_empty() && *id == retry_id(object.id(), Op::Spec))
                || run.outputs.get(id).is_some_and(|output| output.stored.is_err())
                || doomed.iter().any(|output| output.id() == id)
        };
        if writes.is_empty() {
            resource.retries.retain(|id, _| is_open(id));
            return if is_confirmed { self.status_write(key, object, run) } else { None };
        }
        // Only a create is sure to remove nothing.
        let may_remove = writes.iter().any(|(write, _)| write.op != Op::Create);
        (!may_remove || !self.confirm_absences(key)).then_some(Batch::Outputs(writes))
    }

    /// The stored outputs that this run did not declare and no gate keeps.
    fn prunable(&self, owner: &Object, run: &Run) -> Vec<Arc<Object>> {
        let gates: HashMap<&str, Gate> = run.gates();
        // The innermost scope that the run entered decides.
        let is_kept = |output: &Object| {
            let path = scope_of(output);
            let mut enclosing = path.rmatch_indices('/').map(|(end, _)| &path[..=end]).chain([""]);
            enclosing.find_map(|path| gates.get(path)) == Some(&Gate::Kept)
        };
        let has_labelled = owner.json().contains(&self.operator.finalizer());
        let namespace = owner.id().namespace().filter(|_| !has_labelled);
        let mut prunable = Vec::new();
        for api in &self.operator.outputs {
            for namespace in self.cache.span(api.namespaced, namespace.filter(|_| api.namespaced)) {
                let query = Query {
                    namespace,
                    owner: Some(owner.uid().into()),
                    ..Query::new(api.kind.clone(), None)
                };
                // A kind that cannot be listed is pruned when it can.
                prunable.extend(self.cache.select(&query).unwrap_or_default().into_iter().filter(|output| {
                    output.controller() == Some(owner.uid())
                        && !run.outputs.contains_key(output.id())
                        && !output.is_terminating()
                        && !is_kept(output)
                }));
            }
        }
        prunable
    }

    /// The deletions that are not backing off. Those that have failed show in the summary.
    pub(super) fn deletes(&self, key: Key, outputs: &[Arc<Object>], run: &mut Run) -> Vec<(Write, Digest)> {
        let delete = |output: &Arc<Object>| {
            let content = Digest::of(&output.uid());
            let standing = self.resources[&key].standing(output.id(), content);
            run.find(READY.name, standing.failure.cloned().into_iter().collect());
            // The version too, so that an object which was taken from us a moment ago is left alone.
            let body = json!({
                "preconditions": {"uid": output.uid(), "resourceVersion": output.resource_version()},
                "propagationPolicy": "Background",
            });
            let write = Write { api: self.api_of(output)?, id: output.id().clone(), op: Op::Delete, body };
            standing.may_write.then_some((write, content))
        };
        outputs.iter().filter_map(delete).collect()
    }

    /// The patch of the resource's own spec, unless it is backing off. A failure shows in the summary.
    fn spec_patch(&self, key: Key, object: &Object, run: &mut Run) -> Option<(Write, Digest)> {
        let spec = Some(Value::Object(run.spec.clone())).filter(|_| !run.spec.is_empty())?;
        let content = Digest::of(&spec);
        let standing = self.resources[&key].standing(&retry_id(object.id(), Op::Spec), content);
        run.find(READY.name, standing.failure.cloned().into_iter().collect());
        let metadata = json!({"uid": object.uid(), "resourceVersion": object.resource_version()});
        let body = json!({"metadata": metadata, "spec": spec});
        let write = Write { api: self.api_of(object)?, id: object.id().clone(), op: Op::Spec, body };
        standing.may_write.then_some((write, content))
    }

    pub(super) fn api_of(&self, object: &Object) -> Option<Arc<Api>> {
        self.cache.api(object.id().kind())?.clone().ok()
    }
}
