//! The accounts of every machine, and what the mirrored sessions have used of each.

use std::collections::BTreeMap;

use drover_protocol::account::{DEFAULT_ACCOUNT, Meter};
use drover_protocol::host::{AccountView, Agents, LimitsView};
use drover_protocol::{Result, sidecar};

use super::{Host, agents};

pub async fn list(host: &Host, asked: Agents) -> Result<Vec<AccountView>> {
    let found = agents::survey(host, asked, sidecar::Accounts).await?;
    Ok(found.into_iter().map(|(machine, account)| AccountView { machine, account }).collect())
}

pub async fn limits(host: &Host, asked: Agents) -> Result<Vec<LimitsView>> {
    if let Some(machine) = &asked.machine {
        host.lock().machine(machine)?;
    }
    let mut meters = BTreeMap::<(String, String, String), Meter>::new();
    for AccountView { machine, account } in list(host, Agents { machine: None, ..asked.clone() }).await? {
        if account.signed_in == Some(true) || account.account != DEFAULT_ACCOUNT {
            meters.entry((account.agent, account.account, machine)).or_default();
        }
    }
    for (name, machine) in &host.lock().machines {
        for summary in machine.station.mirror.sessions.values().map(|session| &session.summary) {
            for (account, used) in &summary.meters {
                meters.entry((summary.agent.clone(), account.clone(), name.clone())).or_default().add(used);
            }
        }
    }
    let fits = |wanted: &Option<String>, found: &String| wanted.as_ref().is_none_or(|wanted| wanted == found);
    meters.retain(|(agent, _, machine), _| fits(&asked.only, agent) && fits(&asked.machine, machine));
    Ok(meters
        .into_iter()
        .map(|((agent, account, machine), meter)| LimitsView { machine, agent, account, meter })
        .collect())
}
