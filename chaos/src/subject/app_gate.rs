//! The app operator: outputs in another namespace, kept while their App is held.

use base64::{Engine, prelude::BASE64_STANDARD};
use fastrand::Rng;
use prereq::Operator;
use serde_json::{Value, json};

use super::{
    CANARY, CONFIG_MAP, Cast, Claim, Kind, Objects, Place, SECRET, Subject, name_of, pick, rarely, secret,
    text, to_values,
};
use crate::past::Past;

const API: &str = "application.giantswarm.io/v1alpha1";
const APPS: [&str; 2] = ["App/a", "App/b"];
const DEPENDS_ON: &str = "app-operator.giantswarm.io/depends-on";
/// Each kind of source with its field, and the end of its output's name.
const HALVES: [(&str, &str, &str); 2] =
    [("ConfigMap", "configMap", "chart-values"), ("Secret", "secret", "chart-secrets")];

static CAST: Cast = Cast {
    name: "app-gate",
    kinds: &[
        Kind::new(API, "App", "apps"),
        Kind::new(API, "Catalog", "catalogs"),
        Kind::new(API, "Chart", "charts"),
        CONFIG_MAP,
        SECRET,
    ],
    inputs: &[APPS[0], APPS[1], "Catalog/stable", "ConfigMap/x", "Secret/x"],
    outputs: &[
        "Chart/a",
        "ConfigMap/a-chart-values",
        "Secret/a-chart-secrets",
        "Chart/b",
        "ConfigMap/b-chart-values",
        "Secret/b-chart-secrets",
    ],
    writes_far: true,
};

pub struct AppGate;

impl Subject for AppGate {
    fn cast(&self) -> &'static Cast {
        &CAST
    }

    fn operator(&self, place: &Place) -> Option<Operator> {
        Some(app_gate::operator(&place.far()))
    }

    fn crds(&self) -> Vec<Value> {
        to_values(app_gate::crds())
    }

    fn make(&self, key: &str, rng: &mut Rng, place: &Place) -> Value {
        // A parser that meets the open bracket would like to quote the line.
        let mut values =
            |word: &str| format!("key: {}{word}-{}", if rarely(rng, 6) { "[" } else { "" }, rng.u8(..3));
        match CAST.kind(key).name {
            "ConfigMap" => json!({"data": {"values": values("plain")}}),
            "Secret" => secret([("values", values(CANARY))]),
            "Catalog" => {
                json!({"spec": {"repositories": [{"URL": format!("https://charts.test/{}", rng.u8(..2))}]}})
            }
            "Chart" => {
                json!({"spec": {"name": "other", "namespace": "other", "version": "0", "tarballURL": "none"}})
            }
            _ => {
                let source = json!({"name": "x", "namespace": place.home});
                let halves = HALVES.iter().filter(|_| !rarely(rng, 3));
                let config: serde_json::Map<_, _> =
                    halves.map(|half| (half.1.to_owned(), source.clone())).collect();
                let other = APPS.into_iter().find(|other| *other != key).map(name_of).unwrap_or_default();
                json!({
                    "metadata": {"annotations": {DEPENDS_ON: if rarely(rng, 4) { other } else { "" }}},
                    "spec": {
                        "name": "shop", "namespace": "shop", "version": pick(rng, &["1", "1", "1", "2"]),
                        "catalog": "stable", "catalogNamespace": place.home, "kubeConfig": {"inCluster": true},
                        "userConfig": config,
                    },
                })
            }
        }
    }

    fn report(&self, rng: &mut Rng) -> Option<(&'static str, Value)> {
        let release = json!({"status": if rarely(rng, 5) { "failed" } else { "deployed" }});
        Some((
            pick(rng, &["Chart/a", "Chart/b"]),
            json!({"version": "1", "appVersion": "1", "release": release}),
        ))
    }

    fn damage(&self, _: &str) -> Value {
        json!({"metadata": {"labels": {"giantswarm.io/managed-by": "edited"}}})
    }

    fn claims(&self, past: &Past) -> Vec<Claim> {
        let claim = |app: &str, output: String, is_named: bool| {
            // Whether the App that it depends on is deployed is not in the inputs.
            let is_due = has_inputs(app, past) && past.always(app, |app| dependency(app).is_none());
            let at_rest = if past.exists(app) { is_due.then_some(is_named) } else { Some(false) };
            Claim { holding: output, is_protected: is_named, at_rest }
        };
        APPS.iter()
            .flat_map(|app| outputs(app, past).map(|(key, is_named)| claim(app, key, is_named)))
            .collect()
    }

    fn should_be_ready(&self, key: &str, now: &Past, objects: &Objects) -> Option<bool> {
        let app = objects.get(key).filter(|_| APPS.contains(&key))?;
        let is_deployed = |key: String| {
            objects
                .get(&key)
                .is_some_and(|it| self.is_ready(it) && it["status"]["version"] == it["spec"]["version"])
        };
        let chart = objects.get(&format!("Chart/{}", name_of(key)));
        Some(
            has_inputs(key, now)
                && dependency(app).is_none_or(is_deployed)
                && chart.is_some_and(|it| self.is_ready(it)),
        )
    }

    fn is_ready(&self, resource: &Value) -> bool {
        resource["status"]["release"]["status"] == "deployed"
    }

    fn remembered(&self, key: &str, app: &Value) -> Option<Value> {
        // Apps that were deployed before they came to depend on each other stay so.
        let word = if dependency(app).is_some() && self.is_ready(app) { "deployed" } else { "" };
        let (version, app_version) = (text(&app["status"]["version"]), text(&app["status"]["appVersion"]));
        APPS.contains(&key)
            .then(|| json!({"version": version, "appVersion": app_version, "release": {"status": word}}))
    }
}

fn dependency(app: &Value) -> Option<String> {
    let name = text(&app["metadata"]["annotations"][DEPENDS_ON]);
    (!name.is_empty()).then(|| format!("App/{name}"))
}

/// The keys of an App's outputs, each with whether the App has called for it throughout.
fn outputs(app: &str, past: &Past) -> [(String, bool); 3] {
    let [plain, secret] = HALVES.map(|(kind, field, ending)| {
        let is_named = past.always(app, |app| app["spec"]["userConfig"].get(field).is_some());
        (format!("{kind}/{}-{ending}", name_of(app)), is_named)
    });
    [plain, secret, (format!("Chart/{}", name_of(app)), past.exists(app))]
}

fn has_inputs(app: &str, now: &Past) -> bool {
    let is_sound = |source: &Value| {
        let stored = text(&source["data"]["values"]);
        !BASE64_STANDARD.decode(stored).unwrap_or_else(|_| stored.into()).contains(&b'[')
    };
    let has_source = |output: &str| match CAST.kind(output).name {
        "Chart" => now.exists("Catalog/stable"),
        kind => now.always(&format!("{kind}/x"), is_sound),
    };
    outputs(app, now).iter().all(|(output, is_named)| !is_named || (now.never(output) && has_source(output)))
}
