//! What Codex lists without a thread: its models, its threads, and one thread's turns.

use drover_protocol::domain::content::{Block, ImageSource};
use drover_protocol::domain::conversation::{Conversation, Model};
use drover_protocol::domain::turn::TurnResult;
use serde_json::{Value, json};

use super::{Codex, CodexRequest};
use crate::history::PastTurn;
use crate::rpc::{RpcError, list, text};
use crate::{AgentQuery, Found, Output};

impl Codex {
    pub(super) fn read_page(&mut self, items: Vec<Value>, cursor: &Value, out: &mut Vec<Output>) {
        let (method, mut params) = match self.settings.errand {
            Some(AgentQuery::Commands) => return self.list_skills(None, out),
            Some(AgentQuery::Models) => ("model/list", json!({})),
            Some(AgentQuery::Conversations) => {
                let sources = ["cli", "vscode", "exec", "appServer"];
                ("thread/list", json!({"sourceKinds": sources, "modelProviders": [], "sortKey": "updated_at"}))
            }
            _ => {
                let thread = &self.settings.resume;
                ("thread/turns/list", json!({"threadId": thread, "itemsView": "full", "sortDirection": "asc"}))
            }
        };
        params["cursor"] = cursor.clone();
        params["limit"] = 100.into();
        self.rpc.call(CodexRequest::Page(items), method, params, out);
    }

    pub(super) fn page_read(&mut self, mut items: Vec<Value>, reply: Result<Value, RpcError>, out: &mut Vec<Output>) {
        let page = match reply {
            Ok(page) => page,
            Err(error) => return self.fail_to_start(&error.message, out),
        };
        items.extend_from_slice(list(&page["data"]));
        if page["nextCursor"].is_string() {
            return self.read_page(items, &page["nextCursor"], out);
        }
        out.push(Output::Found(match self.settings.errand {
            Some(AgentQuery::Models) => Found::Models(items.iter().map(model).collect()),
            Some(AgentQuery::Conversations) => Found::Conversations(items.iter().map(conversation).collect()),
            _ => Found::History(items.iter().map(|turn| self.past_turn(turn)).collect()),
        }));
    }

    fn past_turn(&mut self, turn: &Value) -> PastTurn {
        self.thread.id = self.settings.resume.clone().unwrap_or_default();
        self.turn = Some(super::turn::Turn::default());
        let mut past = PastTurn::new(Vec::new());
        let mut outputs = Vec::new();
        for item in list(&turn["items"]) {
            if item["type"] == "userMessage" {
                past.prompt.extend(list(&item["content"]).iter().filter_map(typed));
            }
            self.item(&json!({"turnId": turn["id"], "item": item}), true, true, &mut outputs);
        }
        self.turn_completed(turn, &mut outputs);
        past.absorb(outputs);
        PastTurn { result: self.turn.take().and_then(|turn| turn.ended).unwrap_or(TurnResult::success("")), ..past }
    }
}

fn typed(input: &Value) -> Option<Block> {
    Some(match input["url"].as_str() {
        Some(url) => match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
            Some((media_type, data)) => Block::image(media_type, data),
            None => Block::Image { source: ImageSource::Url { url: url.into() } },
        },
        None if input["type"] == "localImage" => Block::text(format!("Attached file: {}", text(&input["path"]))),
        None => Block::text(input["text"].as_str()?),
    })
}

fn model(listed: &Value) -> Model {
    let efforts = list(&listed["supportedReasoningEfforts"]).iter().map(|it| text(&it["reasoningEffort"]).into());
    Model {
        id: text(&listed["model"]).into(),
        name: text(&listed["displayName"]).into(),
        description: text(&listed["description"]).into(),
        efforts: efforts.collect(),
        is_default: listed["isDefault"] == true,
    }
}

fn conversation(thread: &Value) -> Conversation {
    Conversation {
        native_id: text(&thread["id"]).into(),
        dir: text(&thread["cwd"]).into(),
        title: thread["name"].as_str().unwrap_or(text(&thread["preview"])).into(),
        updated_at: thread["updatedAt"].as_u64().map(|seconds| seconds.saturating_mul(1000)),
    }
}
