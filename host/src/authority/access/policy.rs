//! Whether a request is allowed, asked or denied.

use drover_protocol::Millis;
use drover_protocol::domain::access::{Grant, ProjectVerdict, Rule, Scope, Scopes, Target, Verdict};

use super::grant;

/// All that decides a request for a credential, besides who makes it.
#[derive(Debug)]
pub struct Inputs<'a> {
    pub target: &'a Target,
    pub scopes: &'a Scopes,
    pub rules: &'a [Rule],
    pub project_rules: &'a [Rule<ProjectVerdict>],
    /// The session's own.
    pub grants: &'a [Grant],
    pub now: Millis,
}

pub struct Request<'a> {
    pub target: &'a Target,
    pub scopes: &'a Scopes,
    pub agent: &'a str,
    pub machine: &'a str,
    pub is_read_only: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Ruling<'a> {
    Standing(&'a Grant),
    /// By the user's rules, with no ask.
    Allow,
    Ask,
    Deny(&'static str),
}

/// `grants` are the session's own.
pub fn decide<'a>(
    request: &Request,
    own: &[Rule],
    project: &[Rule<ProjectVerdict>],
    grants: &'a [Grant],
    now: Millis,
) -> Ruling<'a> {
    let Request { target, scopes, .. } = *request;
    let user_says = |verdict, scope| own.iter().any(|rule| rule.verdict == verdict && request.fits(rule, scope));
    let project_says = |verdict, scope| project.iter().any(|rule| rule.verdict == verdict && request.fits(rule, scope));
    let any = |is_so: &dyn Fn(Scope) -> bool| scopes.iter().any(|&scope| is_so(scope));
    if any(&|scope| user_says(Verdict::Deny, scope)) {
        Ruling::Deny("one of the user's rules denies it")
    } else if any(&|scope| project_says(ProjectVerdict::Deny, scope)) {
        Ruling::Deny("the project's file denies it")
    } else if request.is_read_only && any(&|scope| scope != Scope::Read) {
        Ruling::Deny("the mode plan only reads")
    } else if let Some(grant) = covering(grants, target, scopes, now) {
        Ruling::Standing(grant)
    } else if target.prod && !is_narrow(target, scopes)
        || needs_authentication(target, scopes)
        || any(&|scope| {
            user_says(Verdict::Ask, scope)
                || project_says(ProjectVerdict::Ask, scope)
                || !user_says(Verdict::Allow, scope)
        })
    {
        Ruling::Ask
    } else {
        Ruling::Allow
    }
}

pub fn covering<'a>(grants: &'a [Grant], target: &Target, scopes: &Scopes, now: Millis) -> Option<&'a Grant> {
    grants.iter().find(|it| it.target == target.name && it.scopes.is_superset(scopes) && grant::is_usable(it, now))
}

/// A role is assumed read-only where only reading is wanted.
fn is_narrow(target: &Target, scopes: &Scopes) -> bool {
    target.narrow || target.role_arn.is_some() && only_reads(scopes)
}

pub fn only_reads(scopes: &Scopes) -> bool {
    scopes.iter().all(|&scope| scope == Scope::Read)
}

pub fn needs_authentication(target: &Target, scopes: &Scopes) -> bool {
    target.prod && !only_reads(scopes)
}

impl Request<'_> {
    fn fits<V>(&self, rule: &Rule<V>, scope: Scope) -> bool {
        let named = [(&rule.target, &*self.target.name), (&rule.agent, self.agent), (&rule.machine, self.machine)];
        named.iter().all(|(wanted, name)| wanted.as_deref().is_none_or(|wanted| wanted == *name))
            && (rule.scopes.is_empty() || rule.scopes.contains(&scope))
    }
}

#[cfg(test)]
mod tests {
    use drover_protocol::domain::access::GrantState;
    use serde_json::json;

    use super::*;
    use crate::authority::access::grant::tests::grant;

    fn scopes(words: &str) -> Scopes {
        Scope::ALL.into_iter().filter(|scope| words.contains(scope.name())).collect()
    }

    /// Such as `allow read, deny agent=other`.
    fn rules<V: serde::de::DeserializeOwned>(text: &str) -> Vec<Rule<V>> {
        let rule = |rule: &str| {
            let mut fields = json!({"verdict": rule.split(' ').next(), "scopes": scopes(rule)});
            for (key, value) in rule.split(' ').filter_map(|word| word.split_once('=')) {
                fields[key] = value.into();
            }
            serde_json::from_value(fields).unwrap()
        };
        text.split(", ").filter(|rule| !rule.is_empty()).map(rule).collect()
    }

    #[test]
    fn each_input_has_its_say() {
        // The target and the session, the scopes, the user's rules, the project's, a standing grant.
        let table = [
            ("", "read", "", "", "", "ask"),
            ("", "read", "allow", "", "", "allow"),
            ("", "write", "allow read", "", "", "ask"),
            ("", "read write", "allow read, allow write", "", "", "allow"),
            ("", "read write", "allow read", "", "", "ask"),
            ("", "read", "allow target=t agent=a machine=m", "", "", "allow"),
            ("", "read", "allow target=x, allow agent=x, allow machine=x", "", "", "ask"),
            ("", "write", "allow, ask write", "", "", "ask"),
            ("", "read delete", "allow, deny delete", "", "", "deny"),
            ("", "read", "allow, deny delete", "deny write", "", "allow"),
            ("", "read", "allow", "ask", "", "ask"),
            ("", "read", "allow", "deny", "read", "deny"),
            ("", "read", "deny", "", "read", "deny"),
            ("", "write", "ask", "ask", "read write", "standing"),
            ("", "deploy", "", "", "read write", "ask"),
            ("", "read", "", "", "read expired", "ask"),
            ("", "read", "", "", "read revoked", "ask"),
            ("", "read", "", "", "read elsewhere", "ask"),
            ("plan", "write", "allow", "", "write", "deny"),
            ("plan", "read", "allow", "", "", "allow"),
            ("prod", "read", "allow", "", "", "ask"),
            ("prod", "write", "", "", "write", "standing"),
            ("prod narrow", "read", "allow", "", "", "allow"),
            ("prod role", "read", "allow", "", "", "allow"),
            ("prod narrow", "write", "allow", "", "", "ask"),
            ("prod role", "delete", "allow", "", "", "ask"),
        ];
        for row @ (about, wanted, own, project, standing, expected) in table {
            let role_arn = about.contains("role").then(String::new);
            let target = Target {
                name: "t".into(),
                prod: about.contains("prod"),
                narrow: about.contains("narrow"),
                role_arn,
                ..Target::default()
            };
            let grants = [Grant {
                scopes: scopes(standing),
                target: if standing.contains("elsewhere") { "x" } else { "t" }.into(),
                expires_at: Some(if standing.contains("expired") { 5 } else { 9 }),
                ..grant(if standing.contains("revoked") { GrantState::Revoked } else { GrantState::Active })
            }];
            let request = Request {
                target: &target,
                scopes: &scopes(wanted),
                agent: "a",
                machine: "m",
                is_read_only: about == "plan",
            };
            let ruling = format!("{:?}", decide(&request, &rules(own), &rules(project), &grants, 5)).to_lowercase();
            assert!(ruling.starts_with(expected), "{row:?}: {ruling}");
        }
    }
}
