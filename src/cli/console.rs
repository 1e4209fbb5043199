//! The one way out to the terminal. Results go to standard output, and all else to standard error.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::exit::Exit;

#[derive(Clone, Copy)]
pub struct Console {
    pub is_json: bool,
}

impl Console {
    /// Prints `value` for a script, or `lines` for a person.
    pub fn show<L: IntoIterator<Item = String>>(
        self,
        value: &impl Serialize,
        lines: impl FnOnce() -> L,
    ) -> Result<()> {
        if self.is_json {
            return write(&json_line(&serde_json::to_string(value)?));
        }
        write(&lines().into_iter().map(|line| escape(&line) + "\n").collect::<String>())
    }

    /// Tells a person what a script would read from the JSON, or has no use for.
    pub fn hint(self, text: impl Display) {
        if !self.is_json {
            note(text);
        }
    }
}

/// Prints text as it is. A reader that has gone, as `head` does, is no error.
pub fn write(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}

/// Prints a line to standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", escape(&without_passwords(text.to_string())));
}

/// Messages quote the argument that is wrong, and that may be a URL in the wrong place.
pub fn without_passwords(mut text: String) -> String {
    for argument in std::env::args_os() {
        let argument = argument.to_string_lossy();
        let value = argument.split_once('=').filter(|_| argument.starts_with('-'));
        let value = value.map_or(&*argument, |(_, value)| value).trim();
        if is_login(value) || value.to_lowercase().contains("password=") {
            let quoted = format!("{value:?}");
            for form in value.lines().chain([quoted.trim_matches('"')]).filter(|f| !f.is_empty()) {
                text = text.replace(form, "<a URL, not shown>");
            }
        }
    }
    text
}

/// Whether `text` has a `user:password@`, with a scheme before it or without.
fn is_login(text: &str) -> bool {
    text.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'))
}

/// Whether a terminal would obey `c` rather than show it. Some of these reorder the line.
fn is_command(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out control characters, as in `\n` and `\u{1b}`.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_command(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped
}

/// The same JSON on one line, with no control character in it. Raw line ends and tabs can only be
/// between the tokens of a stored payload, and the others only inside strings.
fn json_line(json: &str) -> String {
    let mut line = String::with_capacity(json.len() + 1);
    for c in json.chars().filter(|c| !matches!(c, '\n' | '\r' | '\t')) {
        if is_command(c) {
            let _ = write!(line, "\\u{:04x}", u32::from(c));
        } else {
            line.push(c);
        }
    }
    line + "\n"
}

/// Asks the person at the terminal whether to do `deed`. With nobody there, the answer is no.
pub fn confirm(deed: &str) -> Result<()> {
    if !io::stdin().is_terminal() {
        let reason = format!("this would {deed}; add `--yes` to do it, or `--dry-run` to try it");
        return Err(Exit::Refused.because(reason));
    }
    let _ = write!(io::stderr(), "This will {}. Go on? [y/N] ", escape(deed));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Exit::Refused.because("nothing was changed")),
    }
}

/// Shows that work goes on, until it is dropped. Off a terminal it shows nothing.
pub fn spinner(message: impl Into<String>) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    spinner.set_message(message.into());
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

/// A [`spinner`] that also shows how far the work is.
pub fn progress_bar(message: &str, total: u64) -> ProgressBar {
    let (bar, template) = (spinner(message), "{spinner} {msg} {wide_bar} {pos}/{len}, {eta} left");
    bar.set_length(total);
    ProgressStyle::with_template(template).into_iter().for_each(|style| bar.set_style(style));
    bar
}
