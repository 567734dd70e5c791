//! What a requester may read, by SubjectAccessReview.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use foldhash::HashMap;
use futures::future::join_all;
use k8s_openapi::api::{
    authentication::v1::UserInfo,
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Client, api::PostParams};
use prereq_core::Digest;

/// How long an answer is used, and so how long a right outlives its revocation.
const FRESH: Duration = Duration::from_secs(10);
/// The most answers that are kept.
const KEPT: usize = 16_384;
/// The most reviews that one request can cause. What it would take more to see stays out of sight.
const PER_REQUEST: usize = 64;

/// A list, or the get of one name.
#[derive(Clone, Copy, Hash)]
pub(super) struct Access<'a> {
    pub(super) group: &'a str,
    pub(super) resource: &'a str,
    pub(super) namespace: Option<&'a str>,
    pub(super) name: Option<&'a str>,
}

pub(super) struct Authorizer {
    reviews: Api<SubjectAccessReview>,
    /// By the digest of a user and an access.
    answers: Mutex<HashMap<Digest, (bool, Instant)>>,
}

/// The rights of one request's user, as far as they have been asked for.
pub(super) struct Rights {
    authorizer: Arc<Authorizer>,
    user: UserInfo,
    identity: Digest,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` while it has no answer.
    known: HashMap<Digest, Option<bool>>,
    wanted: Vec<(Digest, ResourceAttributes)>,
    asked: usize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Authorizer {
    pub(super) fn new(client: Client) -> Self {
        Self { reviews: Api::all(client), answers: Mutex::default() }
    }

    fn recall(&self, key: Digest) -> Option<bool> {
        lock(&self.answers)
            .get(&key)
            .filter(|(_, at)| at.elapsed() < FRESH)
            .map(|(is_allowed, _)| *is_allowed)
    }

    async fn review(&self, user: &UserInfo, key: Digest, attributes: ResourceAttributes) -> Option<bool> {
        let UserInfo { username, uid, groups, extra } = user.clone();
        let spec = SubjectAccessReviewSpec {
            user: username,
            uid,
            groups,
            extra,
            resource_attributes: Some(attributes),
            ..SubjectAccessReviewSpec::default()
        };
        let (review, asked_at) = (SubjectAccessReview { spec, ..Default::default() }, Instant::now());
        let answer = self.reviews.create(&PostParams::default(), &review).await;
        let answer =
            answer.inspect_err(|error| tracing::warn!(%error, "cannot tell what a requester may read"));
        let is_allowed = answer.ok()?.status?.allowed;
        let mut answers = lock(&self.answers);
        if answers.len() >= KEPT {
            answers.clear();
        }
        answers.insert(key, (is_allowed, asked_at));
        Some(is_allowed)
    }
}

impl Rights {
    pub(super) fn of(user: UserInfo, authorizer: Arc<Authorizer>) -> Self {
        let identity = Digest::of(&(&user.username, &user.uid, &user.groups, &user.extra));
        Self { authorizer, user, identity, state: Mutex::default() }
    }

    /// Whether `access` is known to be allowed. If it is not known, the next [`ask`](Self::ask) finds out more.
    ///
    /// A list shows all that is in it, so the widest is tried first: one answer then serves many requests.
    pub(super) fn allow(&self, access: Access<'_>) -> bool {
        let in_namespace = Access { name: None, ..access };
        let mut answers = [Access { namespace: None, ..in_namespace }, in_namespace, access].into_iter();
        answers.find_map(|access| self.answer(access).map_or(Some(false), |yes| yes.then_some(true)))
            == Some(true)
    }

    fn answer(&self, access: Access<'_>) -> Option<bool> {
        let key = Digest::of(&(self.identity, access));
        let State { known, wanted, asked } = &mut *lock(&self.state);
        *known.entry(key).or_insert_with(|| {
            let recalled = self.authorizer.recall(key);
            if recalled.is_none() && *asked < PER_REQUEST {
                *asked += 1;
                let attributes = ResourceAttributes {
                    verb: Some(if access.name.is_some() { "get" } else { "list" }.to_owned()),
                    group: Some(access.group.to_owned()),
                    resource: Some(access.resource.to_owned()),
                    namespace: access.namespace.map(str::to_owned),
                    name: access.name.map(str::to_owned),
                    ..ResourceAttributes::default()
                };
                wanted.push((key, attributes));
            }
            recalled
        })
    }

    /// Asks the API server about all that was not known. Returns whether there was anything.
    pub(super) async fn ask(&self) -> bool {
        let wanted = std::mem::take(&mut lock(&self.state).wanted);
        let review = |(key, attributes)| async move {
            (key, self.authorizer.review(&self.user, key, attributes).await)
        };
        let answers = join_all(wanted.into_iter().map(review)).await;
        lock(&self.state).known.extend(answers.iter().copied());
        !answers.is_empty()
    }
}
