//! Paths: what a step, sleep, wait, spawn or join is known by inside its job.

use crate::name;

/// The most bytes in a path. Every database can index this many.
pub const MAX_BYTES: usize = 2048;

const SEPARATORS: &[char] = &['/', '[', ']', '~'];

/// The identity of a call inside a job, as in `outer/inner[key]`. The root's path is empty.
pub fn of(parent: &str, name: &str, key: Option<&str>) -> String {
    let mut path = String::with_capacity(parent.len() + name.len() + 1);
    if !parent.is_empty() {
        path.extend([parent, "/"]);
    }
    path.push_str(&name::escape(name, SEPARATORS));
    if let Some(key) = key {
        path.extend(["[", &name::escape(key, SEPARATORS), "]"]);
    }
    path
}

/// A path with the key of each call left out.
pub fn without_keys(path: &str) -> String {
    path.split('/').filter_map(|call| call.split('[').next()).collect::<Vec<_>>().join("/")
}

/// The path under which the undo of the step at `path` is recorded.
pub fn of_undo(path: &str) -> String {
    format!("{path}/~undo")
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn different_calls_never_share_a_path() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = move || -> String {
            let pieces = ["a", "/", "[", "]", "%", "2F", "\0", "~undo"];
            (0..random.usize(1..3)).map(|_| pieces[random.usize(..pieces.len())]).collect()
        };
        let mut seen = HashMap::new();
        for i in 0..20_000 {
            let calls: Vec<_> =
                (0..=i % 2).map(|_| (word(), (i % 3 == 0).then(&mut word))).collect();
            let path =
                calls.iter().fold(String::new(), |at, (name, key)| of(&at, name, key.as_deref()));
            assert!(!path.contains(['\0', '~']));
            assert_eq!(*seen.entry(path).or_insert_with(|| calls.clone()), calls);
        }
    }
}
