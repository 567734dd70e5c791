//! The operator whose `plan` the scale benchmark measures. A Step waits for another, a selector or a Secret.

use std::process::ExitCode;

use k8s_openapi::api::apps::v1::Deployment;
use kube::CustomResource;
use prereq::{Cx, Operator, READY, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "bench.example.com", version = "v1", kind = "Step", namespaced, schema = "disabled")]
struct StepSpec {
    after: Option<String>,
    selector: Option<String>,
    secret: Option<String>,
}

fn step(cx: &Cx, step: &Step) -> Result {
    let StepSpec { after, selector, secret } = &step.spec;
    if let Some(other) = after {
        cx.require(READY, cx.object::<Step>(other).ready())?;
    }
    if let Some(selector) = selector {
        let selected = cx.require(READY, cx.list::<Deployment>().matching(selector.parse()?).ids())?;
        assert_eq!(selected.len(), 1, "each selector is to match one workload");
    }
    if let Some(secret) = secret {
        cx.require(READY, cx.secret(secret).exists())?;
    }
    Ok(())
}

fn main() -> ExitCode {
    prereq::cli::main(|()| Operator::new("steps").reconcile(step), Vec::new)
}
