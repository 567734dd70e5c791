//! What an object will make: other objects, and Pods.

use serde_json::{Map, Value, json};
use smol_str::SmolStr;

use super::{Catalog, Scope, annotations, format::ProvisionRule};
use crate::{
    Id, Labels, Object,
    field::{Place, all_hold, items, text},
};

/// An object that another one's controller will make.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Provision {
    /// Its id. The namespace `*` is any namespace, and a name that ends in `-*` stands for any ordinal.
    pub id: Id,
    /// Its keys, if they are all known.
    pub keys: Option<Vec<SmolStr>>,
    /// The field that names it.
    pub field: String,
}

impl Provision {
    /// The [ids](Self::id) that a provision of `id` may have.
    pub fn patterns(id: &Id) -> impl Iterator<Item = Id> + use<> {
        let numbered = id.name().rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok());
        let patterns = [
            Some(id.clone()),
            id.namespace()
                .filter(|namespace| *namespace != "*")
                .map(|_| Id::new(id.kind().clone(), Some("*"), id.name())),
            numbered.map(|(stem, _)| Id::new(id.kind().clone(), id.namespace(), &format!("{stem}-*"))),
        ];
        patterns.into_iter().flatten()
    }
}

/// The Pods that an object will make.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodTemplate {
    /// The template, such as `spec.template`; none if the controller makes Pods without one.
    pub field: Option<String>,
    /// The labels that the Pods will have.
    pub labels: Labels,
    /// The ports of all containers, as written.
    ports: Vec<Value>,
}

impl PodTemplate {
    /// A Pod with this template's labels and ports.
    pub(super) fn pod(&self, namespace: Option<&str>, name: &str) -> Value {
        let labels: Map<_, _> =
            self.labels.iter().map(|(key, value)| (key.to_owned(), value.into())).collect();
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name, "labels": labels},
               "spec": {"containers": [{"ports": self.ports}]}})
    }
}

impl Catalog {
    /// The objects that `object` will make, by its kind's rules and its `prereq/provides` annotation.
    pub fn provisions(&self, object: &Object) -> Vec<Provision> {
        let declared = |id| Provision { id, keys: None, field: annotations::field(annotations::PROVIDES) };
        let mut all: Vec<_> =
            annotations::provides(self, object).into_iter().flatten().map(declared).collect();
        if let Some(kind) = self
            .kind(object.id().kind())
            .filter(|kind| !kind.rule.provides.is_empty() && kind.may_apply(object))
        {
            let tree = kind.shapes().provides.read(object.json());
            for rule in &kind.rule.provides {
                Place::root(&tree)
                    .each(&rule.path, &mut |place| all.extend(self.provision(rule, object.id(), place)));
            }
        }
        all
    }

    fn provision(&self, rule: &ProvisionRule, provider: &Id, place: &Place<'_, '_>) -> Option<Provision> {
        let kind = rule.kind.kind().filter(|_| all_hold(&rule.when, place))?;
        let built = rule.name.iter().find_map(|template| template.fill(place));
        let name = if rule.name.is_empty() { place.value.as_str() } else { built.as_deref() };
        let stated = rule.namespace.as_ref().and_then(|template| template.fill(place));
        let namespace = stated.as_deref().or(provider.namespace()).unwrap_or("*");
        let namespace = Some(namespace).filter(|_| self.scope(kind) != Some(Scope::Cluster));

        let mut keys: Vec<SmolStr> = rule.keys.iter().map(|key| key.0.clone()).collect();
        if let Some(path) = &rule.keys_from {
            place.each(path, &mut |found| keys.extend(found.value.as_str().map(SmolStr::new)));
        }
        if let Some(path) = &rule.keys_of {
            place.each(path, &mut |found| {
                keys.extend(found.value.as_object().into_iter().flat_map(Map::keys).map(SmolStr::new));
            });
        }
        let is_open = keys.is_empty() || rule.any_keys_if.iter().any(|test| test.holds(place));
        let id = Id::new(kind.clone(), namespace, name.filter(|name| !name.is_empty())?);
        Some(Provision { id, keys: (!is_open).then_some(keys), field: place.field() })
    }

    /// The Pods that `object` will make. A Pod itself makes none.
    pub fn pod_templates(&self, object: &Object) -> Vec<PodTemplate> {
        let makes_pods = |kind: &&super::Kind| kind.makes_pods();
        let Some(kind) = self
            .kind(object.id().kind())
            .filter(makes_pods)
            .or_else(|| self.describing(object).filter(makes_pods))
        else {
            return Vec::new();
        };
        let tree = kind.shapes().pods.read(object.json());
        let root = Place::root(&tree);
        let template = |field: Option<String>, template: &Value| {
            let written = kind.rule.pod_labels_from.iter().filter_map(|path| root.first(path));
            let written =
                written.chain([&template["metadata"]["labels"]]).filter_map(Value::as_object).flatten();
            let added =
                kind.rule.pod_labels.iter().filter_map(|(key, value)| Some((key, value.fill(&root)?.into())));
            let labels = written.filter_map(|(key, value)| Some((key, text(value)?))).chain(added);
            let containers =
                ["containers", "initContainers"].into_iter().flat_map(|key| items(&template["spec"][key]));
            PodTemplate {
                field,
                labels: labels.collect::<std::collections::BTreeMap<_, _>>().into_iter().collect(),
                ports: containers.flat_map(|container| items(&container["ports"])).cloned().collect(),
            }
        };
        let mut templates = Vec::new();
        for path in kind.rule.pod_templates.iter() {
            root.each(path, &mut |place| {
                if place.value["spec"]["containers"].is_array() {
                    templates.push(template(Some(place.field()), place.value));
                }
            });
        }
        if templates.is_empty() && !kind.rule.pod_labels.is_empty() {
            templates.push(template(None, &Value::Null));
        }
        templates
    }
}
