//! Visits each object that bears on the subjects, once.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Edge, Link, Node, Why, advice::Adviser, cycles, reports::Reports, roots};
use crate::{
    Cause, Code, Id, Lookup, Object, Query, Scope, World,
    need::Verdicts,
    outlook::{Outlook, is_stored},
    readiness::State,
};

pub(super) struct Walk<'a> {
    pub(super) outlook: Outlook<'a>,
    pub(super) adviser: Adviser<'a>,
    pub(super) reports: Reports,
    pub(super) nodes: Vec<Node>,
    /// Whether each selector has a ready Pod.
    pub(super) served: HashMap<Query, bool>,
    /// About the view, as opposed to the forecast.
    pub(super) verdicts: Verdicts,
    index: HashMap<Id, usize>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        world: World<'a>,
        known: &'a [&'a Object],
        subjects: impl IntoIterator<Item = Id>,
    ) -> Self {
        let outlook = Outlook::new(world);
        let mut walk = Self {
            adviser: Adviser::new(world.view, known, outlook.forecast.provided()),
            outlook,
            reports: Reports::default(),
            nodes: Vec::new(),
            served: HashMap::default(),
            verdicts: Verdicts::default(),
            index: HashMap::default(),
        };
        for id in subjects {
            walk.node(&id);
        }
        walk
    }

    /// The number of the node for `id`. A new one gets its edges when its turn comes.
    pub(super) fn node(&mut self, id: &Id) -> usize {
        if let Some(&known) = self.index.get(id) {
            return known;
        }
        let view = self.outlook.world.view;
        let assess =
            |object: &Arc<Object>| (Arc::clone(object), self.outlook.catalog.assess_in(object, view));
        let found = view.get(id).object(id).map(assess);
        self.nodes.push(Node { id: id.clone(), found, edges: Vec::new(), help: None, roots: Vec::new() });
        self.index.insert(id.clone(), self.nodes.len() - 1);
        self.nodes.len() - 1
    }

    /// An edge that counts if the object `id` is in trouble or held.
    pub(super) fn onward(&mut self, link: Link, id: &Id) -> Edge {
        let next = self.node(id);
        Edge { next: Some(next), is_certain: false, ..Edge::new(link, self.nodes[next].cause()) }
    }

    pub(super) fn finish(mut self) -> Why {
        let subjects = self.nodes.len();
        let mut at = 0;
        while let Some(node) = self.nodes.get(at) {
            self.nodes[at].edges = match node.object().cloned() {
                Some(object) => self.edges_of_present(at, &object),
                None => self.edges_of_missing(at),
            };
            at += 1;
        }
        cycles::mark(&mut self.nodes, |id| self.outlook.forecast.is_made_early(id));
        let roots = roots::settle(&mut self.nodes);
        for &at in roots.iter().flat_map(|root| &root.objects) {
            self.explain_root(at);
        }
        let edges = self.nodes.iter().flat_map(|node| &node.edges).map(|edge| &edge.cause);
        let missing = self.nodes.iter().filter_map(|node| node.found.as_ref().err());
        let unknown = edges.chain(missing).chain(&self.outlook.gaps).filter(|cause| cause.is_unknown());
        let mut unverified: Vec<_> = unknown.map(|cause| Cause::new(cause.code, &cause.message)).collect();
        unverified.sort();
        unverified.dedup();
        Why { nodes: self.nodes, subjects, index: self.index, roots, unverified }
    }

    fn edges_of_present(&mut self, at: usize, object: &Object) -> Vec<Edge> {
        if self.is_finished(at) {
            return Vec::new();
        }
        let mut edges = self.needs(at, object);
        edges.extend(self.kind_not_installed(object).map(|cause| Edge::new(Link::Needs, cause.at("kind"))));
        if self.nodes[at].is_troubled() && !object.uid().is_empty() {
            edges.extend(self.troubled_children(object));
        }
        edges
    }

    /// What has run to its end, or is a revision kept for rollbacks, needs nothing any more.
    fn is_finished(&self, at: usize) -> bool {
        let Ok((object, readiness)) = &self.nodes[at].found else { return false };
        let kind = object.id().kind();
        readiness.state == State::Ready
            && match (kind.group(), kind.kind()) {
                ("batch", "Job") => true,
                ("", "Pod") => !readiness.message.is_empty() && object.status()["phase"] == "Succeeded",
                ("apps", "ReplicaSet") => object.status()["replicas"] == 0,
                _ => false,
            }
    }

    fn kind_not_installed(&self, object: &Object) -> Option<Cause> {
        let world = self.outlook.world;
        // No object has an empty name, so this asks about the kind alone.
        let any = || world.view.get(&Id::new(object.id().kind().clone(), None, ""));
        match (world.is_live && !is_stored(object)).then(any)? {
            Lookup::Unavailable(cause) if cause.code == Code::KindNotInstalled => Some(cause),
            _ => None,
        }
    }

    fn troubled_children(&mut self, parent: &Object) -> Vec<Edge> {
        let (catalog, mut edges) = (self.outlook.catalog, Vec::new());
        for kind in catalog.children(parent.id().kind()) {
            let namespace = parent.id().namespace().filter(|_| catalog.scope(&kind) != Some(Scope::Cluster));
            let query = Query { owner: Some(parent.uid().into()), ..Query::new(kind, namespace) };
            for child in self.outlook.list(&query) {
                if catalog.assess(&child).state != State::Ready {
                    edges.push(self.onward(Link::Owns, child.id()));
                }
            }
        }
        edges
    }

    fn edges_of_missing(&mut self, at: usize) -> Vec<Edge> {
        let providers = self.outlook.providers(&self.nodes[at].id);
        let made_by = |provider: &Arc<Object>| Edge {
            is_certain: is_stored(provider),
            ..self.onward(Link::MadeBy, provider.id())
        };
        providers.iter().map(made_by).collect()
    }

    /// Adds what else is known about an object whose own state is the root cause.
    fn explain_root(&mut self, at: usize) {
        let node = &mut self.nodes[at];
        match &node.found {
            Ok((object, _)) => {
                let events = self.reports.warnings(&mut self.outlook, object);
                node.help = Adviser::finalizers(object);
                node.edges.extend(events.into_iter().map(|cause| Edge::new(Link::Event, cause)));
            }
            Err(_) if node.edges.is_empty() => node.help = self.adviser.instead_of(&node.id),
            Err(_) => {}
        }
    }
}
