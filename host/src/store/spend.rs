//! What removed sessions have spent, so that limits and caps outlast them.

use drover_protocol::Result;
use drover_protocol::domain::state::Hold;
use drover_protocol::ids::MachineName;
use drover_protocol::session::summary::Summary;

use super::{Store, from_json, to_json};

impl Store {
    /// Keeps nothing of the session's words. A session that is restored and removed again replaces its row.
    pub fn save_spend(&self, machine: &MachineName, session: Summary) -> Result<()> {
        let Summary { id, agent, parent, meters, hourly, .. } = session;
        let spend = Summary { id, agent, parent, meters, hourly, hold: Some(Hold::Stopped), ..Summary::default() };
        let values = [&spend.id, machine.as_str(), &to_json(&spend)];
        self.db.durably(|db| db.execute("INSERT OR REPLACE INTO past_spend VALUES (?, ?, ?)", values).map(drop))
    }

    pub fn past_spend(&self) -> Result<Vec<(MachineName, Summary)>> {
        let read = |row: &rusqlite::Row| {
            Ok((MachineName::new(row.get::<_, String>(0)?), from_json(&row.get::<_, String>(1)?)?))
        };
        self.db.read(|db| db.prepare_cached("SELECT machine, summary FROM past_spend")?.query_map([], read)?.collect())
    }
}
