//! What to tell whoever creates, updates or deletes an object.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use prereq::admission::{Answer, Inspection, Inspector, Review};
use prereq_core::{
    Code, Identity, Index, Lookup, Object, Target, View,
    catalog::{Impact, Reference},
    check::{Checker, Finding, Severity, is_copy},
    suggest::Suggestion,
};
use serde_json::value::RawValue;

use super::{
    kinds::Kinds,
    rights::{Authorizer, Rights},
    visible::Visible,
};

/// A write is not delayed for longer than this. The chart has the API server wait for two seconds.
const PATIENCE: Duration = Duration::from_millis(1500);
/// A deletion names this many dependants.
const NAMED: usize = 8;

pub(super) struct Adviser {
    pub(super) kinds: Arc<Kinds>,
    pub(super) authorizer: Arc<Authorizer>,
}

struct Write {
    new: Option<Object>,
    old: Option<Object>,
    kinds: Arc<Kinds>,
    rights: Rights,
}

impl Adviser {
    /// It never denies.
    pub(super) async fn answer(self: Arc<Self>, review: Review, inspector: Inspector) -> Answer {
        let Review { kind, api_version, subresource, object, old_object, user, .. } = review;
        if subresource.is_some() || !self.kinds.is_watched(&kind) {
            return Answer::default();
        }
        let identity = Identity { kind: &kind, api_version: &api_version, manager: None };
        let parse =
            |json: Option<Box<RawValue>>| json.map(|json| Object::parse(json.get(), identity)).transpose();
        let (Ok(new), Ok(old)) = (parse(object), parse(old_object)) else { return Answer::default() };
        let rights = Rights::of(user, Arc::clone(&self.authorizer));
        let write = Arc::new(Write { new, old, kinds: Arc::clone(&self.kinds), rights });
        // Each answer about the requester's rights shows more, which may raise further questions.
        let judging = async {
            loop {
                let shared = Arc::clone(&write);
                let warnings = inspector.ask(move |engine| shared.warnings(engine)).await?;
                if !write.rights.ask().await {
                    return Some(warnings);
                }
            }
        };
        let warnings = tokio::time::timeout(PATIENCE, judging).await.ok().flatten().unwrap_or_default();
        Answer { denials: Vec::new(), warnings }
    }
}

impl Write {
    fn warnings(&self, engine: Inspection<'_>) -> Vec<String> {
        let (cache, is_deleted) = (engine.view(), self.new.is_none());
        let subject = self.new.as_ref().or(self.old.as_ref());
        let Some(subject) =
            subject.filter(|subject| !engine.is_loading() && !is_copy(cache.catalog(), subject))
        else {
            return Vec::new();
        };
        let view =
            Visible { cache, kinds: &self.kinds, rights: &self.rights, subject: subject.id(), is_deleted };
        if is_deleted {
            dependants(engine, &view, subject)
        } else {
            faults(&view, subject, self.old.as_ref())
        }
    }
}

fn findings(view: &Visible<'_>, object: &Object) -> Vec<Finding> {
    let mut findings = Checker::new(view.catalog(), view).on_cluster(&view.cache).check(&[object]).findings;
    findings.retain(|finding| finding.severity != Severity::Note && !is_promised(view, finding));
    findings
}

/// Even a key that it will lack is not told, since that would be read from the provider.
fn is_promised(view: &Visible<'_>, finding: &Finding) -> bool {
    finding.target.as_ref().is_some_and(|id| !view.providers(&Target::Object(id.clone())).is_empty())
}

/// Mistakes are always told. A plain absence is told only to the update that brings it, since an install creates its
/// objects in any order.
fn faults(view: &Visible<'_>, new: &Object, old: Option<&Object>) -> Vec<String> {
    let mut before = None;
    let mut is_added = |finding: &Finding| {
        let Some(old) = old else { return false };
        let messages = || findings(view, old).into_iter().map(|old| old.message).collect::<BTreeSet<_>>();
        !before.get_or_insert_with(messages).contains(&finding.message)
    };
    let mut warnings = BTreeSet::new();
    for finding in findings(view, new) {
        let warning = match evidence(view, &finding) {
            Some(evidence) => format!("{}; {}", finding.message, evidence.replace('`', "")),
            None if is_absence(view, &finding) && is_added(&finding) => finding.message,
            None => continue,
        };
        warnings.insert(warning);
    }
    warnings.into_iter().collect()
}

fn present(view: &Visible<'_>, finding: &Finding) -> Option<Arc<Object>> {
    if let Lookup::Found(target) = view.get(finding.target.as_ref()?) { Some(target) } else { None }
}

fn evidence(view: &Visible<'_>, finding: &Finding) -> Option<String> {
    match finding.code {
        Code::NotFound => match (finding.suggestion.as_ref()?, finding.target.as_ref()?) {
            (Suggestion::SiblingKind(other), wanted) if other.kind().kind() == wanted.kind().kind() => {
                Some(format!("a {} of that name exists", other.kind()))
            }
            (suggestion, _) => Some(suggestion.to_string()),
        },
        // An install often brings an empty one for its controller to fill.
        Code::MissingKey => {
            present(view, finding).filter(|target| !target.keys().is_empty()).and(finding.help.clone())
        }
        Code::MissingPort | Code::MissingSection => present(view, finding).and(finding.help.clone()),
        _ => None,
    }
}

fn is_absence(view: &Visible<'_>, finding: &Finding) -> bool {
    match finding.code {
        Code::MissingKey | Code::MissingPort => present(view, finding).is_some(),
        Code::KindNotInstalled => finding.target.is_some(),
        _ => finding.is_absence(),
    }
}

/// Names those who need `deleted`, among the kinds and namespaces that the requester may list.
fn dependants(engine: Inspection<'_>, view: &Visible<'_>, deleted: &Object) -> Vec<String> {
    let (catalog, id) = (view.catalog(), deleted.id());
    let providers = view.providers(&Target::Object(id.clone()));
    if catalog.is_built_in(id) || providers.iter().any(|provider| provider.id() != id) {
        return Vec::new();
    }
    let loses = |reference: &Reference| match &reference.need.target {
        _ if reference.impact > Impact::Degrades => false,
        Target::Set(query) => {
            query.matches(deleted) && reference.need.judge(view).iter().any(|cause| !cause.is_unknown())
        }
        named => named.ids().contains(id),
    };
    // A reader may be further up a chain, or have read it as a provider.
    let needs_it = |reader: &&Object| {
        reader.id() != id
            && view.permits(reader.id().kind(), reader.id().namespace(), None).is_ok()
            && catalog.references(reader).iter().any(loses)
    };
    let mut found: Vec<&Object> =
        engine.readers(deleted).into_iter().filter(needs_it).take(NAMED + 1).collect();
    found.sort_by_key(|reader| reader.id());
    let warning = |(position, reader): (usize, &Object)| match position {
        NAMED => format!("{id} is needed by more"),
        _ => format!("{id} is needed by {}", reader.id()),
    };
    found.into_iter().enumerate().map(warning).collect()
}
