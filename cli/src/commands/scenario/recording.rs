//! Turns a session into a scenario.

use drover_protocol::format::limits::MAX_TOML_BYTES;
use drover_protocol::format::mask::Masker;
use drover_protocol::host::Find;
use drover_protocol::{Code, Error};
use drover_scenarios::record::{self, Detail};
use drover_system::identity;

use super::journal;
use crate::commands::{Context, Exit};
use crate::console;
use crate::show::style::{PLAIN, paint};

pub async fn print(context: &mut Context, session: String, plain: bool) -> Exit {
    let session = context.client.call(&Find { session }).await?;
    let mut masker = Masker::default();
    if session.last_outcome.is_none() {
        let error = Error::new(Code::Usage, format!("no turn of {} has ended yet", session.name));
        return Err(error.hint(format!("drover wait {}", session.name)));
    }
    masker.learn_env(&identity::env());
    let events = journal(&context.client.home, &session.id).await?;
    let scenario = record::record(&events, if plain { Detail::Plain } else { Detail::Exact }, &masker);
    if scenario.len() > MAX_TOML_BYTES {
        let error = Error::new(Code::TooLarge, format!("a scenario holds {} MiB at most", MAX_TOML_BYTES >> 20));
        return Err(error.hint("try --plain, or record a branch with fewer turns"));
    }
    match context.json {
        true => console::print_json(&serde_json::json!({"scenario": scenario})),
        false => console::print_unless_piped(&scenario, |text| paint(PLAIN, text)),
    }
    Ok(0)
}
