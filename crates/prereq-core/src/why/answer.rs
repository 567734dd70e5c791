//! The causes below one object, as a tree of bounded size.

use foldhash::HashSet;
use serde::Serialize;

use super::{Edge, Link, Node, Why};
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

/// A [`Cause`], with how it bears on what is above it. An object that the tree has shown is not opened again.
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
    opened: HashSet<usize>,
    budget: usize,
}

impl Why {
    /// Where `id` stands, if it is a subject or bears on one.
    pub fn answer(&self, id: &Id) -> Option<Answer<'_>> {
        let at = *self.index.get(id)?;
        let node = &self.nodes[at];
        let mut tree = Tree { why: self, opened: HashSet::from_iter([at]), budget: BREADTH };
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
            causes: node.edges.iter().map(|edge| tree.branch(edge, 1)).collect(),
        })
    }
}

impl<'a> Tree<'a> {
    fn branch(&mut self, edge: &'a Edge, depth: usize) -> Branch<'a> {
        let next = edge.next.filter(|next| self.opened.insert(*next)).map(|next| &self.why.nodes[next]);
        Branch {
            role: edge.role.as_deref(),
            consequence: edge.weakness.as_deref(),
            help: edge.help.as_deref().or_else(|| next?.help.as_deref()),
            alike: edge.alike,
            causes: next.map(|next| self.below(next, depth)).unwrap_or_default(),
            ..Branch::new(edge.link, &edge.cause)
        }
    }

    fn below(&mut self, node: &'a Node, depth: usize) -> Vec<Branch<'a>> {
        let mut branches = Vec::new();
        for edge in &node.edges {
            if depth >= DEPTH || self.budget == 0 {
                let roots = node.roots.iter().rev().take(BEYOND).map(|&root| &self.why.roots[root].cause);
                branches.extend(roots.map(|cause| Branch::new(Link::Beyond, cause)));
                break;
            }
            self.budget -= 1;
            branches.push(self.branch(edge, depth + 1));
        }
        branches
    }
}
