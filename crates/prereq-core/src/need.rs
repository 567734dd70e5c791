//! What one object asks of another, and the one place where that is judged.

mod grant;
mod listener;
mod port;

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub(crate) use self::grant::Permits;
pub use self::{grant::Grant, listener::Attachment, port::Port};
use crate::{Catalog, Cause, Code, GroupKind, Id, Key, Memo, Object, Query, View};

/// A target and what is asked of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Need {
    /// What is needed.
    pub target: Target,
    /// What is asked of it.
    pub check: Check,
    /// How badly.
    pub strength: Strength,
    /// The field that refers to the target.
    pub field: Option<String>,
}

/// What a need points at.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// One object.
    Object(Id),
    /// The first of these that exists.
    FirstOf(Vec<Id>),
    /// This object or, since its namespace is only the usual one, a namesake in any other.
    Anywhere(Id),
    /// At least one object of a set.
    Set(Query),
    /// Whatever this name or selector becomes once its variables are filled in.
    Unresolved(GroupKind, SmolStr),
}

/// How badly something is needed. Earlier variants are stronger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strength {
    /// Must be met before the object is written.
    Before,
    /// The object may be written in any order, but cannot work until this is met.
    Required,
    /// The object works without it.
    Optional,
}

/// What is asked of a target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    /// It exists.
    Exists,
    /// A Secret or ConfigMap has these keys, even if empty.
    Keys(Vec<SmolStr>),
    /// A Secret or ConfigMap has these keys, and none is empty.
    FilledKeys(Vec<SmolStr>),
    /// A Service or Pod has these ports.
    Ports(Vec<Port>),
    /// A Gateway has a listener that fits.
    Listener(Box<Attachment>),
    /// A grant allows a reference across namespaces.
    Permits(Box<Grant>),
    /// Its status says that it is ready.
    Ready,
}

impl Target {
    /// The objects that it names, the likeliest first. A set names none.
    pub fn ids(&self) -> &[Id] {
        match self {
            Self::Object(id) | Self::Anywhere(id) => std::slice::from_ref(id),
            Self::FirstOf(ids) => ids,
            Self::Set(_) | Self::Unresolved(..) => &[],
        }
    }

    /// The objects in `view` that it stands for, or why there is none. The list is never empty.
    pub fn resolve(&self, view: &dyn View) -> Result<Vec<Arc<Object>>, Cause> {
        let get = |id: &Id| view.get(id).object(id).map(|object| vec![Arc::clone(object)]);
        let nonempty = |objects: Vec<_>| Some(objects).filter(|objects| !objects.is_empty());
        match self {
            Self::Object(id) => get(id),
            Self::FirstOf(ids) => {
                for id in ids {
                    // An unknown may hide the one that counts, so it ends the search too.
                    match get(id) {
                        Err(cause) if cause.code == Code::NotFound => {}
                        answer => return answer,
                    }
                }
                Err(Cause {
                    target: ids.first().cloned(),
                    ..Cause::new(Code::NotFound, format!("{self} not found"))
                })
            }
            Self::Anywhere(id) => get(id).or_else(|_| {
                let about = |cause| Cause { target: Some(id.clone()), ..cause };
                nonempty(view.named(id.kind(), id.name()).map_err(about)?).ok_or_else(|| {
                    about(Cause::new(Code::NotFound, format!("{self} not found in any namespace")))
                })
            }),
            Self::Set(query) => nonempty(view.select(query)?).ok_or_else(|| query.no_match()),
            Self::Unresolved(..) => {
                Err(Cause::new(Code::Unresolved, format!("{self} still holds a variable")))
            }
        }
    }
}

/// `Secret shop/db`, `Catalog a/x or Catalog b/x`, or `Pod matching app=db`.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(id) => id.fmt(f),
            Self::FirstOf(ids) => {
                f.write_str(&ids.iter().map(Id::to_string).collect::<Vec<_>>().join(" or "))
            }
            Self::Anywhere(id) => write!(f, "{} {}", id.kind().kind(), id.name()),
            Self::Set(query) => match &query.namespace {
                _ if !query.selector.is_empty() => {
                    write!(f, "{} matching {}", query.kind.kind(), query.selector)
                }
                Some(namespace) => write!(f, "{} in namespace {namespace}", query.kind.kind()),
                None => f.write_str(query.kind.kind()),
            },
            Self::Unresolved(kind, text) => write!(f, "{} {text}", kind.kind()),
        }
    }
}

impl Need {
    /// Every cause why this need is not met in `view`; none if it is met.
    pub fn judge(&self, view: &dyn View) -> Vec<Cause> {
        if let Target::Set(query) = &self.target
            && view.spots(query, &|object| self.faults(view, object).is_empty())
        {
            return Vec::new();
        }
        self.with_field(match (self.target.resolve(view), &self.check) {
            (Ok(objects), _) => self.judge_candidates(view, &objects),
            (Err(cause), Check::Permits(grant)) if cause.code == Code::NoMatch => vec![grant.refusal()],
            (Err(cause), _) => vec![cause],
        })
    }

    fn with_field(&self, mut causes: Vec<Cause>) -> Vec<Cause> {
        for cause in &mut causes {
            cause.field.clone_from(&self.field);
        }
        causes
    }

    fn faults(&self, view: &dyn View, object: &Object) -> Vec<Cause> {
        match &self.check {
            check if view.assumes(check, object) => Vec::new(),
            check @ (Check::Keys(wanted) | Check::FilledKeys(wanted)) => match view.keys(object) {
                Ok(keys) => missing_keys(object.id(), &keys, wanted, matches!(check, Check::Keys(_))),
                Err(cause) => vec![Cause { target: Some(object.id().clone()), ..cause }],
            },
            check => check.judge_by(view.catalog(), object),
        }
    }

    /// One candidate that passes is enough.
    fn judge_candidates(&self, view: &dyn View, objects: &[Arc<Object>]) -> Vec<Cause> {
        let mut causes = Vec::new();
        for object in objects {
            let faults = self.faults(view, object);
            if faults.is_empty() {
                return faults;
            }
            causes.extend(faults);
        }
        match (&self.target, &self.check) {
            (Target::Set(_), Check::Permits(grant)) => vec![grant.refusal()],
            // The members of a set may each serve some of the ports.
            (Target::Set(_), Check::Ports(ports)) => port::missing_from_all(&self.target, objects, ports),
            _ => causes,
        }
    }
}

/// What was found about sets in one view that no longer changes. A set that fails a check is read whole, which for
/// many objects with one broad selector would take quadratic time.
#[derive(Default)]
pub(crate) struct Verdicts(Memo<(Query, Check), Vec<Cause>>);

impl Verdicts {
    pub(crate) fn judge(&self, need: &Need, view: &dyn View) -> Vec<Cause> {
        match &need.target {
            Target::Set(query) if need.check != Check::Exists => {
                need.with_field(self.0.once((query.clone(), need.check.clone()), || need.judge(view)))
            }
            _ => need.judge(view),
        }
    }
}

impl Check {
    /// Every cause why `object` does not pass, by the built-in catalog; none if it does.
    pub fn judge(&self, object: &Object) -> Vec<Cause> {
        let judge = || self.judge_by(Catalog::builtin(), object);
        match self {
            Self::Ready if object.found_ready.get().is_some() => Vec::new(),
            Self::Ready => {
                let causes = judge();
                if causes.is_empty() {
                    object.found_ready.get_or_init(|| ());
                }
                causes
            }
            _ => judge(),
        }
    }

    /// The same, by the rules of `catalog`.
    pub fn judge_by(&self, catalog: &Catalog, object: &Object) -> Vec<Cause> {
        match self {
            Self::Exists => Vec::new(),
            Self::Keys(wanted) => missing_keys(object.id(), &object.keys(), wanted, true),
            Self::FilledKeys(wanted) => missing_keys(object.id(), &object.keys(), wanted, false),
            Self::Ports(wanted) => port::missing(object, wanted),
            Self::Listener(attachment) => attachment.judge(object).into_iter().collect(),
            Self::Permits(grant) => grant.judge(catalog, object).into_iter().collect(),
            Self::Ready => catalog.assess_strictly(object).cause(object.id()).into_iter().collect(),
        }
    }
}

fn missing_keys(id: &Id, keys: &[Key], wanted: &[SmolStr], may_be_empty: bool) -> Vec<Cause> {
    let fault = |name: &SmolStr| match keys.binary_search_by(|key| key.name.cmp(name)) {
        Err(_) => Some(format!("lacks key {name}")),
        Ok(index) if keys[index].is_empty && !may_be_empty => Some(format!("has an empty key {name}")),
        Ok(_) => None,
    };
    wanted.iter().filter_map(fault).map(|fault| Cause::about(Code::MissingKey, id, fault)).collect()
}
