//! A TLS policy operator, after Kuadrant: a status that shows the deepest cause.
//!
//! A policy has cert-manager issue a certificate for each listener of a Gateway. Whether that has worked is
//! told by the issuer, by the Certificates, and by the CertificateRequests that cert-manager makes for them.

pub mod api;
mod target;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResourceExt, ResourceExt};
use prereq::{Cause, Code, Condition, Cx, Operator, Output, READY, Read, Reconciler, Result};
use serde_json::json;

use crate::{
    api::{
        Certificate, CertificateRequest, CertificateSpec, ClusterIssuer, Gateway, Issuer, IssuerRef,
        TlsPolicy,
    },
    target::Host,
};

const ACCEPTED: Condition =
    Condition::new("Accepted").in_order().reasons(|causes| reason(causes).unwrap_or("Accepted"));
const ENFORCED: Condition =
    Condition::new("Enforced").in_order().reasons(|causes| reason(causes).unwrap_or("Enforced"));
const SUMMARY: Condition = READY.reasons(|causes| reason(causes).unwrap_or("GatewayTLSEnabled"));

const DEFAULT_USAGES: [&str; 2] = ["digital signature", "key encipherment"];
const REVISION: &str = "cert-manager.io/certificate-revision";

/// The operator.
pub fn operator() -> Operator {
    let reconciler = Reconciler::new(tls_policy).validate(invalid_kinds).conditions([ACCEPTED, ENFORCED, SUMMARY]).status(
        |report| json!({"conditions": report.standard_conditions(), "observedGeneration": report.generation}),
    );
    Operator::new("tls-policy")
        .reads::<Gateway>()
        .reads::<Issuer>()
        .reads::<ClusterIssuer>()
        .reads::<CertificateRequest>()
        .owns::<Certificate>()
        .reconciler(reconciler)
}

/// The CRD of TLSPolicy. Those of the other kinds come with the Gateway API and with cert-manager.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![TlsPolicy::crd()]
}

fn tls_policy(cx: &Cx, policy: &TlsPolicy) -> Result {
    let issuer = issuer(cx, &policy.spec.issuer_ref);
    let installed = cx.require(ACCEPTED, cert_manager_is_installed(cx, policy, &issuer));
    // Nothing is renewed for a host that is no longer served, or that is now another policy's.
    let target = cx.require_or_withdraw(ACCEPTED, target::claim(cx, policy))?;
    installed?;
    cx.note(ACCEPTED, "policy accepted");

    // The issuer is no gate: cert-manager does its own waiting, and issued certificates are serving traffic.
    cx.report(ENFORCED, issuer);
    let (mut faults, mut remarks) = (Vec::new(), target.skipped);
    for host in &target.hosts {
        // In a scope each, so that a Certificate which cannot be written does not keep those of lost listeners.
        cx.scope(&host.listener, || {
            faults.extend(fault(cx, &cx.apply(certificate(policy, host)), &mut remarks));
            Ok(())
        });
    }
    match target.hosts.len() {
        0 => faults.push(Cause::new(Code::NoMatch, "no listener is eligible")),
        all => cx.note(ENFORCED, format!("{} of {all} certificates ready", all - faults.len())),
    }
    cx.report(ENFORCED, Read::unless(faults));
    for remark in remarks {
        cx.note(ENFORCED, remark);
    }
    Ok(())
}

/// An issued Certificate stays ready until its renewal, so it does not tell that its issuer is gone.
fn issuer(cx: &Cx, issuer: &IssuerRef) -> Read<()> {
    match (issuer.group.as_deref(), issuer.kind.as_deref()) {
        (Some(group), _) if !matches!(group, "" | "cert-manager.io") => Read::met(()),
        (_, Some("ClusterIssuer")) => cx.object::<ClusterIssuer>(&issuer.name).ready(),
        _ => cx.object::<Issuer>(&issuer.name).ready(),
    }
}

/// The CRD refuses these too, but `plan` has no API server before it.
fn invalid_kinds(policy: &TlsPolicy, _previous: Option<&TlsPolicy>) -> Vec<String> {
    let mut faults = Vec::new();
    if !policy.spec.target_ref.is_gateway() {
        faults.push("spec.targetRef is not a Gateway of gateway.networking.k8s.io".to_owned());
    }
    if !matches!(policy.spec.issuer_ref.kind.as_deref(), None | Some("Issuer" | "ClusterIssuer")) {
        faults.push("spec.issuerRef.kind is not Issuer or ClusterIssuer".to_owned());
    }
    faults
}

fn cert_manager_is_installed(cx: &Cx, policy: &TlsPolicy, issuer: &Read<()>) -> Read<()> {
    let certificates = cx.list::<Certificate>().owned_by(&policy.uid().unwrap_or_default()).ids();
    let mut causes = cx.causes((certificates, issuer.clone()));
    causes.retain(|cause| cause.code == Code::KindNotInstalled);
    Read::unless(causes)
}

fn certificate(policy: &TlsPolicy, host: &Host) -> Certificate {
    let mut options = policy.spec.options.clone();
    if options.usages.as_ref().is_none_or(Vec::is_empty) {
        options.usages = Some(DEFAULT_USAGES.map(str::to_owned).into());
    }
    let spec = CertificateSpec {
        dns_names: vec![host.name.clone()],
        secret_name: host.secret.clone(),
        issuer_ref: policy.spec.issuer_ref.clone(),
        options,
    };
    Certificate::new(&format!("{}-{}", policy.spec.target_ref.name, host.listener), spec)
}

/// Why a Certificate is not ready, unless it is. Its latest request explains, and never decides.
fn fault(cx: &Cx, certificate: &Output<Certificate>, remarks: &mut Vec<String>) -> Option<Cause> {
    let own = cx.causes(certificate.ready()).pop();
    let request =
        cx.causes(latest_request(cx, certificate)).pop().filter(|cause| Some(cause) != own.as_ref());
    let Some(request) = request else { return own };
    match (own.as_ref().and_then(|own| own.target.as_ref()), request.code) {
        (Some(id), Code::NotReady | Code::Failed) => {
            return Some(Cause::about(Code::NotReady, id, "is not ready").because([request]));
        }
        // A renewal under way is no news.
        (None, Code::NotReady) => {}
        // A renewal has failed, or the requests cannot be read.
        _ => remarks.push(request.to_string()),
    }
    own
}

/// The readiness of the request with the highest revision, if there is one.
fn latest_request(cx: &Cx, certificate: &Output<Certificate>) -> Read<Option<()>> {
    let rank = |request: CertificateRequest| {
        let revision = request.annotations().get(REVISION).and_then(|text| text.parse::<u64>().ok());
        Some((revision, request.creation_timestamp(), request.name_any()))
    };
    certificate.uid().and_then(|uid| cx.list::<CertificateRequest>().owned_by(&uid).project(rank)).and_then(
        |all| all.into_iter().max().map(|(.., name)| cx.object::<CertificateRequest>(&name).ready()),
    )
}

/// The reason of a condition that is not true: that of the first cause, but a conflict comes last.
fn reason(causes: &[Cause]) -> Option<&'static str> {
    let cause = causes.iter().min_by_key(|cause| cause.code == Code::Conflict)?;
    Some(match (cause.target.as_ref().map(|target| target.kind().kind()), cause.code) {
        (_, code) if cause.is_unknown() => code.reason(),
        (_, Code::KindNotInstalled) => "MissingDependency",
        (Some("Gateway"), _) => "TargetNotFound",
        (Some("TLSPolicy"), _) => "Conflicted",
        (Some("Issuer" | "ClusterIssuer"), Code::NotFound) => "IssuerNotFound",
        (Some("Issuer" | "ClusterIssuer"), _) => "IssuerNotReady",
        (Some("Certificate"), Code::Conflict) => "CertificateConflict",
        (Some("Certificate"), _) => "CertificateNotReady",
        (_, Code::NoMatch) => "NoEligibleListeners",
        (_, code) => code.reason(),
    })
}
