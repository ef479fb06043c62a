//! The options of `machine add` for a machine that is created when it is needed.

use std::path::PathBuf;

use clap::ArgGroup;
use drover_protocol::config::recipe::MachineRecipe;
use drover_protocol::host::{OnDemand, Route, SshTarget};
use drover_protocol::{Code, Env, Error, Millis, Result};
use drover_system::{hash, identity};

use super::parse_duration;
use super::prompt;

const LARGEST_TEMPLATE_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("on_demand").conflicts_with_all(["dest", "via", "transport"])))]
#[command(next_help_heading = "On demand")]
pub struct Options {
    /// A batch job of Slurm
    #[arg(long, group = "on_demand")]
    slurm: bool,
    /// A pod: from this image, or from the manifest in this .yaml, .yml or .json file
    #[arg(long, value_name = "IMAGE|FILE", group = "on_demand")]
    kubernetes: Option<String>,
    /// A container from this image
    #[arg(long, value_name = "IMAGE", group = "on_demand")]
    docker: Option<String>,
    /// The same, through podman
    #[arg(long, value_name = "IMAGE", group = "on_demand")]
    podman: Option<String>,
    /// What a recipe of your own creates; the file is read now, and not again
    #[arg(long, value_name = "FILE", group = "on_demand")]
    recipe: Option<PathBuf>,
    /// Run the scheduler's commands there, through ssh
    #[arg(long, value_name = "DEST", requires = "on_demand")]
    login: Option<String>,
    /// Release it after so long without work
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration, requires = "on_demand")]
    idle: Millis,
    /// So long before its time limit, hold its queues for the next one
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration, requires = "on_demand")]
    wind_down: Millis,
    /// Let a workflow use up to so many of them at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=256), requires = "on_demand")]
    max: u32,
    /// Its home folder outlasts it, as on a volume, so its sessions need no backup
    #[arg(long, requires = "on_demand")]
    disk_lasts: bool,
    /// For sbatch, kubectl, docker run, or your recipe
    #[arg(index = 3, last = true)]
    args: Vec<String>,
}

impl Options {
    /// The words after `--`, if no recipe is named that would get them.
    pub fn take_unused_args(&mut self) -> Vec<String> {
        let has_image = [&self.kubernetes, &self.docker, &self.podman].iter().any(|image| image.is_some());
        if self.slurm || has_image || self.recipe.is_some() { Vec::new() } else { std::mem::take(&mut self.args) }
    }

    /// None for a machine that is always there.
    pub fn route(self, name: &str, ssh_config: Option<String>) -> Result<Option<Route>> {
        let container = |engine: &str, image| vec![("DROVER_ENGINE", engine.to_owned()), ("DROVER_IMAGE", image)];
        let own_recipe =
            self.recipe.as_deref().map(|file| prompt::parse_file(file, MachineRecipe::parse)).transpose()?;
        let (recipe, variables) = match (self.kubernetes, self.docker, self.podman) {
            _ if self.slurm => ("slurm", Vec::new()),
            _ if own_recipe.is_some() => ("your recipe", Vec::new()),
            (Some(source), ..) => ("kubernetes", pod_from(source)?),
            (_, Some(image), _) => ("docker", container("docker", image)),
            (.., Some(image)) => ("docker", container("podman", image)),
            _ => return Ok(None),
        };
        let machine = OnDemand {
            recipe: recipe.to_owned(),
            own_recipe,
            instance: instance_name(name),
            args: self.args,
            variables: variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect::<Env>(),
            login: self.login.map(|dest| SshTarget { dest, ssh_config }),
            disk_lasts: self.disk_lasts,
            idle_ms: self.idle,
            wind_down_ms: self.wind_down,
            most: self.max,
            pool: None,
        };
        Ok(Some(Route::OnDemand(machine.into())))
    }
}

fn pod_from(source: String) -> Result<Vec<(&'static str, String)>> {
    if ![".yaml", ".yml", ".json"].iter().any(|ending| source.ends_with(ending)) {
        return Ok(vec![("DROVER_IMAGE", source), ("DROVER_TEMPLATE", String::new())]);
    }
    let bytes = prompt::read_file(source.as_ref(), LARGEST_TEMPLATE_BYTES)?;
    if bytes.len() > LARGEST_TEMPLATE_BYTES {
        return Err(
            Error::new(Code::TooLarge, format!("{source} is larger than 64 KiB")).hint("it should hold one pod")
        );
    }
    Ok(vec![("DROVER_TEMPLATE", String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())])
}

/// A DNS label, as Kubernetes wants one. It differs between the users of a cluster, and is the same when a machine is added again.
fn instance_name(name: &str) -> String {
    let plain: String = name.to_lowercase().chars().filter(char::is_ascii_alphanumeric).take(32).collect();
    let whose = hash::of_bytes(format!("{} {name}", identity::home().display()).as_bytes());
    format!("drover-{plain}-{}", &whose[..6])
}
