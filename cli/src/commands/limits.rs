use drover_protocol::Millis;
use drover_protocol::domain::account::LimitWindow;
use drover_protocol::host::{Limits, LimitsView};
use drover_system::clock;

use super::place::agents_on;
use super::{Context, Exit};
use crate::show::style::{BAD, BOLD, DIM, PLAIN};
use crate::show::table;
use crate::show::text::count;

pub async fn run(context: &mut Context) -> Exit {
    let limits = context.client.call(&Limits(agents_on(None, None))).await?;
    context.list(&limits, |limits| limits_table(limits, clock::now()), "no agent is signed in, and none has been used")
}

fn limits_table(limits: &[LimitsView], now: Millis) -> String {
    let row = |LimitsView { machine, agent, account, meter }: &LimitsView| {
        let windows: Vec<String> = meter.windows.iter().map(|window| describe(window, now)).collect();
        let is_blocked = meter.blocked_until().is_some_and(|reset| reset > now);
        [
            (PLAIN, agent.clone()),
            (BOLD, account.clone()),
            (PLAIN, machine.clone()),
            (PLAIN, count(meter.input_tokens)),
            (PLAIN, count(meter.output_tokens)),
            (PLAIN, meter.total_cost_usd.map_or("-".into(), |cost| format!("${cost:.2}"))),
            (DIM, meter.reported_at.map_or("-".into(), |at| span(now.saturating_sub(at)) + " ago")),
            (if is_blocked { BAD } else { PLAIN }, windows.join("; ")),
        ]
    };
    table(["AGENT", "ACCOUNT", "MACHINE", "TOKENS IN", "OUT", "COST", "AS OF", "LIMITS"], limits.iter().map(row))
}

fn describe(LimitWindow { name, used_percent, resets_at }: &LimitWindow, now: Millis) -> String {
    let used = used_percent.map(|used| format!(" {used:.0}%")).unwrap_or_default();
    match resets_at {
        Some(reset) if *reset <= now => format!("{name} has reset"),
        Some(reset) => format!("{name}{used}, resets in {}", span(reset - now)),
        None => format!("{name}{used}"),
    }
}

fn span(millis: u64) -> String {
    match millis.saturating_add(30_000) / 60_000 {
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..1440 => format!("{}h{:02}m", minutes / 60, minutes % 60),
        minutes => format!("{}d{}h", minutes / 1440, minutes % 1440 / 60),
    }
}
