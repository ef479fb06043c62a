//! Logging of failures that the program goes on after.

use drover_protocol::{Code, Error};

/// What a log may say of a failure. It never quotes a prompt or a file.
pub trait Cause {
    fn for_log(&self) -> String;
}

impl Cause for Error {
    fn for_log(&self) -> String {
        let code = drover_protocol::json::variant_name(&self.code);
        // These quote their input. So may the later lines of any other, such as a program's output.
        if matches!(self.code, Code::BadRequest | Code::Usage | Code::CheckFailed | Code::Denied) {
            return code;
        }
        format!("{code}: {}", self.message.lines().next().unwrap_or_default())
    }
}

impl Cause for std::io::Error {
    fn for_log(&self) -> String {
        self.to_string()
    }
}

pub trait OrLog<T> {
    /// Logs a failure as the warning "can't `action`: cause".
    fn or_log(self, action: &str) -> Option<T>;
}

impl<T, E: Cause> OrLog<T> for Result<T, E> {
    fn or_log(self, action: &str) -> Option<T> {
        self.inspect_err(|cause| tracing::warn!("can't {action}: {}", cause.for_log())).ok()
    }
}
