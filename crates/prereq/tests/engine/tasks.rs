//! Calls to things outside the cluster.

use std::time::Duration;

use kube::ResourceExt;
use prereq::{Cx, Operator, Reconciler, Task};
use prereq_testkit::Result;
use serde_json::json;
use tokio::sync::watch;

use crate::{
    rig::{Rig, eventually},
    widget::{self, CONFIGURED, WIDGET, Widget, config_map, widget},
};

type Answer = Result<&'static str, &'static str>;

/// A service that gives one answer to all, or hangs while it has none.
#[derive(Clone, Default)]
pub struct Outside {
    answer: watch::Sender<Option<Answer>>,
    inputs: watch::Sender<Vec<String>>,
}

impl Outside {
    pub fn answering(answer: Answer) -> Self {
        let outside = Self::default();
        outside.answer(Some(answer));
        outside
    }

    pub fn answer(&self, answer: Option<Answer>) {
        self.answer.send_replace(answer);
    }

    pub fn inputs(&self) -> Vec<String> {
        self.inputs.borrow().clone()
    }

    async fn wait_for_more_calls(&self, more: usize) {
        let wanted = self.inputs().len() + more;
        drop(eventually(self.inputs.subscribe().wait_for(|inputs| inputs.len() >= wanted)).await);
    }

    pub fn task(&self) -> Task<String, &'static str> {
        let outside = self.clone();
        let call = move |input: String| {
            assert_ne!(input, "panic");
            outside.inputs.send_modify(|inputs| inputs.push(input));
            let mut answer = outside.answer.subscribe();
            async move { answer.wait_for(Option::is_some).await.unwrap().unwrap() }
        };
        let brief = Duration::from_millis(20);
        Task::new("outside", call).backoff(brief, brief).timeout(Duration::from_hours(1))
    }
}

/// Writes the last good answer for `spec.value` to the output, and reports the latest.
pub fn asking(task: Task<String, &'static str>) -> Operator {
    let reconcile = move |cx: &Cx, widget: &Widget| {
        cx.report(CONFIGURED, cx.task(&task, widget.spec.value.clone()));
        let answer = cx.require(CONFIGURED, cx.last_good(&task, widget.spec.value.clone()))?;
        cx.apply(config_map(format!("{}-out", widget.name_any()), answer));
        Ok(())
    };
    widget::with(Reconciler::new(reconcile).conditions([CONFIGURED]))
}

#[tokio::test]
async fn a_call_is_shared_by_input_and_ends_with_its_last_reader() -> Result {
    let outside = Outside::default();
    let rig = Rig::running(asking(outside.task())).await?;
    rig.apply(
        [("a", "x"), ("b", "x"), ("c", "y")].map(|(name, value)| widget(name, json!({"value": value}))),
    )
    .await?;
    rig.summary("c", "Unknown", "outside: no answer yet").await?;
    outside.answer(Some(Ok("one")));
    for name in ["a", "b", "c"] {
        rig.output(name, "one").await?;
    }
    assert_eq!(outside.inputs(), ["x", "y"]);
    rig.delete(WIDGET, "a").await?;
    rig.delete(WIDGET, "c").await?;
    assert_eq!(rig.stats(|stats| stats.resources == 1).await.calls, 1);
    Ok(())
}

#[tokio::test]
async fn a_refresh_wakes_only_for_news_and_a_failure_keeps_the_last_good_value() -> Result {
    let outside = Outside::answering(Ok("one"));
    let rig = Rig::running(asking(outside.task().refresh(Duration::from_millis(20)))).await?;
    rig.apply(widget("a", json!({}))).await?;
    rig.ready("a").await?;
    let runs = rig.settle().await.runs;
    outside.wait_for_more_calls(3).await;
    assert_eq!(rig.settle().await.runs, runs);

    outside.answer(Some(Err("GET https://host/import/token.yaml failed")));
    rig.summary("a", "False", "outside: GET <url> failed").await?;
    rig.output("a", "one").await?;
    outside.answer(Some(Ok("two")));
    rig.output("a", "two").await?;
    rig.ready("a").await.map(drop)
}

#[tokio::test]
async fn until_the_first_answer_after_a_restart_everything_stays_as_stored() -> Result {
    let outside = Outside::answering(Ok("one"));
    let mut rig = Rig::running(asking(outside.task())).await?;
    rig.apply(widget("a", json!({}))).await?;
    rig.ready("a").await?;
    outside.answer(None);
    assert_eq!(rig.restart().await, [""; 0]);
    // What is stored says nothing about another generation.
    rig.apply(widget("a", json!({"value": "other"}))).await?;
    rig.summary("a", "Unknown", "outside: no answer yet").await?;
    rig.output("a", "one").await.map(drop)
}

#[tokio::test]
async fn a_call_that_hangs_or_panics_has_failed() -> Result {
    let rig = Rig::running(asking(Outside::default().task().timeout(Duration::from_millis(500)))).await?;
    rig.apply([widget("a", json!({})), widget("b", json!({"value": "panic"}))]).await?;
    rig.summary("a", "False", "outside: timed out").await?;
    rig.summary("b", "False", "outside: panicked").await.map(drop)
}
