//! The Widget operator on kube's `Controller`, with pruned reflector stores and server-side apply.

use std::{collections::BTreeMap, fmt::Debug, future::ready, sync::Arc, time::Duration};

use futures::{FutureExt, Stream, StreamExt, TryStreamExt, future::BoxFuture, future::Shared, stream};
use k8s_openapi::{
    api::core::v1::{ConfigMap, Secret},
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use kube::{
    Api, Client, CustomResource, Resource, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams},
    runtime::{
        Config, Controller, WatchStreamExt,
        controller::Action,
        reflector::{self, ObjectRef, Store},
        watcher::{self, Event, watcher},
    },
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "bench.example.com", version = "v1", kind = "Widget", namespaced, schema = "disabled")]
#[kube(status = "Status")]
pub struct WidgetSpec {
    secret: String,
    pool: String,
}

#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "bench.example.com", version = "v1", kind = "Pool", namespaced, schema = "disabled")]
#[kube(status = "Status")]
pub struct PoolSpec {}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Status {
    #[serde(default)]
    conditions: Vec<Condition>,
}

pub struct Context {
    client: Client,
    secrets: Store<Secret>,
    pools: Store<Pool>,
    outputs: Store<ConfigMap>,
    loaded: Shared<BoxFuture<'static, bool>>,
}

pub fn controller(client: Client) -> (Controller<Widget>, Arc<Context>) {
    let (widgets, widget_events) = watch::<Widget>(&client, |_| ());
    let (pools, pool_events) = watch::<Pool>(&client, |_| ());
    let (outputs, output_events) = watch::<ConfigMap>(&client, |_| ());
    let (secrets, secret_events) = watch::<Secret>(&client, |secret| {
        secret.data = secret.data.take().filter(|data| data.get("token").is_some_and(|it| !it.0.is_empty()));
    });
    // The echo of our own write can come before that of the status, which would then be written twice.
    let owners = widgets.clone();
    let drift = output_events.try_filter(move |event| {
        let Event::Apply(output) = event else { return ready(true) };
        let owner = ObjectRef::new(&output.name_any()).within(&output.namespace().unwrap_or_default());
        ready(owners.get(&owner).is_some_and(|owner| output.data != Some(data(&owner))))
    });
    let controller = Controller::for_stream(widget_events.applied_objects(), widgets.clone())
        .owns_stream(drift.touched_objects())
        .reconcile_on(widgets_naming(secret_events, widgets.clone(), |spec| &spec.secret))
        .reconcile_on(widgets_naming(pool_events, widgets, |spec| &spec.pool))
        // As many as prereq writes at once.
        .with_config(Config::default().concurrency(16));
    let (a, b, c) = (secrets.clone(), pools.clone(), outputs.clone());
    let loaded = async move {
        tokio::try_join!(a.wait_until_ready(), b.wait_until_ready(), c.wait_until_ready()).is_ok()
    };
    (controller, Arc::new(Context { client, secrets, pools, outputs, loaded: loaded.boxed().shared() }))
}

fn watch<K>(
    client: &Client,
    prune: fn(&mut K),
) -> (Store<K>, impl Stream<Item = watcher::Result<Event<K>>> + use<K>)
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    let (store, writer) = reflector::store();
    let events = watcher(Api::all(client.clone()), watcher::Config::default()).default_backoff();
    let pruned = events.modify(move |object: &mut K| {
        object.meta_mut().managed_fields = None;
        prune(object);
    });
    (store, pruned.reflect(writer))
}

/// A store has no index, so a whole list wakes every Widget once, and only a single change scans them.
fn widgets_naming<K: Resource>(
    events: impl Stream<Item = watcher::Result<Event<K>>>,
    widgets: Store<Widget>,
    field: fn(&WidgetSpec) -> &String,
) -> impl Stream<Item = ObjectRef<Widget>> {
    events.flat_map(move |event| {
        let woken = match event {
            Ok(Event::Apply(named) | Event::Delete(named)) => widgets.state_filter(|widget| {
                named.meta().name.as_ref() == Some(field(&widget.spec))
                    && named.meta().namespace == widget.metadata.namespace
            }),
            Ok(Event::InitDone) => widgets.state(),
            _ => Vec::new(),
        };
        stream::iter(woken).map(|widget| ObjectRef::from_obj(&*widget))
    })
}

fn data(widget: &Widget) -> BTreeMap<String, String> {
    [("secret".into(), widget.spec.secret.clone()), ("pool".into(), widget.spec.pool.clone())].into()
}

fn readiness(status: Option<&Status>) -> Option<&Condition> {
    status?.conditions.iter().find(|condition| condition.type_ == "Ready")
}

pub async fn reconcile(widget: Arc<Widget>, cx: Arc<Context>) -> kube::Result<Action> {
    cx.loaded.clone().await;
    let (name, namespace) = (widget.name_any(), widget.namespace().unwrap_or_default());
    let params = PatchParams::apply("widgets").force();
    let secret = cx.secrets.get(&ObjectRef::new(&widget.spec.secret).within(&namespace));
    let pool = cx.pools.get(&ObjectRef::new(&widget.spec.pool).within(&namespace));
    let (status, reason, message) = if secret.is_none_or(|secret| secret.data.is_none()) {
        ("False", "NoToken", format!("Secret {} has no token", widget.spec.secret))
    } else if pool.is_none_or(|pool| readiness(pool.status.as_ref()).is_none_or(|it| it.status != "True")) {
        ("False", "PoolNotReady", format!("Pool {} is not ready", widget.spec.pool))
    } else {
        let owner_references = widget.controller_owner_ref(&()).map(|owner| vec![owner]);
        let metadata = ObjectMeta { name: Some(name.clone()), owner_references, ..ObjectMeta::default() };
        let output = ConfigMap { metadata, data: Some(data(&widget)), ..ConfigMap::default() };
        let stored = cx.outputs.get(&ObjectRef::new(&name).within(&namespace));
        if stored
            .is_none_or(|it| it.data != output.data || it.owner_references() != output.owner_references())
        {
            let api = Api::<ConfigMap>::namespaced(cx.client.clone(), &namespace);
            api.patch(&name, &params, &Patch::Apply(output)).await?;
        }
        ("True", "Ready", String::new())
    };

    let old = readiness(widget.status.as_ref());
    let since = old.filter(|old| old.status == status).map(|old| old.last_transition_time.clone());
    let new = Condition {
        type_: "Ready".into(),
        status: status.into(),
        reason: reason.into(),
        message,
        observed_generation: widget.metadata.generation,
        last_transition_time: since.unwrap_or_else(|| Time(Timestamp::now())),
    };
    if old != Some(&new) {
        let patch =
            json!({"apiVersion": "bench.example.com/v1", "kind": "Widget", "status": {"conditions": [new]}});
        let api = Api::<Widget>::namespaced(cx.client.clone(), &namespace);
        api.patch_status(&name, &params, &Patch::Apply(patch)).await?;
    }
    Ok(Action::await_change())
}

pub fn retry(_: Arc<Widget>, _: &kube::Error, _: Arc<Context>) -> Action {
    Action::requeue(Duration::from_secs(1))
}
