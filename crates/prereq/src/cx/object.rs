//! Reads of one object.

use std::marker::PhantomData;

use kube::core::{DynamicObject, ObjectMeta};
use prereq_core::{Cause, Check, Code, Digest, GroupKind, Id, Lookup, Object, View};
use serde::de::DeserializeOwned;
use smol_str::SmolStr;

use super::Cx;
use crate::{
    Kind, Needs, Read,
    engine::{Edge, Lack, Place, Sight, Subject},
    kind::{Api, Wanted, decode},
};

/// One object, not read yet. Each method is a read of its own, which wakes the reconciler only when its own
/// answer changes or the object is replaced. As a need, the object must exist.
#[must_use = "naming an object does not read it"]
pub struct Ref<'a, K> {
    pub(super) cx: &'a Cx<'a>,
    kind: Wanted,
    namespace: Option<SmolStr>,
    name: SmolStr,
    relation: Relation,
    resource: PhantomData<fn() -> K>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Relation {
    Any,
    /// An object that is not ours counts as absent.
    Stored,
    /// An output that this run has seen stored, so that no lag can hide it.
    Written,
}

impl Cx<'_> {
    /// The object `name` of kind `K`, in this resource's namespace unless `K` is cluster scoped.
    pub fn object<K: Kind>(&self, name: &str) -> Ref<'_, K> {
        self.reference(Wanted::Typed(Api::of::<K>()), name, Relation::Any)
    }

    /// An object of a kind that is known only at run time. Its version and scope come from discovery.
    pub fn dynamic(&self, kind: &GroupKind, name: &str) -> Ref<'_, DynamicObject> {
        self.reference(Wanted::Dynamic(kind.clone()), name, Relation::Any)
    }

    /// This resource's own output as it is stored, for values that must stay stable. An object of that name
    /// which is not ours counts as absent.
    pub fn stored<K: Kind>(&self, name: &str) -> Ref<'_, K> {
        self.reference(Wanted::Typed(Api::of::<K>()), name, Relation::Stored)
    }

    pub(super) fn reference<K>(&self, kind: Wanted, name: &str, relation: Relation) -> Ref<'_, K> {
        let namespace = self.id().namespace().map(SmolStr::new);
        Ref { cx: self, kind, namespace, name: name.into(), relation, resource: PhantomData }
    }

    /// Whether `kind` is namespaced. While that is unknown, the run waits for the kind itself.
    pub(super) fn is_namespaced(&self, kind: &Wanted) -> Result<bool, Cause> {
        let known = self.world.cache.api(kind.kind());
        let mut run = self.run.borrow_mut();
        let cause = match (kind, known) {
            (Wanted::Typed(api), Some(Ok(watched))) if api.version != watched.version => {
                let (kind, one, other) = (&api.kind, &watched.version, &api.version);
                Cause::new(
                    Code::ReconcilerFailed,
                    format!("{kind} is read in two versions, {one} and {other}"),
                )
            }
            (_, Some(Ok(watched))) => return Ok(watched.namespaced),
            (Wanted::Typed(api), _) => {
                run.new_kinds.push(kind.clone());
                return Ok(api.namespaced);
            }
            (Wanted::Dynamic(_), Some(Err(cause))) => cause.clone(),
            (Wanted::Dynamic(unknown), None) => {
                run.new_kinds.push(kind.clone());
                Cause::new(Code::Loading, format!("kind {unknown} is being looked up"))
            }
        };
        run.edges.push(Edge::on_kind(kind.kind().clone()));
        Err(cause)
    }
}

impl<K> Ref<'_, K> {
    /// Looks in another namespace. A cluster-scoped kind ignores it.
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// It exists.
    pub fn exists(&self) -> Read<()> {
        self.check(Check::Exists)
    }

    /// Its status says that it is ready, for its current generation. The cause carries its own message,
    /// and that of up to four resources behind it.
    pub fn ready(&self) -> Read<()> {
        let reader = self.cx.id().clone();
        self.track(move |object| {
            Read::unless(
                Check::Ready
                    .judge(object)
                    .into_iter()
                    .map(|cause| shallow(stop_at(&reader, cause)))
                    .collect(),
            )
        })
    }

    /// Its metadata, without the resource version.
    pub fn metadata(&self) -> Read<ObjectMeta> {
        self.track(|object| {
            let read: Read<ObjectMeta> = decode(object.id(), &object.metadata().to_string()).into();
            read.map(|metadata| ObjectMeta { resource_version: None, ..metadata })
        })
    }

    pub(super) fn check(&self, check: Check) -> Read<()> {
        self.track(move |object| Read::unless(check.judge(object)))
    }

    /// Which object this is, for wording a cause. It says nothing about whether that exists.
    pub fn id(&self) -> Result<Id, Cause> {
        let kind = self.kind.kind();
        let namespace = self.namespace.as_deref();
        let invalid = |fault: String| Err(Cause::new(Code::Invalid, fault));
        if matches!(&*self.name, "" | "." | "..") || self.name.contains(['/', '%']) {
            return invalid(format!("{:?} is not a valid {} name", self.name, kind.kind()));
        }
        match (self.cx.is_namespaced(&self.kind)?, namespace) {
            (false, _) => Ok(Id::new(kind.clone(), None, &self.name)),
            (true, None) => invalid(format!("{} {} needs a namespace", kind.kind(), self.name)),
            (true, Some(namespace)) => {
                Ok(Id::new(kind.clone(), Some(valid_namespace(namespace)?), &self.name))
            }
        }
    }

    /// Reads `project` of the object, and registers the edge that wakes this run when that changes.
    pub(super) fn track<T: Clone + PartialEq + Send + 'static>(
        &self,
        project: impl Fn(&Object) -> Read<T> + Send + 'static,
    ) -> Read<T> {
        let id = match self.id() {
            Ok(id) => id,
            Err(cause) => return Read::held(cause),
        };
        let owner = (self.relation == Relation::Stored).then(|| Box::<str>::from(self.cx.owner().uid()));
        let see = move |object: Option<&Object>| {
            let object =
                object.filter(|object| owner.is_none() || object.controller() == owner.as_deref())?;
            Some((super::set::uid_digest(object), project(object)))
        };

        // The edge goes in first, so that a projection which panics still has one.
        let subject = Subject::Object(id.clone());
        let index = self.cx.run.borrow().edges.len();
        self.cx.run.borrow_mut().edges.push(Edge::blind(subject.clone()));
        let seen = match self.cx.world.cache.get(&id) {
            Lookup::Found(object) => see(Some(&object)),
            Lookup::Absent => None,
            Lookup::Unavailable(cause) => return Read::held(Cause { target: Some(id), ..cause }),
        };
        let read = seen.as_ref().map_or_else(|| Read::held(Cause::not_found(&id)), |(_, read)| read.clone());
        let place = (self.relation != Relation::Written).then(|| self.cx.run.borrow().place());
        let lack = place.and_then(|place| lack_at(place, seen.as_ref()));
        let unconfirmed = lack.and_then(|_| self.cx.world.fetches.failure(&subject));
        self.cx.run.borrow_mut().edges[index] =
            Edge::seeing(subject, lack, move |_, _, now| match see(now) {
                now if now == seen => Sight::Same,
                now => Sight::Changed(place.and_then(|place| lack_at(place, now.as_ref()))),
            });
        unconfirmed.map_or(read, |cause| Read::held(cause.clone()))
    }
}

/// What a reader at `place` misses, if it has `seen` this of an object.
fn lack_at<T>(place: Place, seen: Option<&(Digest, Read<T>)>) -> Option<Lack> {
    match seen {
        None => Some(place.lack(&[])),
        Some((_, Read(Err(causes)))) if !causes[0].is_unknown() => Some(place.lack(causes)),
        Some(_) => None,
    }
}

impl<K: DeserializeOwned + 'static> Ref<'_, K> {
    /// The whole object. Any change to it wakes the reconciler; [`project`](Self::project) is more sparing.
    pub fn get(&self) -> Read<K> {
        self.track(|object| Read::met(SmolStr::new(object.resource_version()))).and_then(|_| self.decoded())
    }

    /// A part of the object. Only a change of that part wakes the reconciler.
    pub fn project<T: Clone + PartialEq + Send + 'static>(
        &self,
        part: impl Fn(K) -> T + Send + 'static,
    ) -> Read<T> {
        self.track(move |object| typed(object).map(&part))
    }

    /// The object passes `test`, which otherwise gives the rest of a sentence about it, such as
    /// `is not deployed`.
    pub fn passes<T: Clone + PartialEq + Send + 'static>(
        &self,
        test: impl Fn(K) -> Result<T, String> + Send + 'static,
    ) -> Read<T> {
        self.track(move |object| {
            let failed = |predicate| Cause::about(Code::Unsatisfied, object.id(), predicate);
            typed(object).and_then(|resource| Read::from(test(resource).map_err(failed)))
        })
    }

    fn decoded(&self) -> Read<K> {
        let object = self.id().and_then(|id| self.cx.world.cache.get(&id).object(&id).cloned());
        Read::from(object).and_then(|object| typed(&object))
    }
}

impl<K> Needs for Ref<'_, K> {
    type Value = ();

    fn read(self) -> Read<()> {
        self.exists()
    }
}

/// Decodes an object for a reconciler. A Secret would come out with no data, as if it were empty.
pub(super) fn typed<K: DeserializeOwned>(object: &Object) -> Read<K> {
    if *object.id().kind() == GroupKind::SECRET {
        let predicate = "cannot be read whole; read its keys, values or metadata";
        return Read::held(Cause::about(Code::ReconcilerFailed, object.id(), predicate));
    }
    decode(object.id(), object.json()).into()
}

/// Checks that a namespace could have this name, as every read does. It is for an operator's own flags.
pub fn valid_namespace(namespace: &str) -> Result<&str, Cause> {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    if (1..=63).contains(&namespace.len()) && namespace.bytes().all(allowed) {
        return Ok(namespace);
    }
    Err(Cause::new(Code::Invalid, format!("{namespace:?} is not a valid namespace")))
}

/// Ends a carried message after a few resources that only quote each other. Each level that is kept costs every
/// resource of a long chain one more status write.
fn shallow(mut cause: Cause) -> Cause {
    const LEVELS: usize = 5;
    if let Some((start, _)) = cause.message.match_indices(" is not ready: NotReady: ").nth(LEVELS - 1) {
        cause.message.replace_range(start.., " is not ready: ...");
    }
    cause
}

/// Ends a carried message where it comes back to `reader`. Resources that wait for each other would
/// otherwise quote each other's status without end, even across operators.
fn stop_at(reader: &Id, mut cause: Cause) -> Cause {
    let mention = format!(" {reader} ");
    if let Some(start) = format!(" {}", cause.message).find(&mention) {
        cause.message.truncate(start + mention.len() - 1);
        cause.message.push_str("is not ready");
    }
    cause
}
