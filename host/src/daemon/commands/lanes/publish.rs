//! `publish`. The push and the pull request come from the lane's home, so a box needs no access to the forge.

use drover_protocol::host::{IfUnpushed, OneShot, Progress, Publish, Published, SessionView, Subject};
use drover_protocol::lane::{Commit, Patch, PullRequest, Unpushed, name_some};
use drover_protocol::sidecar::{Delivery, Diff, FindUnpushed, Launch, MarkKept, Propose};
use drover_protocol::{Code, Error, Result};

use super::land::Errand;
use super::{Call, Host, lane_at_rest, record_delivery, step};
use crate::daemon::commands::conversations;

const SHOWN_COMMITS: usize = 20;
const SHOWN_PATCH_BYTES: usize = 60 << 10;

pub async fn publish(host: &Host, call: &Call, publish: Publish) -> Result<Published> {
    let errand = Errand::new(host, call, lane_at_rest(host, &publish.session, None).await?, None, publish.caller_env)?;
    let (SessionView { id, name, machine, .. }, lane) = (&errand.session, &errand.lane);
    errand.survey().await?;
    let mut patch = match host.query(machine, &Diff { session_id: id.clone(), turn: None }).await {
        Err(Error { code: Code::TooLarge, .. }) => Patch { files: lane.files.clone(), ..Patch::default() },
        patch => patch?,
    };
    patch.files.append(&mut patch.left_out.names);
    if patch.files.is_empty() {
        return Err(Error::new(Code::Usage, format!("{name} has nothing that {} lacks", lane.base))
            .hint(format!("drover send {name} PROMPT gives it work")));
    }
    let message = match publish.message.filter(|message| !message.trim().is_empty()) {
        Some(message) => message,
        None => draft(&errand, &patch).await,
    };
    call.require_wanted()?;
    let head = host.query(machine, &errand.commit(Some(message.clone()))).await?;
    let commit = errand.refuse_conflicts(head).await?.commit;
    let (mut work, _cargo) = errand.bring_home(&commit).await?;
    let unpushed = Some(host.query(&lane.home.machine, &FindUnpushed { work: work.clone() }).await?);
    let unpushed = unpushed.filter(|unpushed| unpushed.count > 0);
    if let Some(unpushed) = &unpushed {
        tell_of(unpushed, &errand, publish.if_unpushed).await?;
    }
    // The home has taken it.
    work.cargo = None;
    step(call, format!("pushing {}", lane.branch)).await;
    call.require_wanted()?;
    let url = host.query(&lane.home.machine, &Propose { work, message, draft: publish.draft }).await?;
    let _ = host.query(machine, &MarkKept { session_id: id.clone(), commit: commit.clone(), has_landed: false }).await;
    let request = PullRequest { url: url.clone(), branch: lane.branch.clone(), commit: commit.clone() };
    record_delivery(host, &errand.session, Delivery::Published(request)).await;
    Ok(Published { branch: lane.branch.clone(), commit, url, unpushed })
}

async fn tell_of(Unpushed { remote, count, commits }: &Unpushed, errand: &Errand<'_>, wish: IfUnpushed) -> Result<()> {
    let base = &errand.lane.base;
    let mut text = format!("{base} is ahead of {remote}'s, so the pull request would also hold these commits:");
    let shown = &commits[..commits.len().min(SHOWN_COMMITS)];
    for Commit { id, author, subject } in shown {
        text += &format!("\n  {id:.12} {subject} ({author})");
    }
    if let more @ 1.. = count.saturating_sub(shown.len() as u64) {
        text += &format!("\n  and {more} more");
    }
    let refusal = match wish {
        IfUnpushed::Warn => {
            errand.call.progress(Progress::Notice { text: format!("warning: {text}") }).await;
            return Ok(());
        }
        IfUnpushed::Ask => match errand.call.ask(format!("{text}\nPublish them too? [y/N] "), false).await {
            Some(answer) if matches!(answer.trim(), "y" | "Y" | "yes") => return Ok(()),
            _ => "you declined to publish those commits".to_owned(),
        },
        IfUnpushed::Refuse => text,
    };
    Err(Error::new(Code::Denied, refusal).hint(format!("nothing was pushed; push {base} first, or publish with --yes")))
}

/// The agent's words, or else the list of files.
async fn draft(errand: &Errand<'_>, Patch { files, patch, .. }: &Patch) -> String {
    let SessionView { agent, machine, dir, account, .. } = errand.session.clone();
    step(errand.call, format!("{agent} is drafting the message")).await;
    let prompt = format!(
        "Files: {}\n\n{}\n\nWrite a commit message for this change: a title of under 70 characters, a blank line, \
         and a short body. Use no tools, and reply with the message alone.",
        name_some(files, 100),
        &patch[..patch.floor_char_boundary(SHOWN_PATCH_BYTES)]
    );
    let (launch, caller_env) = (Launch { dir: Some(dir), account, ..Launch::default() }, errand.caller_env.clone());
    let subject = Subject { agent, machine: Some(machine), launch, caller_env };
    let drafted = conversations::one_shot(errand.host, OneShot { subject, prompt }).await;
    if let Err(error) = &drafted {
        step(errand.call, format!("the message lists the files, since that failed: {error}")).await;
    }
    drafted.ok().and_then(|reply| message_in(&reply.text)).unwrap_or_else(|| {
        let listed: String = files.iter().take(100).map(|file| format!("- {file}\n")).collect();
        format!("Change {}\n\n{listed}", name_some(files, 3))
    })
}

/// Models like to put it in a fence. A reply whose first line is no title is no message.
fn message_in(reply: &str) -> Option<String> {
    let lines: Vec<&str> = reply.lines().filter(|line| !line.starts_with("```")).collect();
    let message = lines.join("\n").trim().to_owned();
    (message.lines().next()?.chars().count() <= 120 && message.len() <= 8_000).then_some(message)
}
