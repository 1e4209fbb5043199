//! The rules that a function and its options must meet before any glue is generated.

pub(crate) mod options;
pub(crate) mod signature;
