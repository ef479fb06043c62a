//! The tools with which an agent looks after the sessions that it has started, and lands their work or its own.

use std::time::Duration;

use drover_protocol::domain::state::State;
use drover_protocol::format::json;
use drover_protocol::host::{Diff, Land, Link, Send, SessionView, SyncLane};
use drover_protocol::ids::SessionId;
use drover_protocol::session::event::{Body, Event};
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::{Code, Error, Result};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::Delegator;
use crate::authority::{Action, Landing, TargetSession, family, no_such_child};
use crate::features::command_context::CommandContext;
use crate::features::lanes::{lane_of, shortened};
use crate::features::tool_call::ToolCall;

/// The most that is shown of a child's answer, and of its diff. Agents refuse a tool's output that is much longer.
const SHOWN_BYTES: usize = 24 << 10;
const SHOWN_FILES: usize = 200;

impl Delegator {
    /// A name is looked up only among the caller's descendants, so that it learns of no other session.
    fn descendant_id(&self, call: &ToolCall, name: &str) -> Result<SessionId> {
        self.machines.with_summaries(|all| {
            let found =
                family::descendants(all, &call.caller_id).into_iter().find(|it| it.name == name || it.id == name);
            found.map(|child| SessionId::new(&child.id)).ok_or_else(|| no_such_child(name))
        })
    }

    /// The descendant of that name, if the caller may do this to it.
    fn authorized_child(
        &self,
        call: &ToolCall,
        name: &str,
        action: impl FnOnce(TargetSession) -> Action<'static>,
    ) -> Result<SessionView> {
        let child_id = self.descendant_id(call, name)?;
        call.require(&action(self.authority.target(&call.caller_id, &child_id)?))?;
        self.sessions.find(&child_id)
    }

    pub async fn send(&self, call: &ToolCall<'_>, name: &str, text: String) -> Result<Value> {
        let child_id = self.descendant_id(call, name)?;
        let cap = self.authority.cap_on_prompt(&call.caller_id, &child_id)?;
        self.authorized_child(call, &child_id, |session| Action::Prompt { session, cap })?;
        let words = PromptInput { text, attachments: Vec::new() };
        let send = Send { session: child_id.into(), words, now: false, until_delivered: false, caller_env: None };
        let receipt = self.control.send(&call.derived_id("prompt"), send).await?;
        Ok(if receipt.in_outbox { "It will get that when its machine is back." } else { "Sent." }.into())
    }

    /// With no names, it waits for all of the caller's children that it may read.
    pub async fn wait(&self, call: &ToolCall<'_>, names: &[String], timeout_seconds: Option<f64>) -> Result<Value> {
        let readable_id =
            |name: &String| self.authorized_child(call, name, Action::ReadSession).map(|it| it.session_id());
        let mut ids = names.iter().map(readable_id).collect::<Result<Vec<_>>>()?;
        if names.is_empty() {
            let children: Vec<String> = self.machines.with_summaries(|all| {
                all.iter().filter(|it| it.parent.as_ref() == Some(&call.caller.id)).map(|it| it.id.clone()).collect()
            });
            ids.extend(children.iter().flat_map(readable_id));
        }
        let finished = join_all(ids.iter().map(|id| self.await_answer(call, id)));
        let limit = timeout_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok());
        let timed_out = tokio::time::timeout(limit.unwrap_or(Duration::MAX), finished).await.is_err();
        let children = join_all(ids.iter().map(|id| self.read(call, id))).await;
        Ok(json!({"timed_out": timed_out, "sessions": children.into_iter().flatten().collect::<Vec<_>>()}))
    }

    async fn await_answer(&self, call: &ToolCall<'_>, child_id: &SessionId) {
        // The link may go down again while the answer is on its way.
        while call.wait_until(|| !self.owes_answer(child_id)).await
            && self.machines.latest_result(child_id).await.is_none()
            && self.owes_answer(child_id)
        {}
    }

    fn owes_answer(&self, child_id: &SessionId) -> bool {
        let Some(child) = self.sessions.view(child_id) else { return false };
        // A summary may tell of a turn's end before the mirror has its events.
        let result_seq = self.machines.with_summary(child_id, |_, summary| summary.result_seq).unwrap_or(0);
        let is_cut_off = child.link == Link::Down && self.machines.received_seq(child_id) < result_seq;
        let is_about_to_start = child.state == State::Idle && child.queued > 0;
        is_cut_off || is_about_to_start || child.outbox > 0 || matches!(child.state, State::Working | State::NeedsYou)
    }

    pub async fn read(&self, call: &ToolCall<'_>, name: &str) -> Result<Value> {
        let child = self.authorized_child(call, name, Action::ReadSession)?;
        let mut report =
            json!({"session": child.name, "state": child.state, "link": child.link, "status": child.status});
        if let Some(Event { body: Body::Result(result), .. }) = self.machines.latest_result(&child.session_id()).await {
            report["outcome"] = json::to_value(&result.subtype);
            report["answer"] = shortened(&result.result, SHOWN_BYTES).into();
        }
        // A child outside a repository has no diff.
        if child.link == Link::Up
            && let Ok(patch) = self.control.in_folder(Diff { session: child.id, turn: None }).await
        {
            report["files"] = patch.files.into_iter().take(SHOWN_FILES).collect();
            report["diff"] = shortened(&patch.patch, SHOWN_BYTES).into();
        }
        Ok(report)
    }

    pub async fn cancel(&self, call: &ToolCall<'_>, name: &str) -> Result<Value> {
        let child = self.authorized_child(call, name, Action::Stop)?;
        self.control.stop(&call.derived_id("stop"), &child.id).await?;
        Ok("Stopped.".into())
    }

    /// With no child, it lands the caller's own lane.
    pub async fn land(&self, call: &ToolCall<'_>, child: Option<String>, message: Option<String>) -> Result<Value> {
        let session_id = match child {
            Some(name) => self.descendant_id(call, &name)?,
            None => call.caller_id.clone(),
        };
        let describe = || {
            let session = self.sessions.find(&session_id)?;
            let lane = lane_of(&session)?;
            let words = format!("land {} in {} of {}:{}", session.name, lane.base, lane.home.machine, lane.home.dir);
            let session = self.authority.target(&call.caller_id, &session_id)?;
            Ok((Action::Land(Landing { session, home: lane.home, is_irregular: false }), words))
        };
        let _approval = call.require_or_ask("Land", describe).await?;
        let root = lane_of(&self.sessions.find(&session_id)?)?.root;
        let land =
            Land { sync: SyncLane { session: session_id.into(), message, ..SyncLane::default() }, ..Land::default() };
        let context = CommandContext::unattended(call.derived_id("land"), None);
        match call.run_cancellable(&context, self.lanes.land(&context, land, Some(&call.caller_id))).await {
            Ok(landed) => Ok(json::to_value(&landed)),
            Err(error @ Error { code: Code::Conflict, .. }) => {
                Err(error.hint(format!("have those files in {root} edited until no marker is left, and land again")))
            }
            Err(error) => Err(error),
        }
    }
}
