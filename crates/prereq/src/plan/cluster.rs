//! As much of an API server as a plan needs.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use prereq_core::{Catalog, Cause, Code, GroupKind, Id, Identity, Object, Scope};
use serde_json::{Map, Value, json};
use smol_str::SmolStr;

use crate::{
    engine::{Failure, Fetched, Op, Subject, Write, Written},
    fields,
    kind::Api,
    secret::{SecretValues, fold_string_data},
};

/// Metadata that replacing an object leaves as stored, unless the manifest has its own.
const LASTING: [&str; 7] = [
    "uid",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "finalizers",
    "ownerReferences",
    "managedFields",
];

pub(super) struct Cluster {
    manager: SmolStr,
    objects: BTreeMap<Id, (Value, Arc<Object>)>,
    /// Each owner's UID with the objects that have named it. It may hold more than is still true.
    dependants: HashMap<String, BTreeSet<Id>>,
    /// The UIDs of deleted objects. An owner that was never here may just be missing from a dump.
    deleted: BTreeSet<String>,
    scopes: HashMap<GroupKind, Scope>,
    version: i64,
    pub(super) now: Timestamp,
    last_created: Timestamp,
    /// Each with whether it is a deletion.
    changes: Vec<(Arc<Object>, bool)>,
}

impl Cluster {
    pub(super) fn new(manager: &str, now: Timestamp) -> Self {
        Self {
            manager: manager.into(),
            objects: BTreeMap::new(),
            dependants: HashMap::default(),
            deleted: BTreeSet::new(),
            scopes: HashMap::default(),
            version: 1,
            now,
            last_created: Timestamp::MIN,
            changes: Vec::new(),
        }
    }

    pub(super) fn version(&self) -> i64 {
        self.version
    }

    pub(super) fn take_changes(&mut self) -> Vec<(Arc<Object>, bool)> {
        std::mem::take(&mut self.changes)
    }

    pub(super) fn get(&self, id: &Id) -> Option<&Value> {
        self.objects.get(id).map(|(value, _)| value)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &Id> {
        self.objects.keys()
    }

    pub(super) fn list<'a>(
        &'a self,
        kind: &'a GroupKind,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = Arc<Object>> {
        let from = self.objects.range(Id::new(kind.clone(), namespace, "")..);
        from.take_while(move |(id, _)| {
            id.kind() == kind && (namespace.is_none() || id.namespace() == namespace)
        })
        .map(|(_, (_, object))| Arc::clone(object))
    }

    pub(super) fn scope(&self, kind: &GroupKind) -> Option<Scope> {
        self.scopes.get(kind).copied().or_else(|| Catalog::builtin().scope(kind))
    }

    pub(super) fn learn_scope(&mut self, kind: &GroupKind, scope: Option<Scope>) {
        self.scopes.extend(scope.map(|scope| (kind.clone(), scope)));
    }

    /// Takes the operator's word for a kind's scope. Its objects were put in a namespace if nobody knew it.
    pub(super) fn serve(&mut self, api: &Api) {
        let scope = if api.namespaced { Scope::Namespaced } else { Scope::Cluster };
        if self.scopes.insert(api.kind.clone(), scope).is_none() && scope == Scope::Cluster {
            for misplaced in self.list(&api.kind, None).collect::<Vec<_>>() {
                let (value, _) = self.objects.remove(misplaced.id()).expect("it was listed");
                self.store(&Id::new(api.kind.clone(), None, misplaced.id().name()), value);
            }
            self.changes.clear();
        }
    }

    /// Every kind counts as installed, since manifests seldom bring their CRDs.
    pub(super) fn discover(&self, kind: &GroupKind) -> Api {
        let example = self.list(kind, None).next();
        let version = example.as_ref().and_then(|object| object.api_version().rsplit('/').next());
        Api {
            kind: kind.clone(),
            version: version.unwrap_or("v1").into(),
            plural: kind.kind().into(),
            namespaced: self.scope(kind) != Some(Scope::Cluster),
        }
    }

    pub(super) fn fetch(&self, subject: &Subject) -> Fetched {
        match subject {
            Subject::Object(id) => {
                self.objects.get(id).map_or_else(Fetched::default, |(value, object)| Fetched {
                    objects: vec![Arc::clone(object)],
                    values: SecretValues::parse(id, &value.to_string()),
                })
            }
            Subject::Set(query) => {
                let listed = self.list(&query.kind, query.namespace.as_deref());
                Fetched {
                    objects: listed.filter(|object| query.matches(object)).collect(),
                    ..Fetched::default()
                }
            }
            Subject::Kind(_) => Fetched::default(),
        }
    }

    pub(super) fn replace(&mut self, id: &Id, mut value: Value) {
        fields::drop_nulls(&mut value);
        if let Some(old) = self.get(id) {
            let lasting = LASTING.into_iter().filter_map(|field| Some((field, old["metadata"].get(field)?)));
            for (field, stored) in lasting {
                if value["metadata"].get(field).is_none() {
                    value["metadata"][field] = stored.clone();
                }
            }
            if let Some(status) = old.get("status").filter(|_| value.get("status").is_none()) {
                value["status"] = status.clone();
            }
        }
        self.store(id, value);
    }

    pub(super) fn patch(&mut self, id: &Id, patch: &Value) -> Option<()> {
        let mut value = self.get(id)?.clone();
        merge(&mut value, patch);
        self.store(id, value);
        Some(())
    }

    pub(super) fn delete(&mut self, id: &Id) {
        if let Some(mut value) = self.get(id).cloned() {
            value["metadata"]["deletionTimestamp"] = self.now.to_string().into();
            self.store(id, value);
        }
    }

    pub(super) fn write(&mut self, write: Write) -> Written {
        let stored = self.objects.get(&write.id).map(|(_, object)| object);
        let wanted_version = ["/metadata/resourceVersion", "/preconditions/resourceVersion"]
            .into_iter()
            .find_map(|pointer| write.body.pointer(pointer)?.as_str());
        let holds = match stored {
            None if write.op == Op::Delete => return Ok(None),
            None => write.op == Op::Create,
            Some(stored) => {
                write.uid() == Some(stored.uid())
                    && wanted_version.is_none_or(|wanted| wanted == stored.resource_version())
            }
        };
        let Write { id, op, body, .. } = write;
        if !holds {
            return Err(Failure::Outdated(Cause::about(Code::WriteFailed, &id, "has changed")));
        }
        match op {
            Op::Create | Op::Update => self.apply(&id, body, None),
            Op::Status => self.apply(&id, body, Some("status")),
            Op::Finalizers => drop(self.patch(&id, &body)),
            Op::Spec => self.patch_spec(&id, &body["spec"]),
            Op::Delete => self.delete(&id),
        }
        Ok(self.objects.get(&id).map(|(_, object)| Arc::clone(object)))
    }

    /// A merge patch by the operator, which makes it the manager of the fields that it sets.
    fn patch_spec(&mut self, id: &Id, spec: &Value) {
        let Some((value, object)) = self.objects.get(id) else { return };
        let mut owned = fields::patched_fields(object);
        for (name, member) in spec.as_object().into_iter().flatten() {
            let set = (!member.is_null()).then(|| field_set(member));
            merge(&mut owned, &json!({"f:spec": {format!("f:{name}"): set}}));
        }
        let mut entries = value["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
        entries.retain(|entry| entry["manager"] != *self.manager || entry["operation"] != "Update");
        entries.push(json!({"manager": self.manager, "operation": "Update", "fieldsV1": owned}));
        self.patch(id, &json!({"metadata": {"managedFields": entries}, "spec": spec}));
    }

    /// Server-side apply by the operator, in which maps merge and all else is owned as a whole.
    fn apply(&mut self, id: &Id, mut body: Value, subresource: Option<&str>) {
        let identity =
            json!({"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": {"name": id.name()}});
        let mut value = self.get(id).cloned().unwrap_or(identity);
        fields::remove(&mut body["metadata"], "uid");
        fields::remove(&mut body["metadata"], "resourceVersion");
        fields::remove_identity(&mut body);

        let entries = fields::remove(&mut value["metadata"], "managedFields").unwrap_or_default();
        let is_ours = |entry: &Value| {
            entry["manager"] == *self.manager
                && entry["operation"] == "Apply"
                && entry["subresource"].as_str() == subresource
        };
        let (ours, mut entries): (Vec<Value>, Vec<Value>) =
            entries.as_array().into_iter().flatten().cloned().partition(is_ours);
        for entry in ours {
            remove_owned(&mut value, &entry["fieldsV1"]);
        }
        merge(&mut value, &body);
        entries.push(json!({
            "manager": self.manager, "operation": "Apply", "subresource": subresource, "fieldsV1": field_set(&body),
        }));
        entries.sort_by_key(Value::to_string);
        value["metadata"]["managedFields"] = entries.into();
        self.store(id, value);
    }

    /// Stores a revision unless it changes nothing, or removes the object if it is deleted and free to go.
    fn store(&mut self, id: &Id, mut value: Value) {
        fields::drop_nulls(&mut value);
        if *id.kind() == GroupKind::SECRET {
            fold_string_data(&mut value);
        }
        if !self.objects.contains_key(id) {
            // A second apart, so that the order of creation shows.
            self.last_created = self.now.max(self.last_created + SignedDuration::from_secs(1));
        }
        let old = self.get(id);
        let spec = |value: &Value| {
            let members = value.as_object().into_iter().flatten();
            members
                .filter(|(name, _)| !matches!(name.as_str(), "metadata" | "status"))
                .map(|(_, v)| v.clone())
                .collect::<Vec<_>>()
        };
        let is_new_generation = old.is_some_and(|old| spec(old) != spec(&value));
        let metadata = &mut value["metadata"];
        let generation = metadata["generation"].as_i64().unwrap_or(1) + i64::from(is_new_generation);
        let created = self.last_created.strftime("%FT%TZ");
        let defaults =
            json!({"uid": format!("uid-{}", self.version), "creationTimestamp": created.to_string()});
        let given = std::mem::replace(metadata, defaults);
        merge(metadata, &given);
        let old_version = old.map(|old| &old["metadata"]["resourceVersion"]);
        let place = json!({"name": id.name(), "namespace": id.namespace(), "generation": generation, "resourceVersion": old_version});
        merge(metadata, &place);
        if old == Some(&value) {
            return;
        }

        self.version += 1;
        value["metadata"]["resourceVersion"] = self.version.to_string().into();
        let api_version = value["apiVersion"].as_str().unwrap_or_default();
        let identity = Identity { kind: id.kind(), api_version, manager: Some(&self.manager) };
        // A real server would refuse it, too. Only a patch can get this far with fields of the wrong type.
        let Ok(object) = Object::parse(&value.to_string(), identity).map(Arc::new) else { return };
        let is_free = value["metadata"]["finalizers"].as_array().is_none_or(Vec::is_empty);
        let is_deleted = object.is_terminating() && is_free;
        self.changes.push((Arc::clone(&object), is_deleted));
        if is_deleted {
            self.objects.remove(id);
            self.deleted.insert(object.uid().to_owned());
            self.collect_garbage(object.uid());
            return;
        }
        let owners: Vec<String> = referenced_owners(&value).map(str::to_owned).collect();
        self.objects.insert(id.clone(), (value, object));
        for owner in owners {
            self.dependants.entry(owner.clone()).or_default().insert(id.clone());
            if self.deleted.contains(&owner) {
                self.collect_garbage(&owner);
            }
        }
    }

    fn collect_garbage(&mut self, owner: &str) {
        for id in self.dependants.remove(owner).unwrap_or_default() {
            if self.get(&id).is_some_and(|value| referenced_owners(value).any(|uid| uid == owner)) {
                self.delete(&id);
            }
        }
    }
}

fn referenced_owners(value: &Value) -> impl Iterator<Item = &str> {
    value["metadata"]["ownerReferences"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|owner| owner["uid"].as_str())
}

/// JSON merge patch.
fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(members) = patch else { return target.clone_from(patch) };
    if !target.is_object() {
        *target = Map::new().into();
    }
    for (name, member) in members {
        if member.is_null() {
            fields::remove(target, name);
        } else {
            merge(&mut target[name], member);
        }
    }
}

fn field_set(value: &Value) -> Value {
    let members = value.as_object().into_iter().flatten();
    Value::Object(members.map(|(name, member)| (format!("f:{name}"), field_set(member))).collect())
}

fn remove_owned(value: &mut Value, owned: &Value) {
    for (name, inner) in fields::owned_members(owned) {
        let Some(member) = value.get_mut(name) else { continue };
        remove_owned(member, inner);
        if fields::owned_members(inner).next().is_none() || fields::is_empty(member) {
            fields::remove(value, name);
        }
    }
}
