//! Picks one of an agent's own modes, where its manifest names none. Drover keeps a mode by answering asks, so the
//! agent has to be in the one that asks the most. ACP has no word for that, so this goes by names and descriptions.

use drover_capabilities::Access;

/// Names of a mode that asks before it acts, the surest first.
const ASKING: [&str; 6] = ["default", "manual", "untrusted", "supervised", "approve", "alwaysask"];
const SAYS_IT_ASKS: [&str; 4] = ["ask", "approval", "permission", "confirm"];
const SAYS_IT_SKIPS: [&str; 10] =
    ["auto", "only ask", "without", "never", "don't", "no ", "skip", "bypass", "outside", "unrestricted"];

/// `offered` has each mode's id and description.
pub fn strictest_fitting<'a>(access: Access, offered: &[(&'a str, &str)]) -> Option<&'a str> {
    let named = |names: &[&str]| {
        let plain = |id: &str| id.to_lowercase().replace(['-', '_', ' '], "");
        names.iter().find_map(|name| offered.iter().find(|(id, _)| plain(id) == *name)).map(|(id, _)| *id)
    };
    let described = || {
        let asks = |description: &str| {
            let mut words = description.split(|letter: char| !letter.is_alphabetic());
            words.any(|word| SAYS_IT_ASKS.iter().any(|start| word.starts_with(start)))
                && !SAYS_IT_SKIPS.iter().any(|phrase| description.contains(phrase))
        };
        offered.iter().find(|(_, description)| asks(&description.to_lowercase())).map(|(id, _)| *id)
    };
    match access {
        Access::Plan => named(&["plan", "readonly"]).or_else(|| named(&ASKING)).or_else(described),
        Access::Ask | Access::Edit => named(&ASKING).or_else(described).or_else(|| named(&["readonly"])),
        // A mode that is only described as asking may also have a sandbox, which no answer lifts.
        Access::Full => named(&ASKING[..1]),
    }
}

#[test]
fn the_mode_that_asks_is_found_by_its_name_or_its_description() {
    let sandboxed = [
        ("agent", "Only ask for actions detected as potentially unsafe"),
        ("workspace-write", "Edit workspace files; ask before writing outside the workspace"),
        ("read-only", "Requires approval to edit files and access the internet."),
    ];
    let named = [("yolo", "Approves all"), ("plan", ""), ("default", "")];
    let described = [("fast", "Runs tasks"), ("bold", "Never asks"), ("careful", "Asks before each change")];
    let cases = [
        (&sandboxed, [Some("read-only"), Some("read-only"), Some("read-only"), None]),
        (&named, [Some("default"), Some("default"), Some("plan"), Some("default")]),
        (&described, [Some("careful"), Some("careful"), Some("careful"), None]),
    ];
    for (offered, expected) in cases {
        assert_eq!(Access::ALL.map(|access| strictest_fitting(access, offered)), expected);
    }
}
