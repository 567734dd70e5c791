//! What holds a stored resource, by the same walk as `prereq why`.

use std::{cell::Cell, sync::Arc};

use prereq::Diagnosis;
use prereq_core::{
    Catalog, Cause, Code, GroupKind, Id, Index, Lookup, Object, Query, Target, View, World,
    catalog::Impact,
    check::{ignored, is_copy, needs_nothing},
    why::{Branch, Link, Why},
};

use super::kinds::Kinds;

pub(super) fn diagnose(view: &dyn View, kinds: &Kinds, object: &Object) -> Diagnosis {
    let catalog = view.catalog();
    let can_be_held = || {
        let references = catalog.references(object);
        references.iter().any(|one| {
            one.impact <= Impact::Degrades && one.need.field.as_deref() != Some("metadata.namespace")
        })
    };
    if is_copy(catalog, object) || needs_nothing(object) || !can_be_held() {
        return Diagnosis::default();
    }
    let reach = |is_local| Reach { view, kinds, subject: object, is_local, has_left: Cell::new(false) };
    let everywhere = reach(false);
    let causes = everywhere.causes();
    // Whether there is an Event at all must not depend on another namespace, so it is judged again without any.
    let public = if everywhere.has_left.get() { reach(true).causes() } else { causes.clone() };
    Diagnosis { causes, public }
}

/// The part of the cluster that a walk from one subject may see.
struct Reach<'a> {
    view: &'a dyn View,
    kinds: &'a Kinds,
    subject: &'a Object,
    /// Whether it is only the subject's namespace and the cluster scope.
    is_local: bool,
    /// Whether anything beyond those was asked for.
    has_left: Cell<bool>,
}

impl Reach<'_> {
    /// The unmet needs without which the subject cannot work, and those that cannot be verified for now.
    fn causes(&self) -> Vec<Cause> {
        let id = self.subject.id();
        let why = Why::ask(World::live(self), [id.clone()]);
        let Some(answer) = why.answer(id) else { return Vec::new() };
        let counts = |branch: &&Branch<'_>| match branch.code {
            Code::Loading | Code::Unreachable | Code::Forbidden => branch.link == Link::Needs,
            code => {
                let is_need =
                    branch.link == Link::Needs || (branch.link == Link::Selects && code == Code::NoMatch);
                is_need && holds(branch)
            }
        };
        let mut causes: Vec<Cause> = answer.causes.iter().filter(counts).map(retold).collect();
        if !causes.is_empty() {
            let ignored = ignored(self.subject);
            causes.retain(|cause| !ignored.iter().any(|word| word == cause.code.as_str()));
        }
        causes
    }

    fn admits(&self, kind: &GroupKind, namespace: Option<&str>) -> Result<(), Cause> {
        let is_own = namespace.is_some() && namespace == self.subject.id().namespace();
        let is_near = is_own || !self.kinds.is_namespaced(kind);
        if self.kinds.is_watched(kind) && !is_near {
            self.has_left.set(true);
        }
        if self.kinds.is_watched(kind) && (is_near || !self.is_local) { Ok(()) } else { Err(not_in_view()) }
    }
}

pub(super) fn not_in_view() -> Cause {
    Cause::new(Code::NotInView, "it is out of sight")
}

/// Only advice on labels asks for every Pod, which would take a scan.
pub(super) fn is_for_advice(query: &Query) -> bool {
    query.kind == GroupKind::POD && query.selector.is_empty()
}

fn holds(branch: &Branch<'_>) -> bool {
    branch.consequence.is_none() && branch.code.verdict() > prereq_core::Verdict::Unknown
}

/// A status message is never passed on: a controller may have quoted anything in it.
fn retold(branch: &Branch<'_>) -> Cause {
    let message = match (branch.code, branch.target) {
        (Code::NotReady, Some(target)) => format!("{target} is not ready"),
        (Code::Failed, Some(target)) => format!("{target} has failed"),
        _ => branch.message.to_owned(),
    };
    let below = branch.causes.iter().filter(|below| holds(below)).map(retold);
    Cause { target: branch.target.cloned(), ..Cause::new(branch.code, message) }.because(below)
}

impl View for Reach<'_> {
    fn get(&self, id: &Id) -> Lookup {
        self.admits(id.kind(), id.namespace()).map_or_else(Lookup::Unavailable, |()| self.view.get(id))
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        // Children explain a state, which is their controller's to report. Only needs are followed here.
        if query.owner.is_some() || is_for_advice(query) {
            return Err(not_in_view());
        }
        self.admits(&query.kind, query.namespace.as_deref())?;
        self.view.select(query)
    }

    fn spots(&self, query: &Query, test: &dyn Fn(&Object) -> bool) -> bool {
        self.admits(&query.kind, query.namespace.as_deref()).is_ok() && self.view.spots(query, test)
    }

    fn named(&self, kind: &GroupKind, name: &str) -> Result<Vec<Arc<Object>>, Cause> {
        self.admits(kind, None)?;
        self.view.named(kind, name)
    }

    fn catalog(&self) -> &Catalog {
        self.view.catalog()
    }

    fn indexes(&self) -> Option<&dyn Index> {
        Some(self)
    }
}

impl Index for Reach<'_> {
    fn providers(&self, target: &Target) -> Vec<Arc<Object>> {
        let admits = |id: &Id| self.admits(id.kind(), id.namespace()).is_ok();
        let is_in_reach = match target {
            Target::Set(query) => self.admits(&query.kind, query.namespace.as_deref()).is_ok(),
            named => named.ids().iter().all(admits),
        };
        let index = self.view.indexes().filter(|_| is_in_reach);
        let mut providers = index.map(|index| index.providers(target)).unwrap_or_default();
        providers.retain(|provider| admits(provider.id()));
        providers
    }
}
