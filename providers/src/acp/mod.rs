pub(crate) use crate::fake::Fake as Acp;
