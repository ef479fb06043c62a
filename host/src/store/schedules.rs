//! The workflows that run on a timetable.

use drover_protocol::Result;
use drover_protocol::domain::caller_env::CallerEnv;
use drover_protocol::host::{RunWorkflow, Schedule};
use drover_protocol::ids::MachineName;
use serde::{Deserialize, Serialize};

use super::{Store, to_json};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredSchedule {
    pub id: String,
    pub view: Schedule,
    /// Without its `caller_env`.
    pub workflow: RunWorkflow,
    pub caller_env: Option<CallerEnv>,
    /// What `local` means in the workflow.
    pub caller: MachineName,
    pub last_run_id: Option<String>,
}

impl Store {
    /// Oldest first.
    pub fn schedules(&self) -> Result<Vec<StoredSchedule>> {
        self.select_json("SELECT body FROM schedules ORDER BY id", [])
    }

    pub fn add_schedule(&self, schedule: &StoredSchedule) -> Result<()> {
        let values = [&schedule.id, &to_json(schedule)];
        self.db.durably(|db| db.execute("INSERT INTO schedules VALUES (?, ?)", values).map(drop))
    }

    /// Does nothing to one that has been removed.
    pub fn update_schedule(&self, schedule: &StoredSchedule) -> Result<()> {
        let values = [&to_json(schedule), &schedule.id];
        self.db.durably(|db| db.execute("UPDATE schedules SET body = ? WHERE id = ?", values).map(drop))
    }

    pub fn remove_schedule(&self, id: &str) -> Result<()> {
        self.db.durably(|db| db.execute("DELETE FROM schedules WHERE id = ?", [id]).map(drop))
    }
}
