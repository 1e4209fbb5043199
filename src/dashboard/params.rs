//! The fields of a query or of a form.

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use serde_json::value::RawValue;

use super::problem::Problem;

/// Names and values, in order. They stay text, so that a page can show what was typed and pass it
/// on in its links.
#[derive(Clone, Default)]
pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(serde_html_form::from_bytes(encoded).unwrap_or_default())
    }

    pub fn encode(&self) -> String {
        serde_html_form::to_string(&self.0).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.iter().filter(move |(other, _)| *other == name).map(|(_, value)| value)
    }

    /// A field that was left empty counts as not given.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).find(|value| !value.is_empty())
    }

    /// A field that holds a name or a cursor, neither of which has control characters.
    pub fn word(&self, name: &str) -> Result<Option<&str>, Problem> {
        match self.get(name) {
            Some(value) if value.contains(char::is_control) => {
                Err(Problem::invalid(format!("`{name}` has a control character; remove it")))
            }
            value => Ok(value),
        }
    }

    pub fn required(&self, name: &str) -> Result<&str, Problem> {
        self.word(name)?.ok_or_else(|| Problem::invalid(format!("`{name}` is missing")))
    }

    /// A field of JSON, as its text so that numbers keep their digits. An empty one is `null`.
    pub fn json(&self, name: &str) -> Result<Box<RawValue>, Problem> {
        let text = self.get(name).map(str::trim).filter(|text| !text.is_empty());
        serde_json::from_str(text.unwrap_or("null")).map_err(|error| {
            Problem::invalid(format!(
                r#"the {name} is not JSON ({error}); a string needs its quotes, as in "yes""#
            ))
        })
    }

    pub fn with(self, name: &str, value: impl ToString) -> Self {
        let mut params = self.without(name);
        params.0.push((name.to_owned(), value.to_string()));
        params
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.retain(|(other, _)| other != name);
        self
    }

    pub fn only(&self, names: &[&str]) -> Self {
        self.iter().filter(|(name, _)| names.contains(name)).collect()
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Params {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(fields: I) -> Self {
        Self(fields.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }
}

impl<S: Send + Sync> FromRequest<S> for Params {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        match Bytes::from_request(request, state).await {
            Ok(body) => Ok(Self::parse(&body)),
            Err(error) => Err(Problem::new(error.status(), error.body_text())),
        }
    }
}
