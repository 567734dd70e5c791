//! A cluster-manifest operator, after Verrazzano: a bundle made of two Secrets and a part from Rancher.
//!
//! Each step goes as far as its own inputs allow. A lost Secret withdraws the bundle, since it holds copies of
//! credentials. A Rancher that is down takes nothing away: being unable to ask is not being told no.

pub mod api;
pub mod rancher;

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    ByteString, api::core::v1::Secret,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{CustomResourceExt, ResourceExt};
use prereq::{
    Cause, Code, Condition, Cx, Needs, Operator, READY, Read, Reconciler, Result, SecretValue, Task, named,
};
use serde_json::{Value, json};

use crate::{api::Vmc, rancher::Client};

const CA_RETRIEVED: Condition = Condition::new("ManagedCARetrieved").informational();
const REGISTRATION: &str = "rancherRegistration";
/// The key of the bundle's Secret in which the Rancher part outlasts an outage and a restart.
const RANCHER_PART: &str = "rancher-yaml";

/// The operator. With no `rancher`, the steps that need it are off.
pub fn operator(rancher: Option<Rancher>) -> Operator {
    let mut operator = Operator::new("cluster-manifest").owns::<Secret>();
    if let Some(rancher) = &rancher {
        operator = operator.reads_in::<Secret>(&rancher.namespace);
    }
    let reconciler = Reconciler::new(move |cx, vmc| reconcile(cx, vmc, rancher.as_ref()));
    operator.reconciler(reconciler.conditions([CA_RETRIEVED]).patches_resource().status(|report| {
        // The schema requires a state. Any other than the first is another controller's.
        let is_first = report.stored["state"].as_str().is_none_or(|state| state == "Pending");
        json!({"state": is_first.then_some("Pending"), "conditions": report.standard_conditions()})
    }))
}

/// The CRD of its kind.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![Vmc::crd()]
}

/// The admin's password, and the name or the ID of a cluster.
type Question = (SecretValue, String);

/// The steps that ask Rancher.
pub struct Rancher {
    namespace: String,
    import: Task<Question, String>,
    part: Task<Question, String>,
    is_active: Task<Question, bool>,
    ca: Task<Question, Option<Vec<u8>>>,
}

impl Rancher {
    /// `namespace` holds the Secret with the admin's password.
    pub fn new(client: Client, namespace: &str, refresh: Duration, timeout: Duration) -> Self {
        let client = Arc::new(client);
        let session = move |password| Arc::clone(&client).session(password);
        let [import, part, state, ca] = std::array::from_fn(|_| session.clone());
        Self {
            namespace: namespace.to_owned(),
            import: Task::new("Rancher import", move |(password, name)| import(password).import(name))
                .timeout(timeout),
            part: Task::new("Rancher manifest", move |(password, id)| part(password).manifest(id))
                .until(|_, yaml| must(has_content(yaml), "Rancher returned an empty manifest"))
                .refresh(refresh)
                .timeout(timeout),
            is_active: Task::new("Rancher cluster state", move |(password, id)| {
                state(password).check_active(id)
            })
            .until(|(_, id), is_active| must(*is_active, format!("cluster {id} is not active yet")))
            .refresh(refresh)
            .timeout(timeout),
            ca: Task::new("Rancher CA", move |(password, id)| ca(password).ca(id))
                .refresh(refresh)
                .timeout(timeout),
        }
    }
}

fn must(is_so: bool, otherwise: impl Into<String>) -> Result<(), String> {
    if is_so { Ok(()) } else { Err(otherwise.into()) }
}

fn has_content(yaml: &str) -> bool {
    yaml.lines().map(str::trim).any(|line| !matches!(line, "" | "---" | "...") && !line.starts_with('#'))
}

/// A cluster that Rancher has, and all that it takes to ask about it.
type Registered<'a> = Read<(&'a Rancher, Question)>;

fn reconcile(cx: &Cx, vmc: &Vmc, rancher: Option<&Rancher>) -> Result {
    let cluster = if let Some(rancher) = rancher {
        register(cx, vmc, rancher)
    } else {
        cx.keep_status(REGISTRATION);
        Read::held(Cause::new(Code::NotFound, "no Rancher URL is set"))
    };
    cx.scope("ca", || ca(cx, vmc, cluster.clone()));
    manifest(cx, vmc, cluster)
}

fn register<'a>(cx: &Cx, vmc: &Vmc, rancher: &'a Rancher) -> Registered<'a> {
    let is_mirror = vmc.labels().get("app.kubernetes.io/created-by").is_some_and(|by| by == "verrazzano");
    let stored = cx.object(&vmc.name_any()).project(|own: Vmc| own.status?.rancher_registration);
    stored.map(Option::unwrap_or_default).and_then(|stored| {
        let password =
            || cx.secret("rancher-admin-secret").in_namespace(&rancher.namespace).value("password");
        let id = match stored.cluster_id.filter(|id| !id.is_empty()) {
            Some(id) => Read::met(id),
            None if is_mirror => {
                let waiting = Read::unmet("waiting for status.rancherRegistration.clusterID");
                cx.report(READY, waiting.clone());
                cx.keep_status(REGISTRATION);
                return waiting;
            }
            None => password().and_then(|password| cx.task(&rancher.import, (password, vmc.name_any()))),
        };
        let question = id.clone().and_then(|id| password().map(|password| (password, id)));
        let part = question.clone().and_then(|question| cx.task(&rancher.part, question));
        let status = |(id, part): (Option<String>, Result<_, _>)| {
            registration(id.as_deref(), part.err(), &stored.status)
        };
        cx.set_status(REGISTRATION, (id.optional(), part.outcome()).read().map(status));
        question.map(|question| (rancher, question))
    })
}

fn registration(id: Option<&str>, failure: Option<Vec<Cause>>, stored_status: &str) -> Value {
    match failure {
        Some(causes) => json!({"clusterID": id, "status": "Failed", "message": causes[0].to_string()}),
        // It comes after `Completed`, and stays its writer's.
        None if stored_status == "Applied" => json!({"clusterID": id}),
        None => json!({"clusterID": id, "status": "Completed"}),
    }
}

fn manifest(cx: &Cx, vmc: &Vmc, cluster: Registered) -> Result {
    let prefix = format!("verrazzano-cluster-{}", vmc.name_any());
    let name = format!("{prefix}-manifest");
    let stored = cx.stored::<Secret>(&name);
    cx.set_spec("managedClusterManifestSecret", stored.exists().map(|()| &name));

    let latest = cluster.clone().and_then(|(rancher, question)| cx.task(&rancher.part, question));
    let part = cluster
        .and_then(|(rancher, question)| cx.last_good(&rancher.part, question))
        .or_stored(|| stored.value(RANCHER_PART).and_then(SecretValue::expose_text));
    let agent = copy(cx, &prefix, "agent", &["admin-kubeconfig", "managed-cluster-name"]);
    let registration = copy(cx, &prefix, "registration", &["managed-cluster-name"]);
    let (agent, registration) = cx.require_or_withdraw(READY, (agent, registration))?;
    let part = cx.optional(part)?;

    let mut documents = vec![serde_saphyr::to_string(&agent)?, serde_saphyr::to_string(&registration)?];
    documents.extend(part.clone());
    let mut data = vec![("yaml", documents.join("---\n"))];
    data.extend(part.clone().map(|part| (RANCHER_PART, part)));
    let written = cx.apply(secret(&name, data));

    // An outage leaves it ready. A missing ID or an empty answer does not.
    let not_refused = latest.tolerate(|code| code != Code::Unsatisfied);
    cx.require(READY, (written, not_refused))?;
    cx.note(READY, if part.is_some() { "Ready" } else { "Ready, without the Rancher part" });
    Ok(())
}

/// An input Secret as it is to be applied to the managed cluster.
fn copy(cx: &Cx, prefix: &str, role: &str, keys: &[&str]) -> Read<Secret> {
    let input = cx.secret(&format!("{prefix}-{role}"));
    input.has_keys(keys).and_then(|()| (input.secret_type(), input.values())).map(|(sort, values)| {
        let data = values.iter().map(|(key, value)| (key.as_str(), value.expose()));
        let mut copy = secret(&format!("verrazzano-cluster-{role}"), data);
        copy.metadata.namespace = Some("verrazzano-system".to_owned());
        Secret { type_: Some(sort), ..copy }
    })
}

fn ca(cx: &Cx, vmc: &Vmc, cluster: Registered) -> Result {
    let own_name = format!("ca-secret-{}", vmc.name_any());
    let is_stored = cx.require(CA_RETRIEVED, cx.stored::<Secret>(&own_name).exists().optional())?.is_some();
    // The user may well choose the name that the operator would.
    let is_ours = |name: &str| name == own_name && (is_stored || cx.has_set_spec("caSecret"));
    let given = vmc.spec.ca_secret.as_deref().filter(|name| !name.is_empty() && !is_ours(name));
    let name = given.unwrap_or(&own_name);
    if given.is_some() {
        cx.require(CA_RETRIEVED, cx.secret(name).has_keys(["cacrt"]))?;
    } else {
        cx.set_spec("caSecret", Read::met(is_stored.then_some(name)));
        let answer = cluster.and_then(|(rancher, question)| {
            cx.task(&rancher.is_active, question.clone()).and_then(|_| cx.task(&rancher.ca, question))
        });
        let answer = cx.require(CA_RETRIEVED, answer)?;
        let found = answer.map_or_else(|| Read::unmet("cluster has no private CA"), Read::met);
        let ca = cx.require_or_withdraw(CA_RETRIEVED, found)?;
        cx.require(CA_RETRIEVED, cx.apply(secret(name, [("cacrt", ca)])))?;
    }
    cx.note(CA_RETRIEVED, format!("CA is in Secret {name}"));
    Ok(())
}

fn secret<'a>(name: &str, data: impl IntoIterator<Item = (&'a str, impl Into<Vec<u8>>)>) -> Secret {
    let data = data.into_iter().map(|(key, value)| (key.to_owned(), ByteString(value.into())));
    Secret {
        metadata: named(name),
        type_: Some("Opaque".to_owned()),
        data: Some(data.collect()),
        ..Secret::default()
    }
}
