//! From a set of manifests to the items of a rollout.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use prereq_core::{
    Catalog, Cause, Check, Code, Files, GroupKind, Id, Object, Strength, Target, View,
    catalog::{Forecast, Reference},
    check::{Finding, Severity},
    manifest::Manifest,
};

use super::{
    Rollout, State, admission,
    item::{Bond, Dependency, Item, Phase},
    mirror::{Mirror, Read},
    order::{self, Bonds},
};
use crate::{Snapshot, kind::Api, live::is_segment};

/// How to apply.
#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Options {
    /// The name under which fields are owned. By default it is kubectl's.
    pub field_manager: String,
    /// Whether to take fields from other managers.
    pub force_conflicts: bool,
    /// Whether to wait for readiness once everything is written.
    pub wait: bool,
    /// Whether to go on waiting for the others after a failure.
    pub keep_going: bool,
    /// Whether only to tell what would be written. Whatever would be is taken to become ready.
    pub dry_run: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            field_manager: "kubectl".into(),
            force_conflicts: false,
            wait: true,
            keep_going: false,
            dry_run: false,
        }
    }
}

/// Manifests and how they refer to each other, by their positions in the input.
pub(super) struct Bundle<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) files: &'a Files,
    served: &'a [Api],
    pub(super) manifests: Vec<&'a Manifest>,
    pub(super) positions: HashMap<&'a Id, usize>,
    pub(super) references: Vec<Vec<Reference>>,
    pub(super) forecast: Forecast<'a, Files>,
}

impl<'a> Bundle<'a> {
    fn new(catalog: &'a Catalog, files: &'a Files, served: &'a [Api]) -> Self {
        let manifests: Vec<&Manifest> = files.manifests().collect();
        Self {
            catalog,
            files,
            served,
            positions: manifests.iter().enumerate().map(|(position, own)| (own.id(), position)).collect(),
            references: manifests.iter().map(|own| catalog.references(own.object())).collect(),
            forecast: Forecast::new(catalog, files, files.objects().map(Arc::as_ref)),
            manifests,
        }
    }

    /// How `kind` is served, or will be.
    pub(super) fn api(&self, kind: &GroupKind) -> Option<Api> {
        self.served
            .iter()
            .find(|api| api.kind == *kind)
            .cloned()
            .or_else(|| defined_api(self.catalog, self.files, kind))
    }

    /// The manifest that will make `target`, or else that is it.
    pub(super) fn supplier(&self, target: &Target) -> Option<usize> {
        self.suppliers(target).next()
    }

    fn suppliers<'s>(&'s self, target: &'s Target) -> impl Iterator<Item = usize> + 's {
        let makers = target.ids().iter().flat_map(|id| self.forecast.providers(id)).map(|(maker, _)| maker);
        makers.chain(target.ids()).filter_map(|id| self.positions.get(id).copied())
    }

    fn bonds(&self) -> Bonds {
        let of = |references: &Vec<Reference>| {
            let mut bonds = Vec::new();
            for Reference { need, .. } in references {
                let bond = |other: usize| match need.strength {
                    Strength::Before if !need.target.ids().contains(self.manifests[other].id()) => Bond::Soft,
                    Strength::Before if need.check == Check::Ready => Bond::Ready,
                    Strength::Before => Bond::Exists,
                    _ => Bond::Soft,
                };
                bonds.extend(self.suppliers(&need.target).map(|other| (other, bond(other))));
            }
            bonds
        };
        let mut bonds: Bonds = self.references.iter().map(of).collect();
        admission::add_bonds(self, &mut bonds);
        for own in &mut bonds {
            own.sort_unstable();
            own.dedup_by_key(|(other, _)| *other);
        }
        bonds
    }
}

/// Amends the `findings` of a check with what matters only to a write: names that cannot be sent, versions that are
/// not served, kinds that an APIService brings, and webhooks that would refuse their own Pods.
pub fn inspect(files: &Files, cluster: &Snapshot, findings: &mut Vec<Finding>) {
    let aggregated: HashSet<String> = files.manifests().filter_map(admission::aggregated_group).collect();
    findings.retain(|finding| {
        let kind = finding.target.as_ref().unwrap_or(&finding.object).kind();
        finding.code != Code::KindNotInstalled || !aggregated.contains(kind.group())
    });
    let mut versions: HashMap<&GroupKind, Vec<String>> = HashMap::default();
    for (position, manifest) in files.definitions().iter().enumerate() {
        let id = manifest.id();
        let served = versions.entry(id.kind()).or_insert_with(|| served_versions(files, cluster, id.kind()));
        let mut add = |code, severity, field: &str, message, help| {
            findings.push(Finding { position, help, ..Finding::new(code, severity, id, field, message) });
        };
        if !id.namespace().into_iter().chain([id.name()]).all(is_segment) {
            add(
                Code::Invalid,
                Severity::Error,
                "metadata.name",
                format!("{id} has a name that no object can have"),
                None,
            );
        } else if !served.is_empty() && !served.iter().any(|one| one == version(manifest.object())) {
            let message = format!("{} is not served in version {}", id.kind(), version(manifest.object()));
            add(
                Code::Invalid,
                Severity::Error,
                "apiVersion",
                message,
                Some(format!("use {}", served.join(" or "))),
            );
        }
        for (field, message) in admission::lockouts(cluster.catalog(), files, manifest) {
            let help =
                "leave them out with namespaceSelector or objectSelector, or set failurePolicy: Ignore";
            add(Code::Cycle, Severity::Warning, &field, message, Some(help.into()));
        }
    }
}

pub(super) fn version(object: &Object) -> &str {
    object.api_version().rsplit('/').next().unwrap_or_default()
}

/// How `kind` will be served once its CRD among `files` is established. The version is the manifests' to say.
pub(super) fn defined_api(catalog: &Catalog, files: &Files, kind: &GroupKind) -> Option<Api> {
    let spec = files.manifest(catalog.definition(kind)?)?.root().get("spec")?;
    let (plural, namespaced) = (spec.text("names.plural")?.into(), spec.text("scope")? == "Namespaced");
    Some(Api { kind: kind.clone(), version: "".into(), plural, namespaced })
}

fn served_versions(files: &Files, cluster: &Snapshot, kind: &GroupKind) -> Vec<String> {
    let crd = cluster.catalog().definition(kind).and_then(|crd| files.manifest(crd));
    let Some(versions) = crd.and_then(|crd| crd.root().at("spec.versions")) else {
        return cluster.resource(kind).map(|resource| resource.versions.clone()).unwrap_or_default();
    };
    let served =
        versions.children().filter(|one| one.get("served").is_some_and(|flag| flag.json() == "true"));
    served.filter_map(|one| Some(one.text("name")?.into_owned())).collect()
}

impl<'a> Rollout<'a> {
    /// Prepares to apply `files` to `cluster`, whose catalog has learnt their CRDs. An object with an error among the
    /// `findings` of the check is held until that is resolved. `is_external` tells what someone else will supply.
    pub fn apply(
        files: &'a Files,
        cluster: &Snapshot,
        findings: &[Finding],
        is_external: &dyn Fn(&Id) -> bool,
        options: Options,
    ) -> Self {
        let served: Vec<Api> = cluster.resources().map(|resource| resource.api.clone()).collect();
        Self::apply_over(files, cluster, &served, findings, is_external, options)
    }

    pub(super) fn apply_over(
        files: &'a Files,
        cluster: &dyn View,
        served: &[Api],
        findings: &[Finding],
        is_external: &dyn Fn(&Id) -> bool,
        options: Options,
    ) -> Self {
        let bundle = Bundle::new(cluster.catalog(), files, served);
        let mut errors: HashMap<&Id, Vec<&Finding>> = HashMap::default();
        for finding in findings.iter().filter(|finding| finding.severity == Severity::Error) {
            errors.entry(&finding.object).or_default().push(finding);
        }
        let bonds = bundle.bonds();
        let order = order::arrange(&bonds);
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, &position)| ranks[position] = rank);

        let spelt = |own: &&Manifest| (own.id().kind().clone(), version(own.object()).into());
        let versions = bundle.manifests.iter().rev().map(spelt).collect();
        let mut rollout = Self::new(
            Mirror::new(cluster.catalog().clone(), served.to_vec(), versions),
            Some(files),
            options,
        );
        for &position in &order {
            let manifest = bundle.manifests[position];
            let errors = errors.get(manifest.id()).map_or(&[][..], Vec::as_slice);
            let dependency = |reference: &Reference| {
                let (plain, target) = (Dependency::of(reference)?, &reference.need.target);
                let supplier = bundle.supplier(target).map(|other| ranks[other]);
                let is_at =
                    |field: &String| errors.iter().any(|error| is_passing(error) && error.field == *field);
                Some(Dependency {
                    supplier,
                    is_external: supplier.is_none() && target.ids().iter().any(is_external),
                    was_met: supplier.is_none() && reference.need.judge(cluster).is_empty(),
                    is_error: reference
                        .need
                        .field
                        .iter()
                        .chain(reference.details.iter().map(|it| &it.1))
                        .any(is_at),
                    ..plain
                })
            };
            let follows = bonds[position].iter().map(|&(other, bond)| (ranks[other], bond));
            rollout.add(Item {
                manifest: Some(manifest.clone()),
                dependencies: Some(bundle.references[position].iter().filter_map(dependency).collect()),
                follows: follows.filter(|(other, _)| *other < ranks[position]).collect(),
                ..Item::new(manifest.id().clone(), Phase::Preparing)
            });
            let finals = errors.iter().filter(|error| !is_passing(error));
            let causes: Vec<_> =
                finals.map(|error| Cause::new(error.code, &error.message).at(&error.field)).collect();
            if !causes.is_empty() {
                rollout.announce(ranks[position], Phase::Failed, State::Failed, causes);
            }
        }
        for (position, own) in bonds.iter().enumerate() {
            for &(other, _) in own.iter().filter(|(other, _)| *other != position) {
                rollout.items[ranks[other]].dependants.push(ranks[position]);
            }
        }
        rollout.spread_holds();
        rollout.read_ahead();
        rollout
    }

    /// Asks at once for all that will be compared, so that no list waits for a write.
    fn read_ahead(&mut self) {
        for index in 0..self.items.len() {
            let id = self.items[index].id.clone();
            if self.mirror.api(id.kind()).is_some() {
                for id in self.mirror.definition(id.kind()).into_iter().chain([id]) {
                    self.want(Read::Object(id), false);
                }
            }
        }
    }
}

/// Whether something that arrives can resolve the error.
fn is_passing(error: &Finding) -> bool {
    !matches!(error.code, Code::Cycle | Code::Invalid)
}
