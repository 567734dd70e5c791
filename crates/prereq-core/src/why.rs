//! From objects that do not work down to the root causes.
//!
//! [`Why::ask`] walks from its subjects through references, providers, selectors and owned children, and judges each
//! object once. Then [`Why::answer`] gives the causes below one object, and [`Why::groups`] what each root cause
//! holds up. Nothing recurses on the depth of the graph, and time is linear in its size.
//!
//! ```
//! use prereq_core::{Code, Files, World, manifest::{self, Source}, why::Why};
//!
//! let pod = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {serviceAccountName: web}}";
//! let manifests = manifest::load(&Source::from_text("pod.yaml", format!("---\n{pod}"))?).into_manifests()?;
//! let files = Files::new(manifests, "shop", |_| None);
//! let objects: Vec<_> = files.objects().cloned().collect();
//!
//! let why = Why::ask(World::offline(&files, &objects), [objects[0].id().clone()]);
//! assert_eq!(why.causes(objects[0].id())[0].to_string(), "ServiceAccount shop/web not found");
//! assert_eq!(why.groups()[0].cause.code, Code::NotFound);
//! # Ok::<(), manifest::Error>(())
//! ```

mod advice;
mod answer;
mod cycles;
mod group;
mod needs;
mod reports;
mod roots;
mod walk;

use std::sync::Arc;

use foldhash::HashMap;
use petgraph::graph::DiGraph;
use serde::Serialize;

use self::roots::Root;
pub use self::{
    answer::{Answer, Branch},
    group::{Group, Holder},
};
use crate::{
    Cause, Code, Id, Object, World,
    outlook::is_stored,
    readiness::{Readiness, State},
};

/// What stands in the way of some objects.
pub struct Why {
    /// The subjects come first.
    nodes: Vec<Node>,
    subjects: usize,
    index: HashMap<Id, usize>,
    roots: Vec<Root>,
    unverified: Vec<Cause>,
}

/// How a cause bears on the object above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Link {
    /// A need of the object is unmet, or could not be verified.
    Needs,
    /// The object has what it asks for, but that does not work.
    Uses,
    /// The target makes the Pods that the object selects, and none of them is ready.
    Selects,
    /// The object is missing, and the target is to make it.
    MadeBy,
    /// The target is a child of the object.
    Owns,
    /// A Warning Event about the object.
    Event,
    /// A root cause, further down than the tree is shown.
    Beyond,
}

/// An object, present or not.
struct Node {
    id: Id,
    found: Result<(Arc<Object>, Readiness), Cause>,
    edges: Vec<Edge>,
    /// What to do about its own state.
    help: Option<String>,
    /// The root causes that hold it, as far as `roots::KEPT`.
    roots: Vec<usize>,
}

#[derive(Clone)]
struct Edge {
    link: Link,
    cause: Cause,
    role: Option<String>,
    help: Option<String>,
    /// The node at which the cause continues.
    next: Option<usize>,
    /// Whether it is a cause whatever lies at `next`. Other edges count only if that is held itself.
    is_certain: bool,
    /// What comes of it, if that is less than holding the object.
    weakness: Option<String>,
    /// The number of further children that are in the same trouble.
    alike: usize,
}

impl Why {
    /// Finds what holds each of `subjects`, which need not exist.
    pub fn ask(world: World<'_>, subjects: impl IntoIterator<Item = Id>) -> Self {
        let known: Vec<&Object> = world.known.iter().map(AsRef::as_ref).collect();
        walk::Walk::new(world, &known, subjects).finish()
    }

    /// The subjects in the order given, each once.
    pub fn subjects(&self) -> impl ExactSizeIterator<Item = &Id> {
        self.nodes[..self.subjects].iter().map(|node| &node.id)
    }

    /// The causes below `id`: [`answer`](Self::answer) in the form that conditions and Events take.
    pub fn causes(&self, id: &Id) -> Vec<Cause> {
        self.answer(id).iter().flat_map(|answer| &answer.causes).map(Branch::to_cause).collect()
    }

    /// What could not be looked at, in order and without repeats. Other causes may hide behind it.
    pub fn unverified(&self) -> &[Cause] {
        &self.unverified
    }
}

/// The nodes by their numbers, with the edges that `counts`.
fn digraph(nodes: &[Node], counts: impl Fn(&Node, &Edge) -> bool) -> DiGraph<(), ()> {
    let mut graph = DiGraph::with_capacity(nodes.len(), 0);
    let numbers: Vec<_> = nodes.iter().map(|_| graph.add_node(())).collect();
    for (node, &from) in nodes.iter().zip(&numbers) {
        for next in node.edges.iter().filter(|edge| counts(node, edge)).filter_map(|edge| edge.next) {
            graph.add_edge(from, numbers[next], ());
        }
    }
    graph
}

impl Node {
    fn object(&self) -> Option<&Arc<Object>> {
        self.found.as_ref().ok().map(|(object, _)| object)
    }

    fn state(&self) -> Option<State> {
        self.found.as_ref().ok().map(|(_, readiness)| readiness.state)
    }

    fn is_stored(&self) -> bool {
        self.object().is_some_and(|object| is_stored(object))
    }

    /// Whether its own status says that something is wrong.
    fn is_troubled(&self) -> bool {
        matches!(self.state(), Some(State::Progressing | State::Failed | State::Terminating))
    }

    /// Its own state, as a cause for whatever depends on it.
    fn cause(&self) -> Cause {
        let about = |code, predicate| Cause::about(code, &self.id, predicate);
        match &self.found {
            Err(cause) => cause.clone(),
            Ok((_, readiness)) if readiness.state == State::NotApplied => {
                about(Code::NotReady, "would be held")
            }
            Ok((_, readiness)) => {
                readiness.cause(&self.id).unwrap_or_else(|| about(Code::NotReady, "cannot work"))
            }
        }
    }
}

impl Edge {
    fn new(link: Link, cause: Cause) -> Self {
        Self { link, cause, role: None, help: None, next: None, is_certain: true, weakness: None, alike: 0 }
    }

    /// Whether what holds its target also holds the object that has it.
    fn is_strong(&self) -> bool {
        self.weakness.is_none() && !self.cause.is_unknown() && self.link != Link::Event
    }
}
