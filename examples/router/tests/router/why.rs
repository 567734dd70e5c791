//! `prereq why` on a held resource.

use prereq_testkit::Result;

use crate::{
    fixture::Fixture,
    objects::{LINK, link, tls},
};

#[tokio::test]
async fn why_shows_the_stored_cause_of_a_link_and_has_its_secret_as_the_root() -> Result {
    let west = Fixture::with([link("east", "inter-router", tls("east-tls"))]).await?;
    let root = format!("Secret {}/east-tls not found", west.namespace);
    west.pending(LINK, "east", &root).await?;

    let why = west.why(LINK, "east").await?;
    assert!(why.stored.ends_with(&root), "{why:#?}");
    assert_eq!((why.trails, why.roots), (vec![root.clone()], vec![root]));
    Ok(())
}
