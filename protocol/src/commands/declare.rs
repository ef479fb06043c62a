//! The macros behind `table.rs`, which explains their syntax.

/// Makes the modules `for_host` and `for_sidecar`, each with its relayed structs and its enums.
macro_rules! declare_commands {
    (
        relayed {$(
            $(#[$both:meta])* $(@host($on_host:meta))? $(@sidecar($on_sidecar:meta))?
            $name:literal => $input:ident $fields:tt for $address:ident:
                host -> $from_host:ty, $(keeper -> $from_keeper:ty;)? $(sidecar -> $from_sidecar:ty;)?
        )*}
        host { $($host_name:literal => $host_input:ident -> $host_output:ty,)* }
        keeper { $($keeper_name:literal => $keeper_input:ident -> $keeper_output:ty,)* }
        sidecar { $($own_name:literal => $own_input:ident -> $own_output:ty,)* }
    ) => {
        pub mod for_host {
            use super::host::*;
            use super::*;

            $(relayed_struct! { host $address [$(#[$both])* $(#[$on_host])?] $input $fields })*

            crate::wire::command::commands! {
                /// Any command that the host takes.
                HostCommand {
                    $($host_name => $host_input -> $host_output,)*
                    $($name => $input -> $from_host,)*
                }
            }
        }

        pub mod for_sidecar {
            use super::sidecar::*;
            use super::*;

            $(relayed_struct! { sidecar $address [$(#[$both])* $(#[$on_sidecar])?] $input $fields })*

            declare_commands! {
                keeper { $($keeper_name => $keeper_input -> $keeper_output,)* $($($name => $input -> $from_keeper,)?)* }
                sidecar { $($own_name => $own_input -> $own_output,)* $($($name => $input -> $from_sidecar,)?)* }
            }
        }
    };

    (
        keeper { $($keeper_name:literal => $keeper:ident -> $keeper_output:ty,)* }
        sidecar { $($own_name:literal => $own:ident -> $own_output:ty,)* }
    ) => {
        crate::wire::command::commands! {
            /// Any command that a sidecar takes.
            SidecarCommand {
                $($own_name => $own -> $own_output,)*
                $($keeper_name => $keeper -> $keeper_output,)*
            }
        }

        /// A command that a sidecar passes on to a session's keeper.
        #[derive(Debug, Clone)]
        pub enum KeeperCommand {
            $($keeper($keeper),)*
        }

        /// A command that a sidecar carries out itself.
        #[derive(Debug, Clone)]
        #[allow(clippy::large_enum_variant, reason = "a command is matched once, and never stored in bulk")]
        pub enum OwnCommand {
            $($own($own),)*
        }

        /// A sidecar's command, by who carries it out.
        #[derive(Debug, Clone)]
        #[allow(clippy::large_enum_variant, reason = "a command is matched once, and never stored in bulk")]
        pub enum Routed {
            Keeper(KeeperCommand),
            Own(OwnCommand),
        }

        impl SidecarCommand {
            pub fn route(self) -> Routed {
                match self {
                    $(Self::$keeper(command) => Routed::Keeper(KeeperCommand::$keeper(command)),)*
                    $(Self::$own(command) => Routed::Own(OwnCommand::$own(command)),)*
                }
            }
        }

        impl KeeperCommand {
            pub fn session_id(&self) -> crate::ids::SessionId {
                match self {
                    $(Self::$keeper(command) => crate::ids::SessionId::new(&command.session_id),)*
                }
            }
        }
    };
}

/// Makes one side's struct of a relayed command. The host's also gets its trait from `relay.rs`.
macro_rules! relayed_struct {
    // Keeps the field attributes of one side, and goes on with the rules that begin with `@`.
    (host $address:ident $attributes:tt $input:ident {
        $($(#[$both:meta])* $(@host($own:meta))? $(@sidecar($other:meta))? $field:ident: $type:ty,)* $(+ $env:ident)?
    }) => {
        relayed_struct! { @host $address $attributes $input { $($(#[$both])* $(#[$own])? $field: $type,)* } $($env)? }
    };
    (sidecar $address:ident $attributes:tt $input:ident {
        $($(#[$both:meta])* $(@host($other:meta))? $(@sidecar($own:meta))? $field:ident: $type:ty,)* $(+ $env:ident)?
    }) => {
        relayed_struct! {
            @sidecar $address $attributes $input { $($(#[$both])* $(#[$own])? $field: $type,)* } $($env)?
        }
    };

    (@host session $attributes:tt $input:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* } $($env:ident)?) => {
        relayed_struct! { @struct $attributes $input {
            session: String,
            $($(#[$meta])* $field: $type,)*
            $(#[serde(default)] $env: Option<crate::Env>,)?
        }}

        impl SessionCommand for $input {
            type ForSidecar = for_sidecar::$input;

            fn session(&self) -> &str {
                &self.session
            }

            fn for_sidecar(self, id: &crate::ids::SessionId, _machine: &crate::ids::MachineName) -> Self::ForSidecar {
                for_sidecar::$input {
                    session_id: id.to_string(),
                    $($field: self.$field,)*
                    $($env: crate::domain::caller_env::env_for(_machine, self.$env),)?
                }
            }
        }
    };
    (@sidecar session $attributes:tt $input:ident { $($fields:tt)* } $($env:ident)?) => {
        relayed_struct! { @struct $attributes $input {
            session_id: String,
            $($fields)*
            $(#[serde(default, skip_serializing_if = "Option::is_none")] $env: Option<crate::Env>,)?
        }}
    };

    (@host machine $attributes:tt $input:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* }) => {
        relayed_struct! { @struct $attributes $input {
            #[serde(default)] machine: Option<String>,
            $($(#[$meta])* $field: $type,)*
        }}

        impl MachineCommand for $input {
            type ForSidecar = for_sidecar::$input;

            fn split(self) -> (crate::ids::MachineName, Self::ForSidecar) {
                (crate::ids::MachineName::or_local(self.machine), for_sidecar::$input { $($field: self.$field,)* })
            }
        }
    };
    (@sidecar machine $attributes:tt $input:ident $fields:tt) => {
        relayed_struct! { @struct $attributes $input $fields }
    };

    (@$side:ident nothing $attributes:tt $input:ident $fields:tt) => {
        relayed_struct! { @struct $attributes $input $fields }
    };
    ($side:ident nothing [$($attributes:tt)*] $input:ident ($inner:ty)) => {
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $($attributes)*
        pub struct $input(pub $inner);
    };

    (@$side:ident agent $attributes:tt $input:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* }) => {
        relayed_struct! { @struct $attributes $input {
            $($(#[$meta])* $field: $type,)*
            #[serde(flatten)] subject: Subject,
        }}
        relayed_struct! { @split $side $input subject $($field)* }
    };
    ($side:ident agent [$($attributes:tt)*] $input:ident ()) => {
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $($attributes)*
        pub struct $input(pub Subject);
        relayed_struct! { @split $side $input 0 }
    };
    ($side:ident agent [] $input:ident [$module:ident: $($field:ident),*]) => {
        pub type $input = $module::$input<Subject>;
        relayed_struct! { @split $side $input subject $($field)* }
    };
    (@split host $input:ident $subject:tt $($field:ident)*) => {
        impl AgentCommand for $input {
            type ForSidecar = for_sidecar::$input;

            fn split(self) -> (Subject, impl FnOnce(sidecar::Subject) -> Self::ForSidecar + std::marker::Send) {
                (self.$subject, move |resolved| for_sidecar::$input { $($field: self.$field,)* $subject: resolved })
            }
        }
    };
    (@split sidecar $($nothing_to_implement:tt)*) => {};

    (@struct [$($attributes:tt)*] $input:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $($attributes)*
        pub struct $input {
            $($(#[$meta])* pub $field: $type,)*
        }
    };
}

pub(super) use {declare_commands, relayed_struct};
