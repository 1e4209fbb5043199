//! Keeps the password in a server's URL from being taken for something that gets printed.

/// Whether a raw `/`, `?` or `#` has cut a password short, or the `//` is missing, so that its pieces
/// would be taken for a host, a database or a parameter. `rest` is what follows the scheme.
pub fn has_split_login(rest: &str) -> bool {
    // The starts of the names of the parameters whose value may hold an `@`.
    const FREE_TEXT: [&str; 8] =
        ["user", "password", "dbname", "application_name", "options", "host", "socket", "ssl"];
    let is_free_text = |parameter: &str| {
        parameter.split_once('=').is_some_and(|(name, _)| {
            !name.contains('@') && FREE_TEXT.iter().any(|start| name.starts_with(start))
        })
    };
    let tail = match rest.strip_prefix("//") {
        Some(address) => address.find(['/', '?', '#']).map_or("", |end| &address[end..]),
        None => rest,
    };
    let (path, parameters) = tail.split_once('?').unwrap_or((tail, ""));
    path.contains('@') || parameters.split('&').any(|it| it.contains('@') && !is_free_text(it))
}

/// Leaves out the parameters that sqlx does not know, such as `sslpassword`: it would log them whole.
#[cfg(feature = "postgres")]
pub fn for_postgres(url: &str) -> String {
    const KNOWN: &str = "host hostaddr port dbname user password application_name options \
        statement-cache-capacity sslmode ssl-mode sslrootcert ssl-root-cert ssl-ca sslcert ssl-cert \
        sslkey ssl-key";
    let (address, parameters) = url.split_once('?').unwrap_or((url, ""));
    let mut kept = Vec::new();
    for (parameter, number) in parameters.split('&').filter(|it| !it.is_empty()).zip(1..) {
        let name = parameter.split('=').next().unwrap_or_default();
        let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
        if name.starts_with("options[") || KNOWN.split(' ').any(|known| known == name) {
            kept.push(parameter);
        } else {
            tracing::warn!("parameter {number} of the database URL is unknown, and is ignored");
        }
    }
    format!("{address}?{}", kept.join("&"))
}
