//! The tools with which an agent looks after the sessions that it has started, and lands their work or its own.

use std::time::Duration;

use drover_protocol::event::{Body, Event, State};
use drover_protocol::host::{Diff, Land, Link, Send, SessionView, SyncLane};
use drover_protocol::lane::Home;
use drover_protocol::sidecar::Words;
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Result, json};
use serde_json::{Value, json};

use super::Errand;
use crate::authority::{Action, Landing, Other, family, no_such_child};
use crate::daemon::client::Call;
use crate::daemon::commands::{lanes, sessions};

/// Of a child's answer, and of its diff. Agents refuse a tool's output that is much longer.
const SHOWN_BYTES: usize = 24 << 10;

impl Errand<'_> {
    /// A name is looked up only among the caller's descendants, so that it learns of no other session.
    fn descendant_id(&self, name: &str) -> Result<String> {
        let state = self.host.lock();
        let descendants = family::descendants(state.summaries(), &self.caller.id);
        let found = descendants.into_iter().find(|it| it.name == name || it.id == name);
        found.map(|it| it.id.clone()).ok_or_else(|| no_such_child(name))
    }

    fn child_for(&self, name: &str, action: impl FnOnce(Other) -> Action<'static>) -> Result<SessionView> {
        let id = self.descendant_id(name)?;
        let state = self.host.lock();
        self.require(&state, &action(state.other(&self.caller.id, &id)?))?;
        state.find(&id)
    }

    pub(super) async fn send(&self, name: &str, text: String) -> Result<Value> {
        let id = self.descendant_id(name)?;
        let cap = self.host.lock().cap_on_prompt(&self.caller.id, &id)?;
        self.child_for(&id, |session| Action::Prompt { session, cap })?;
        let words = Words { text, attachments: Vec::new() };
        let send = Send { session: id, words, now: false, until_delivered: false, caller_env: None };
        let receipt = sessions::send(self.host, &Call::unattended(&self.own_id("prompt")), send).await?;
        Ok(if receipt.in_outbox { "It will get that when its machine is back." } else { "Sent." }.into())
    }

    pub(super) async fn wait(&self, names: &[String], timeout_seconds: Option<f64>) -> Result<Value> {
        let readable_id = |name: &String| self.child_for(name, Action::ReadSession).map(|child| child.id);
        let mut ids = names.iter().map(readable_id).collect::<Result<Vec<_>>>()?;
        if names.is_empty() {
            let is_child = |session: &&Summary| session.parent.as_ref() == Some(&self.caller.id);
            let children: Vec<String> = self.host.lock().summaries().filter(is_child).map(|it| it.id.clone()).collect();
            ids.extend(children.iter().flat_map(readable_id));
        }
        let is_busy = |child: SessionView| child.outbox > 0 || matches!(child.state, State::Working | State::NeedsYou);
        let finished = self.while_open(|| !ids.iter().filter_map(|id| self.host.lock().view(id)).any(is_busy));
        let limit = timeout_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok());
        let timed_out = tokio::time::timeout(limit.unwrap_or(Duration::MAX), finished).await.is_err();
        let children = futures_util::future::join_all(ids.iter().map(|id| self.read(id))).await;
        Ok(json!({"timed_out": timed_out, "sessions": children.into_iter().flatten().collect::<Vec<_>>()}))
    }

    pub(super) async fn read(&self, name: &str) -> Result<Value> {
        let child = self.child_for(name, Action::ReadSession)?;
        let mut report =
            json!({"session": child.name, "state": child.state, "link": child.link, "status": child.status});
        if let Some(Event { body: Body::Result(result), .. }) = self.host.latest_result(&child.id).await {
            report["outcome"] = json::to_value(&result.subtype);
            report["answer"] = lanes::shortened(&result.result, SHOWN_BYTES).into();
        }
        if child.link == Link::Up
            && let Ok(patch) = lanes::diff(self.host, Diff { session: child.id, turn: None }).await
        {
            report["files"] = patch.files.into_iter().take(200).collect();
            report["diff"] = lanes::shortened(&patch.patch, SHOWN_BYTES).into();
        }
        Ok(report)
    }

    pub(super) async fn cancel(&self, name: &str) -> Result<Value> {
        let child = self.child_for(name, Action::Stop)?;
        sessions::stop_with_children(self.host, &self.own_id("stop"), &child.id).await.map(|_| "Stopped.".into())
    }

    pub(super) async fn land(&self, child: Option<String>, message: Option<String>) -> Result<Value> {
        let id = child.map_or_else(|| Ok(self.caller.id.clone()), |name| self.descendant_id(&name))?;
        let _approval = self
            .require_or_ask("Land", |state| {
                let session = state.find(&id)?;
                let lane = lanes::lane_of(&session)?;
                let Home { machine, dir } = &lane.home;
                let words = format!("land {} in {} of {machine}:{dir}", session.name, lane.base);
                let landing =
                    Landing { session: state.other(&self.caller.id, &id)?, home: lane.home, is_irregular: false };
                Ok((Action::Land(landing), words))
            })
            .await?;
        let root = lanes::lane_of(&self.host.lock().find(&id)?)?.root;
        let land = Land { sync: SyncLane { session: id, message, ..SyncLane::default() }, ..Land::default() };
        let landed = lanes::land(self.host, &Call::unattended(&self.own_id("land")), land, Some(&self.caller.id)).await;
        let for_agent = |error: Error| match error.code {
            Code::Conflict => {
                error.hint(format!("have those files in {root} edited until no marker is left, and land again"))
            }
            _ => error,
        };
        landed.map(|landed| json::to_value(&landed)).map_err(for_agent)
    }
}
