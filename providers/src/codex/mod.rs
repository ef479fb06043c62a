pub(crate) use crate::fake::Fake as Codex;
