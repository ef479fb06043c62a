//! The accounts of every machine, and what sessions have used of each.

use std::collections::BTreeMap;

use drover_protocol::domain::account::{DEFAULT_ACCOUNT, Meter};
use drover_protocol::host::{AccountView, Agents, LimitsView};
use drover_protocol::ids::MachineName;
use drover_protocol::session::summary::Summary;
use drover_protocol::{Result, sidecar};

use super::AgentSetup;

/// The fields are in the order that the list is sorted by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct AccountKey {
    agent: String,
    account: String,
    machine: String,
}

impl AgentSetup {
    pub async fn accounts(&self, asked: Agents) -> Result<Vec<AccountView>> {
        let found = self.survey(asked, sidecar::Accounts).await?;
        Ok(found.into_iter().map(|(machine, account)| AccountView { machine: machine.into(), account }).collect())
    }

    pub async fn limits(&self, asked: Agents) -> Result<Vec<LimitsView>> {
        if let Some(machine) = &asked.machine {
            self.machines.require(&MachineName::new(machine))?;
        }
        let mut meters = BTreeMap::<AccountKey, Meter>::new();
        for AccountView { machine, account } in self.accounts(Agents { machine: None, ..asked.clone() }).await? {
            if account.signed_in == Some(true) || account.account != DEFAULT_ACCOUNT {
                meters.entry(AccountKey { agent: account.agent, account: account.account, machine }).or_default();
            }
        }
        let mut add = |machine: &MachineName, summary: &Summary| {
            for (account, used) in &summary.meters {
                let key =
                    AccountKey { agent: summary.agent.clone(), account: account.clone(), machine: machine.to_string() };
                meters.entry(key).or_default().add(used);
            }
        };
        for (machine, summary) in self.machines.past_spend()? {
            add(&machine, &summary);
        }
        let mut session_ids = self.machines.session_ids();
        session_ids.sort();
        for session_id in session_ids {
            self.machines.with_summary(&session_id, &mut add);
        }
        let fits = |wanted: &Option<String>, found: &String| wanted.as_ref().is_none_or(|wanted| wanted == found);
        meters.retain(|key, _| fits(&asked.only, &key.agent) && fits(&asked.machine, &key.machine));
        let view = |(AccountKey { agent, account, machine }, meter)| LimitsView { machine, agent, account, meter };
        Ok(meters.into_iter().map(view).collect())
    }
}
