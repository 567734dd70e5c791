//! An ordinary kube controller that gains one dependency. The lines that do so are marked.
//!
//! It logs each ConfigMap once the Secret that its key `secret` names holds a `password`.

use std::{convert::Infallible, sync::Arc};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt,
    runtime::{Controller, controller::Action, reflector::ObjectRef, watcher},
};
use prereq::{Cx, Read, SecretValue, Tracker};

/// What the reconciler needs. Added.
fn password(cx: &Cx, config: &ConfigMap) -> Read<SecretValue> {
    cx.secret(config.data.as_ref().and_then(|data| data.get("secret")).map_or("", String::as_str))
        .value("password")
}

struct Context {
    passwords: Tracker<ConfigMap, SecretValue>, // Added.
    log: Box<dyn Fn(String) + Send + Sync>,
}

async fn reconcile(config: Arc<ConfigMap>, context: Arc<Context>) -> Result<Action, Infallible> {
    // Added. There is no requeue: the tracker wakes the controller when the answer changes.
    (context.log)(match context.passwords.get(&config).await {
        Ok(password) => format!("{}: a password of {} bytes", config.name_any(), password.expose().len()),
        Err(causes) => format!("{}: {}", config.name_any(), causes[0]),
    });
    Ok(Action::await_change())
}

/// Runs the controller in one namespace.
pub async fn run(client: Client, namespace: &str, log: impl Fn(String) + Send + Sync + 'static) {
    let (passwords, wakeups) = Tracker::start(client.clone(), &[namespace], password); // Added.
    Controller::new(Api::namespaced(client, namespace), watcher::Config::default().labels("example=tracker"))
        .reconcile_on(wakeups.map(|id| ObjectRef::new(id.name()).within(id.namespace().unwrap_or_default()))) // Added.
        .run(reconcile, |_, never, _| match *never {}, Arc::new(Context { passwords, log: Box::new(log) }))
        .for_each(async |_| ())
        .await;
}

#[cfg(not(test))]
#[tokio::main(flavor = "current_thread")]
async fn main() -> kube::Result<()> {
    let client = Client::try_default().await?;
    run(client.clone(), client.default_namespace(), |line| println!("{line}")).await;
    Ok(())
}
