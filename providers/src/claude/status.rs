//! What Claude reports beside the conversation: background tasks, limits, retries and notices.

use drover_protocol::domain::account::LimitWindow;
use drover_protocol::session::event::{Body, System};
use serde_json::Value;

use super::wire::Report;
use crate::Output;

#[derive(Debug, Default)]
pub struct Status {
    has_background_work: bool,
}

impl Status {
    /// Returns `None` for a report that has no translation.
    pub fn report(&mut self, report: Report, out: &mut Vec<Output>) -> Option<()> {
        let notice = match report {
            Report::CommandsChanged { commands } => {
                out.push(Output::Event(Body::System(System::Commands { commands })));
                None
            }
            Report::BackgroundTasksChanged { tasks } => {
                let has_work = tasks.iter().any(|task| !task.ambient);
                if std::mem::replace(&mut self.has_background_work, has_work) != has_work {
                    out.push(Output::Background(has_work));
                }
                None
            }
            Report::Status { compact_error: Some(error), .. } => Some(format!("compaction failed: {error}")),
            Report::Status { status, .. } => match status.as_deref() {
                None | Some("requesting") => None,
                Some("compacting") => Some("compacting the conversation".to_owned()),
                Some(_) => return None,
            },
            Report::CompactBoundary { compact_metadata: sizes } => {
                let after = sizes.post_tokens.map(|tokens| format!(" to {tokens}")).unwrap_or_default();
                Some(format!("compacted the conversation from {}{after} tokens", sizes.pre_tokens))
            }
            Report::ApiRetry { attempt, max_retries, error, error_status } => {
                let status = error_status.map(|status| format!("{status}, ")).unwrap_or_default();
                Some(format!("the model's API failed ({status}{error}); retry {attempt} of {max_retries}"))
            }
            Report::Informational { content: text, .. } | Report::Notification { text } => Some(text),
            Report::TaskUpdated { patch } => patch.error.map(|error| format!("a task failed: {error}")),
            // A task without an output file ran in the foreground, and its tool result says the rest.
            Report::TaskNotification { status, summary, output_file } => {
                (!output_file.is_empty()).then(|| format!("task {status}: {summary}\noutput: {output_file}"))
            }
            Report::HookResponse { hook_name, outcome, output } => {
                (outcome != "success" || !output.is_empty()).then(|| format!("hook {hook_name} ({outcome}): {output}"))
            }
            Report::Bookkeeping {} => None,
            Report::Init(_) | Report::SessionStateChanged { .. } => return None,
        };
        if let Some(text) = notice {
            out.push(Output::Event(Body::notice(text)));
        }
        Some(())
    }
}

/// Claude gives use as a fraction, and times in seconds.
pub fn limits(info: Value) -> Body {
    let window = |name: &str, figures: &Value| LimitWindow {
        name: name.to_owned(),
        used_percent: figures["utilization"].as_f64().map(|used| (used * 10_000.0).round() / 100.0),
        resets_at: figures["resetsAt"].as_u64().map(|seconds| seconds.saturating_mul(1000)),
    };
    let listed = info["unifiedWindows"].as_object().into_iter().flatten();
    let mut windows: Vec<_> = listed.map(|(name, figures)| window(name, figures)).collect();
    if let Some(name) = info["rateLimitType"].as_str().filter(|name| windows.iter().all(|it| it.name != *name)) {
        windows.push(window(name, &info));
    }
    let is_hit = |window: &&mut LimitWindow| info["status"] == "rejected" && info["rateLimitType"] == *window.name;
    if let Some(hit) = windows.iter_mut().find(is_hit) {
        hit.used_percent = Some(hit.used_percent.unwrap_or_default().max(100.0));
    }
    Body::System(System::Limits { windows, original: info })
}
