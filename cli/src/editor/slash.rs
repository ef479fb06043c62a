//! What an entered line is: a prompt, one of drover's commands, or a command for the session's machine.

use drover_protocol::host::SessionView;
use drover_protocol::session::prompt::slash_command;
use drover_protocol::{Code, Error, Result};

use super::menu::Choice;
use crate::show::style::{BOLD, DIM, paint};

struct Command {
    name: &'static str,
    /// In brackets if it may be left out.
    argument: &'static str,
    about: &'static str,
}

const fn command(name: &'static str, argument: &'static str, about: &'static str) -> Command {
    Command { name, argument, about }
}

const COMMANDS: [Command; 19] = [
    command("help", "", "the keys and the commands"),
    command("mode", "MODE", "ask, edit, plan or full, from the next turn"),
    command("model", "MODEL", "the model, from the next turn"),
    command("effort", "EFFORT", "how hard the model thinks"),
    command("diff", "", "what has changed"),
    command("land", "", "check the lane, and merge it"),
    command("publish", "", "open a pull request"),
    command("sync", "", "merge the base into the lane"),
    command("undo", "", "take back the latest change of files"),
    command("queue", "", "the prompts that wait"),
    command("now", "PROMPT", "steer the running turn"),
    command("pause", "", "hold the queue"),
    command("resume", "", "let a held queue go on"),
    command("stop", "", "end the session's processes"),
    command("rename", "NAME", "give the session another name"),
    command("archive", "", "free its lane, and keep its transcript"),
    command("shell", "", "a shell in its folder"),
    command("open", "", "its folder in your editor"),
    command("quit", "", "leave; the agents go on"),
];

const KEYS: [(&str, &str); 9] = [
    ("Enter", "send; during a turn, queue"),
    ("Alt-Enter", "a new line; so is \\ and then Enter"),
    ("Up, Down", "earlier prompts"),
    ("/ @ Tab", "complete a command, or a path"),
    ("!COMMAND", "run it in the session's folder"),
    ("Ctrl-G", "write in $EDITOR"),
    ("Ctrl-S", "put the text aside, as for an ask"),
    ("Ctrl-C", "interrupt the turn, and clear the line"),
    ("Ctrl-D", "leave; the agents go on"),
];

#[derive(Debug, PartialEq)]
pub enum Entered {
    Prompt {
        text: String,
        now: bool,
    },
    Help,
    Quit,
    /// The arguments of a `drover` that carries it out.
    Drover(Vec<String>),
}

pub fn choices() -> impl Iterator<Item = Choice> {
    COMMANDS.iter().map(|command| Choice { text: format!("/{}", command.name), note: command.about.to_owned() })
}

/// What to type for one of the agent's commands. Where drover has one of that name, it takes a second slash.
pub fn for_agent(name: &str) -> String {
    if find(name).is_some() { format!("//{name}") } else { format!("/{name}") }
}

fn find(name: &str) -> Option<&'static Command> {
    COMMANDS.iter().find(|command| command.name == name)
}

/// The command after a `!`. Pasted Markdown may start with one too, for an image.
pub fn shell_command(line: &str) -> Option<&str> {
    line.trim_end().strip_prefix('!').filter(|rest| !rest.contains('\n') && !rest.starts_with(['[', '!']))
}

pub fn read(line: &str, session: &SessionView) -> Result<Entered> {
    let prompt = |text: &str, now| Ok(Entered::Prompt { text: text.to_owned(), now });
    let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
    let mistake = |message: String, hint: &str| Error::new(Code::Usage, message).hint(hint);
    let id = session.id.as_str();
    if let Some(command) = shell_command(line).filter(|command| !command.is_empty()) {
        return Ok(Entered::Drover(words(&["exec", id, "--", "sh", "-c", command])));
    }
    if let Some(rest) = line.strip_prefix('/').filter(|rest| slash_command(rest).and_then(find).is_some()) {
        return prompt(rest, false);
    }
    let Some(Command { name, argument, .. }) = slash_command(line).and_then(find) else { return prompt(line, false) };
    let rest = line[name.len() + 1..].trim();
    if rest.is_empty() && !argument.is_empty() {
        return Err(mistake(format!("/{name} needs more"), &format!("write /{name} {argument}")));
    }
    let start = match *name {
        "now" => return prompt(rest, true),
        "help" => return Ok(Entered::Help),
        "quit" => return Ok(Entered::Quit),
        "mode" | "model" | "effort" => words(&["set", id, &format!("--{name}")]),
        name => words(&[name, id]),
    };
    let rest = shlex::split(rest).ok_or_else(|| {
        mistake(
            format!("the words after /{name} have an open quote"),
            "close it; with a space in front, the line is a prompt",
        )
    })?;
    Ok(Entered::Drover([start, rest].concat()))
}

/// In whole styled lines.
pub fn help_for(keys: &[(&str, &str)]) -> String {
    keys.iter().map(|(key, about)| format!("  {} {about}\n", paint(BOLD, &format!("{key:14}")))).collect()
}

pub fn help() -> String {
    let row = |it: &Command| help_for(&[(&format!("/{} {}", it.name, it.argument), it.about)]);
    let note = "These take the flags of the command line, as in /land --squash.\n\
                Any other goes to the agent, and so does //model.";
    format!("{}\n{}{}\n", help_for(&KEYS), COMMANDS.iter().map(row).collect::<String>(), paint(DIM, note))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::show::sessions::tests::session;

    #[test]
    fn only_what_is_meant_as_a_command_is_one() {
        let read = |line: &str| match read(line, &session("s")) {
            Ok(Entered::Drover(words)) => words.join("|"),
            Ok(Entered::Prompt { text, now }) => format!("{}{text}", if now { "now: " } else { "prompt: " }),
            other => format!("{:?}", other.map_err(|error| error.code)),
        };
        let table = [
            ("/mode edit ", "set|s|--mode|edit"),
            ("/land -m 'Shear it'", "land|s|-m|Shear it"),
            ("!ls | wc", "exec|s|--|sh|-c|ls | wc"),
            ("/now it's late", "now: it's late"),
            ("//model big", "prompt: /model big"),
            ("/mode", "Err(Usage)"),
            ("/land it's done", "Err(Usage)"),
        ];
        for (line, meaning) in table {
            assert_eq!(read(line), meaning);
        }
        for line in
            ["/compact", "/land/main.rs fails", "// a comment", " /land", "![a](b.png)", "!a\nb", "!", "!!! stop"]
        {
            assert_eq!(read(line), format!("prompt: {line}"));
        }
    }
}
