//! What to tell someone whose need is not met. `check` and `why` say the same.

use std::{fmt::Display, sync::Arc};

use smol_str::SmolStr;

use crate::{
    Attachment, Cause, Check, Code, Id, Port, Query, Target, View,
    catalog::Reference,
    memo::Memo,
    selector::Test,
    suggest::{self, Names},
};

/// A list in a message stops after this many items.
const LISTED: usize = 8;

/// The key, port or section that `cause` says is lacking.
pub(crate) fn lacking(cause: &Cause) -> Option<&str> {
    let is_detail = matches!(cause.code, Code::MissingKey | Code::MissingPort | Code::MissingSection);
    cause.message.rsplit(' ').next().filter(|_| is_detail)
}

/// The field that names what is [`lacking`], or else the one that names the target.
pub(crate) fn field_at_fault<'r>(reference: &'r Reference, cause: &Cause) -> Option<&'r str> {
    let named = lacking(cause).and_then(|wanted| reference.details.iter().find(|(word, _)| word == wanted));
    named.map(|(_, field)| field).or(reference.need.field.as_ref()).map(String::as_str)
}

/// Tells what there is to choose from. It remembers what it read, so every call must pass the same forecast.
#[derive(Default)]
pub(crate) struct Choices {
    keys: Memo<Id, Arc<Names>>,
    /// Every `key=value` on the objects of a kind in a namespace.
    labels: Memo<Query, Arc<Names>>,
}

impl Choices {
    /// The keys that a Secret or ConfigMap has or will have.
    fn keys(&self, forecast: &dyn View, id: &Id) -> Arc<Names> {
        self.keys.once(id.clone(), || {
            let found = forecast.get(id);
            let keys = found.object(id).and_then(|object| forecast.keys(object)).unwrap_or_default();
            Arc::new(keys.iter().map(|key| key.name.as_str()).collect())
        })
    }

    /// The target of `cause`, if it lacks a key because it has none at all: someone may be going to fill it.
    pub fn placeholder<'c>(&self, forecast: &dyn View, cause: &'c Cause) -> Option<&'c Id> {
        let target = cause.target.as_ref().filter(|_| cause.code == Code::MissingKey)?;
        self.keys(forecast, target).is_empty().then_some(target)
    }

    /// What to do about a `cause` of `reference`. For a missing object, ask a [`Suggester`](suggest::Suggester).
    pub fn advise(&self, forecast: &dyn View, reference: &Reference, cause: &Cause) -> Option<String> {
        let wanted = lacking(cause).unwrap_or_default();
        let object = |id| forecast.get(id).object(id).ok().cloned();
        match (cause.code, &cause.target, &reference.need.target) {
            (Code::MissingKey, Some(target), _) => {
                let keys = self.keys(forecast, target);
                let is_there = keys.contains(wanted);
                (!is_there).then(|| choices("keys", keys.nearest(wanted), keys.iter()))
            }
            (Code::MissingPort, Some(target), _) if matches!(reference.need.check, Check::Ports(_)) => {
                object(target).map(|object| ports(wanted, &Port::all_of(&object)))
            }
            (Code::MissingSection, Some(target), _) => object(target).map(|gateway| {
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
            (Code::NoMatch, _, Target::Set(query)) => self.label(forecast, query),
            _ => None,
        }
    }

    /// Points at the label of a selector that nothing has.
    fn label(&self, forecast: &dyn View, query: &Query) -> Option<String> {
        let all = Query::new(query.kind.clone(), query.namespace.as_deref());
        let labels = self.labels.once(all.clone(), || {
            let objects = forecast.select(&all).unwrap_or_default();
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
pub(crate) fn abridged(items: impl ExactSizeIterator<Item = impl Display>, separator: &str) -> String {
    let more = items.len().checked_sub(LISTED).filter(|more| *more > 0).map(|more| format!("{more} more"));
    items.take(LISTED).map(|item| item.to_string()).chain(more).collect::<Vec<_>>().join(separator)
}
