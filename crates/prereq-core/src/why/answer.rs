//! The causes below one object, as a tree of bounded size.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::Serialize;

use super::{Edge, Link, Why};
use crate::{Cause, Code, Id, Verdict, readiness::State};

/// A tree is cut at this depth, and after this many causes below the object's own. Otherwise the trees of all the
/// objects in a chain would together be quadratic in its length.
const DEPTH: usize = 16;
const BREADTH: usize = 48;
/// Where it is cut, this many root causes are named.
const BEYOND: usize = 3;

/// Where one object stands, and why.
#[derive(Clone, Debug, Serialize)]
pub struct Answer<'a> {
    /// The object.
    pub object: &'a Id,
    /// What its own status says; unknown if it is missing or out of sight.
    pub state: State,
    /// Whether it exists.
    pub exists: bool,
    /// Whether a need without which it cannot work is unmet.
    pub held: bool,
    /// Its own words for its state, or why there is no such object.
    pub message: &'a str,
    /// What to do about that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<&'a str>,
    /// What stands in its way.
    pub causes: Vec<Branch<'a>>,
}

/// A [`Cause`], with how it bears on what is above it. A tree opens each object once, at the shallowest place.
#[derive(Clone, Debug, Serialize)]
pub struct Branch<'a> {
    /// The sort of cause.
    pub code: Code,
    /// The object that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<&'a Id>,
    /// The field that refers to the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<&'a str>,
    /// The same in a word or two, such as `volume tls`, where there are such words.
    #[serde(skip)]
    pub role: Option<&'a str>,
    /// A whole statement.
    pub message: &'a str,
    /// How it bears on what is above it.
    pub link: Link,
    /// What comes of it, if that is less than holding what is above it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consequence: Option<&'a str>,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<&'a str>,
    /// The number of further children that are in the same trouble.
    #[serde(skip_serializing_if = "is_zero")]
    pub alike: usize,
    /// Deeper causes.
    pub causes: Vec<Self>,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl<'a> Branch<'a> {
    fn new(link: Link, cause: &'a Cause) -> Self {
        Self {
            code: cause.code,
            target: cause.target.as_ref(),
            field: cause.field.as_deref(),
            role: None,
            message: &cause.message,
            link,
            consequence: None,
            help: None,
            alike: 0,
            causes: Vec::new(),
        }
    }

    pub(super) fn to_cause(&self) -> Cause {
        Cause {
            code: self.code,
            target: self.target.cloned(),
            field: self.field.map(str::to_owned),
            message: self.message.to_owned(),
            causes: self.causes.iter().map(Self::to_cause).collect(),
        }
    }
}

struct Tree<'a> {
    why: &'a Why,
    opened: HashMap<usize, Opening>,
}

/// Where a tree opens a node, and how far.
struct Opening {
    /// The node above it, and the position of the edge there.
    place: Option<(usize, usize)>,
    /// The number of its edges that are shown.
    shown: usize,
}

impl Why {
    /// Where `id` stands, if it is a subject or bears on one.
    pub fn answer(&self, id: &Id) -> Option<Answer<'_>> {
        let at = *self.index.get(id)?;
        let node = &self.nodes[at];
        let is_unmet = |edge: &Edge| {
            let is_selected = edge.link == Link::Selects && edge.cause.code == Code::NoMatch;
            (edge.link == Link::Needs || is_selected)
                && edge.is_strong()
                && edge.cause.code.verdict() >= Verdict::Unmet
        };
        Some(Answer {
            object: &node.id,
            state: node.state().unwrap_or(State::Unknown),
            exists: node.found.is_ok(),
            held: node.edges.iter().any(is_unmet),
            message: node.found.as_ref().map_or_else(|cause| &cause.message, |(_, own)| &own.message),
            help: node.help.as_deref(),
            causes: Tree::of(self, at).below(at),
        })
    }
}

impl<'a> Tree<'a> {
    /// Breadth first, so the budget goes to what is nearest the top.
    fn of(why: &'a Why, top: usize) -> Self {
        let own = why.nodes[top].edges.len();
        let (mut opened, mut budget) = (HashMap::default(), own + BREADTH);
        let mut queue = VecDeque::from([(top, None, 0)]);
        while let Some((at, place, depth)) = queue.pop_front() {
            opened.entry(at).or_insert_with(|| {
                let edges = &why.nodes[at].edges;
                let shown = if depth < DEPTH { edges.len().min(budget) } else { 0 };
                budget -= shown;
                let onward = edges[..shown].iter().enumerate();
                queue.extend(
                    onward.filter_map(|(position, edge)| Some((edge.next?, Some((at, position)), depth + 1))),
                );
                Opening { place, shown }
            });
        }
        Self { why, opened }
    }

    fn below(&self, at: usize) -> Vec<Branch<'a>> {
        let (why, shown) = (self.why, self.opened[&at].shown);
        let node = &why.nodes[at];
        let branches =
            node.edges[..shown].iter().enumerate().map(|(position, edge)| self.branch(edge, (at, position)));
        let cut_off = if shown < node.edges.len() { &node.roots[..] } else { &[] };
        let roots = cut_off.iter().rev().map(|&root| &why.roots[root].cause);
        let deeper = roots.filter(|cause| cause.target.as_ref() != Some(&node.id)).take(BEYOND);
        branches.chain(deeper.map(|cause| Branch::new(Link::Beyond, cause))).collect()
    }

    fn branch(&self, edge: &'a Edge, place: (usize, usize)) -> Branch<'a> {
        let next = edge.next.filter(|next| self.opened[next].place == Some(place));
        Branch {
            role: edge.role.as_deref(),
            consequence: edge.weakness.as_deref(),
            help: edge.help.as_deref().or_else(|| self.why.nodes[next?].help.as_deref()),
            alike: edge.alike,
            causes: next.map(|next| self.below(next)).unwrap_or_default(),
            ..Branch::new(edge.link, &edge.cause)
        }
    }
}
