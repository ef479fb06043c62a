//! What a command needs, by the tables in `tools.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use drover_protocol::domain::access::{Scope, Scopes, TARGET_VARIABLE};
use drover_protocol::format::toml_file;
use drover_protocol::text::pattern;
use drover_protocol::{Code, Error, Result};
use serde::Deserialize;

#[derive(Default, Deserialize)]
struct Tables {
    tool: BTreeMap<String, Table>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    pub lends: Option<String>,
    pub variables: Vec<String>,
    pub also_unset: Vec<String>,
    own_flags: String,
    own_commands: Vec<String>,
    flags_end_at_word: Option<usize>,
    valued: Vec<String>,
    switches: Vec<String>,
    verbs: String,
    free: Vec<String>,
    production: String,
    rules: Vec<Rule>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    #[serde(default)]
    words: String,
    verb: Option<String>,
    flags: Option<String>,
    needs: Needs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Needs {
    Read,
    Write,
    Deploy,
    Delete,
    All,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Classified {
    /// Empty if it runs without the credential.
    pub scopes: Scopes,
    pub is_for_production: bool,
    /// The first word that belongs to no flag, such as ssh's destination.
    pub subject: Option<String>,
    /// The flag or the words by which it would use or change the user's own credential.
    pub own_credential: Option<String>,
}

impl Classified {
    /// Such a command would be audited as the target's, while it used the user's own credential.
    pub fn refuse_own_credential(&self, tool: &str) -> Result<()> {
        let Some(cause) = &self.own_credential else { return Ok(()) };
        let message = format!("{tool} has a target here, and `{cause}` goes around it to the user's own credential");
        Err(Error::new(Code::Denied, message)
            .hint(format!("leave that out; {TARGET_VARIABLE}=NAME in front of the command picks another target")))
    }
}

static TABLES: LazyLock<Tables> =
    LazyLock::new(|| toml_file::parse("tools.toml", include_bytes!("tools.toml"), 1).unwrap_or_default());

pub fn tools() -> impl Iterator<Item = &'static str> {
    TABLES.tool.keys().map(String::as_str)
}

pub fn table(tool: &str) -> Result<&'static Table> {
    TABLES.tool.get(tool).ok_or_else(|| drover_protocol::domain::access::unknown_tool(tool))
}

fn fits(alternatives: &str, word: &str) -> bool {
    alternatives.split('|').any(|alternative| !alternative.is_empty() && pattern::fits(alternative, word))
}

fn starts_with(words: &[&str], patterns: &str) -> bool {
    patterns.split_whitespace().enumerate().all(|(at, wanted)| words.get(at).is_some_and(|word| fits(wanted, word)))
}

#[derive(Default)]
struct Parsed<'a> {
    words: Vec<&'a str>,
    /// So many words come before the first flag that might take one of them as its value.
    sure: usize,
    /// `NAME`, or `NAME=value` with the value in lower case.
    flags: Vec<String>,
}

impl Table {
    pub fn classify(&self, args: &[String]) -> Classified {
        let is_line = |line: &String| {
            let words: Vec<&str> = line.split_whitespace().collect();
            words.len() == args.len()
                && words.iter().zip(args).all(|(word, arg)| fits(word, arg) && (*word != "*" || !arg.starts_with('-')))
        };
        // After a flag, `--help` may be that flag's value. After ssh's destination it is the remote command's.
        let wants_help = !self.rules.is_empty()
            && args
                .split_last()
                .is_some_and(|(last, rest)| last == "--help" && rest.iter().all(|arg| !arg.starts_with('-')));
        if wants_help || self.free.iter().any(is_line) {
            return Classified::default();
        }
        let Parsed { words, sure, flags } = self.parse(args);
        // An unknown flag may take the next word as its value. So both readings are tried, and the stricter one counts.
        let needs = self.rule_for(&words[..sure], &flags).unwrap_or(Needs::Write);
        let later = (sure..words.len()).map(|skipped| [&words[..skipped], &words[skipped + 1..]].concat());
        let hidden = later
            .take(8)
            .chain([words.clone()])
            .filter_map(|words| self.rule_for(&words, &flags).filter(|_| needs != Needs::Read));
        let scopes = match hidden.fold(needs, Needs::max) {
            Needs::Read => [Scope::Read].into(),
            Needs::Write => [Scope::Write].into(),
            Needs::Deploy => [Scope::Deploy].into(),
            Needs::Delete => [Scope::Delete].into(),
            Needs::All => Scope::ALL.into(),
        };
        let is_for_production = flags.iter().any(|flag| fits(&self.production, flag));
        let subject = words.first().map(|&word| word.to_owned());
        Classified { scopes, is_for_production, subject, own_credential: self.own_credential(&words, &flags) }
    }

    /// A flag comes without its value, which may be a secret.
    fn own_credential(&self, words: &[&str], flags: &[String]) -> Option<String> {
        if let Some(flag) = flags.iter().find(|flag| fits(&self.own_flags, flag)) {
            return flag.split('=').next().map(str::to_owned);
        }
        let command = self.own_commands.iter().find(|command| starts_with(words, command))?;
        Some(words[..command.split_whitespace().count()].join(" "))
    }

    fn rule_for(&self, words: &[&str], flags: &[String]) -> Option<Needs> {
        let verb = words.iter().find(|word| fits(&self.verbs, word));
        let is_it = |rule: &&Rule| {
            starts_with(words, &rule.words)
                && rule.verb.as_ref().is_none_or(|wanted| verb.is_some_and(|verb| fits(wanted, verb)))
                && rule.flags.as_ref().is_none_or(|wanted| flags.iter().any(|flag| fits(wanted, flag)))
        };
        self.rules.iter().find(is_it).map(|rule| rule.needs)
    }

    fn parse<'a>(&self, args: &'a [String]) -> Parsed<'a> {
        let mut parsed = Parsed::default();
        let mut args = args.iter().map(String::as_str);
        let mut sure = None;
        while let Some(arg) = args.next() {
            if self.flags_end_at_word.is_some_and(|last| parsed.words.len() >= last) {
                parsed.words.push(arg);
                continue;
            }
            let mut flag = |name: String, attached: Option<&str>| {
                let is_valued = self.valued.contains(&name);
                if !is_valued && attached.is_none() && !self.switches.contains(&name) {
                    sure.get_or_insert(parsed.words.len());
                }
                let value = if is_valued { attached.or_else(|| args.next()) } else { attached };
                parsed.flags.extend(value.map(|value| format!("{name}={}", value.to_lowercase())));
                parsed.flags.push(name);
            };
            match (arg.strip_prefix("--"), arg.strip_prefix('-')) {
                (Some(""), _) => parsed.words.extend(args.by_ref()),
                (Some(_), _) => match arg.split_once('=') {
                    Some((name, value)) => flag(name.to_owned(), Some(value)),
                    None => flag(arg.to_owned(), None),
                },
                (None, Some(letters)) if !letters.is_empty() => {
                    for (at, letter) in letters.char_indices() {
                        let name = format!("-{letter}");
                        let rest = &letters[at + letter.len_utf8()..];
                        let takes_the_rest = self.valued.contains(&name) && !rest.is_empty();
                        flag(name, takes_the_rest.then(|| rest.trim_start_matches('=')));
                        if takes_the_rest {
                            break;
                        }
                    }
                }
                _ => parsed.words.push(arg),
            }
        }
        Parsed { sure: sure.unwrap_or(parsed.words.len()), ..parsed }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn classify(line: &str) -> Classified {
        let words = shlex::split(line).unwrap();
        table(&words[0]).unwrap().classify(&words[1..])
    }

    #[test]
    fn each_tool_that_a_client_offers_has_a_table() {
        assert_eq!(tools().collect::<Vec<_>>(), drover_protocol::domain::access::TOOLS);
    }

    #[test]
    fn each_command_needs_what_it_does() {
        let mut wrong = Vec::new();
        for (needs, line) in include_str!("commands.txt").lines().filter_map(|line| line.split_once(' ')) {
            let found = match classify(line.trim()).scopes {
                scopes if scopes.len() == 4 => "all".to_owned(),
                scopes if scopes.is_empty() => "free".to_owned(),
                scopes => Scope::list(&scopes),
            };
            if found != needs {
                wrong.push(format!("{line}: {found}, not {needs}"));
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    }

    #[test]
    fn production_and_the_destination_are_read_from_the_command() {
        let for_production = ["vercel --prod", "vercel deploy --target Production", "vercel --target preview"];
        assert_eq!(for_production.map(|line| classify(line).is_for_production), [true, true, false]);
        assert_eq!(classify("ssh -vp 22 -oUser=a -i key me@web uptime").subject.unwrap(), "me@web");
    }

    #[test]
    fn what_names_the_users_own_credential_is_found() {
        let cases = [
            ("aws s3 ls --profile prod", Some("--profile")),
            ("aws --pro=prod s3 ls", Some("--pro")),
            ("aws configure set region x", Some("configure set")),
            ("aws iam get-policy --policy-arn a --profile-name b", None),
            ("gh api user -H 'authorization: token a'", Some("-H")),
            ("gh api user -H 'Accept: a'", None),
            ("vercel ls -ta", Some("-t")),
            ("vercel ls --token=a", Some("--token")),
            ("gcloud projects list --account me", Some("--account")),
            ("gcloud projects list --flags-file f", Some("--flags-file")),
            ("supabase db push --db-url postgres://a", Some("--db-url")),
            ("ssh -vi key web", Some("-i")),
            ("ssh web -oIdentityFile=key", Some("-o")),
            ("ssh -S socket web", Some("-S")),
            ("ssh web grep -i sheep", None),
        ];
        for (line, cause) in cases {
            assert_eq!(classify(line).own_credential.as_deref(), cause, "{line}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 256, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_flag_makes_a_delete_look_harmless(flag in "--?[a-zA-Zé=-]{1,6}", value in "list|view|--help", at in 0_usize..4) {
            let mut args = ["repo", "delete", "farm/flock"].map(String::from).to_vec();
            prop_assume!(flag != "--" && !flag.contains('='));
            args.splice(at..at, [flag, value]);
            let scopes = table("gh").unwrap().classify(&args).scopes;
            prop_assert!(!scopes.is_empty() && scopes != [Scope::Read].into(), "{args:?}");
        }
    }
}
