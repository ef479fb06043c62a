//! What a log may say of a failure.

use drover_protocol::{Code, Error};

/// What a log may say of a failure. It never quotes a prompt or a file.
pub trait Cause {
    fn for_log(&self) -> String;
}

impl Cause for Error {
    fn for_log(&self) -> String {
        use Code::*;
        let code = drover_protocol::format::json::variant_name(&self.code);
        match self.code {
            // These repeat the user's input, a file, or an agent's words.
            BadRequest | BadFile | Usage | CheckFailed | StepFailed | Denied | Forbidden | NeedsYou | AgentError
            | ModelError | RateLimited | SignedOut | Other(_) => code,
            _ => format!("{code}: {}", first_line_unquoted(&self.message)),
        }
    }
}

impl Cause for std::io::Error {
    fn for_log(&self) -> String {
        first_line_unquoted(&self.to_string())
    }
}

/// A message has others' text in quotes, such as a command, or in its later lines, such as a program's output.
/// All from the first quote to the last is left out, since that text may hold quotes too.
pub(super) fn first_line_unquoted(message: &str) -> String {
    const QUOTES: [char; 2] = ['"', '`'];
    let line = message.lines().next().unwrap_or_default();
    let Some((before, quoted)) = line.split_once(QUOTES) else { return line.to_owned() };
    let may_end_later = message[line.len()..].contains(QUOTES);
    match quoted.rsplit_once(QUOTES) {
        Some((_, after)) if !may_end_later => format!("{before}…{after}"),
        _ => format!("{before}…"),
    }
}

pub trait OrLog<T> {
    /// Logs a failure as the warning "can't `action`: cause".
    fn or_log(self, action: &str) -> Option<T>;
}

impl<T, E: Cause> OrLog<T> for Result<T, E> {
    fn or_log(self, action: &str) -> Option<T> {
        self.inspect_err(|cause| warn(action, cause)).ok()
    }
}

/// It is not generic, so that the program holds one copy of it.
fn warn(action: &str, cause: &dyn Cause) {
    tracing::warn!("can't {action}: {}", cause.for_log());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_logged_error_has_its_cause_and_none_of_the_text_that_it_quotes() {
        let cases = [
            (Code::GitFailed, "git merge failed in /x\nwool", "git_failed: git merge failed in /x"),
            (Code::Io, "can't run the check `echo \"wool\"`: no space", "io: can't run the check …: no space"),
            (Code::Interrupted, "the check `echo `a` wool\nmore` was ended", "interrupted: the check …"),
            (Code::Timeout, "it said \"wool", "timeout: it said …"),
            (Code::AgentError, "wool", "agent_error"),
            (Code::Other("later".into()), "wool", "later"),
        ];
        for (code, message, logged) in cases {
            assert_eq!(Error::new(code, message).hint("wool").for_log(), logged);
        }
    }
}
