//! What to tell someone whose need is not met.

use std::{fmt::Display, sync::Arc};

use smol_str::SmolStr;

use super::Finding;
use crate::{
    Attachment, Check, Code, Id, Object, Port, Query, Target, View,
    catalog::{Forecast, Reference},
    memo::Memo,
    selector::Test,
    suggest::{self, Names, Suggester},
};

/// A list in a message stops after this many items.
const LISTED: usize = 8;

pub(super) struct Adviser<'a, V: ?Sized> {
    forecast: &'a Forecast<'a, V>,
    suggester: Suggester<'a, Forecast<'a, V>>,
    keys: Memo<Id, Arc<Names>>,
    /// Every `key=value` on the objects of a kind in a namespace.
    labels: Memo<Query, Arc<Names>>,
}

impl<'a, V: View + ?Sized> Adviser<'a, V> {
    pub fn new(forecast: &'a Forecast<'a, V>) -> Self {
        let suggester = Suggester::new(forecast).expecting(forecast.provided());
        Self { forecast, suggester, keys: Memo::default(), labels: Memo::default() }
    }

    fn object(&self, id: &Id) -> Option<Arc<Object>> {
        self.forecast.get(id).object(id).ok().cloned()
    }

    /// The keys that a Secret or ConfigMap has or will have.
    pub fn keys(&self, id: &Id) -> Arc<Names> {
        self.keys.once(id.clone(), || {
            let object = self.object(id);
            let keys = object.as_ref().and_then(|object| self.forecast.keys(object).ok()).unwrap_or_default();
            Arc::new(keys.iter().map(|key| key.name.as_str()).collect())
        })
    }

    pub fn advise(&self, finding: &mut Finding, reference: &Reference) {
        let wanted = finding.detail.as_deref().unwrap_or_default();
        finding.help = match (finding.code, &finding.target, &reference.need.target) {
            (Code::NotFound, Some(missing), _) => {
                finding.suggestion = self.suggester.suggest(missing);
                finding.suggestion.as_ref().map(ToString::to_string)
            }
            (Code::MissingKey, Some(target), _) => {
                let keys = self.keys(target);
                let is_there = keys.contains(wanted);
                (!is_there).then(|| choices("keys", keys.nearest(wanted), keys.iter()))
            }
            (Code::MissingPort, Some(target), _) if matches!(reference.need.check, Check::Ports(_)) => {
                self.object(target).map(|object| ports(wanted, &Port::all_of(&object)))
            }
            (Code::MissingSection, Some(target), _) => self.object(target).map(|gateway| {
                let names = Attachment::sections_of(&gateway);
                choices(
                    "listeners",
                    suggest::nearest(wanted, names.iter().map(SmolStr::as_str)),
                    names.iter(),
                )
            }),
            (Code::NotPermitted, _, Target::Set(grants)) => (grants.namespace.as_ref())
                .map(|namespace| format!("allow it with a {} in namespace {namespace}", grants.kind.kind())),
            (Code::NotPermitted, ..) => Some("widen the listener's `allowedRoutes.namespaces`".into()),
            (Code::NoMatch, _, Target::Set(query)) => self.label(query),
            _ => None,
        };
    }

    /// Points at the label of a selector that nothing has.
    fn label(&self, query: &Query) -> Option<String> {
        let all = Query::new(query.kind.clone(), query.namespace.as_deref());
        let labels = self.labels.once(all.clone(), || {
            let objects = self.forecast.select(&all).unwrap_or_default();
            let labels = objects.iter().flat_map(|object| object.labels().iter());
            let pairs: Vec<String> = labels.map(|(key, value)| format!("{key}={value}")).collect();
            Arc::new(pairs.iter().map(String::as_str).collect())
        });
        let unused = query.selector.0.iter().find_map(|requirement| match &requirement.test {
            Test::In(values) if values.len() == 1 => {
                Some(format!("{}={}", requirement.key, values.first()?)).filter(|pair| !labels.contains(pair))
            }
            _ => None,
        })?;
        match labels.nearest(&unused) {
            Some(near) => Some(format!("did you mean `{near}`?")),
            None => (query.selector.0.len() > 1 && !labels.is_empty())
                .then(|| format!("no {} there has the label {unused}", query.kind.kind())),
        }
    }
}

fn ports(wanted: &str, ports: &[Port]) -> String {
    let near = suggest::nearest(wanted, ports.iter().filter_map(|port| port.name.as_deref()));
    choices("ports", near, ports.iter().map(|port| port.to_string().replacen("port ", "", 1)))
}

fn choices(noun: &str, near: Option<&str>, all: impl ExactSizeIterator<Item = impl Display>) -> String {
    match near {
        Some(near) => format!("did you mean `{near}`?"),
        None if all.len() == 0 => format!("it has no {noun}"),
        None => format!("its {noun}: {}", abridged(all, ", ")),
    }
}

/// The first few items, and how many more there are.
pub(super) fn abridged(items: impl ExactSizeIterator<Item = impl Display>, separator: &str) -> String {
    let more = items.len().checked_sub(LISTED).filter(|more| *more > 0).map(|more| format!("{more} more"));
    items.take(LISTED).map(|item| item.to_string()).chain(more).collect::<Vec<_>>().join(separator)
}
