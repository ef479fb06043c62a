//! Installs drover's hooks in an agent's own config.

use drover_capabilities::Manifest;
use drover_protocol::domain::screen::HookChange;
use drover_protocol::{Code, Env, Error, Result};
use drover_providers::terminal::hooks;

use super::{detect, settings_file};

/// Returns the file's path.
pub fn change(manifest: &Manifest, env: &Env, change: HookChange) -> Result<String> {
    let name = &manifest.name;
    let known = manifest.terminal.hooks.as_ref();
    let found =
        known.and_then(|known| Some((known, known.files.iter().flat_map(|file| detect::expand(file, env)).next()?)));
    let (known, path) = found.ok_or_else(|| {
        Error::new(Code::Unsupported, format!("the manifest of {name} names no hooks"))
            .hint("its state is read off its screen")
    })?;
    if let Some(opt_out) = known.opt_out.as_ref().filter(|_| change != HookChange::Remove)
        && let file = path.with_file_name(&opt_out.file).to_string_lossy().into_owned()
        && detect::read_config(&file).is_some_and(|text| hooks::is_opted_out(opt_out, &text))
    {
        let setting = opt_out.at.trim_start_matches('/').replace('/', ".");
        return Err(Error::new(Code::Unsupported, format!("{file} switches the hooks of {name} off"))
            .hint(format!("to have them, take {setting} out of it")));
    }
    settings_file::edit(&path, |text| match change {
        HookChange::Remove => hooks::remove(known, text),
        install => hooks::install(known, text, install == HookChange::Install),
    })?;
    Ok(path.to_string_lossy().into_owned())
}
