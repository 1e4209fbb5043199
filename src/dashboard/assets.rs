//! The style sheet, the script and the icon, which are part of the program.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::routing::get;

use super::visit::Root;

const STYLE: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/parts.css"),
    include_str!("assets/pages.css"),
    include_str!("assets/narrow.css"),
);

const ASSETS: [(&str, &str, &str); 3] = [
    ("style.css", "text/css; charset=utf-8", STYLE),
    ("script.js", "text/javascript; charset=utf-8", include_str!("assets/script.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// Changes with the assets, so that a browser may keep them for good.
static VERSION: LazyLock<u64> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    ASSETS.hash(&mut hasher);
    hasher.finish()
});

pub fn url(root: &Root, name: &str) -> String {
    root.url(&format!("assets/{name}?v={:x}", *VERSION))
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    ASSETS.into_iter().fold(Router::new(), |router, (name, kind, body)| {
        let serve = move || async move {
            ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000, immutable")], body)
        };
        router.route(&format!("/assets/{name}"), get(serve))
    })
}
