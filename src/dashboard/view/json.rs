//! Lays out stored JSON. It splits the text into tokens and never reads their values, so that every
//! number keeps its digits and every object its order.

use maud::{Markup, html};

/// A longer payload is shown as it is stored, since its markup would be many times its size.
const MOST_BYTES: usize = 32 << 10;

const MOST_DEPTH: usize = 24;

pub fn block(json: &str) -> Markup {
    html! {
        pre.json tabindex="0" {
            @if json.len() > MOST_BYTES {
                (json)
            } @else {
                @for (class, piece) in pieces(json) {
                    @if let Some(class) = class { span class=(class) { (piece) } } @else { (piece) }
                }
            }
        }
    }
}

/// Tokens and the space between them, each with its class if it has a colour.
fn pieces(json: &str) -> Vec<(Option<&'static str>, String)> {
    let (mut pieces, mut depth, mut tokens) = (Vec::new(), 0, tokens(json).peekable());
    let line = |depth: usize| format!("\n{}", "  ".repeat(depth.min(MOST_DEPTH)));
    while let Some(token) = tokens.next() {
        pieces.push(match token {
            "{" | "[" => match tokens.next_if(|next| matches!(*next, "}" | "]")) {
                Some(end) => (None, format!("{token}{end}")),
                None => {
                    depth += 1;
                    (None, format!("{token}{}", line(depth)))
                }
            },
            "}" | "]" => {
                depth = depth.saturating_sub(1);
                (None, line(depth) + token)
            }
            "," => (None, format!(",{}", line(depth))),
            ":" => (None, ": ".to_owned()),
            _ if tokens.peek() == Some(&":") => (Some("key"), token.to_owned()),
            _ if token.starts_with('"') => (Some("string"), token.to_owned()),
            _ => (Some("literal"), token.to_owned()),
        });
    }
    pieces
}

fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_mark = |c: char| "{}[],:".contains(c);
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let end = match rest.chars().next()? {
            '"' => string_end(rest),
            first if is_mark(first) => Some(1),
            _ => rest.find(|c: char| is_mark(c) || c.is_whitespace()),
        };
        let token;
        (token, rest) = rest.split_at(end.unwrap_or(rest.len()));
        Some(token)
    })
}

/// Where the string that `text` starts with ends.
fn string_end(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    let quote = text.bytes().skip(1).position(|byte| {
        let is_end = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    });
    Some(quote? + 2)
}

#[cfg(test)]
mod tests {
    fn laid_out(json: &str) -> String {
        super::pieces(json).into_iter().map(|(_, piece)| piece).collect()
    }

    #[test]
    fn only_the_space_between_tokens_changes() {
        let json = r#"{"b":[1e400, -0.10],"a":{},"é\\":"\", {x:"}"#;
        let expected = r#"{
  "b": [
    1e400,
    -0.10
  ],
  "a": {},
  "é\\": "\", {x:"
}"#;
        assert_eq!(laid_out(json), expected);
    }

    #[test]
    fn text_that_was_cut_short_or_is_damaged_is_kept() {
        assert_eq!(laid_out(r#"["é\"#), "[\n  \"é\\");
        assert_eq!(laid_out("]é"), "\n]é");
    }
}
