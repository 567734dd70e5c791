//! What every read goes through.

use std::{borrow::Cow, sync::Arc};

use crate::{Catalog, Cause, Check, GroupKind, Id, Key, Object, Query, Target, suggest::Suggestion};

/// The objects that needs are judged against: a set of files, a live cache, or one laid over the other.
pub trait View {
    /// One object.
    fn get(&self, id: &Id) -> Lookup;

    /// The objects that match `query`, ordered by id, or why they cannot be listed.
    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause>;

    /// Whether an object that matches `query` and passes `test` is found without listing the whole set. It is only
    /// a shortcut for broad selectors: after `false`, [`select`](Self::select) decides.
    fn spots(&self, _query: &Query, _test: &dyn Fn(&Object) -> bool) -> bool {
        false
    }

    /// The objects of this kind and name in any namespace, ordered by id.
    fn named(&self, kind: &GroupKind, name: &str) -> Result<Vec<Arc<Object>>, Cause> {
        let mut objects = self.select(&Query::new(kind.clone(), None))?;
        objects.retain(|object| object.id().name() == name);
        Ok(objects)
    }

    /// The keys of a Secret or ConfigMap that this view gave out, or why they cannot be read. A view may hold a Secret
    /// without its keys until they are asked for here.
    fn keys<'o>(&self, object: &'o Object) -> Result<Cow<'o, [Key]>, Cause> {
        Ok(object.keys())
    }

    /// The rules by which objects in this view are judged.
    fn catalog(&self) -> &Catalog {
        Catalog::builtin()
    }

    /// Whether `check` is taken as passed because `object` does not show yet what it asks about.
    fn assumes(&self, _check: &Check, _object: &Object) -> bool {
        false
    }

    /// The indexes that the view keeps, if it does. Without them, whole kinds are listed to find a provider or a near
    /// name, which suits a view that is asked about everything once.
    fn indexes(&self) -> Option<&dyn Index> {
        None
    }
}

/// What a view that lives long, and is asked about one object at a time, can find without listing a kind.
pub trait Index {
    /// The objects that say they will make `target`; for a set of Pods, those with a template that matches.
    fn providers(&self, target: &Target) -> Vec<Arc<Object>>;

    /// What may have been meant by an object that is `missing`.
    fn suggest(&self, _missing: &Id) -> Option<Suggestion> {
        None
    }
}

/// The answer to a read by name.
#[derive(Clone, Debug)]
pub enum Lookup {
    /// The object exists.
    Found(Arc<Object>),
    /// We looked, and it does not exist.
    Absent,
    /// Its whole kind is out of sight. The cause says whether that is certain (not installed) or unknown.
    Unavailable(Cause),
}

impl Lookup {
    /// The object named `id`, or why there is none.
    pub fn object(&self, id: &Id) -> Result<&Arc<Object>, Cause> {
        match self {
            Self::Found(object) => Ok(object),
            Self::Absent => Err(Cause::not_found(id)),
            Self::Unavailable(cause) => Err(Cause { target: Some(id.clone()), ..cause.clone() }),
        }
    }
}
