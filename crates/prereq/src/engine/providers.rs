//! Which cached objects will make which others, and who has asked.

use std::{collections::BTreeSet, hash::BuildHasher, sync::Arc};

use foldhash::{HashMap, quality::RandomState};
use prereq_core::{Anchor, Catalog, GroupKind, Id, Object, Target, View, catalog::Provision, check::is_copy};

use super::Key;

/// A search ends with this many providers, so that a selector which matches everything costs little.
const FOUND: usize = 64;

/// The hash of an id, or of one label of the Pods in a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Product(u64);

#[derive(Default)]
pub(crate) struct Providers {
    hasher: RandomState,
    /// No id sorts before `None`, which is where a range starts.
    makers: BTreeSet<(Product, Option<Id>)>,
    seekers: BTreeSet<(Product, Key)>,
    sought: HashMap<Key, Vec<Product>>,
}

impl Providers {
    fn product(&self, what: impl std::hash::Hash) -> Product {
        Product(self.hasher.hash_one(what))
    }

    fn products(&self, catalog: &Catalog, object: Option<&Object>) -> BTreeSet<Product> {
        let Some(object) = object else { return BTreeSet::new() };
        let mut products: BTreeSet<Product> =
            catalog.provisions(object).iter().map(|provision| self.product(&provision.id)).collect();
        let templates = if is_copy(catalog, object) { Vec::new() } else { catalog.pod_templates(object) };
        for anchor in templates.iter().flat_map(|template| Anchor::of_labels(&template.labels)) {
            products
                .extend([object.id().namespace(), None].map(|namespace| self.product((namespace, anchor))));
        }
        products
    }

    fn makers_of(&self, product: Product) -> impl Iterator<Item = &Id> {
        let from = self.makers.range((product, None)..);
        from.take_while(move |(other, _)| *other == product).filter_map(|(_, id)| id.as_ref())
    }

    /// Follows a change of one object, and returns those who have looked for something that it now makes. Whoever
    /// found it before has read it, and hears of the change like any reader.
    pub(super) fn update(
        &mut self,
        catalog: &Catalog,
        old: Option<&Object>,
        new: Option<&Object>,
    ) -> Vec<Key> {
        let is_unchanged = old.zip(new).is_some_and(|(old, new)| old.has_intent_of(new));
        let Some(id) = old.or(new).map(Object::id).filter(|_| !is_unchanged) else { return Vec::new() };
        let (before, after) = (self.products(catalog, old), self.products(catalog, new));
        for product in before.difference(&after) {
            self.makers.remove(&(*product, Some(id.clone())));
        }
        self.makers.extend(after.iter().map(|product| (*product, Some(id.clone()))));
        let seekers = |&product: &Product| self.seekers.range((product, Key(0))..=(product, Key(u64::MAX)));
        // One label more or less can make a template match a selector that is filed under another.
        after.iter().filter(|_| before != after).flat_map(seekers).map(|(_, key)| *key).collect()
    }

    /// The providers of `target`, and what a new one would be filed under.
    pub(crate) fn find(
        &self,
        catalog: &Catalog,
        cache: &dyn View,
        target: &Target,
    ) -> (Vec<Arc<Object>>, Vec<Product>) {
        let pods = if let Target::Set(query) = target { Some(query) } else { None };
        let sought: Vec<Product> = match pods.filter(|query| query.kind == GroupKind::POD) {
            Some(query) => {
                let product = |anchor| self.product((query.namespace.as_deref(), anchor));
                let anchors = query.anchors(|anchor| self.makers_of(product(anchor)).take(FOUND).count());
                anchors.into_iter().map(product).collect()
            }
            None => target.ids().iter().flat_map(Provision::patterns).map(|id| self.product(&id)).collect(),
        };
        let fits = |maker: &Arc<Object>| {
            pods.is_none_or(|query| {
                catalog.pod_templates(maker).iter().any(|template| query.selector.matches(&template.labels))
            })
        };
        let makers = sought.iter().flat_map(|product| self.makers_of(*product));
        let found = makers.filter_map(|id| cache.get(id).object(id).ok().cloned()).filter(fits).take(FOUND);
        (found.collect(), sought)
    }

    /// Replaces what a resource has looked for.
    pub(super) fn seek(&mut self, key: Key, products: Vec<Product>) {
        for product in self.sought.remove(&key).unwrap_or_default() {
            self.seekers.remove(&(product, key));
        }
        if !products.is_empty() {
            self.seekers.extend(products.iter().map(|product| (*product, key)));
            self.sought.insert(key, products);
        }
    }
}
