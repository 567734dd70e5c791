//! An app operator, after Giant Swarm: an App becomes a Chart and its merged Helm values.
//!
//! An App's configuration often arrives after it. So one set of rules gives three answers: an invalid App is
//! denied, a waiting one is admitted with warnings and held, and a ready one is written.

pub mod api;
mod status;
mod validity;
mod values;

use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{CustomResourceExt, ResourceExt, core::ObjectMeta};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use prereq::{Cause, Code, Cx, Id, Kind, Needs, Operator, Output, READY, Read, Reconciler, Result};

use crate::api::{App, Catalog, CatalogSpec, Chart, ChartConfig, ChartSpec, Revision, SourceKind};

const NAME: &str = "app-gate";
const CONFIG_VERSION: &str = "config.giantswarm.io/version";
const DEPENDS_ON: &str = "app-operator.giantswarm.io/depends-on";
/// What is escaped in a chart's file name, so that an App cannot point outside its repository.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'+');

/// The operator, which writes its outputs in `chart_namespace`.
pub fn operator(chart_namespace: &str) -> Operator {
    let chart_namespace = chart_namespace.to_owned();
    let apps = Reconciler::new(move |cx, app| reconcile(cx, app, &chart_namespace))
        .validate(validity::faults)
        .status(status::of)
        .patches_resource();
    Operator::new(NAME)
        .reads::<Catalog>()
        .owns::<Chart>()
        .owns::<ConfigMap>()
        .owns::<Secret>()
        .reconciler(apps)
}

/// The CRDs of its kinds.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![App::crd(), Catalog::crd(), Chart::crd()]
}

fn reconcile(cx: &Cx, app: &App, chart_namespace: &str) -> Result {
    let (name, spec) = (app.name_any(), &app.spec);
    let (plain_name, secret_name) = (format!("{name}-chart-values"), format!("{name}-chart-secrets"));
    let catalog = catalog(cx, app);
    let merged = |kind, name: &str| values::merged(cx, spec, catalog.clone(), kind, chart_namespace, name);
    let values = (merged(SourceKind::ConfigMap, &plain_name), merged(SourceKind::Secret, &secret_name));
    let is_ours = cx.object::<Chart>(&name).in_namespace(chart_namespace).available();
    // One gate for all three outputs: a release must never be reconfigured with a layer missing.
    let needs = (catalog.and_then(repository), values, is_ours, own_fields(app), dependencies(cx, app));
    let (repository, (plain, secret), ..) = cx.require(READY, needs)?;

    let metadata = |name: &str| metadata(app, chart_namespace, name);
    let config_map = plain.map(|text| {
        let data = Some([("values".to_owned(), text)].into());
        revision(&cx.apply(ConfigMap { metadata: metadata(&plain_name), data, ..ConfigMap::default() }))
    });
    let secret = secret.map(|text| {
        let data = Some([("values".to_owned(), ByteString(text.into()))].into());
        revision(&cx.apply(Secret { metadata: metadata(&secret_name), data, ..Secret::default() }))
    });
    let (config_map, secret) = cx.require(READY, (config_map, secret))?;

    let file = format!("{}-{}.tgz", spec.name, spec.version);
    let spec = ChartSpec {
        name: name.clone(),
        namespace: spec.namespace.clone(),
        version: spec.version.clone(),
        tarball_url: format!("{repository}/{}", utf8_percent_encode(&file, ESCAPED)),
        config: (config_map.is_some() || secret.is_some()).then_some(ChartConfig { config_map, secret }),
    };
    status::copy(cx, &cx.apply(Chart { metadata: metadata(&name), spec, status: None }));
    Ok(())
}

/// What the App itself must say: this cluster, and all of `spec.config` if a controller is to fill that in.
fn own_fields(app: &App) -> Vec<Read<()>> {
    let mut lacking = Vec::new();
    if !app.spec.kube_config.in_cluster {
        lacking.push(Cause::new(Code::Invalid, "remote clusters are not supported").at(status::IN_CLUSTER));
    }
    for (kind, field) in values::HALVES.into_iter().filter(|_| app.annotations().contains_key(CONFIG_VERSION))
    {
        if app.spec.config.as_ref().and_then(|config| config.get(kind)).is_none() {
            lacking.push(Cause::new(Code::NotFound, format!("spec.config.{field} is not set yet")));
        }
    }
    lacking.into_iter().map(Read::held).collect()
}

fn catalog(cx: &Cx, app: &App) -> Read<(Id, CatalogSpec)> {
    let name = &app.spec.catalog;
    let look_in = |namespace: &str| {
        let catalog = cx.object::<Catalog>(name).in_namespace(namespace);
        (catalog.id(), catalog.project(|catalog| catalog.spec)).read()
    };
    match app.spec.catalog_namespace.as_deref() {
        None | Some("") => Read::first(["default", "giantswarm"].into_iter().map(look_in)).explain(|_| {
            Cause::new(Code::NotFound, format!("Catalog {name} not found in default or giantswarm"))
        }),
        Some(namespace) => look_in(namespace),
    }
}

fn repository((id, catalog): (Id, CatalogSpec)) -> Read<String> {
    let url = catalog.repositories.first().map(|first| first.url.trim_end_matches('/').to_owned());
    url.ok_or_else(|| Cause::about(Code::Unsatisfied, &id, "has no repository")).into()
}

/// Each App in `depends-on` is deployed at the version that it asks for, which is prereq's rule for a ready App.
fn dependencies(cx: &Cx, app: &App) -> Vec<Read<()>> {
    let names = app.annotations().get(DEPENDS_ON).into_iter().flat_map(|list| list.split(',')).map(str::trim);
    let deployed = |name: &str| {
        let other = cx.object::<App>(name);
        (other.id(), other.exists()).read().and_then(|(id, ())| {
            other.ready().explain(|_| Cause::about(Code::NotReady, &id, "is not deployed"))
        })
    };
    names.filter(|name| !name.is_empty() && *name != cx.id().name()).map(deployed).collect()
}

fn metadata(app: &App, namespace: &str, name: &str) -> ObjectMeta {
    let annotations = [("app-name", app.name_any()), ("app-namespace", app.namespace().unwrap_or_default())];
    ObjectMeta {
        name: Some(name.to_owned()),
        namespace: Some(namespace.to_owned()),
        labels: Some([("giantswarm.io/managed-by".to_owned(), NAME.to_owned())].into()),
        annotations: Some(
            annotations.map(|(key, to)| (format!("chart-operator.giantswarm.io/{key}"), to)).into(),
        ),
        ..ObjectMeta::default()
    }
}

fn revision<K: Kind>(output: &Output<K>) -> Read<Revision> {
    (output.id(), output.resource_version()).read().map(|(id, resource_version)| Revision {
        name: id.name().to_owned(),
        namespace: id.namespace().unwrap_or_default().to_owned(),
        resource_version,
    })
}
