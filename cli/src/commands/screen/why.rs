use drover_protocol::domain::screen::{RuleOutcome, ScreenStep};
use drover_protocol::format::json::variant_name;
use drover_protocol::host::Find;

use super::step;
use crate::commands::{Context, Exit};
use crate::console;
use crate::show::style::{BOLD, DIM, PLAIN, paint};
use crate::show::table;
use crate::show::text::clip;

#[derive(clap::Args)]
pub struct WhyArgs {
    /// A name, an id or a unique prefix
    session: String,
}

pub async fn why(context: &mut Context, WhyArgs { session }: WhyArgs) -> Exit {
    let session = context.client.call(&Find { session }).await?;
    let reasons = step(&mut context.client, &session, ScreenStep::Explain).await?.reasons;
    let name = &session.name;
    let state = variant_name(&session.state);
    let answer = serde_json::json!({"state": session.state, "rule": reasons.as_ref().map(|it| &it.rule), "rules": reasons.as_ref().map(|it| &it.rules)});
    let Some(reasons) = reasons.filter(|_| !context.json) else {
        return context.done(&answer, &format!("{name} is {state}: its agent is not running"));
    };
    let row = |RuleOutcome { id, state, priority, region, evidence }: RuleOutcome| {
        let style = if id == reasons.rule {
            BOLD
        } else if evidence.is_some() {
            PLAIN
        } else {
            DIM
        };
        let evidence = evidence
            .map_or_else(|| "–".to_owned(), |text| clip(&text.split_whitespace().collect::<Vec<_>>().join(" "), 70));
        [id, variant_name(&state), priority.to_string(), region, evidence].map(|cell| (style, cell))
    };
    console::print(
        &(paint(PLAIN, &format!("{name} is {state}; the rule {} decides that, by its screen", reasons.rule)) + "\n\n"),
    );
    console::print(&table(["RULE", "STATE", "PRIORITY", "REGION", "MATCHED"], reasons.rules.iter().cloned().map(row)));
    Ok(0)
}
