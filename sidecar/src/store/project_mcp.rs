//! The MCP servers that the user has given to folders of this machine. They are kept outside those
//! folders, so that a repository can't name a program for drover to start.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use drover_protocol::domain::mcp::{self, McpServers};
use drover_protocol::format::json;
use drover_protocol::{Code, Error, Result};
use drover_system::files;

use super::Store;

impl Store {
    fn mcp_file(&self) -> PathBuf {
        self.root.join("mcp.json")
    }

    fn projects(&self) -> Result<BTreeMap<String, McpServers>> {
        let file = self.mcp_file();
        match fs::read(&file) {
            Ok(bytes) => json::parse(&bytes).map_err(|cause| {
                Error::new(Code::BadFile, format!("{}: {cause}", file.display())).hint("fix that file, or delete it")
            }),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(BTreeMap::new()),
            Err(cause) => Err(Error::io(format!("read {}", file.display()), cause)),
        }
    }

    /// Those of `dir` and of the folders above it. Of two with one name, the nearer counts.
    pub fn mcp_servers_for(&self, dir: &str) -> Result<McpServers> {
        let above = self.projects()?.into_iter().filter(|(project, _)| Path::new(dir).starts_with(project));
        Ok(above.flat_map(|(_, servers)| servers).collect())
    }

    pub fn set_mcp_servers(&self, dir: &str, servers: McpServers) -> Result<()> {
        mcp::check(&servers)?;
        let mut projects = self.projects()?;
        projects.insert(dir.to_owned(), servers);
        projects.retain(|_, servers| !servers.is_empty());
        files::replace(&self.mcp_file(), &json::line(&projects)).map_err(|cause| Error::io("store the servers", cause))
    }
}
