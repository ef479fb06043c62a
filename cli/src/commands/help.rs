//! The commands of `drover --help`, in groups.

use unicode_width::UnicodeWidthStr;

use crate::show::style::{BOLD, paint};

const GROUPS: [(&str, &str); 10] = [
    ("Start here", "demo ui run attach ls"),
    ("Talk to a session", "send queue asks allow deny answer always interrupt pause resume set wait once"),
    ("Read and work in a session", "log search diff exec shell open forward"),
    ("Finish its work", "undo sync land publish trust"),
    ("Keep and end sessions", "rename stop archive prune rm restore move rescue branch rewind handoff adopt release"),
    ("Machines and agents", "machine agents agent account limits profile skill mcp"),
    ("Automation and access", "workflow scenario delegation target grant rule audit"),
    ("While you are away", "host device notify schedule"),
    ("Other ways in", "web acp sdk api sidecar completions"),
    ("When something is wrong", "doctor logs why wire shutdown"),
];

pub fn grouped(command: clap::Command) -> clap::Command {
    let width = command.get_subcommands().map(|it| it.get_name().width()).max().unwrap_or(0);
    let row = |name: &str| {
        let about = command.find_subcommand(name).and_then(clap::Command::get_about).map(ToString::to_string);
        format!("  {}  {}\n", paint(BOLD, &format!("{name:width$}")), about.unwrap_or_default())
    };
    let heading = |text: &str| paint(BOLD.underline(), &format!("{text}:"));
    let group = |(title, names): (&str, &str)| {
        format!("{}\n{}\n", heading(title), names.split(' ').map(row).collect::<String>())
    };
    let groups = GROUPS.map(group).concat();
    let options = heading("Options");
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{options}\n{{options}}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let command = crate::commands::Cli::command();
        let mut listed: Vec<&str> =
            command.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name()).collect();
        let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| names.split(' ')).collect();
        listed.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, listed);
    }
}
