//! What the resources need: a Site, Secrets, Pods, and a spec that can work.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use prereq::{Cx, Needs, Read, SecretValue, Selector};

use crate::{
    INTER_NETWORK,
    api::{ConnectorSpec, Endpoint, LinkSpec, Role, RouterAccessSpec, Site},
    config::{Entity, SslProfile},
};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ActiveSite {
    pub name: String,
    pub uid: String,
    pub is_edge: bool,
}

/// The oldest Site. Creation times have whole seconds, so among equals the one that is in use stays so.
pub fn active_site(cx: &Cx) -> Read<ActiveSite> {
    let sites = cx.list::<Site>().project(|site| {
        let is_in_use = site
            .status
            .as_ref()
            .and_then(|status| status.status.as_ref())
            .is_some_and(|word| word != "Error");
        let active =
            ActiveSite { name: site.name_any(), uid: site.uid()?, is_edge: site.spec.edge == Some(true) };
        site.metadata.deletion_timestamp.is_none().then(|| (site.creation_timestamp(), !is_in_use, active))
    });
    let none = format!("no Site in namespace {}", cx.id().namespace().unwrap_or_default());
    sites.at_least_one(none).map(|sites| sites.into_iter().min().expect("there is at least one").2)
}

/// What a TLS Secret is used for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tls {
    Certificate,
    Link,
    CaOnly,
}

pub fn ssl_profile(cx: &Cx, secret_name: &str, usage: Tls) -> Read<SslProfile> {
    let keys: &[&str] = if usage == Tls::CaOnly { &["ca.crt"] } else { &["ca.crt", "tls.crt", "tls.key"] };
    let name =
        if usage == Tls::Certificate { secret_name.to_owned() } else { format!("{secret_name}-profile") };
    let secret = cx.secret(secret_name);
    let digest = secret.has_keys(keys).and_then(|()| secret.digest());
    digest.map(|digest| SslProfile::new(name, secret_name, digest, usage != Tls::CaOnly))
}

/// The router reads the password from a mounted file, so only its presence is checked.
pub fn proxy_profile(cx: &Cx, name: &str) -> Read<Entity> {
    let secret = cx.secret(name);
    let text = |key| secret.value(key).and_then(SecretValue::expose_text).map(|text| text.trim().to_owned());
    let login = |()| secret.has_keys(["password"]).and_then(|()| text("username"));
    let username = secret.has_keys(["username"]).optional().and_then(|has_user| has_user.map(login));
    (text("host"), text("port"), username).read().map(|(host, port, username)| Entity::ProxyProfile {
        name: name.to_owned(),
        host,
        port,
        password: username.as_ref().map(|_| format!("file:/etc/skupper-router-proxies/{name}/password.txt")),
        username,
    })
}

/// The hosts that a Connector delivers to.
pub fn targets(cx: &Cx, spec: &ConnectorSpec) -> Read<Vec<String>> {
    match (given(&spec.host), given(&spec.selector).map(str::parse::<Selector>)) {
        (Some(host), None) => Read::met(vec![host.to_owned()]),
        (None, Some(Ok(selector))) => {
            let none = format!("no ready Pod matches {selector}");
            cx.list::<Pod>().matching(selector).project(ready_address).at_least_one(none)
        }
        (None, Some(Err(error))) => Read::invalid(format!("spec.selector: {error}")),
        _ => Read::invalid("exactly one of spec.host and spec.selector must be set"),
    }
}

fn ready_address(pod: Pod) -> Option<String> {
    let status = pod.status.filter(|_| pod.metadata.deletion_timestamp.is_none())?;
    let is_ready =
        status.conditions?.iter().any(|condition| condition.type_ == "Ready" && condition.status == "True");
    status.pod_ip.filter(|_| is_ready)
}

/// The endpoint of a Link that a Site of this sort connects to.
pub fn endpoint(spec: &LinkSpec, is_edge: bool) -> Read<Endpoint> {
    let roles: &[&str] = if is_edge { &["edge"] } else { &["inter-router", INTER_NETWORK] };
    match roles.iter().find_map(|role| spec.endpoints.iter().find(|endpoint| endpoint.name == *role)) {
        None => Read::invalid(format!("spec.endpoints has no {} endpoint", roles.join(" or "))),
        Some(found) if found.host.is_empty() => Read::invalid(format!("endpoint {} has no host", found.name)),
        Some(found) => {
            let number = found.port.parse().unwrap_or(0);
            port(&format!("the port of endpoint {}", found.name), number).map(|_| found.clone())
        }
    }
}

/// How a RouterAccess is exposed.
#[derive(Clone)]
pub struct AccessPlan {
    pub is_local: bool,
    /// Each role with its port.
    pub ports: Vec<(String, u16)>,
}

pub fn access_plan(spec: &RouterAccessSpec) -> Read<AccessPlan> {
    let is_local = match given(&spec.access_type) {
        None | Some("loadbalancer") => Read::met(false),
        Some("local") => Read::met(true),
        Some(other) => Read::invalid(format!("spec.accessType {other} is neither local nor loadbalancer")),
    };
    let role = |Role { name, port: given }: &Role| {
        let default = match name.as_str() {
            "edge" => 45671,
            "inter-router" | INTER_NETWORK => 55671,
            _ => return Read::invalid(format!("{name} is not a role")),
        };
        let number = given.filter(|port| *port != 0).unwrap_or(default);
        port(&format!("the port of role {name}"), number).map(|port| (name.clone(), port))
    };
    (is_local, spec.roles.iter().map(role).collect::<Vec<_>>()).read().and_then(|(is_local, ports)| {
        let clashes = |(index, (role, port)): (usize, &(String, u16))| {
            ports[..index].iter().any(|other| other.0 == *role || other.1 == *port)
        };
        if ports.is_empty() || ports.iter().enumerate().any(clashes) {
            return Read::invalid(
                "spec.roles must hold at least one role, each once and with a port of its own",
            );
        }
        Read::met(AccessPlan { is_local, ports })
    })
}

pub fn port(what: &str, number: i64) -> Read<u16> {
    match u16::try_from(number) {
        Ok(port @ 1..) => Read::met(port),
        _ => Read::invalid(format!("{what} is not between 1 and 65535")),
    }
}

/// An empty string means unset.
#[expect(clippy::ref_option, reason = "it is only ever given a field")]
pub fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.trim().is_empty())
}

#[expect(clippy::ref_option, reason = "it is only ever given a field")]
pub fn setting<'a>(settings: &'a Option<BTreeMap<String, String>>, name: &str) -> Option<&'a str> {
    settings.as_ref()?.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}
