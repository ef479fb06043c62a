//! The runs of workflows, each with the environment of its caller.

use drover_protocol::Result;
use drover_protocol::domain::caller_env::CallerEnv;
use drover_protocol::ids::RunId;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, from_json, to_json};

impl Store {
    pub fn workflow_runs<Run: DeserializeOwned>(&self) -> Result<Vec<(Run, Option<CallerEnv>)>> {
        self.db.read(|db| {
            let mut query = db.prepare("SELECT run, env FROM workflow_runs")?;
            let rows = query.query_map([], |row| {
                Ok((from_json(&row.get::<_, String>(0)?)?, from_json(&row.get::<_, String>(1)?)?))
            })?;
            rows.collect()
        })
    }

    pub fn save_workflow_run(&self, id: &RunId, run: &impl Serialize, env: Option<&CallerEnv>) -> Result<()> {
        let values = [id.as_str(), &to_json(run), &to_json(&env)];
        self.db.durably(|db| db.execute("INSERT OR REPLACE INTO workflow_runs VALUES (?, ?, ?)", values).map(drop))
    }

    pub fn forget_workflow_run(&self, id: &RunId) -> Result<()> {
        self.db.durably(|db| db.execute("DELETE FROM workflow_runs WHERE id = ?", [id.as_str()]).map(drop))?;
        self.forget_starter(id)
    }
}
