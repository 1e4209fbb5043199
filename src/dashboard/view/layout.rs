//! The frame around every page.

use maud::{DOCTYPE, Markup, html};

use super::notice;
use crate::dashboard::assets;
use crate::dashboard::visit::{Root, Visit};

/// The path of each section, its label, and the outline of its icon.
const SECTIONS: [(&str, &str, &str); 6] = [
    ("overview", "Overview", "M2 11h3.5l2.5-7 4 12 2.5-5H18"),
    ("jobs", "Jobs", "M7 5h10M7 10h10M7 15h10M3 5h.5M3 10h.5M3 15h.5"),
    ("failures", "Failures", "M10 3l8 14H2zM10 8.5v3.5M10 14.4v.1"),
    ("schedules", "Schedules", "M10 2.5a7.5 7.5 0 1 0 .01 0zM10 6v4.5l3 1.5"),
    ("sequences", "Sequences", "M3 5l5 5-5 5M9 5l5 5-5 5M17 5v10"),
    ("nodes", "Nodes", "M3 3.5h14v5H3zM3 11.5h14v5H3zM6 6h.5M6 14h.5"),
];

pub struct Page<'a> {
    title: &'a str,
    section: Option<&'a str>,
}

impl<'a> Page<'a> {
    /// `section` is the path of the entry in the menu that the page belongs to.
    pub fn new(title: &'a str, section: Option<&'a str>) -> Self {
        Self { title, section }
    }

    pub fn render(&self, visit: &Visit, content: Markup) -> Markup {
        let root = &visit.root;
        let body = html! {
            a.skip href="#content" { "Skip to the content" }
            header.sidebar {
                a.brand href=(root.url("overview")) { (logo(root)) }
                form.find role="search" action=(root.url("find")) {
                    input #find type="search" name="q" placeholder="Job id or key" required
                        aria-label="Find a job by its id or key" aria-keyshortcuts="/"
                        autocapitalize="off" spellcheck="false";
                }
                nav aria-label="Sections" {
                    @for (path, label, outline) in SECTIONS {
                        @let current = (self.section == Some(path)).then_some("page");
                        a href=(root.url(path)) aria-current=[current] {
                            svg.icon viewBox="0 0 20 20" aria-hidden="true" { path d=(outline) {} }
                            (label)
                        }
                    }
                }
                div.settings {
                    @if !visit.can_change { span.badge.plain { "Read-only" } }
                    button #live type="button" hidden title="Pause or resume the updates" { "Live" }
                    button #theme .needs-script type="button" title="Switch between light and dark" {
                        "Theme"
                    }
                }
            }
            main #content tabindex="-1" { (notice::show(&visit.query)) (content) }
        };
        document(root, self.title, body)
    }
}

/// A page for someone who has not been let in.
pub fn gate(root: &Root, title: &str, content: Markup) -> Markup {
    let body = html! {
        main.gate {
            div.brand { (logo(root)) }
            section.card.dialog { h1 { (title) } (content) }
        }
    };
    document(root, title, body)
}

fn logo(root: &Root) -> Markup {
    html! { img src=(assets::url(root, "icon.svg")) alt="" width="26" height="26"; "relino" }
}

fn document(root: &Root, title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · relino" }
                link rel="icon" href=(assets::url(root, "icon.svg"));
                link rel="stylesheet" href=(assets::url(root, "style.css"));
                script src=(assets::url(root, "script.js")) {}
            }
            body { (body) }
        }
    }
}
