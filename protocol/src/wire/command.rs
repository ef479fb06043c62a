//! Commands and replies. A command is declared once, with its name, its input and its output.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::format::json;
use crate::{Code, Error, Result};

pub trait Command: Serialize + DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    type Output: Serialize + DeserializeOwned + JsonSchema;

    /// The line that sends this command under `id`.
    fn line(&self, id: &str) -> Vec<u8> {
        #[derive(Serialize)]
        struct Envelope<'a, C> {
            id: &'a str,
            command: &'a str,
            #[serde(flatten)]
            input: &'a C,
        }
        json::line(&Envelope { id, command: Self::NAME, input: self })
    }
}

/// Declares the commands of one wire, and the enum that its server matches on.
macro_rules! commands {
    ($(#[$doc:meta])* $any:ident { $($name:literal => $input:ident -> $output:ty,)* }) => {
        $(impl $crate::wire::command::Command for $input {
            const NAME: &'static str = $name;
            type Output = $output;
        })*

        $(#[$doc])*
        #[derive(Debug, Clone)]
        #[allow(clippy::large_enum_variant, reason = "a command is matched once, and never stored in bulk")]
        pub enum $any {
            $($input($input),)*
        }

        impl $any {
            pub fn parse(request: &$crate::wire::command::Request) -> $crate::Result<Self> {
                match request.command.as_str() {
                    $($name => request.input().map(Self::$input),)*
                    _ => Err(request.unknown()),
                }
            }

            /// Each command's name, with the schemas of its input and its output.
            pub fn schemas(generator: &mut schemars::SchemaGenerator) -> serde_json::Value {
                let schemas = [$(($name, generator.subschema_for::<$input>(), generator.subschema_for::<$output>()),)*];
                let entry = |(name, input, output)| (name, serde_json::json!({"input": input, "output": output}));
                schemas.into_iter().map(entry).collect()
            }
        }
    };
}
pub(crate) use commands;

/// A command as it arrived. The line is kept whole, so that a relay passes on fields it doesn't know.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub id: String,
    pub command: String,
    /// With its newline.
    pub line: Vec<u8>,
}

impl Request {
    pub fn new<C: Command>(id: &str, command: &C) -> Self {
        Self { id: id.to_owned(), command: C::NAME.to_owned(), line: command.line(id) }
    }

    pub fn input<T: DeserializeOwned>(&self) -> Result<T> {
        json::parse_outside(&self.line)
            .map_err(|error| Error { message: format!("can't read the {} command: {error}", self.command), ..error })
    }

    /// None for a long command, which is not worth a second parse.
    pub fn fields_for_log<T: DeserializeOwned>(&self) -> Option<T> {
        const SHORT_BYTES: usize = 64 << 10;
        (self.line.len() <= SHORT_BYTES).then(|| self.input().ok())?
    }

    pub fn unknown(&self) -> Error {
        let name: String = self.command.chars().take(80).collect();
        Error::new(Code::UnknownCommand, format!("unknown command \"{name}\""))
            .hint("check its spelling; if it is new, the other side runs an older drover")
    }
}

/// The output of a command that has none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Done {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename = "reply")]
pub struct Reply {
    /// Null when the line was too broken to have one.
    pub id: Option<String>,
    pub ok: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

impl Reply {
    pub fn new(id: &str, result: Result<impl Serialize>) -> Self {
        match result {
            Ok(value) => Self { id: Some(id.to_owned()), ok: true, value: Some(json::to_value(&value)), error: None },
            Err(error) => Self::refusal(Some(id.to_owned()), error),
        }
    }

    pub fn refusal(id: Option<String>, error: Error) -> Self {
        Self { id, ok: false, value: None, error: Some(error) }
    }

    pub fn into_result<T: DeserializeOwned>(self) -> Result<T> {
        if !self.ok {
            return Err(self.error.unwrap_or_else(|| Error::new(Code::BadRequest, "a failed reply has no error")));
        }
        T::deserialize(self.value.unwrap_or_default())
            .map_err(|cause| Error::new(Code::BadRequest, format!("can't read a reply: {cause}")))
    }
}
