//! What each root cause holds up.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::{Edge, Link, Why, roots::Root};
use crate::{Cause, Id};

/// A root cause, and the objects that suffer from it.
#[derive(Clone, Debug)]
pub struct Group<'a> {
    /// The cause.
    pub cause: &'a Cause,
    /// What to do about it.
    pub help: Option<&'a str>,
    /// The number of further children of the same controller that are in the same trouble.
    pub alike: usize,
    /// The Warning Events about its object.
    pub events: Vec<&'a Cause>,
    /// The objects between it and the subjects, each after its parent. A child that only repeats the trouble of its
    /// controller is left out.
    pub holders: Vec<Holder<'a>>,
    /// Whether all that suffer from it still work.
    pub is_mild: bool,
}

/// An object that a root cause holds up.
#[derive(Clone, Debug)]
pub struct Holder<'a> {
    /// The object.
    pub id: &'a Id,
    /// The position of the holder through which the cause reaches it; none if it does so directly.
    pub parent: Option<usize>,
    /// How it depends on that.
    pub link: Link,
    /// The field by which it does.
    pub field: Option<&'a str>,
    /// The same in a word or two, where there are such words.
    pub role: Option<&'a str>,
    /// What comes of it, if that is less than being held.
    pub consequence: Option<&'a str>,
}

/// A node that a root reaches, the edge by which it does, and the position of the one before it.
type Reached<'a> = (usize, &'a Edge, Option<usize>);

impl Why {
    /// The root causes of the subjects, the one that holds most first.
    pub fn groups(&self) -> Vec<Group<'_>> {
        let mut dependants = vec![Vec::new(); self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate() {
            for edge in &node.edges {
                edge.next.into_iter().for_each(|next| dependants[next].push((at, edge)));
            }
        }
        let group = |(number, root)| self.group(root, &self.reach(number, root, &dependants));
        let mut groups: Vec<_> = self.roots.iter().enumerate().filter_map(group).collect();
        groups.sort_by_key(|group| {
            (
                group.is_mild,
                Reverse(group.holders.len()),
                group.cause,
                group.holders.first().map(|first| first.id),
            )
        });
        groups
    }

    /// Breadth first, and by weak edges only where no strong one leads.
    fn reach<'a>(
        &'a self,
        number: usize,
        root: &Root,
        dependants: &[Vec<(usize, &'a Edge)>],
    ) -> Vec<Reached<'a>> {
        let mut seen: HashSet<usize> = root.objects.iter().copied().collect();
        let direct = root.edges.iter().map(|&(at, position)| (at, &self.nodes[at].edges[position]));
        let direct = direct.chain(root.objects.iter().flat_map(|&at| dependants[at].iter().copied()));
        let mut candidates: Vec<Reached<'a>> = direct.map(|(at, edge)| (at, edge, None)).collect();
        let (mut reached, mut next) = (Vec::new(), 0);
        while let Some(&(at, edge, parent)) = candidates.get(next) {
            next += 1;
            if edge.is_strong() && seen.insert(at) {
                if self.nodes[at].roots.contains(&number) {
                    candidates.extend(
                        dependants[at].iter().map(|&(above, edge)| (above, edge, Some(reached.len()))),
                    );
                }
                reached.push((at, edge, parent));
            }
        }
        reached.extend(candidates.into_iter().filter(|(at, ..)| seen.insert(*at)));
        reached
    }

    fn group<'a>(&'a self, root: &'a Root, reached: &[Reached<'a>]) -> Option<Group<'a>> {
        let uids: HashSet<&str> =
            reached.iter().filter_map(|(at, ..)| Some(self.nodes[*at].object()?.uid())).collect();
        let mut is_shown = vec![false; reached.len()];
        for (position, &(at, _, parent)) in reached.iter().enumerate().rev() {
            let controller = self.nodes[at].object().and_then(|object| object.controller());
            is_shown[position] |= at < self.subjects && !controller.is_some_and(|uid| uids.contains(uid));
            if let Some(parent) = parent.filter(|_| is_shown[position]) {
                is_shown[parent] = true;
            }
        }
        let (mut holders, mut places) = (Vec::new(), Vec::with_capacity(reached.len()));
        for (&(at, edge, parent), is_shown) in reached.iter().zip(is_shown) {
            places.push(holders.len());
            holders.extend(is_shown.then(|| {
                Holder {
                    id: &self.nodes[at].id,
                    parent: parent.map(|parent| places[parent]),
                    link: edge.link,
                    field: edge.cause.field.as_deref(),
                    role: edge.role.as_deref(),
                    consequence: edge
                        .weakness
                        .as_deref()
                        .or(edge.cause.is_unknown().then_some("need could not be verified")),
                }
            }));
        }
        let own = root.objects.first().map(|&at| &self.nodes[at]);
        let is_subject = root.objects.iter().any(|&at| at < self.subjects);
        let mut advice =
            root.edges.iter().filter_map(|&(at, position)| self.nodes[at].edges[position].help.as_deref());
        let remarks = own.iter().flat_map(|node| &node.edges);
        (is_subject || !holders.is_empty()).then(|| Group {
            cause: &root.cause,
            help: own.and_then(|node| node.help.as_deref()).or_else(|| advice.next()),
            alike: root.objects.len().saturating_sub(1),
            events: remarks.filter(|edge| edge.link == Link::Event).map(|edge| &edge.cause).collect(),
            is_mild: own.is_none() && holders.iter().all(|holder| holder.consequence.is_some()),
            holders,
        })
    }
}
