//! `agent hooks`.

use std::fs;

use crate::rig::Rig;

const NESTED: &str = r#"{
    // Mine.
    "model": "x",
    "hooks": {
        "Stop": [ { "matcher": "", "hooks": [{"type": "command", "command": "say done"}] } /* loud */ ],
        "SessionStart": []
    }
}"#;
const FLAT: &str = "{\"version\":1,\"hooks\":{\"stop\":[{\"command\":\"say done\"}]}}\n";
const YAML: &str = "# Mine.\nhooks:\n    pre_tool_call:\n    -   matcher: terminal\n        command: say done  # loud\n\n    post_llm_call: []\nmodel: x\n";
const TOML: &str =
    "# Mine.\nmodel = 'x'\n\n[[hooks]]\nevent = \"Stop\"  # loud\ncommand = \"say done\"\n\n[providers.mine]\nkey = 1";

const CONFIGS: [(&str, &str, &str); 9] = [
    ("claude", ".claude/settings.json", NESTED),
    ("gemini", ".gemini/settings.json", NESTED),
    ("codex", ".codex/hooks.json", NESTED),
    ("cursor", ".cursor/hooks.json", FLAT),
    ("kiro", ".kiro/agents/drover.json", FLAT),
    ("hermes", ".hermes/config.yaml", YAML),
    ("hermes", ".hermes/config.yaml", "hooks: {}\nmodel: x"),
    ("kimi", ".kimi-code/config.toml", TOML),
    ("kimi", ".kimi-code/config.toml", "hooks = []\n[ui]\nx = 1\n"),
];

#[test]
fn each_installer_gives_the_users_config_back_byte_for_byte() {
    let rig = Rig::new();
    for (agent, file, text) in CONFIGS {
        let file = rig.path("home").join(file);
        let change = |flags: &[&str]| {
            rig.run(&[&["agent", "hooks", agent], flags].concat()).ok();
            fs::read_to_string(&file).ok()
        };
        assert!(change(&[]).unwrap().contains("sidecar hook") && change(&["--remove"]).is_none(), "{agent}");
        for own in [text.to_owned(), format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"))] {
            fs::write(&file, &own).unwrap();
            let installed = change(&[]).unwrap();
            assert!(installed.matches("sidecar hook").count() > 1, "{installed}");
            assert_eq!(installed.matches("say done").count(), own.matches("say done").count());
            assert_eq!(change(&[]).unwrap(), installed);
            let fewer = change(&["--no-status"]).unwrap();
            assert_eq!(fewer.matches(" identity'").count(), usize::from(agent != "kiro"), "{fewer}");
            assert_eq!(fewer.matches("sidecar hook").count(), usize::from(agent != "kiro"), "{fewer}");
            change(&[]);
            assert_eq!(change(&["--remove"]).unwrap(), own, "{installed}");
        }
        fs::remove_file(file).unwrap();
    }
}

#[test]
fn an_installer_leaves_alone_a_link_an_opt_out_and_what_it_cannot_read() {
    let rig = Rig::new();
    let cases = [
        ("claude", ".claude/settings.json", r#"{"disableAllHooks": true}"#, "unsupported", "disableAllHooks"),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"hooksConfig": {"enabled": false}}"#,
            "unsupported",
            "hooksConfig.enabled",
        ),
        ("codex", ".codex/config.toml", "[features]\nhooks = false", "unsupported", "features.hooks"),
        ("claude", ".claude/settings.json", "{\n\"a\" 1}", "bad_file", "line 2"),
        ("cursor", ".cursor/hooks.json", r#"{"hooks": []}"#, "bad_file", "hooks is not a JSON object"),
        ("hermes", ".hermes/config.yaml", "hooks: {a: []}", "bad_file", "on one line"),
        ("kimi", ".kimi-code/config.toml", "hooks = [{event = 'Stop'}]", "bad_file", "[[hooks]]"),
    ];
    for (agent, file, text, code, part) in cases {
        let file = rig.path("home").join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        let refusal = rig.run(&["agent", "hooks", agent, "--json"]).fails(1, code);
        assert!(refusal.contains(part) && fs::read_to_string(&file).unwrap() == text, "{refusal}");
    }
    let (link, target) = (rig.path("home/.claude/settings.json"), rig.path("dotfile"));
    fs::rename(&link, &target).and_then(|()| fs::write(&target, "{}")).unwrap();
    std::os::unix::fs::symlink(&target, &link).unwrap();
    assert!(rig.run(&["agent", "hooks", "claude", "--json"]).fails(1, "bad_file").contains("is a link"));
    assert_eq!(fs::read_to_string(target).unwrap(), "{}");
}
