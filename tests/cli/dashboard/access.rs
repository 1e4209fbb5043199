//! Who is let in, and to do what.

use axum::Router;
use axum::response::{IntoResponse, Redirect};
use relino::dashboard::{self, Access, Role};
use relino::{JobId, Status};
use serde_json::json;

use super::scene::Scene;
use super::visitor::{Reply, Visitor, launch, serve};
use crate::app::{App, echo};

/// Asks for every kind of change, and expects each to be refused with `status`.
async fn changes_nothing(app: &App, visitor: &Visitor, job: JobId, status: u16) {
    let (id, before) = (job.to_string(), app.relino.handle::<()>(job).status().await.unwrap());
    let delete = [("action", "delete"), ("scope", "job"), ("id", &id), ("stage", "apply")];
    visitor.post("change", &delete).await.is(status);
    pause(visitor).await.is(status);
    for path in
        ["schedules", "sequences", &format!("jobs/{id}/signal"), &format!("jobs/{id}/settle")]
    {
        visitor.post(path, &[]).await.is(status);
    }
    assert_eq!(app.relino.handle::<()>(job).status().await.unwrap(), before);
    assert!(app.relino.admin().pauses().await.unwrap().queues.is_empty());
}

async fn pause(visitor: &Visitor) -> Reply {
    visitor.post("pauses", &[("action", "pause"), ("queue", "mail")]).await
}

/// Follows `link` as a browser would.
async fn sign_in(link: &reqwest::Url) -> Visitor {
    let stranger = Visitor::at(link.join("/").unwrap());
    let reply = stranger.get(link.as_str()).await.is(303);
    stranger.with("cookie", reply.header("set-cookie").split(';').next().unwrap())
}

#[tokio::test]
async fn nothing_is_shown_or_changed_without_the_token() {
    let app = App::new().await;
    let job = app.job(echo(json!("a secret")), Status::Queued).await.id();
    let ((_server, link), (_other, other)) = tokio::join!(launch(&app, &[]), launch(&app, &[]));
    assert_eq!(link.host_str(), Some("127.0.0.1"));
    let [token, wrong] = [&link, &other].map(|link| link.query().unwrap().replace("token=", ""));
    assert!(token.len() == 32 && token != wrong);

    let stranger = Visitor::at(link.join("/").unwrap());
    let cookie = stranger.get(link.as_str()).await.header("set-cookie").to_owned();
    let name = cookie.split('=').next().unwrap();
    let page = format!("jobs/{job}");
    for visitor in [
        stranger.clone(),
        stranger.with("authorization", format!("Bearer {wrong}")),
        stranger.with("authorization", format!("Bearer {}", &token[..31])),
        stranger.with("cookie", format!("{name}={wrong}")),
        stranger.with("cookie", format!("{name}=")),
    ] {
        for path in ["", "jobs", &page, "failures", "schedules", "sequences", "nodes", "find?q=1"] {
            visitor.get(path).await.is(401).shows("Sign in").lacks("a secret");
        }
        changes_nothing(&app, &visitor, job, 401).await;
    }
    let refused = stranger.get(&format!("?token={wrong}")).await.is(401).shows("token is wrong");
    assert!(!refused.headers.contains_key("set-cookie"));
    stranger.post("sign-in", &[("token", &wrong)]).await.is(401);

    let script = stranger.with("authorization", format!("Bearer {token}"));
    script.get(&page).await.is(200).shows("a secret");
    let pasted = stranger.post("sign-in", &[("token", &format!(" {token}\n"))]).await.is(303);
    assert_eq!(pasted.header("set-cookie"), cookie);
}

#[tokio::test]
async fn the_link_is_exchanged_for_a_cookie_and_an_address_without_the_token() {
    let app = App::new().await;
    let (_server, link) = launch(&app, &[]).await;
    let deep = format!("/jobs?status=failed&{}", link.query().unwrap());
    let reply = Visitor::at(link.clone()).get(&deep).await.is(303);
    assert_eq!(reply.location(), link.join("/jobs?status=failed").unwrap());
    let cookie = reply.header("set-cookie");
    assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Lax"), "{cookie}");

    let page = sign_in(&link).await.get("").await.is(200).shows("Overview");
    assert!(page.header("content-security-policy").starts_with("default-src 'none'"));
    assert_eq!(page.header("cache-control"), "no-store");
}

#[tokio::test]
async fn a_read_only_dashboard_offers_and_allows_no_change() {
    let app = App::new().await;
    let (scene, (_server, link)) = tokio::join!(Scene::new(&app), launch(&app, &["--read-only"]));
    let viewer = sign_in(&link).await;
    for path in scene.pages() {
        let page = viewer.get(&path).await.is(200).shows("Read-only");
        assert!(!page.html.contains(r#"method="post""#), "{path}");
    }
    changes_nothing(&app, &viewer, scene.job.id(), 403).await;
    scene.worker.shutdown().await;
}

#[tokio::test]
async fn another_site_cannot_use_a_visitors_login() {
    let app = App::new().await;
    let job = app.job(echo(json!(1)), Status::Queued).await.id();
    let (_server, link) = launch(&app, &[]).await;
    let (operator, here) = (sign_in(&link).await, link.origin().ascii_serialization());
    for (header, value) in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "https://shop.example"),
        ("origin", "http://127.0.0.1"),
        ("origin", &format!("{here}.shop.example")),
        ("origin", "null"),
    ] {
        changes_nothing(&app, &operator.with(header, value), job, 403).await;
    }
    // A link from elsewhere opens its page, and no GET is a change.
    operator.with("sec-fetch-site", "cross-site").get("jobs").await.is(200);
    operator.get("pauses?action=pause&queue=mail").await.is(405);

    pause(&operator.with("sec-fetch-site", "same-origin")).await.is(303);
    pause(&operator.with("origin", here)).await.is(303);
}

#[tokio::test]
async fn an_application_gives_the_roles() {
    let app = App::new().await;
    let job = app.job(echo(json!(1)), Status::Queued).await.id();
    let access = Access::custom(async |request| match request.headers.get("x-user") {
        Some(user) if user == "on-call" => Ok(Role::Operator),
        Some(_) => Ok(Role::Viewer),
        None => Err(Redirect::temporary("/login").into_response()),
    });
    let router = Router::new().nest("/ops", dashboard::router(app.relino.admin(), access));
    let stranger = Visitor::at(serve(router).await.join("ops/").unwrap());
    assert_eq!(stranger.get("jobs").await.is(307).location().path(), "/login");
    changes_nothing(&app, &stranger, job, 307).await;

    let viewer = stranger.with("x-user", "support");
    viewer.get("jobs").await.is(200).shows("Read-only").shows("echo");
    changes_nothing(&app, &viewer, job, 403).await;
    pause(&stranger.with("x-user", "on-call")).await.is(303);
}

#[tokio::test]
async fn without_a_login_only_the_listed_hosts_are_served() {
    let app = App::new().await;
    let visitor = Visitor::operator(&app).await;
    visitor.get("nodes").await.is(200);
    visitor.with("host", "rebound.example").get("nodes").await.is(403).shows("host name");
}

#[test]
fn a_weak_token_is_refused() {
    for token in ["", "hunter2", "sixteen or more; with spaces"] {
        assert!(Access::token(token).unwrap_err().to_string().contains("openssl rand"));
    }
}

#[tokio::test]
async fn an_address_that_cannot_be_used_is_named() {
    let app = App::new().await;
    app.run("dashboard --listen 127.0.0.1").await.exits(2).says("a host and a port");
    let taken = serve(Router::new()).await.port().unwrap();
    app.run(&format!("dashboard --listen :{taken}")).await.exits(1).says("cannot listen on");
}
