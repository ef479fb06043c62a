use drover_protocol::ask::{Ask, AskKind};
use drover_protocol::host::{List, SessionView};
use serde::Serialize;

use super::{Context, Exit};
use crate::console::Asking;
use crate::show::style::{BOLD, DIM, paint};
use crate::show::tool::Call;

#[derive(Serialize)]
struct OpenAsk<'a> {
    #[serde(flatten)]
    ask: &'a Ask,
    session_id: &'a str,
    #[serde(skip)]
    session: &'a SessionView,
}

pub async fn run(context: &mut Context) -> Exit {
    let sessions = context.client.call(&List {}).await?.sessions;
    let asks = sessions
        .iter()
        .flat_map(|session| session.asks.iter().map(move |ask| OpenAsk { ask, session_id: &session.id, session }));
    context.list(
        &asks.collect::<Vec<_>>(),
        |asks| asks.iter().map(describe).collect::<Vec<_>>().join("\n"),
        "no agent is asking",
    )
}

fn describe(OpenAsk { ask, session, .. }: &OpenAsk) -> String {
    let call = (ask.request.kind != AskKind::Question)
        .then(|| Call::new(&ask.request.tool_name, &ask.request.input, &session.dir).whole());
    let how = paint(DIM, &Asking::new(Ask::clone(ask)).instructions());
    format!("{} on {}\n{}{how}\n", paint(BOLD, &session.name), paint(BOLD, &session.machine), call.unwrap_or_default())
}
