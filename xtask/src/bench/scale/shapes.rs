//! The inputs, each in one namespace, and what every command has to say about them.

use serde_json::{Value, json};

pub struct Shape {
    pub title: &'static str,
    pub size: usize,
    pub verbs: &'static [Verb],
}

pub struct Verb {
    /// The file comes after these. `plan` is that of the operator in `bench/library`.
    pub arguments: &'static str,
    pub input: fn(usize) -> String,
    pub expected: fn(usize) -> String,
}

const fn verb(arguments: &'static str, input: fn(usize) -> String, expected: fn(usize) -> String) -> Verb {
    Verb { arguments, input, expected }
}

#[rustfmt::skip]
pub const SHAPES: &[Shape] = &[
    Shape { title: "references in a chain", size: 100_000, verbs: &[
        verb("check", chain, |size| format!("{size} objects checked: 1 error.")),
        verb("why -f", chain, |size| format!("1 root cause holds {size} objects.")),
        verb("graph -f", chain, |size| format!("[depth {size}] Deployment app-{size}: missing")),
        verb("plan", chain_of_steps, |size| format!("# {0} of {0} ready", size + 1)),
    ]},
    Shape { title: "references in a cycle", size: 100_000, verbs: &[
        verb("check", ring, |size| format!("{} more -> ", size - 8)),
        verb("why -f", ring, |size| format!("1 root cause holds {size} objects.")),
        verb("plan", ring_of_steps, |size| format!("# 0 of {size} ready")),
    ]},
    Shape { title: "dependants of one object", size: 10_000, verbs: &[
        verb("check", dependants, |size| format!("{} objects checked: 1 error.", size + 1)),
        verb("why -f", dependants, |size| format!("1 root cause holds {size} objects.")),
        verb("graph configmap/shared --reverse -f", dependants, |size| format!("Deployment app-{}:", size - 1)),
        verb("plan", steps_around_one, |size| format!("# {0} of {0} ready", size + 1)),
    ]},
    Shape { title: "selectors over as many workloads", size: 10_000, verbs: &[
        verb("check", selectors, |size| format!("{} objects checked: no errors", size * 2)),
        verb("why -f", selectors, |size| format!("{} root causes hold", size / SORTS + 1)),
        verb("graph -f", selectors, |_| "selects Deployment app-0".into()),
        verb("plan", selecting_steps, |size| format!("# {size} of {size} ready")),
    ]},
    Shape { title: "broken references with a suggestion", size: 10_000, verbs: &[
        verb("check", slips, |size| format!("did you mean `app-{}-credentials`", size - 1)),
        verb("why -f", slips, |size| format!("did you mean `app-{}-credentials`", size - 1)),
        verb("graph -f", slips, |size| format!("Secret app-{}-cerdentials: missing", size - 1)),
        verb("plan", steps_with_slips, |size| format!("# 0 of {size} ready")),
    ]},
];

/// The number of sorts of selector in [`selectors`].
const SORTS: usize = 5;

fn documents(objects: impl Iterator<Item = Value>) -> String {
    objects.flat_map(|object| ["---\n".into(), object.to_string(), "\n".into()]).collect()
}

fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    (fields["apiVersion"], fields["kind"]) = (api_version.into(), kind.into());
    fields["metadata"]["name"] = name.into();
    fields
}

fn workload(number: usize, mut container: Value) -> Value {
    container["name"] = "main".into();
    let labels = json!({"app": "shop", "name": format!("app-{number}"), format!("has-{number}"): "yes"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    object("apps/v1", "Deployment", &format!("app-{number}"), json!({"spec": {"template": template}}))
}

fn waiting(number: usize, other: usize) -> Value {
    let annotations =
        json!({"config.kubernetes.io/depends-on": format!("apps/namespaces/default/Deployment/app-{other}")});
    object(
        "apps/v1",
        "Deployment",
        &format!("app-{number}"),
        json!({"metadata": {"annotations": annotations}}),
    )
}

/// The last link is missing.
fn chain(size: usize) -> String {
    documents((0..size).map(|number| waiting(number, number + 1)))
}

fn ring(size: usize) -> String {
    documents((0..size).map(|number| waiting(number, (number + 1) % size)))
}

/// Each reads a key of its own, and one that is lacking.
fn dependants(size: usize) -> String {
    let variable =
        |key: &str| json!({"name": key, "valueFrom": {"configMapKeyRef": {"name": "shared", "key": key}}});
    let data: Value = (0..size).map(|number| (format!("key-{number}"), "value")).collect();
    let reader =
        |number| workload(number, json!({"env": [variable(&format!("key-{number}")), variable("lacking")]}));
    documents((0..size).map(reader).chain([object("v1", "ConfigMap", "shared", json!({"data": data}))]))
}

fn selectors(size: usize) -> String {
    let selector = |number: usize| {
        let (name, own) = (format!("selector-{number}"), format!("app-{number}"));
        let service = |selector: Value, port: &str| {
            let spec = json!({"selector": selector, "ports": [{"port": 80, "targetPort": port}]});
            object("v1", "Service", &name, json!({"spec": spec}))
        };
        let budget = |expression: Value| {
            let spec = json!({"selector": {"matchExpressions": [expression]}});
            object("policy/v1", "PodDisruptionBudget", &name, json!({"spec": spec}))
        };
        match number % SORTS {
            0 => service(json!({"app": "shop", "name": own}), "http"),
            1 => service(json!({"app": "shop", "name": format!("pap-{number}")}), "http"),
            2 => service(json!({"app": "shop"}), "lacking"),
            3 => budget(json!({"key": format!("has-{number}"), "operator": "Exists"})),
            _ => budget(json!({"key": "name", "operator": "NotIn", "values": [own]})),
        }
    };
    let server = |number| workload(number, json!({"ports": [{"name": "http", "containerPort": 80}]}));
    documents((0..size).flat_map(|number| [selector(number), server(number)]))
}

fn secret(number: usize) -> Value {
    object("v1", "Secret", &format!("app-{number}-credentials"), json!({}))
}

fn slip(number: usize) -> String {
    format!("app-{number}-cerdentials")
}

fn slips(size: usize) -> String {
    let reader = |number| workload(number, json!({"envFrom": [{"secretRef": {"name": slip(number)}}]}));
    documents((0..size).flat_map(|number| [reader(number), secret(number)]))
}

fn step(number: usize, spec: &Value) -> Value {
    object("bench.example.com/v1", "Step", &format!("step-{number}"), json!({"spec": spec}))
}

fn step_after(number: usize, other: usize) -> Value {
    step(number, &json!({"after": format!("step-{other}")}))
}

/// The last one is ready, and releases the others one by one.
fn chain_of_steps(size: usize) -> String {
    documents((0..size).map(|number| step_after(number, number + 1)).chain([step(size, &json!({}))]))
}

fn ring_of_steps(size: usize) -> String {
    documents((0..size).map(|number| step_after(number, (number + 1) % size)))
}

fn steps_around_one(size: usize) -> String {
    documents((0..size).map(|number| step_after(number, size)).chain([step(size, &json!({}))]))
}

fn selecting_steps(size: usize) -> String {
    let selecting = |number| {
        let own = if number % 2 == 0 { format!("name=app-{number}") } else { format!("has-{number}") };
        step(number, &json!({"selector": format!("app=shop,{own}")}))
    };
    let labelled = |number| {
        let mut workload = workload(number, json!({}));
        workload["metadata"]["labels"] = workload["spec"]["template"]["metadata"]["labels"].clone();
        workload
    };
    documents((0..size).flat_map(|number| [selecting(number), labelled(number)]))
}

fn steps_with_slips(size: usize) -> String {
    documents((0..size).flat_map(|number| [step(number, &json!({"secret": slip(number)})), secret(number)]))
}
