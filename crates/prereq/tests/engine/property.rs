//! After any history, under any lag, the result is the one that the final inputs call for.
//!
//! `PROPTEST_CASES` sets the number of histories. A failure prints the shortest one that still fails.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use prereq::{GroupKind, Id, Kind, Plan, Verdict};
use proptest::{option, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::widget::{Widget, config, operator, secret, widget};

const NAMES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Debug)]
enum Event {
    Apply(Value),
    Delete(Id),
    Relist(GroupKind),
    Forbid(GroupKind, bool),
    Restart,
    /// The operator and the cluster get on, in this order.
    Steps(Vec<u8>),
}

fn name() -> impl Strategy<Value = &'static str> {
    select(&NAMES[..])
}

fn spec() -> impl Strategy<Value = Value> {
    let sometimes = || option::weighted(0.4, name());
    let reads = (sometimes(), sometimes(), sometimes(), sometimes());
    (reads, any::<[bool; 3]>(), 0..3_u8, name()).prop_map(
        |(reads, [copy, withdraw, is_far], extras, value)| {
            let (secret, config, team, after) = reads;
            json!({
                "secret": secret, "config": config, "team": team, "after": after.as_slice(), "copy": copy,
                "withdraw": withdraw, "extras": extras, "value": value, "target": is_far.then_some("far"),
            })
        },
    )
}

fn event() -> impl Strategy<Value = Event> {
    let kind = || select(vec![Widget::group_kind(), Secret::group_kind(), ConfigMap::group_kind()]);
    let labelled = |(name, value, team): (&str, &str, &str)| {
        let mut config = config(name, value);
        config["metadata"]["labels"] = json!({"team": team});
        Event::Apply(config)
    };
    let suffix = select(&["", "", "", "-out", "-0", "-copy"][..]);
    prop_oneof![
        5 => (name(), spec()).prop_map(|(name, spec)| Event::Apply(widget(name, spec))),
        3 => (name(), select(&["", "x", "y"][..])).prop_map(|(name, token)| Event::Apply(secret(name, token))),
        3 => (name(), name(), name()).prop_map(labelled),
        5 => (kind(), name(), suffix).prop_map(|(kind, name, suffix)| {
            Event::Delete(Id::new(kind, Some("default"), &format!("{name}{suffix}")))
        }),
        2 => kind().prop_map(Event::Relist),
        1 => (kind(), any::<bool>()).prop_map(|(kind, is_forbidden)| Event::Forbid(kind, is_forbidden)),
        1 => Just(Event::Restart),
        10 => proptest::collection::vec(any::<u8>(), 0..24).prop_map(Event::Steps),
    ]
}

fn play(history: &[Event]) -> Plan {
    let mut plan = Plan::new(operator());
    for event in history {
        match event {
            Event::Apply(object) => drop(plan.apply(&object.to_string()).unwrap()),
            Event::Delete(id) => drop(plan.delete(id)),
            Event::Relist(kind) => drop(plan.relist(kind)),
            Event::Forbid(kind, is_forbidden) => drop(plan.set_forbidden(kind, *is_forbidden)),
            Event::Restart => drop(plan.restart()),
            Event::Steps(choices) => choices.iter().for_each(|choice| _ = plan.step(usize::from(*choice))),
        }
    }
    for kind in [Widget::group_kind(), Secret::group_kind(), ConfigMap::group_kind()] {
        plan.set_forbidden(&kind, false);
    }
    plan.settle().unwrap();
    plan
}

/// Whether a Widget's needs are met, worked out from the stored objects alone.
fn should_be_ready(plan: &Plan, name: &str, depth: usize) -> bool {
    let stored = |kind: GroupKind, name: &str| plan.object(&Id::new(kind, Some("default"), name));
    let Some(widget) = stored(Widget::group_kind(), name).filter(|_| depth <= NAMES.len()) else {
        return false;
    };
    let spec = &widget["spec"];
    let has_token =
        |name| stored(Secret::group_kind(), name).is_some_and(|secret| secret["data"]["token"] != "");
    spec["secret"].as_str().is_none_or(has_token)
        && spec["config"].as_str().is_none_or(|name| stored(ConfigMap::group_kind(), name).is_some())
        && spec["after"][0].as_str().is_none_or(|other| should_be_ready(plan, other, depth + 1))
}

/// Resources that wait for each other and were ready before stay so: each one's need is met.
fn is_in_reach_of_cycle(plan: &Plan, name: &str) -> bool {
    let next =
        |name: &&str| plan.object(&Widget::id(&format!("default/{name}")))?["spec"]["after"][0].as_str();
    std::iter::successors(Some(name), next).nth(NAMES.len()).is_some()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_settled_cluster_is_right_and_a_fresh_engine_writes_nothing(history in proptest::collection::vec(event(), 0..60)) {
        let mut plan = play(&history);
        for name in NAMES.into_iter().filter(|name| !is_in_reach_of_cycle(&plan, name)) {
            let id = Widget::id(&format!("default/{name}"));
            let is_ready = plan.report(&id).is_some_and(|report| report.ready.verdict == Verdict::Met);
            prop_assert_eq!(is_ready, should_be_ready(&plan, name, 0), "{}\n{}", name, plan);
        }
        plan.take_writes();
        prop_assert_eq!(plan.restart().settle().unwrap().take_writes(), [""; 0]);
    }

    #[test]
    fn edges_and_outputs_go_with_their_resources(history in proptest::collection::vec(event(), 0..60)) {
        let mut plan = play(&history);
        for name in NAMES {
            plan.delete(&Widget::id(&format!("default/{name}")));
        }
        let stats = plan.settle().unwrap().stats();
        prop_assert_eq!((stats.resources, stats.edges, stats.secrets_held, stats.watches), (0, 0, 0, 3));
        prop_assert_eq!(plan.ids().find(|id| id.name().contains('-')), None);
    }
}
