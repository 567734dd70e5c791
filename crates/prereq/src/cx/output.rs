//! Declaring outputs, and deciding whether each needs a write.

use std::{marker::PhantomData, sync::Arc};

use kube::core::ObjectMeta;
use prereq_core::{Cause, Code, Digest, GroupKind, Id, Lookup, OWNER_LABEL, Object, Selector, View};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Cx, Ref, object::Relation, run::Declared};
use crate::{
    Kind, Needs, Read,
    engine::{Edge, Op, Sight, Standing, Subject, Write, finalizers_content},
    fields,
    kind::{Api, Wanted},
    secret::fold_string_data,
};

/// The path of the scope that declared an output, unless it is the outermost.
const SCOPE_ANNOTATION: &str = "prereq/scope";
/// Names the owner for people, where a label stands in for the owner reference.
const OWNER_ANNOTATION: &str = "prereq/owner";

/// Metadata that only the server sets. It comes along when an author edits a stored object.
const SERVER_METADATA: [&str; 7] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
];

/// A declared output. As a need, it is met once this content is stored. Until then its reads are pending, and
/// if the write fails they carry the failure.
pub struct Output<'a, K> {
    pub(super) cx: &'a Cx<'a>,
    pub(super) stored: Result<Id, Vec<Cause>>,
    pub(super) resource: PhantomData<fn() -> K>,
}

impl<K: Kind> Output<'_, K> {
    /// It is stored.
    pub fn exists(&self) -> Read<()> {
        Read(self.stored.clone().map(drop))
    }

    /// Which object it is stored as.
    pub fn id(&self) -> Read<Id> {
        Read(self.stored.clone())
    }

    /// It is stored, has observed its current generation, and is ready.
    pub fn ready(&self) -> Read<()> {
        self.then(Ref::ready)
    }

    /// The stored object.
    pub fn get(&self) -> Read<K> {
        self.then(Ref::get)
    }

    /// A part of the stored object.
    pub fn project<T: Clone + PartialEq + Send + 'static>(
        &self,
        part: impl Fn(K) -> T + Send + 'static,
    ) -> Read<T> {
        self.then(|stored| stored.project(part))
    }

    /// The stored object passes `test`; see [`Ref::passes`].
    pub fn passes<T: Clone + PartialEq + Send + 'static>(
        &self,
        test: impl Fn(K) -> Result<T, String> + Send + 'static,
    ) -> Read<T> {
        self.then(|stored| stored.passes(test))
    }

    /// The UID of the stored object, for finding what it [owns](crate::Set::owned_by).
    pub fn uid(&self) -> Read<String> {
        self.then(|stored| stored.track(|object| Read::met(object.uid().to_owned())))
    }

    /// The resource version of the stored object.
    pub fn resource_version(&self) -> Read<String> {
        self.then(|stored| stored.track(|object| Read::met(object.resource_version().to_owned())))
    }
}

impl<'a, K: Kind> Output<'a, K> {
    fn then<T>(&self, read: impl FnOnce(&Ref<'a, K>) -> Read<T>) -> Read<T> {
        Read(self.stored.clone()).and_then(|id| {
            let stored = self.cx.reference(Wanted::Typed(Api::of::<K>()), id.name(), Relation::Written);
            read(&stored.in_namespace(id.namespace().unwrap_or_default()))
        })
    }
}

impl<K> Needs for Output<'_, K> {
    type Value = ();

    fn read(self) -> Read<()> {
        Read(self.stored.map(drop))
    }
}

impl<K> Ref<'_, K> {
    /// This resource could [apply](Cx::apply) it: it is absent, or its own output already. Otherwise the cause
    /// says whose it is. Gate on this where several outputs must be written together or not at all.
    pub fn available(&self) -> Read<()> {
        let owner = self.cx.owner().uid().to_owned();
        let read = self.track(move |object| {
            Read::met(()).ensure(|()| object.controller() == Some(&owner), || foreign(object))
        });
        match read.0 {
            Err(causes) if causes[0].code == Code::NotFound => Read::met(()),
            other => Read(other),
        }
    }
}

impl Cx<'_> {
    /// Declares an output, in this resource's namespace unless it names another. Its kind must be declared
    /// with [`Operator::owns`](crate::Operator::owns).
    ///
    /// The engine marks it as ours, writes it by server-side apply if it differs from what is stored, repairs
    /// drift, and prunes it when a run no longer declares it. An object of that name which is not ours is
    /// reported and left alone.
    #[expect(clippy::needless_pass_by_value, reason = "outputs are built in the call")]
    pub fn apply<K: Kind + Serialize>(&self, output: K) -> Output<'_, K> {
        let open = self.run.borrow().check_open();
        let stored = open.and_then(|()| {
            let declared = self.declare(&Api::of::<K>(), serde_json::to_value(&output));
            declared.map_err(|cause| self.run.borrow_mut().not_stored(cause))
        });
        Output { cx: self, stored, resource: PhantomData }
    }

    fn declare(&self, api: &Api, body: serde_json::Result<Value>) -> Result<Id, Cause> {
        let mistake = |message: String| {
            self.mistake(message.clone());
            Cause::new(Code::ReconcilerFailed, message)
        };
        if !self.world.operator.is_output(&api.kind) {
            return Err(mistake(format!("output kind {} is not declared with Operator::owns", api.kind)));
        }
        let mut body =
            body.map_err(|error| mistake(format!("a {} cannot be serialized: {error}", api.kind)))?;
        let id = self.output_id(api, &body)?;
        let scope = self.run.borrow().scope().path.clone();
        self.complete(api, &id, &scope, &mut body);
        let content = Digest::of(&body);

        let earlier =
            self.run.borrow().outputs.get(&id).map(|earlier| (earlier.content, earlier.stored.clone()));
        match earlier {
            Some((same, stored)) if same == content => return stored.map(|()| id),
            Some(_) => {
                self.run.borrow_mut().writes.retain(|(write, _)| write.id != id);
                return Err(Cause::about(Code::Conflict, &id, "is declared twice, with different content"));
            }
            None => {}
        }
        let stored = self.bring_about(api, &id, body, content);
        self.run.borrow_mut().declare(id.clone(), Declared { content, stored: stored.clone() });
        stored.map(|()| id)
    }

    fn output_id(&self, api: &Api, body: &Value) -> Result<Id, Cause> {
        let metadata = &body["metadata"];
        let name = metadata["name"].as_str().unwrap_or_default();
        let mut output = self.reference::<()>(Wanted::Typed(api.clone()), name, Relation::Written);
        if let Some(namespace) = metadata["namespace"].as_str() {
            output = output.in_namespace(namespace);
        }
        let id = output.id()?;
        if !self.world.cache.works_in(id.namespace()) {
            return Err(Cause::about(Code::Invalid, &id, "is outside the operator's namespaces"));
        }
        Ok(id)
    }

    /// Owner references reach only into the owner's namespace, or everywhere from a cluster-scoped owner.
    fn can_refer_to_owner(&self, output: &Id) -> bool {
        self.id().namespace().is_none_or(|namespace| output.namespace() == Some(namespace))
    }

    /// Turns what the author wrote into what is applied.
    fn complete(&self, api: &Api, id: &Id, scope: &str, body: &mut Value) {
        fields::drop_nulls(body);
        if api.kind == GroupKind::SECRET {
            fold_string_data(body);
        }
        fields::remove(body, "status");
        body["apiVersion"] = api.api_version().into();
        body["kind"] = api.kind.kind().into();

        let owner = self.owner();
        let metadata = &mut body["metadata"];
        for field in SERVER_METADATA.into_iter().chain(["namespace"]) {
            fields::remove(metadata, field);
        }
        if let Some(namespace) = id.namespace() {
            metadata["namespace"] = namespace.into();
        }
        if !scope.is_empty() {
            metadata["annotations"][SCOPE_ANNOTATION] = scope.into();
        }
        if self.can_refer_to_owner(id) {
            let mut owners = metadata["ownerReferences"].as_array().cloned().unwrap_or_default();
            owners.retain(|other| other["uid"] != owner.uid());
            owners.push(json!({
                "apiVersion": owner.api_version(),
                "kind": owner.id().kind().kind(),
                "name": owner.id().name(),
                "uid": owner.uid(),
                "controller": true,
            }));
            metadata["ownerReferences"] = owners.into();
        } else {
            metadata["labels"][OWNER_LABEL] = owner.uid().into();
            metadata["annotations"][OWNER_ANNOTATION] = owner.id().to_string().into();
        }
    }

    /// Queues the write that `id` needs, if any. Succeeds only if this content is stored already.
    fn bring_about(&self, api: &Api, id: &Id, mut body: Value, content: Digest) -> Result<(), Cause> {
        let subject = Subject::Object(id.clone());
        let live = match self.world.cache.get(id) {
            Lookup::Found(live) => Some(live),
            Lookup::Absent => None,
            Lookup::Unavailable(cause) => {
                self.run.borrow_mut().edges.push(Edge::blind(subject));
                return Err(Cause { target: Some(id.clone()), ..cause });
            }
        };
        let resource = self.world.resource;
        let written = resource.written(id);
        // Every change up to the last revision was no news either, or the reader is woken already.
        let look = |_: &Id, last: Option<&Object>, now: Option<&Object>| match last.zip(now) {
            Some((last, now)) if fields::is_same_to_owner(last, now) => Sight::Same,
            _ => Sight::Changed(None),
        };
        self.run.borrow_mut().edges.push(Edge::seeing(subject, None, look));

        if let Some(live) = live.as_ref().filter(|live| live.controller() != Some(self.owner().uid())) {
            return Err(foreign(live));
        }
        let needs_finalizer = !self.can_refer_to_owner(id);
        self.run.borrow_mut().needs_finalizer |= needs_finalizer;
        if let Some(live) = &live {
            // What we wrote ourselves stands, however the server or a webhook has reworded it.
            let as_written = written.is_some_and(|written| {
                (written.content, written.resource_version.as_str()) == (content, live.resource_version())
            });
            if as_written || fields::is_applied(&body, live) {
                return Ok(());
            }
        }

        let Standing { may_write, failure } = resource.standing(id, content);
        if may_write {
            // The UID keeps an update from recreating a deleted object; a version that no object has keeps a
            // create from adopting one that the cache has not seen yet.
            let (field, value) = live.as_ref().map_or(("resourceVersion", "1"), |live| ("uid", live.uid()));
            body["metadata"][field] = value.into();
            // A new leader's cache may lack the last write of the old one, with values that must stay stable.
            if let Some(live) =
                live.as_ref().filter(|_| written.is_none() && self.world.operator.election.is_some())
            {
                body["metadata"]["resourceVersion"] = live.resource_version().into();
            }
            let op = if live.is_some() { Op::Update } else { Op::Create };
            let write = Write { api: Arc::new(api.clone()), id: id.clone(), op, body };
            self.run.borrow_mut().writes.push((write, content));
        }
        let finalizer =
            resource.standing(self.id(), finalizers_content()).failure.filter(|_| needs_finalizer);
        Err(failure
            .or(finalizer)
            .cloned()
            .unwrap_or_else(|| Cause::about(Code::Loading, id, "is being written")))
    }

    /// The outputs that the finalizer has yet to remove.
    pub(crate) fn labelled_outputs(&self) -> Read<Vec<Id>> {
        let of_kind = |api: &Api| {
            let selector = Selector::labels([(OWNER_LABEL, self.owner().uid())]);
            let set = self.set::<()>(Wanted::Typed(api.clone())).everywhere().matching(selector);
            // A kind that is not installed has no objects.
            set.track(|output| (!output.is_terminating()).then(|| Read::met(output.id().clone()))).optional()
        };
        let all: Vec<_> = self.world.operator.outputs.iter().map(of_kind).collect();
        all.read().map(|kinds| kinds.into_iter().flatten().flatten().collect())
    }
}

/// The metadata of an output that needs nothing but a name.
pub fn named(name: impl Into<String>) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }
}

/// The path of the scope that declared a stored output.
pub(crate) fn scope_of(output: &Object) -> String {
    // Most outputs have none, and finding that out by parsing would cost more than the rest of a run.
    let may_have_one = output.json().contains(SCOPE_ANNOTATION);
    may_have_one.then(|| annotation(output, SCOPE_ANNOTATION)).flatten().unwrap_or_default()
}

pub(super) fn annotation(object: &Object, name: &str) -> Option<String> {
    match object.metadata()["annotations"][name].take() {
        Value::String(text) => Some(text),
        _ => None,
    }
}

fn foreign(output: &Object) -> Cause {
    let metadata = output.metadata();
    let controller = metadata["ownerReferences"].as_array().and_then(|owners| {
        let owner = owners.iter().find(|owner| owner["controller"] == true)?;
        Some(format!("{} {}", owner["kind"].as_str()?, owner["name"].as_str()?))
    });
    let owner = controller.as_deref().or(metadata["annotations"][OWNER_ANNOTATION].as_str());
    Cause::about(
        Code::Conflict,
        output.id(),
        format_args!("belongs to {}", owner.unwrap_or("something else")),
    )
}
