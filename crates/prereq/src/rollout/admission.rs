//! Webhooks and aggregated APIs: once registered, they stand in the way of requests until their Pods run.
//!
//! So the registration follows all that its Pods need, and whatever else it handles follows the registration.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use prereq_core::{
    Catalog, Files, GroupKind, Id, Labels, Object, Selector, Target, catalog::Reference, manifest::Manifest,
};
use serde_json::Value;

use super::{JOB, bundle::Bundle, item::Bond, order::Bonds};

const ADMISSION: &str = "admissionregistration.k8s.io";
const API_SERVICE: GroupKind = GroupKind::of("apiregistration.k8s.io", "APIService");
const NAMESPACE: GroupKind = GroupKind::of("", "Namespace");
const SERVICE: GroupKind = GroupKind::of("", "Service");
const SERVICE_ACCOUNT: GroupKind = GroupKind::of("", "ServiceAccount");

fn is_configuration(id: &Id) -> bool {
    id.kind().group() == ADMISSION && id.kind().kind().ends_with("WebhookConfiguration")
}

/// The API group that `manifest` registers, if it is an APIService.
pub(super) fn aggregated_group(manifest: &Manifest) -> Option<String> {
    (*manifest.id().kind() == API_SERVICE).then(|| manifest.root().text("spec.group"))?.map(Into::into)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The requests that one webhook is called for. Its match conditions are taken to hold.
struct Reach {
    rules: Vec<Value>,
    namespaces: Selector,
    objects: Selector,
}

impl Reach {
    fn of(webhook: &Value) -> Self {
        let selector = |field: &str| Selector::from_label_selector(&webhook[field]).unwrap_or_default();
        Self {
            rules: list(&webhook["rules"]).to_vec(),
            namespaces: selector("namespaceSelector"),
            objects: selector("objectSelector"),
        }
    }

    fn covers_kind(&self, kind: &GroupKind, plural: &str) -> bool {
        let has = |rule: &Value, field: &str, words: &[&str]| {
            list(&rule[field])
                .iter()
                .filter_map(Value::as_str)
                .any(|word| word == "*" || words.contains(&word))
        };
        self.rules.iter().any(|rule| {
            has(rule, "operations", &["CREATE", "UPDATE"])
                && has(rule, "apiGroups", &[kind.group()])
                && has(rule, "resources", &[plural, "*/*"])
        })
    }

    fn covers(&self, files: &Files, namespace: Option<&str>, labels: &Labels) -> bool {
        let is_chosen = |name: &str| {
            let written = files.manifest(&Id::new(NAMESPACE, None, name));
            let written = written.into_iter().flat_map(|namespace| namespace.object().labels().iter());
            self.namespaces.matches(&written.chain([("kubernetes.io/metadata.name", name)]).collect())
        };
        self.objects.matches(labels) && (self.namespaces.is_empty() || namespace.is_none_or(is_chosen))
    }
}

/// The Services among `references`, each with the manifests that make the Pods behind it.
fn backends<'f>(
    catalog: &Catalog,
    files: &'f Files,
    references: impl IntoIterator<Item = &'f Reference>,
) -> Vec<(&'f Manifest, Vec<(&'f Manifest, Labels)>)> {
    let targets = references.into_iter().flat_map(|reference| reference.need.target.ids());
    let mut services: Vec<&Id> = targets.filter(|id| *id.kind() == SERVICE).collect();
    services.dedup();
    let with_workloads = |service: &'f Manifest| {
        let mut workloads = Vec::new();
        for reference in catalog.references(service.object()) {
            let Target::Set(query) = reference.need.target else { continue };
            for other in files.manifests().filter(|other| other.id().namespace() == service.id().namespace())
            {
                let own = (*other.id().kind() == GroupKind::POD).then(|| other.object().labels().clone());
                let made = catalog.pod_templates(other.object()).into_iter().map(|template| template.labels);
                let selected = made.chain(own).filter(|labels| query.selector.matches(labels));
                workloads.extend(selected.map(|labels| (other, labels)));
            }
        }
        (service, workloads)
    };
    services.into_iter().filter_map(|id| files.manifest(id)).map(with_workloads).collect()
}

/// Adds the bonds of webhook configurations and APIServices to those of the references.
pub(super) fn add_bonds(bundle: &Bundle<'_>, bonds: &mut Bonds) {
    let is_registration = |id: &Id| is_configuration(id) || *id.kind() == API_SERVICE;
    let registrations: Vec<usize> =
        (0..bonds.len()).filter(|&own| is_registration(bundle.manifests[own].id())).collect();
    let mut added = Vec::new();
    let mut exempt: HashSet<usize> = registrations.iter().copied().collect();
    for &own in &registrations {
        let mut serving = Vec::new();
        for (service, workloads) in backends(bundle.catalog, bundle.files, &bundle.references[own]) {
            let all = workloads.iter().map(|(workload, _)| *workload).chain([service]);
            serving.extend(all.map(|manifest| bundle.positions[manifest.id()]));
        }
        let support = support(bundle, bonds, serving.iter().copied().chain([own]).collect());
        added.extend(serving.iter().map(|&other| (own, other, Bond::Admission)));
        added.extend(support.iter().map(|&other| (own, other, Bond::Soft)));
        exempt.extend(support);
    }
    for &own in &registrations {
        let handled =
            handled(bundle, bundle.manifests[own]).into_iter().filter(|other| !exempt.contains(other));
        added.extend(handled.map(|other| (other, own, Bond::Admission)));
    }
    for (own, other, bond) in added {
        bonds[own].push((other, bond));
    }
}

/// `serving` and all that it may need in order to run: what it refers to, the bindings of its accounts, the Jobs beside
/// it, which make certificates, and the CRDs.
fn support(bundle: &Bundle<'_>, bonds: &Bonds, serving: Vec<usize>) -> HashSet<usize> {
    let id = |position: usize| bundle.manifests[position].id();
    let namespaces: HashSet<_> = serving.iter().filter_map(|&own| id(own).namespace()).collect();
    let is_helper = |id: &Id| {
        *id.kind() == GroupKind::CRD
            || (*id.kind() == JOB && id.namespace().is_some_and(|own| namespaces.contains(own)))
    };
    let mut bindings: HashMap<usize, Vec<usize>> = HashMap::default();
    for binding in (0..bonds.len()).filter(|&own| id(own).kind().kind().ends_with("RoleBinding")) {
        for &(account, _) in bonds[binding].iter().filter(|(other, _)| *id(*other).kind() == SERVICE_ACCOUNT)
        {
            bindings.entry(account).or_default().push(binding);
        }
    }
    let mut pending = serving;
    pending.extend((0..bonds.len()).filter(|&own| is_helper(id(own))));
    let mut support = HashSet::default();
    while let Some(own) = pending.pop() {
        if support.insert(own) {
            pending.extend(
                bonds[own].iter().map(|(other, _)| *other).chain(bindings.remove(&own).into_iter().flatten()),
            );
        }
    }
    support
}

/// The positions of the manifests whose writes go through `registration`.
fn handled(bundle: &Bundle<'_>, registration: &Manifest) -> Vec<usize> {
    let group = aggregated_group(registration);
    let webhooks: Vec<Reach> = list(&registration.value()["webhooks"]).iter().map(Reach::of).collect();
    let mut handled = Vec::new();
    for (kind, objects) in bundle.files.kinds() {
        let api = bundle.api(kind);
        let covering: Vec<_> = webhooks
            .iter()
            .filter(|reach| api.as_ref().is_some_and(|api| reach.covers_kind(kind, &api.plural)))
            .collect();
        let is_handled = |object: &&Arc<Object>| {
            group.as_deref() == Some(kind.group())
                || covering
                    .iter()
                    .any(|reach| reach.covers(bundle.files, object.id().namespace(), object.labels()))
        };
        handled.extend(objects.iter().filter(is_handled).map(|object| bundle.positions[object.id()]));
    }
    handled
}

/// The field of each webhook of `manifest` that fails closed and is called for its own Pods, with words for that.
pub(super) fn lockouts(catalog: &Catalog, files: &Files, manifest: &Manifest) -> Vec<(String, String)> {
    if !is_configuration(manifest.id()) {
        return Vec::new();
    }
    let references = catalog.references(manifest.object());
    let lockout = |(index, webhook): (usize, &Value)| {
        let (reach, field) = (Reach::of(webhook), format!("webhooks[{index}]"));
        if webhook["failurePolicy"] == "Ignore" || !reach.covers_kind(&GroupKind::POD, "pods") {
            return None;
        }
        let own =
            references.iter().filter(|it| it.need.field.as_ref().is_some_and(|at| at.starts_with(&field)));
        let mut workloads = backends(catalog, files, own).into_iter().flat_map(|(_, workloads)| workloads);
        let (workload, _) =
            workloads.find(|(own, labels)| reach.covers(files, own.id().namespace(), labels))?;
        let name = webhook["name"].as_str().unwrap_or_default();
        let message = format!(
            "webhook {name} refuses the Pods of {}, which serve it, whenever none is running",
            workload.id()
        );
        Some((format!("{field}.name"), message))
    };
    list(&manifest.value()["webhooks"]).iter().enumerate().filter_map(lockout).collect()
}
