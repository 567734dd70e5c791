//! What one object asks of another, and the one place where that is judged.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{Cause, Code, Id, Object, Query, View, readiness};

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
    /// At least one object of a set.
    Set(Query),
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
    /// Its status says that it is ready.
    Ready,
}

impl Need {
    /// Every cause why this need is not met in `view`; none if it is met.
    pub fn judge(&self, view: &dyn View) -> Vec<Cause> {
        let mut causes = match &self.target {
            Target::Object(id) => match view.get(id).object(id) {
                Ok(object) => self.check.judge(object),
                Err(cause) => vec![cause],
            },
            Target::Set(query) => match view.select(query) {
                Ok(objects) if objects.iter().any(|object| self.check.judge(object).is_empty()) => Vec::new(),
                Ok(objects) if objects.is_empty() => vec![query.no_match()],
                Ok(objects) => objects.iter().flat_map(|object| self.check.judge(object)).collect(),
                Err(cause) => vec![cause],
            },
        };
        for cause in &mut causes {
            cause.field.clone_from(&self.field);
        }
        causes
    }
}

impl Check {
    /// Every cause why `object` does not pass; none if it does.
    pub fn judge(&self, object: &Object) -> Vec<Cause> {
        match self {
            Self::Exists => Vec::new(),
            Self::Keys(wanted) => missing_keys(object, wanted, true),
            Self::FilledKeys(wanted) => missing_keys(object, wanted, false),
            Self::Ready => readiness::assess(object).cause(object.id()).into_iter().collect(),
        }
    }
}

fn missing_keys(object: &Object, wanted: &[SmolStr], may_be_empty: bool) -> Vec<Cause> {
    let keys = object.keys();
    let fault = |name: &SmolStr| match keys.iter().find(|key| key.name == *name) {
        None => Some(format!("lacks key {name}")),
        Some(key) if key.is_empty && !may_be_empty => Some(format!("has an empty key {name}")),
        Some(_) => None,
    };
    wanted.iter().filter_map(fault).map(|fault| Cause::about(Code::MissingKey, object.id(), fault)).collect()
}
