//! The reconciler of the README: `cargo run -p prereq --example database -- plan PATH`.

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Secret};
use kube::{CustomResource, CustomResourceExt, ResourceExt};
use prereq::{Cx, Operator, READY, Result};
use serde_json::{from_value, json};

#[derive(CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Database", namespaced, status = "prereq::Status")]
struct DatabaseSpec {
    tls: String,
    login: String,
}

fn reconcile(cx: &Cx, db: &Database) -> Result {
    let tls = cx.secret(&db.spec.tls).has_keys(["tls.crt", "tls.key"]);
    let login = cx.secret(&db.spec.login).has_keys(["POSTGRES_PASSWORD"]);
    cx.require(READY, (tls, login))?; // If both are missing, the status names both.

    let labels = json!({"database": db.name_any()});
    let server = cx.apply::<Deployment>(from_value(json!({
        "metadata": {"name": db.name_any()},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {
            "containers": [{"name": "db", "image": "postgres", "envFrom": [{"secretRef": {"name": db.spec.login}}]}],
        }}},
    }))?);
    cx.report(READY, server.ready()); // The Deployment's own cause, carried up.
    Ok(())
}

/// The whole operator.
pub fn operator() -> Operator {
    Operator::new("database").reads::<Secret>().owns::<Deployment>().reconcile(reconcile)
}

fn main() -> std::process::ExitCode {
    prereq::cli::main(|()| operator(), || vec![Database::crd()])
}
