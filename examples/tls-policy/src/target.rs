//! Which hosts a policy is for.

use kube::ResourceExt;
use prereq::{Cause, Code, Cx, Id, Kind, Needs, Read};

use crate::api::{Gateway, Listener, TargetRef, TlsPolicy};

/// A listener that gets a Certificate.
pub struct Host {
    pub listener: String,
    pub name: String,
    pub secret: String,
}

#[derive(Default)]
pub struct Target {
    pub hosts: Vec<Host>,
    /// Why each of the other TLS listeners gets none.
    pub skipped: Vec<String>,
}

/// The listeners that are this policy's. It is unmet if they do not exist, or an older policy has them.
pub fn claim(cx: &Cx, policy: &TlsPolicy) -> Read<Target> {
    let (wanted, namespace) = (&policy.spec.target_ref, policy.namespace().unwrap_or_default());
    let rivals =
        policies_on(cx, &wanted.name).and_then(|all| match holder(&all, wanted.section_name.as_deref()) {
            Some(older) if older != cx.id() => {
                Read::held(Cause::about(Code::Conflict, older, "has the same target"))
            }
            _ => Read::met(all),
        });
    (listeners(cx, wanted), rivals).read().map(|(listeners, rivals)| {
        let mut target = Target::default();
        for listener in listeners.iter().filter(|listener| uses_tls(listener)) {
            let found = match holder(&rivals, Some(&listener.name)) {
                Some(other) if other != cx.id() => Err(format!("is left to {other}")),
                _ => host(listener, &namespace).map_err(str::to_owned),
            };
            match found {
                Ok(host) => target.hosts.push(host),
                Err(why) => target.skipped.push(format!("listener {} {why}", listener.name)),
            }
        }
        target
    })
}

/// The Gateway need not be ready: it is waiting for these certificates.
fn listeners(cx: &Cx, target: &TargetRef) -> Read<Vec<Listener>> {
    let section = target.section_name.clone();
    cx.object::<Gateway>(&target.name).passes(move |gateway| {
        let all = gateway.spec.listeners;
        let Some(section) = &section else { return Ok(all) };
        let named = all.into_iter().find(|listener| listener.name == *section);
        named.map(|listener| vec![listener]).ok_or_else(|| format!("has no listener {section}"))
    })
}

/// A policy, and the listener that it names.
type Claim = (Id, Option<String>);

/// The policies on a Gateway: the oldest first, and then by name.
fn policies_on(cx: &Cx, gateway: &str) -> Read<Vec<Claim>> {
    let gateway = gateway.to_owned();
    let claims = cx.list::<TlsPolicy>().project(move |policy| {
        let target = &policy.spec.target_ref;
        (target.is_gateway() && target.name == gateway && policy.metadata.deletion_timestamp.is_none()).then(
            || {
                let id = Id::new(TlsPolicy::group_kind(), policy.namespace().as_deref(), &policy.name_any());
                (policy.creation_timestamp(), (id, target.section_name.clone()))
            },
        )
    });
    claims.map(|mut claims| {
        claims.sort();
        claims.into_iter().map(|(_, claim)| claim).collect()
    })
}

/// The policy that has a listener or, for `None`, the whole Gateway.
fn holder<'a>(claims: &'a [Claim], section: Option<&str>) -> Option<&'a Id> {
    claims.iter().find(|(_, claimed)| claimed.as_deref() == section).map(|(policy, _)| policy)
}

fn uses_tls(listener: &Listener) -> bool {
    listener.tls.is_some() || matches!(&*listener.protocol, "HTTPS" | "TLS")
}

fn host(listener: &Listener, namespace: &str) -> Result<Host, &'static str> {
    let is = |field: &Option<String>, default: &str| field.as_deref().is_none_or(|value| value == default);
    let name = listener.hostname.clone().ok_or("has no hostname")?;
    let tls = listener.tls.clone().unwrap_or_default();
    match tls.certificate_refs.into_iter().next() {
        _ if !is(&tls.mode, "Terminate") => Err("does not terminate TLS"),
        None => Err("has no certificateRefs"),
        Some(first) if !is(&first.group, "") || !is(&first.kind, "Secret") => {
            Err("does not refer to a Secret")
        }
        Some(first) if !is(&first.namespace, namespace) => Err("refers to a Secret in another namespace"),
        Some(first) => Ok(Host { listener: listener.name.clone(), name, secret: first.name }),
    }
}
