use drover_protocol::host::{LOCAL, Release};
use drover_protocol::{Code, Error};

use super::{Context, Exit};
use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or a unique prefix
    session: String,
}

pub async fn run(context: &mut Context, Args { session }: Args) -> Exit {
    let released = context.client.call(&Release { session }).await?;
    let quoted = shlex::try_quote(&released.dir)
        .and_then(|dir| Ok(format!("cd {dir} && {}", shlex::try_join(released.command.iter().map(String::as_str))?)));
    let line = quoted.map_err(|cause| Error::new(Code::AgentError, format!("can't write the command: {cause}")))?;
    if released.machine != LOCAL && !context.json {
        console::remark(&format!("run this on {}:", released.machine));
    }
    context.done(&released, &line)
}
