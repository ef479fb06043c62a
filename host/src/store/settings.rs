//! What the user has set up: machines and preferences.

use drover_protocol::Result;
use drover_protocol::host::{Route, SidecarView};
use drover_protocol::ids::MachineName;
use rusqlite::{Connection, Params, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, from_json, mirror, to_json};

#[derive(Debug, Clone, PartialEq)]
pub struct KnownMachine {
    pub name: MachineName,
    pub route: Route,
    pub sidecar: Option<SidecarView>,
}

impl Store {
    pub fn machines(&self) -> Result<Vec<KnownMachine>> {
        self.db.read(|db| {
            let mut query = db.prepare("SELECT name, route, sidecar FROM machines")?;
            let rows = query.query_map([], |row| {
                let sidecar = row.get::<_, Option<String>>(2)?.and_then(|sidecar| from_json(&sidecar).ok());
                Ok(KnownMachine {
                    name: MachineName::new(row.get::<_, String>(0)?),
                    route: from_json(&row.get::<_, String>(1)?)?,
                    sidecar,
                })
            })?;
            rows.collect()
        })
    }

    pub fn save_machine(&self, machine: &KnownMachine) -> Result<()> {
        let values = params![machine.name.as_str(), to_json(&machine.route), machine.sidecar.as_ref().map(to_json)];
        self.db.durably(|db| db.execute("INSERT OR REPLACE INTO machines VALUES (?, ?, ?)", values).map(drop))
    }

    pub fn forget_machine(&self, name: &MachineName) -> Result<()> {
        let name = name.as_str();
        self.db.durably(|db| db.execute("DELETE FROM machines WHERE name = ?", [name]).map(drop))?;
        self.mirror.transact(|db| {
            let mut query = db.prepare("SELECT id FROM sessions WHERE machine = ?")?;
            let sessions: Vec<String> = query.query_map([name], |row| row.get(0))?.collect::<Result<_, _>>()?;
            sessions.iter().try_for_each(|id| mirror::remove(db, id))
        })
    }

    /// Gives the type's default until the preference has been set.
    pub fn preference<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        Ok(self.select_json("SELECT value FROM preferences WHERE name = ?", [name])?.pop().unwrap_or_default())
    }

    pub fn set_preference(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.db.durably(|db| write_preference(db, name, value))
    }

    /// For a query whose one column is JSON.
    pub(super) fn select_json<T: DeserializeOwned>(&self, query: &str, values: impl Params) -> Result<Vec<T>> {
        self.db.read(|db| {
            db.prepare_cached(query)?.query_map(values, |row| from_json(&row.get::<_, String>(0)?))?.collect()
        })
    }
}

pub(super) fn write_preference(db: &Connection, name: &str, value: &impl Serialize) -> rusqlite::Result<()> {
    db.execute("INSERT OR REPLACE INTO preferences VALUES (?, ?)", [name, &to_json(value)]).map(drop)
}
