//! The runs of workflows, each with the environment of its caller.

use drover_protocol::Result;
use drover_protocol::caller_env::CallerEnv;

use super::{Store, from_json, to_json};
use crate::workflow::Run;

impl Store {
    pub fn workflow_runs(&self) -> Result<Vec<(Run, Option<CallerEnv>)>> {
        self.db.read(|db| {
            let mut query = db.prepare("SELECT run, env FROM workflow_runs")?;
            let rows = query.query_map([], |row| {
                Ok((from_json(&row.get::<_, String>(0)?)?, from_json(&row.get::<_, String>(1)?)?))
            })?;
            rows.collect()
        })
    }

    pub fn save_workflow_run(&mut self, run: &Run, env: Option<&CallerEnv>) -> Result<()> {
        let values = [&run.plan.id, &to_json(run), &to_json(&env)];
        self.db.durably(|db| db.execute("INSERT OR REPLACE INTO workflow_runs VALUES (?, ?, ?)", values).map(drop))
    }

    pub fn forget_workflow_run(&mut self, id: &str) -> Result<()> {
        self.db.durably(|db| db.execute("DELETE FROM workflow_runs WHERE id = ?", [id]).map(drop))?;
        self.forget_starter(id)
    }
}
