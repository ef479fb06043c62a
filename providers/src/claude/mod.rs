pub(crate) use crate::fake::Fake as Claude;
