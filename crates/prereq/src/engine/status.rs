//! From what a run found to the status that is written, if it differs from the stored one.

use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use foldhash::HashMap;
use prereq_core::{Code, Digest, GroupKind, Object};
use serde_json::{Map, Value, json};

use super::{
    Engine, Key, Op, Transition, Write,
    writer::{Batch, Summary, retry_id},
};
use crate::{
    Condition, READY, Reconciler, Report,
    cx::{Run, panicked},
    fields,
};

/// The members of a standard condition that some schemas lack.
const OPTIONAL_MEMBERS: [&str; 2] = ["observedGeneration", "reason"];

/// Which of [`OPTIONAL_MEMBERS`] each kind's schema has refused. Learning it from the refusal needs no right
/// to read CRDs.
#[derive(Default)]
pub(super) struct Schemas(HashMap<GroupKind, Vec<&'static str>>);

impl Schemas {
    /// Returns whether `refusal` is about a member that can be left out.
    pub(super) fn learn(&mut self, kind: &GroupKind, refusal: &str) -> bool {
        let is_refused =
            |member: &&str| refusal.contains(&format!("].{member}: field not declared in schema"));
        let refused: Vec<_> = OPTIONAL_MEMBERS.into_iter().filter(is_refused).collect();
        let is_about_conditions = !refused.is_empty() && refusal.contains(".status.conditions[");
        if is_about_conditions {
            let lacking = self.0.entry(kind.clone()).or_default();
            lacking.retain(|member| !refused.contains(member));
            lacking.extend(refused);
        }
        is_about_conditions
    }
}

/// The part of the stored status that is ours. A change of it is drift.
fn our_status(reconciler: &Reconciler, object: &Object) -> Digest {
    let stored = object.status();
    let mut owned = fields::status_fields(object);
    fields::remove(&mut owned, "f:conditions");
    let others = (!owned.is_null() && !fields::is_empty(&owned)).then(|| fields::extract(&stored, &owned));
    let ours = conditions(&stored).iter().filter(|condition| reconciler.owns_condition(type_of(condition)));
    Digest::of(&(others, ours.collect::<Vec<_>>()))
}

fn conditions(status: &Value) -> &[Value] {
    status["conditions"].as_array().map_or(&[], Vec::as_slice)
}

fn type_of(condition: &Value) -> &str {
    condition["type"].as_str().unwrap_or_default()
}

impl Engine {
    /// Wakes a resource whose status somebody has changed under us.
    pub(super) fn check_status(&mut self, key: Key) {
        let resource = self.resources.get_mut(&key).expect("keys go with their resource");
        let is_busy = resource.is_woken || self.in_flight.contains_key(&key);
        let Some(seen) = resource.status_seen.as_mut().filter(|_| !is_busy) else { return };
        let (reconciler, now) = (&self.operator.reconcilers[resource.reconciler], &resource.object);
        let is_untouched = (seen.status_json(), seen.owned_status_fields())
            == (now.status_json(), now.owned_status_fields());
        if is_untouched || our_status(reconciler, seen) == our_status(reconciler, now) {
            *seen = Arc::clone(now);
        } else {
            self.wake(key, "a change of its status");
        }
    }

    pub(super) fn status_write(&mut self, key: Key, object: &Object, mut run: Run) -> Option<Batch> {
        if run.saw_loading {
            return None;
        }
        if let Some(cycle) = self.cycles.of(key, object.id()).ok()? {
            run.find(run.waiting_condition.unwrap_or(READY.name), vec![cycle]);
        }
        let api = self.api_of(object)?;
        let shard = self.shard_of(object.id());
        let resource = self.resources.get_mut(&key).expect("it has just run");
        let reconciler = &self.operator.reconcilers[resource.reconciler];
        let mut report = report(reconciler, object, &mut run);
        resource.held_by = report.ready.code();
        recall_pending(&mut report, reconciler, run.gate_causes().any(|cause| cause.code == Code::Pending));
        if let Some(reports) = &mut self.reports {
            reports.insert(object.id().clone(), report.clone());
        }
        let mut desired = match catch_unwind(AssertUnwindSafe(|| (reconciler.status)(&report))) {
            Ok(Value::Object(status)) => Value::Object(status.into_iter().chain(run.status).collect()),
            Ok(_) => Value::Object(run.status),
            Err(panic) => {
                tracing::error!(resource = %object.id(), cause = %panicked(&*panic), "no status can be made");
                return None;
            }
        };
        fields::drop_nulls(&mut desired);
        let content = Digest::of(&desired);
        let stored =
            Stored { object, reconciler, status: &report.stored, owned: fields::status_fields(object) };
        if run.saw_unknown {
            stored.carry_over(&mut desired);
        }
        omit(&mut desired, self.schemas.0.get(object.id().kind()).map_or(&[], Vec::as_slice));
        stored.stamp(&mut desired, self.clock.now);

        let ready = &report.ready;
        let digest = Digest::of(&(ready.status(), &ready.message));
        let retry_id = retry_id(object.id(), Op::Status);
        resource.status_seen = Some(Arc::clone(&resource.object));
        if stored.equals(&desired) {
            resource.announced = Some(digest);
            resource.retries.remove(&retry_id);
            return None;
        }
        if !resource.standing(&retry_id, content).may_write {
            return None;
        }
        stored.keep_other_conditions(&mut desired);

        let is_news = resource.announced.or_else(|| stored.summary()) != Some(digest);
        let transition = (self.operator.events && is_news).then(|| Transition::of(object, shard, ready));
        let mut body = json!({
            "apiVersion": object.api_version(),
            "kind": object.id().kind().kind(),
            "metadata": {"name": object.id().name(), "uid": object.uid(), "resourceVersion": object.resource_version()},
        });
        body["status"] = desired;
        let write = Write { api, id: object.id().clone(), op: Op::Status, body };
        Some(Batch::Status(write, content, Summary { digest, transition }))
    }
}

fn report(reconciler: &Reconciler, object: &Object, run: &mut Run) -> Report {
    // An output that is not stored shows in the summary, unless an informational condition answers for it.
    let informational = reconciler.conditions.iter().filter(|condition| !condition.is_summed_up);
    let aside = informational.filter_map(|condition| run.findings.get(condition.name));
    let excused: BTreeSet<_> =
        aside.flat_map(|found| &found.causes).filter(|cause| run.unstored.contains(cause)).cloned().collect();
    if let Some(own) = run.findings.get_mut(READY.name) {
        own.causes.retain(|cause| !excused.contains(cause));
    }
    let mut judge = |condition: &Condition| {
        run.findings.remove(condition.name).map(|finding| condition.judge(finding.causes, finding.notes))
    };
    let conditions = reconciler.conditions.iter().filter_map(&mut judge).collect();
    let own = judge(&reconciler.ready).unwrap_or_else(|| reconciler.ready.judge(Vec::new(), Vec::new()));
    Report::new(conditions, &own, object.generation(), object.status())
}

/// Until a task first answers, the conditions that depend on it stay as stored, if they are about this
/// generation. So do those that the run did not reach, if a task `is_holding` it.
fn recall_pending(report: &mut Report, reconciler: &Reconciler, is_holding: bool) {
    let recall = |condition: &Condition| {
        let stored = conditions(&report.stored).iter().find(|stored| type_of(stored) == condition.name)?;
        let generation = stored["observedGeneration"].as_i64();
        condition.recall(stored).filter(|_| generation.is_none() || generation == report.generation)
    };
    let merge =
        |condition: &Condition| match report.conditions.iter().find(|found| found.name == condition.name) {
            Some(found) => {
                recall(condition).and_then(|stored| found.defer_to(stored)).or(Some(found.clone()))
            }
            None => is_holding.then(|| recall(condition)).flatten(),
        };
    if is_holding || report.conditions.iter().chain([&report.ready]).any(crate::Judged::is_pending) {
        let ready = recall(&reconciler.ready).and_then(|stored| report.ready.defer_to(stored));
        let conditions = reconciler.conditions.iter().filter_map(merge).collect();
        // A condition that stays as stored may be the one that the summary repeats.
        *report = Report::new(conditions, &report.ready, report.generation, report.stored.take());
        if let Some(ready) = ready {
            report.ready = ready;
        }
    }
}

fn conditions_mut(status: &mut Value) -> impl Iterator<Item = &mut Map<String, Value>> {
    status
        .get_mut("conditions")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
}

fn omit(status: &mut Value, members: &[&str]) {
    for condition in conditions_mut(status) {
        condition.retain(|member, _| !members.contains(&member.as_str()));
    }
}

/// The stored status, and which of it is ours.
struct Stored<'a> {
    object: &'a Object,
    reconciler: &'a Reconciler,
    status: &'a Value,
    owned: Value,
}

impl Stored<'_> {
    fn condition(&self, name: &str) -> Option<&Value> {
        conditions(self.status).iter().find(|condition| type_of(condition) == name)
    }

    fn summary(&self) -> Option<Digest> {
        let ready = self.condition(READY.name)?;
        Some(Digest::of(&(ready["status"].as_str()?, ready["message"].as_str()?)))
    }

    /// Keeps the fields of ours that the run could not set, since it could not look.
    fn carry_over(&self, desired: &mut Value) {
        for (name, owned) in fields::owned_members(&self.owned).filter(|(name, _)| *name != "conditions") {
            if let Some(stored) = self.status.get(name).filter(|_| desired.get(name).is_none()) {
                desired[name] = fields::extract(stored, owned);
            }
        }
    }

    /// Gives each condition its stored `lastTransitionTime`, unless it has flipped.
    fn stamp(&self, desired: &mut Value, now: jiff::Timestamp) {
        for condition in conditions_mut(desired) {
            let stored = condition.get("type").and_then(Value::as_str).and_then(|name| self.condition(name));
            let unflipped = stored.filter(|stored| stored.get("status") == condition.get("status"));
            let since = unflipped.and_then(|stored| stored.get("lastTransitionTime")).cloned();
            condition.insert(
                "lastTransitionTime".to_owned(),
                since.unwrap_or_else(|| now.strftime("%FT%TZ").to_string().into()),
            );
        }
    }

    fn is_ours(&self, condition: &Value, desired: &Value) -> bool {
        let name = type_of(condition);
        self.reconciler.owns_condition(name) || conditions(desired).iter().any(|ours| type_of(ours) == name)
    }

    fn equals(&self, desired: &Value) -> bool {
        // We always send the optional members, so if what we wrote lacks one, the schema does. Trusting that
        // saves a restarted operator the refusal from which it would learn it.
        let mut desired = desired.clone();
        if self.object.owned_status_fields().is_some() || !self.object.has_keyed_conditions() {
            let ours = || conditions(self.status).iter().filter(|stored| self.is_ours(stored, &desired));
            let is_lacking = |member: &&str| ours().all(|stored| stored.get(member).is_none());
            let lacking: Vec<&str> = OPTIONAL_MEMBERS.into_iter().filter(is_lacking).collect();
            omit(&mut desired, &lacking);
        }

        // Conditions are compared by type and by value: their order is the server's, and a list that is owned
        // as a whole belongs to whoever wrote it last.
        let mut owned = self.owned.clone();
        let owned_conditions = fields::remove(&mut owned, "f:conditions").unwrap_or_default();
        let is_removable = |stored: &Value| {
            !self.object.has_keyed_conditions()
                || owned_conditions.get(format!("k:{}", json!({"type": type_of(stored)}))).is_some()
        };
        let is_left_over = |stored: &Value| {
            let is_wanted = conditions(&desired).iter().any(|ours| type_of(ours) == type_of(stored));
            !is_wanted
                && desired.get("conditions").is_some()
                && self.is_ours(stored, &desired)
                && is_removable(stored)
        };
        let same_conditions =
            conditions(&desired).iter().all(|ours| self.condition(type_of(ours)) == Some(ours))
                && !conditions(self.status).iter().any(is_left_over);
        fields::remove(&mut desired, "conditions");
        same_conditions && fields::is_status_applied(self.object.id().kind(), &desired, self.status, &owned)
    }

    /// Where the list of conditions is replaced as a whole, the write has to carry other writers' too.
    fn keep_other_conditions(&self, desired: &mut Value) {
        if self.object.has_keyed_conditions() || desired.get("conditions").is_none() {
            return;
        }
        let others = conditions(self.status).iter().filter(|stored| !self.is_ours(stored, desired));
        desired["conditions"] = conditions(desired).iter().chain(others).cloned().collect();
    }
}
