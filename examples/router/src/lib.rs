//! A router operator, after Skupper: many resources feed one configuration file.
//!
//! One entry that names a missing Secret would stop the router from loading all the others. So each resource
//! is a part, held by itself, and the Site merges the parts that can work.

pub mod api;
mod config;
mod needs;

use k8s_openapi::{
    api::core::v1::{ConfigMap, Pod, Secret, Service},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{CustomResourceExt, ResourceExt};
use prereq::{Cause, Condition, Cx, Kind, Operator, READY, Read, Reconciler, Result, Verdict};
use serde_json::json;

use crate::{
    api::{Connector, Endpoint, Link, Listener, RouterAccess, Site},
    config::{Entity, SslProfile, Type},
    needs::{Tls, active_site, given, port, proxy_profile, setting, ssl_profile, targets},
};

const CONFIGURED: Condition = Condition::new("Configured").reasons(reason);
const RESOLVED: Condition = Condition::new("Resolved").reasons(reason);
const INTER_NETWORK: &str = "inter-network";

/// The operator.
pub fn operator() -> Operator {
    Operator::new("skupper-router")
        .reads::<Secret>()
        .reads::<Pod>()
        .owns::<ConfigMap>()
        .owns::<Service>()
        .reconciler(reconciler(site))
        .reconciler(reconciler(router_access).part_of::<Site>().conditions([RESOLVED]))
        .reconciler(reconciler(link).part_of::<Site>())
        .reconciler(reconciler(listener).part_of::<Site>())
        .reconciler(reconciler(connector).part_of::<Site>())
}

/// The CRDs of its kinds.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![Site::crd(), RouterAccess::crd(), Link::crd(), Listener::crd(), Connector::crd()]
}

fn reconciler<K: Kind>(reconcile: fn(&Cx, &K) -> Result) -> Reconciler {
    Reconciler::new(reconcile).conditions([CONFIGURED, READY.reasons(reason)]).status(|report| {
        let ready = &report.ready;
        json!({"status": ready.reason, "message": ready.message, "conditions": report.standard_conditions()})
    })
}

fn reason(causes: &[Cause]) -> &'static str {
    match Verdict::of(causes) {
        Verdict::Met => "Ready",
        Verdict::Invalid => "Error",
        Verdict::Unmet | Verdict::Unknown => "Pending",
    }
}

fn site(cx: &Cx, site: &Site) -> Result {
    let name = site.name_any();
    let is_active = active_site(cx).and_then(|active| match active.name {
        other if other != name => Read::invalid(format!("Site {other} is already active in this namespace")),
        _ => Read::met(()),
    });
    cx.require_or_withdraw(CONFIGURED, is_active)?;

    let mode = if site.spec.edge == Some(true) { "edge" } else { "interior" };
    let router = Entity::Router { id: format!("{name}-${{HOSTNAME}}"), mode };
    let network =
        setting(&site.spec.settings, "network-id").map(|id| Entity::Network { network_id: id.to_owned() });
    let own = [router].into_iter().chain(network);
    cx.report(CONFIGURED, cx.merge("skupper-router", own, config::render));
    Ok(())
}

fn listener(cx: &Cx, listener: &Listener) -> Result {
    let spec = &listener.spec;
    let tls = given(&spec.tls_credentials).map(|secret| ssl_profile(cx, secret, Tls::Certificate));
    let (site, tls, _) = cx.require(CONFIGURED, (active_site(cx), tls, port("spec.port", spec.port)))?;

    let entity = Entity::TcpListener {
        name: format!("listener/{}", listener.name_any()),
        port: String::new(),
        address: spec.routing_key.clone(),
        site_id: site.uid,
        ssl_profile: name_of(tls.as_ref()),
    };
    configure(cx, &site.name, vec![entity], tls)
}

fn connector(cx: &Cx, connector: &Connector) -> Result {
    let spec = &connector.spec;
    let usage = if spec.use_client_cert == Some(true) { Tls::Certificate } else { Tls::CaOnly };
    let tls = given(&spec.tls_credentials).map(|secret| ssl_profile(cx, secret, usage));
    let needs = (active_site(cx), tls, targets(cx, spec), port("spec.port", spec.port));
    let (site, tls, hosts, port) = cx.require(CONFIGURED, needs)?;

    let entity = |host: String| Entity::TcpConnector {
        name: format!("connector/{}@{host}", connector.name_any()),
        host,
        port: port.to_string(),
        address: spec.routing_key.clone(),
        site_id: site.uid.clone(),
        ssl_profile: name_of(tls.as_ref()),
        verify_hostname: tls.as_ref().map(|_| spec.verify_hostname == Some(true)),
    };
    configure(cx, &site.name, hosts.into_iter().map(entity).collect(), tls)
}

fn link(cx: &Cx, link: &Link) -> Result {
    let (name, spec) = (link.name_any(), &link.spec);
    let route =
        active_site(cx).and_then(|site| needs::endpoint(spec, site.is_edge).map(|found| (site, found)));
    let tls = given(&spec.tls_credentials).map(|secret| ssl_profile(cx, secret, Tls::Link));
    let proxy_name = setting(&spec.settings, "proxy-configuration");
    let proxy = proxy_name.map(|secret| proxy_profile(cx, secret));
    let ((site, endpoint), tls, proxy) = cx.require(CONFIGURED, (route, tls, proxy))?;

    let mut entities =
        auto_links(Type::Connector, &name, &endpoint.name, setting(&spec.settings, "routing-keys"));
    entities.extend(proxy);
    entities.push(Entity::Connector {
        name,
        role: endpoint.name,
        host: endpoint.host,
        port: endpoint.port,
        cost: spec.cost.unwrap_or(1),
        ssl_profile: name_of(tls.as_ref()),
        proxy_profile: proxy_name.map(str::to_owned),
    });
    configure(cx, &site.name, entities, tls)
}

fn router_access(cx: &Cx, access: &RouterAccess) -> Result {
    let spec = &access.spec;
    let (site, plan) = (active_site(cx), needs::access_plan(spec));
    // The certificate is issued for the Service's address, so the Service must not wait for the Secret.
    cx.scope("service", || {
        // A typo must not cost the load balancer its address.
        let plan = cx.require(RESOLVED, plan.clone())?;
        cx.require_or_withdraw(RESOLVED, site.clone())?;
        expose(cx, access, &plan)
    });
    let tls = ssl_profile(cx, &spec.tls_credentials, Tls::Certificate);
    let (site, plan, tls) = cx.require(CONFIGURED, (site, plan, tls))?;

    let mut entities = Vec::new();
    for (role, port) in plan.ports {
        let name = format!("{}-{role}", access.name_any());
        entities.extend(auto_links(Type::Listener, &name, &role, setting(&spec.settings, "routing-keys")));
        entities.push(Entity::Listener {
            name,
            role,
            host: given(&spec.bind_host).map(str::to_owned),
            port,
            ssl_profile: tls.name.clone(),
            sasl_mechanisms: "EXTERNAL",
            authenticate_peer: true,
        });
    }
    configure(cx, &site.name, entities, Some(tls))
}

/// Declares the Service of a RouterAccess, and publishes its address.
fn expose(cx: &Cx, access: &RouterAccess, plan: &needs::AccessPlan) -> Result {
    let name = access.name_any();
    let ports: Vec<_> = plan.ports.iter().map(|(role, port)| json!({"name": role, "port": port})).collect();
    let service = cx.apply::<Service>(serde_json::from_value(json!({
        "metadata": {"name": name},
        "spec": {
            "type": if plan.is_local { "ClusterIP" } else { "LoadBalancer" },
            "selector": {"skupper.io/component": "router"},
            "ports": ports,
        },
    }))?);
    let host = if plan.is_local {
        service.exists().map(|()| format!("{name}.{}", access.namespace().unwrap_or_default()))
    } else {
        service.passes(|service| {
            let ingress = service.status.and_then(|status| status.load_balancer?.ingress).unwrap_or_default();
            ingress
                .into_iter()
                .find_map(|ingress| ingress.ip.or(ingress.hostname))
                .ok_or("has no address".to_owned())
        })
    };
    let endpoints = host.map(|host| -> Vec<Endpoint> {
        let endpoint = |(role, port): &(String, u16)| Endpoint {
            name: role.clone(),
            host: host.clone(),
            port: port.to_string(),
        };
        plan.ports.iter().map(endpoint).collect()
    });
    cx.report(RESOLVED, endpoints.clone());
    cx.set_status("endpoints", endpoints);
    Ok(())
}

/// What a listener or connector between two networks carries: the topology, and each routing key.
fn auto_links(over: Type, connection: &str, role: &str, routing_keys: Option<&str>) -> Vec<Entity> {
    let keys = routing_keys.unwrap_or_default().split(',').map(str::trim).filter(|key| !key.is_empty());
    let addresses = [None].into_iter().chain(keys.map(|key| Some(key.to_owned())));
    let auto_link = |address| Entity::AutoLink {
        over,
        connection: connection.to_owned(),
        direction: "in",
        address,
        external_address: None,
    };
    if role == INTER_NETWORK { addresses.map(auto_link).collect() } else { Vec::new() }
}

fn name_of(profile: Option<&SslProfile>) -> Option<String> {
    profile.map(|profile| profile.name.clone())
}

/// Hands a resource's entities to its Site. It is configured once the stored file holds them all.
fn configure(cx: &Cx, site: &str, mut entities: Vec<Entity>, tls: Option<SslProfile>) -> Result {
    entities.extend(tls.map(Entity::SslProfile));
    cx.require(CONFIGURED, cx.contribute(&cx.object::<Site>(site), entities))
}
