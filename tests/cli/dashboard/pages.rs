//! What the pages show.

use std::collections::BTreeSet;

use axum::Router;
use relino::{Context, JobId, Request, Status, job, step};
use serde_json::{Value, json};
use tracing_subscriber::prelude::*;

use super::scene::{Scene, TEXT};
use super::visitor::{Reply, Visitor, open_router, serve};
use crate::app::{App, broken, echo};

/// Follows the links from `start`: one for each path and first field. None may leave the base.
async fn crawl(visitor: &Visitor, start: &str) -> Vec<Reply> {
    let (mut pages, mut seen) = (Vec::new(), BTreeSet::new());
    let mut todo = vec![visitor.base.join(start).unwrap()];
    while let Some(url) = todo.pop() {
        let page = visitor.get(url.as_str()).await.is(200);
        let links = [page.urls(" href=\""), page.urls(" src=\"")].concat();
        let links: Vec<_> = links.into_iter().filter(|link| link.fragment().is_none()).collect();
        for link in links.iter().chain(&page.urls(" action=\"")) {
            assert!(link.as_str().starts_with(visitor.base.as_str()), "{url} leads to {link}");
        }
        todo.extend(links.into_iter().filter(|link| {
            let field = link.query_pairs().next().map(|(name, _)| name.into_owned());
            seen.insert((link.path().to_owned(), field))
        }));
        pages.push(page);
    }
    pages
}

#[tokio::test]
async fn every_link_works_wherever_the_dashboard_is_nested() {
    let app = App::new().await;
    let scene = Scene::new(&app).await;
    let router = Router::new()
        .merge(open_router(&app))
        .nest_service("/admin/jobs", open_router(&app))
        .nest("/teams/{team}", open_router(&app));
    let server = serve(router).await;
    for (mount, start) in [
        ("/", "/"),
        ("/admin/jobs/", "/admin/jobs"),
        ("/admin/jobs/", ""),
        ("/teams/a:b/", "/teams/a:b"),
    ] {
        let visitor = Visitor::at(server.join(mount).unwrap());
        let pages = crawl(&visitor, start).await;
        let paths: BTreeSet<_> = pages.iter().map(|page| page.url.path().to_owned()).collect();
        for path in scene.pages().iter().map(String::as_str).chain(["assets/style.css"]) {
            assert!(paths.contains(&format!("{mount}{path}")), "no {path} in {paths:?}");
        }
        let found = visitor.get(&format!("find?q={}", scene.job.id())).await.is(303);
        assert_eq!(found.location().path(), format!("{mount}jobs/{}", scene.job.id()));
    }
    scene.worker.shutdown().await;
}

#[tokio::test]
async fn users_text_stays_text() {
    let app = App::new().await;
    let (scene, visitor) = (Scene::new(&app).await, Visitor::operator(&app).await);
    let mut pages = crawl(&visitor, "").await;
    for path in scene.pages() {
        visitor.get(&path).await.shows("<u id=forged>&lt;</u><script>");
    }
    for field in ["name", "queue", "key", "tag", "step", "error", "since", "status", "after"] {
        let query = serde_html_form::to_string([(field, TEXT)]).unwrap();
        pages.push(visitor.get(&format!("jobs?{query}")).await);
        pages.push(
            visitor
                .post(&format!("change?{query}"), &[("action", "delete"), ("scope", "matching")])
                .await,
        );
    }
    pages.push(visitor.post("sequences", &[("name", TEXT), ("position", "1")]).await.shows(TEXT));
    for page in pages {
        let is_forged = ["<u ", "<script>", "\"'>"].iter().any(|tag| page.html.contains(tag));
        assert!(!is_forged, "{}: {}", page.url, page.html);
    }

    // The text also survives the trip through a link.
    let id = scene.job.id().to_string();
    let job = visitor.get(&format!("jobs/{id}")).await.urls(" href=\"");
    let groups = visitor.get("failures").await.urls(" href=\"");
    for (links, field) in [(&job, "tag="), (&job, "queue="), (&groups, "pattern=")] {
        let link = links.iter().find(|link| link.as_str().contains(field)).unwrap();
        assert!(visitor.get(link.as_str()).await.html.contains(&id), "{link}");
    }
    scene.worker.shutdown().await;
}

#[tokio::test]
async fn numbers_keep_their_digits() {
    let app = App::new().await;
    let (worker, visitor) = (app.worker(&["echo"]).await, Visitor::operator(&app).await);
    let job = app.job(echo(json!([u64::MAX, i64::MIN])), Status::Succeeded).await;
    let page = visitor.get(&format!("jobs/{}", job.id())).await.text();
    // In the arguments, and in the output.
    for number in ["18446744073709551615", "-9223372036854775808"] {
        assert_eq!(page.matches(number).count(), 2, "{page}");
    }

    let long = "123456789012345678901234567890.10";
    let args = format!(r#"{{"cents": {long}}}"#);
    let job = app.job(Request::<Value>::named("elsewhere", &args), Status::Queued).await;
    visitor.get(&format!("jobs/{}", job.id())).await.shows(long);
    visitor.get("jobs").await.shows(long).shows("18446744073709551615");
    worker.shutdown().await;
}

#[tokio::test]
async fn filters_choose_jobs() {
    let app = App::new().await;
    let (worker, visitor) = (app.worker(&["broken"]).await, Visitor::operator(&app).await);
    let failed = app.job(broken("Disk full".to_owned()), Status::Failed).await.id();
    let queued = echo(json!(1)).key("k 1").tag("eu").queue("mail");
    let queued = app.job(queued, Status::Queued).await.id();
    for (query, ids) in [
        ("name=&queue=&error=&key=&tag=&step=&parent=&since=&until=", &[queued, failed][..]),
        ("status=FAILED", &[failed]),
        ("name=echo", &[queued]),
        ("queue=mail", &[queued]),
        ("key=k+1", &[queued]),
        ("tag=eu", &[queued]),
        ("error=disk", &[failed]),
        ("since=1h+ago", &[queued, failed]),
        ("since=2020-01-31&status=failed", &[failed]),
        ("since=2020-01-31+14:30:00+UTC&until=9999-01-01", &[queued, failed]),
        ("since=100000years", &[queued, failed]),
        ("until=2020-01-31+14:30", &[]),
        ("until=0001-01-01", &[]),
        ("name=%00%ff", &[]),
    ] {
        let page = visitor.get(&format!("jobs?{query}")).await.is(200);
        assert_eq!(listed(&page), ids, "{query}");
    }
    visitor.get("jobs?status=failed").await.shows("Queued 1").shows("Failed 1");
    assert_eq!(listed(&visitor.follow(visitor.get("find?q=+k+1+").await).await), [queued]);
    worker.shutdown().await;
}

fn listed(page: &Reply) -> Vec<JobId> {
    page.values(r#"name="id" value=""#).iter().map(|id| id.parse().unwrap()).collect()
}

#[tokio::test]
async fn a_long_list_comes_in_pages() {
    let app = App::new().await;
    let visitor = Visitor::operator(&app).await;
    let jobs = app.relino.enqueue_many((0..70).map(|n| echo(json!(n)))).await.unwrap();
    let first = visitor.get("jobs?name=echo").await.shows("Queued 70");
    let second =
        visitor.get(first.urls(r#"rel="next" href=""#)[0].as_str()).await.lacks("Next page");
    assert_eq!((listed(&first).len(), listed(&second).len()), (50, 20));
    let ids = BTreeSet::from_iter([listed(&first), listed(&second)].concat());
    assert_eq!(ids, jobs.iter().map(|job| job.id()).collect());
}

#[tokio::test]
async fn a_wrong_address_says_why() {
    let app = App::new().await;
    let visitor = Visitor::operator(&app).await;
    for (path, status, reason) in [
        ("jobs?status=dead", 400, "failed"),
        ("jobs?since=01/02/2027", 400, "is not a time"),
        ("jobs?since=99999999999999999999s", 400, "is not a time"),
        ("jobs?since=1h&until=2h", 400, "swap them"),
        ("jobs?parent=42", 400, "not the id of a job"),
        ("jobs?after=nonsense", 400, "of a page"),
        ("jobs?tag=%00", 400, "control character"),
        ("failures?until=soon", 400, "is not a time"),
        ("overview?last=1y", 400, "5m, 15m"),
        ("schedules?after=%00", 400, "control character"),
        ("sequences?after=%00", 400, "control character"),
        ("jobs/42", 404, "not the id of a job"),
        (&format!("jobs/{}", JobId::generate()), 404, "no job"),
    ] {
        visitor.get(path).await.is(status).shows(reason);
    }
    // What was typed stays in the form.
    assert_eq!(visitor.get("jobs?since=2").await.values(r#"name="since" value=""#), ["2"]);
}

#[tokio::test]
async fn the_overview_says_what_needs_attention() {
    let app = App::new().await;
    let visitor = Visitor::operator(&app).await;
    visitor.get("").await.shows("No node is live").lacks("has failed");
    let scene = Scene::new(&app).await;
    let page = visitor.get("").await.shows("1 live node").shows("1 job has failed");
    page.shows(&format!("No live node can run {TEXT}"));
    scene.worker.shutdown().await;
}

#[step(retries = 1, backoff = "10ms")]
async fn ship(_: &Context) -> anyhow::Result<()> {
    anyhow::bail!("no courier")
}

#[job(retries = 1, backoff = "0s")]
async fn deliver(ctx: &Context) -> anyhow::Result<()> {
    ctx.step("pack", async { anyhow::Ok(()) }).await?;
    Ok(ship(ctx).await?)
}

#[tokio::test]
async fn the_timeline_has_each_try_under_its_attempt() {
    let app = App::new().await;
    let (worker, visitor) = (app.worker(&["deliver"]).await, Visitor::operator(&app).await);
    let job = app.job(deliver(), Status::Failed).await;
    let page = visitor.get(&format!("jobs/{}", job.id())).await;
    let rows = page.html.split(r#"<span class="label"><bdi>"#).skip(1);
    let rows: Vec<_> = rows
        .map(|row| (row.split('<').next().unwrap(), row.matches(r#"<rect class="bad""#).count()))
        .collect();
    let tries = [("Attempt 1", 1), ("pack", 0), ("ship", 2), ("Attempt 2", 1), ("ship", 2)];
    assert_eq!(rows[1..], tries);
    worker.shutdown().await;
}

#[job(log = true)]
async fn talkative() -> anyhow::Result<()> {
    tracing::info!("{TEXT}");
    Ok(())
}

#[tokio::test]
async fn a_stored_log_is_shown_as_text() {
    let app = App::new().await;
    // Handlers run on the test's own thread.
    let _subscribed = tracing_subscriber::registry().with(relino::log_layer()).set_default();
    let (worker, visitor) = (app.worker(&["talkative"]).await, Visitor::operator(&app).await);
    let id = app.job(talkative(), Status::Succeeded).await.id();
    let page = visitor.get(&format!("jobs/{id}")).await.shows(TEXT);
    assert!(!page.html.contains("<u id=forged>"));
    app.run(&format!("jobs show {id}")).await.exits(0).shows(&["INFO", TEXT]);
    worker.shutdown().await;
}

#[tokio::test]
async fn a_search_that_stops_early_says_so_and_goes_on() {
    let app = App::new().await;
    let visitor = Visitor::operator(&app).await;
    let tagged = |n| echo(json!(n)).tag("batch").queue(if n == 0 { "rare" } else { "usual" });
    let jobs = app.relino.enqueue_many((0..4000).map(tagged)).await.unwrap();
    let page = visitor.get("jobs?tag=batch&queue=rare").await.shows("No match so far");
    let mut links = page.urls(" href=\"").into_iter();
    let next = links.find(|url| url.query_pairs().any(|(name, _)| name == "after")).unwrap();
    assert!(visitor.get(next.as_str()).await.html.contains(&jobs[0].id().to_string()));
}
