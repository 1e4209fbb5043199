//! The pieces that pages are made of. None of them calls the database.
//!
//! Nothing here or in a page writes unescaped markup. The Content-Security-Policy forbids `style`
//! attributes, so whatever has a computed size is SVG.

pub mod chart;
pub mod json;
pub mod layout;
pub mod notice;
pub mod parts;
pub mod text;
