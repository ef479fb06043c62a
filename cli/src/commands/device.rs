use anstyle::{Ansi256Color, Style};
use drover_protocol::Millis;
use drover_protocol::domain::device::{Device, DeviceRights};
use drover_protocol::format::json::variant_name;
use drover_protocol::host::{AddDevice, Devices, RemoveDevice};
use drover_system::clock;
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};

use super::{Context, Exit, parse_duration};
use crate::console;
use crate::show::style::{BOLD, DIM, PLAIN, paint};
use crate::show::table;
use crate::show::text::age;

/// A scanner needs light around dark, whatever the terminal's theme. The blocks are the light part, as they are without colour.
const WHITE_ON_BLACK: Style = Style::new()
    .fg_color(Some(anstyle::Color::Ansi256(Ansi256Color(231))))
    .bg_color(Some(anstyle::Color::Ansi256(Ansi256Color(16))));

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a QR code that pairs one phone or browser with the page
    Add {
        /// What to call it
        name: String,
        /// watch, answer (and watch), or act (all that you can)
        #[arg(long, value_name = "RIGHTS", default_value = "act", value_parser = parse_rights)]
        may: DeviceRights,
        /// How long the code is good, up to 1h
        #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
        within: Millis,
    },
    /// List the paired devices
    Ls,
    /// End a device's access, at once
    Rm {
        /// As `drover device ls` lists it
        name: String,
    },
}

fn parse_rights(word: &str) -> Result<DeviceRights, &'static str> {
    serde_json::from_value(word.into()).map_err(|_| "use watch, answer or act")
}

pub async fn run(context: &mut Context, command: Command) -> Exit {
    match command {
        Command::Add { name, may, within } => {
            let offer = context.client.call(&AddDevice { name, may, within_ms: Some(within) }).await?;
            if console::width().is_some() && !context.json {
                console::print(&qr_code(&offer.url));
            }
            context.done(&offer, &offer.url)?;
            let words = format!(
                "scan or open that, or type {} into the page; it pairs one device, within {}",
                offer.code,
                age(within)
            );
            console::remark(&words);
            Ok(0)
        }
        Command::Ls => {
            let devices = context.client.call(&Devices {}).await?;
            let ago = |at: Millis| age(clock::now().saturating_sub(at));
            let row = |device: &Device| {
                [
                    (BOLD, device.name.clone()),
                    (PLAIN, variant_name(&device.may)),
                    (DIM, ago(device.paired_at)),
                    (DIM, ago(device.seen_at)),
                ]
            };
            let heads = ["NAME", "MAY", "PAIRED", "SEEN"];
            context.list(
                &devices,
                |devices| table(heads, devices.iter().map(row)),
                "no devices; drover device add NAME pairs one",
            )
        }
        Command::Rm { name } => {
            let done = context.client.call(&RemoveDevice { name: name.clone() }).await?;
            context.done(&done, &format!("removed {name}"))
        }
    }
}

/// Empty for an address that is too long for one.
fn qr_code(url: &str) -> String {
    let Ok(code) = QrCode::with_error_correction_level(url, EcLevel::L) else { return String::new() };
    let drawn = code.render::<Dense1x2>().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    drawn.lines().map(|line| paint(WHITE_ON_BLACK, line) + "\n").collect()
}
