//! What `prereq why` answers about a resource in a test's cluster.

use prereq::{Catalog, Cause, GroupKind, Id, Snapshot};
use prereq_core::{World, why::Why};
use prereq_testkit::{Error, Kind, Result};

use crate::Rig;

/// The answer of [`Rig::why`].
#[derive(Debug)]
pub struct Explanation {
    /// What the resource's own status says.
    pub stored: String,
    /// Each way down from it, like `Issuer shop/ca > Secret shop/key not found`: the objects on the way, and
    /// then the last cause.
    pub trails: Vec<String>,
    /// The root causes.
    pub roots: Vec<String>,
}

impl Rig {
    /// Asks as `prereq why` does about a resource in the rig's namespace: as the administrator, and by the
    /// built-in catalog.
    pub async fn why(&self, kind: Kind<'_>, name: &str) -> Result<Explanation> {
        let group = kind.api_version.split_once('/').map_or("", |(group, _)| group);
        let id = Id::new(GroupKind::new(group, kind.kind), Some(&self.namespace), name);
        let opened = Snapshot::open(self.cluster.client(), Catalog::builtin().clone()).await;
        let mut snapshot = opened.map_err(|cause| Error::Invalid(cause.to_string()))?;
        let why = snapshot.settle(|view| Why::ask(World::live(view), [id.clone()])).await;
        Ok(Explanation {
            stored: why.answer(&id).expect("it is the subject").message.to_owned(),
            trails: why.causes(&id).iter().flat_map(trails).collect(),
            roots: why.groups().iter().map(|group| group.cause.message.clone()).collect(),
        })
    }
}

fn trails(cause: &Cause) -> Vec<String> {
    if cause.causes.is_empty() {
        return vec![cause.message.clone()];
    }
    let step = cause.target.as_ref().map_or_else(|| cause.message.clone(), Id::to_string);
    cause.causes.iter().flat_map(trails).map(|rest| format!("{step} > {rest}")).collect()
}
