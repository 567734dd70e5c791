//! What is wrong with a set of objects, and how badly: the judgement that `check`, `apply` and the webhook share.
//!
//! ```
//! use prereq_core::{Catalog, Files, check::{Checker, Severity}, manifest::{self, Source}};
//!
//! let yaml = "
//! {apiVersion: v1, kind: Secret, metadata: {name: db-creds}}
//! ---
//! {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {volumes: [{secret: {secretName: db-cerds}}]}}";
//! let catalog = Catalog::builtin();
//! let manifests = manifest::load(&Source::from_text("all.yaml", yaml)?).into_manifests()?;
//! let files = Files::new(manifests, "default", |kind| catalog.scope(kind));
//! let finding = &Checker::new(catalog, &files).check_files(&files).findings[0];
//! assert_eq!(finding.severity, Severity::Error);
//! assert_eq!(finding.message, "Secret default/db-cerds does not exist");
//! assert_eq!(finding.help.as_deref(), Some("did you mean `db-creds`?"));
//! # Ok::<(), manifest::Error>(())
//! ```

mod cycle;
mod finding;
mod judge;
mod subject;
pub(crate) mod supply;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use foldhash::{HashMap, HashSet};

pub use self::{
    finding::{Finding, Report, Severity},
    subject::{IGNORE, ignored, is_copy, needs_nothing},
};
use self::{judge::Judge, subject::Subject};
use crate::{Catalog, Code, Files, GroupKind, Id, Object, Query, Scope, View, catalog::Forecast};

/// Input that could not be looked into, and may hold what seems to be missing.
#[derive(Clone, Debug)]
pub struct Gap {
    /// The namespace of its objects, if that is known.
    pub namespace: Option<String>,
    /// Where it is, such as `apps/kustomization.yaml:4:3`.
    pub place: String,
}

type Surroundings<'a> = dyn Fn() -> Vec<Arc<Object>> + Sync + 'a;

/// Checks objects against a view.
pub struct Checker<'a, V: ?Sized> {
    catalog: &'a Catalog,
    view: &'a V,
    cluster: Option<&'a (dyn View + Sync)>,
    surroundings: Option<&'a Surroundings<'a>>,
    is_external: &'a (dyn Fn(&Id) -> bool + Sync),
    gaps: Vec<Gap>,
}

impl<'a, V: View + Sync + ?Sized> Checker<'a, V> {
    /// Judges needs against `view`, by the rules of `catalog`, which should have learnt the input's CRDs.
    pub fn new(catalog: &'a Catalog, view: &'a V) -> Self {
        Self { catalog, view, cluster: None, surroundings: None, is_external: &|_| false, gaps: Vec::new() }
    }

    /// Says that the view is `cluster`, or lies over it. What other installs bring must then be there, and the
    /// cluster's own objects can promise what is missing.
    #[must_use]
    pub fn on_cluster(self, cluster: &'a (dyn View + Sync)) -> Self {
        Self { cluster: Some(cluster), ..self }
    }

    /// Gives the rest of the input, which is in the view and is not checked, but can provide and supply what the
    /// others need. It is asked for only if something is missing.
    #[must_use]
    pub fn among(self, surroundings: &'a Surroundings<'a>) -> Self {
        Self { surroundings: Some(surroundings), ..self }
    }

    /// Says which objects someone else supplies. A selector is asked about as the name `*`.
    #[must_use]
    pub fn with_externals(self, is_external: &'a (dyn Fn(&Id) -> bool + Sync)) -> Self {
        Self { is_external, ..self }
    }

    /// Says what could not be looked into.
    #[must_use]
    pub fn with_gaps(self, gaps: Vec<Gap>) -> Self {
        Self { gaps, ..self }
    }

    /// Checks the [definitions](Files::definitions) of `files`, replaced ones too, since any may be applied last, and
    /// reports the objects that have several.
    pub fn check_files(&self, files: &Files) -> Report {
        let objects: Vec<&Object> = files.definitions().iter().map(|manifest| &**manifest.object()).collect();
        let mut report = self.check(&objects);
        let mut duplicates: HashMap<&Id, _> = files.duplicates().iter().map(|one| (&one.id, one)).collect();
        for (position, object) in objects.iter().enumerate().rev() {
            if let Some(duplicate) = duplicates.remove(object.id()) {
                report.absorb(Subject { position, object }.report(vec![Finding::duplicate(duplicate)]));
            }
        }
        report.findings.sort_by_key(|finding| finding.position);
        report
    }

    /// Checks `objects`, which should be in the view. Findings are in their order, and cycles come last.
    pub fn check(&self, objects: &[&Object]) -> Report {
        let subjects = subject::worth_checking(self.catalog, objects);
        let mut forecast = Forecast::new(self.catalog, self.view, objects.iter().copied());
        let report = Judge::new(self, &forecast, objects).all(&subjects);
        // Other providers are looked for only when something is missing, so a sound input costs no such reads.
        if !report.findings.iter().any(could_be_provided) {
            return report;
        }
        let surroundings = self.surroundings.map(|all| all()).unwrap_or_default();
        let input: Vec<&Object> =
            objects.iter().copied().chain(surroundings.iter().map(AsRef::as_ref)).collect();
        let stored = if self.cluster.is_some() { self.stored_providers(&report, &input) } else { Vec::new() };
        if surroundings.is_empty() && stored.is_empty() {
            return report;
        }
        for provider in surroundings.iter().chain(&stored) {
            forecast.add(provider);
        }
        Judge::new(self, &forecast, &input).all(&subjects)
    }

    /// The objects outside `input` that may make what `report` misses.
    fn stored_providers(&self, report: &Report, input: &[&Object]) -> Vec<Arc<Object>> {
        let mut known: HashSet<Id> = input.iter().map(|object| object.id().clone()).collect();
        let mut providers = match self.view.indexes() {
            Some(index) => {
                let references = input.iter().flat_map(|object| self.catalog.references(object));
                references.flat_map(|reference| index.providers(&reference.need.target)).collect()
            }
            None => self.listed_providers(report),
        };
        providers.retain(|object| known.insert(object.id().clone()));
        providers
    }

    /// The objects whose kinds make what `report` misses, in the namespaces where it does.
    fn listed_providers(&self, report: &Report) -> Vec<Arc<Object>> {
        let mut missing: BTreeMap<GroupKind, BTreeSet<Option<&str>>> = BTreeMap::new();
        for finding in report.findings.iter().filter(|finding| could_be_provided(finding)) {
            let kind = finding.target.as_ref().map_or(GroupKind::POD, |id| id.kind().clone());
            missing
                .entry(kind)
                .or_default()
                .insert(finding.target.as_ref().unwrap_or(&finding.object).namespace());
        }
        let mut areas = BTreeSet::new();
        for (kind, namespaces) in missing {
            for provider in self.catalog.providers_of(&kind) {
                let is_namespaced = self.catalog.scope(&provider) != Some(Scope::Cluster);
                areas.extend(namespaces.iter().map(|own| (provider.clone(), own.filter(|_| is_namespaced))));
            }
        }
        let listed = areas
            .into_iter()
            .filter_map(|(kind, namespace)| self.view.select(&Query::new(kind, namespace)).ok());
        listed.flatten().collect()
    }
}

fn could_be_provided(finding: &Finding) -> bool {
    matches!(finding.code, Code::NotFound | Code::MissingKey | Code::NoMatch)
        && (finding.severity != Severity::Note || finding.field != "metadata.namespace")
}
