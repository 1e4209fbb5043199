//! What the fuzz targets ask of every parser.

/// Gives what was read. A refusal must have a message that is safe to print.
pub fn accepted<T>(result: Result<T, String>) -> Option<T> {
    if let Err(message) = &result {
        assert!(!message.is_empty() && !message.contains(char::is_control), "{message:?}");
    }
    result.ok()
}

/// The lines of `text`, and empty ones where it has too few.
pub fn fields<const N: usize>(text: &str) -> [&str; N] {
    let mut lines = text.splitn(N, '\n');
    std::array::from_fn(|_| lines.next().unwrap_or_default())
}
