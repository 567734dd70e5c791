//! Reads one page of a list as it arrives, so that memory holds a few of its items and never all.

use bytes::{Buf, Bytes, BytesMut};
use futures::{Stream, TryStreamExt};
use prereq_core::Outline;
use serde::{Deserialize, de::IgnoredAny};

use super::{refusal::Refusal, server::Marker};

/// How much is read ahead at least. A value that is cut off is scanned again, so this bounds the waste.
const WINDOW: usize = 128 << 10;

struct Reader<S> {
    body: S,
    unread: BytesMut,
}

/// Hands each item to `take`, and returns the page's metadata.
pub(super) async fn read(
    body: impl Stream<Item = Result<Bytes, Refusal>> + Unpin,
    mut take: impl FnMut(Outline<'_>) -> Result<(), Refusal>,
) -> Result<Marker, Refusal> {
    let mut reader = Reader { body, unread: BytesMut::new() };
    let mut marker = None;
    reader.expect(b'{').await?;
    loop {
        let name: String = reader.value(|text| first(text)).await?;
        reader.expect(b':').await?;
        if name == "items" && reader.skips(b'[').await? {
            while !reader.skips(b']').await? {
                reader.value(|text| first(text).map(|(item, length)| (take(item), length))).await??;
                reader.skips(b',').await?;
            }
        } else if name == "metadata" {
            marker = Some(reader.value(|text| first(text)).await?);
        } else {
            reader.value(|text| first::<IgnoredAny>(text)).await?;
        }
        if !reader.skips(b',').await? {
            reader.expect(b'}').await?;
            // The connection can be used again only if the body is read to its end.
            while reader.body.try_next().await?.is_some() {}
            return marker.ok_or(Refusal::Garbled);
        }
    }
}

/// The value at the start of `text` and its length, unless it may be cut off.
fn first<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Option<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter();
    // A cut inside a number or an escape does not always show as the end of the input.
    let value = values.next()?.ok()?;
    // Something always follows, and without it a number may be cut off.
    (values.byte_offset() < text.len()).then(|| (value, values.byte_offset()))
}

impl<S: Stream<Item = Result<Bytes, Refusal>> + Unpin> Reader<S> {
    /// Doubles what is at hand, so that a large value is scanned twice over at most.
    async fn read_on(&mut self) -> Result<(), Refusal> {
        let before = self.unread.len();
        while self.unread.len() < WINDOW.max(before * 2) {
            let Some(chunk) = self.body.try_next().await? else { break };
            self.unread.extend_from_slice(&chunk);
        }
        if self.unread.len() == before { Err(Refusal::Garbled) } else { Ok(()) }
    }

    /// Passes over `sign` if it comes next.
    async fn skips(&mut self, sign: u8) -> Result<bool, Refusal> {
        while self.unread.trim_ascii_start().is_empty() {
            self.read_on().await?;
        }
        let rest = self.unread.trim_ascii_start();
        let is_next = rest[0] == sign;
        self.unread.advance(self.unread.len() - rest.len() + usize::from(is_next));
        Ok(is_next)
    }

    async fn expect(&mut self, sign: u8) -> Result<(), Refusal> {
        self.skips(sign).await?.then_some(()).ok_or(Refusal::Garbled)
    }

    /// Reads on until `take` finds a whole value, and passes over that.
    async fn value<T>(&mut self, mut take: impl FnMut(&[u8]) -> Option<(T, usize)>) -> Result<T, Refusal> {
        loop {
            if let Some((taken, length)) = take(&self.unread) {
                self.unread.advance(length);
                return Ok(taken);
            }
            self.read_on().await?;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, stream};
    use prereq_core::{GroupKind, Identity, Object};
    use serde_json::json;

    use super::*;

    fn items(page: &str) -> Option<(Vec<String>, String)> {
        let chunks = page.as_bytes().chunks(1000).map(|chunk| Ok(Bytes::copy_from_slice(chunk)));
        let mut items = Vec::new();
        let take = |item: Outline<'_>| {
            let identity = Identity { kind: &GroupKind::POD, api_version: "v1", manager: None };
            items.push(Object::from_outline(&item, identity).unwrap().value().to_string());
            Ok(())
        };
        let marker = read(stream::iter(chunks), take).now_or_never()?.ok()?;
        Some((items, marker.resource_version))
    }

    #[test]
    fn items_of_any_size_are_read_wherever_the_page_is_cut() {
        let item = |size: usize| {
            let metadata = json!({"name": "web", "text": "é\"\u{1}".repeat(size)});
            json!({"apiVersion": "v1", "kind": "Pod", "items": [-1.5e3, "]},"], "metadata": metadata})
                .to_string()
        };
        let all: Vec<String> = (0..400).chain([100_000, 0]).map(item).collect();
        let page =
            format!("{{ \"items\" : [\n{} ], \"metadata\":{{\"resourceVersion\":\"7\"}}}}\n", all.join(" ,"));
        assert_eq!(items(&page), Some((all, "7".to_owned())));
        assert_eq!(items(r#"{"metadata":{},"items":null}"#), Some((Vec::new(), String::new())));
    }

    #[test]
    fn a_page_that_ends_early_is_never_taken_for_a_short_one() {
        let page = r#"{"metadata":{"resourceVersion":"7"},"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}"#;
        for length in 0..page.len() {
            assert_eq!(items(&page[..length]), None, "{}", &page[..length]);
        }
    }
}
