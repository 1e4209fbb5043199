//! The dashboard in a real browser: `cargo test --test cli -- --ignored browser::`.

mod driver;

use std::sync::atomic::Ordering::SeqCst;

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use relino::Status;
use serde_json::json;

use self::driver::Browser;
use crate::app::{App, echo};
use crate::dashboard::scene::{Scene, TEXT};
use crate::dashboard::visitor::{launch, serve};
use crate::shop::{Flood, until_there_are};
use crate::support::{many, reaches};

const ENTER: &str = "\u{e007}";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Chromium and chromedriver"]
async fn a_flood_of_failures_is_understood_and_retried() {
    // Too many for a dry run that nobody asked for.
    let (app, many) = (App::new().await, many(1100).max(1001));
    let (flood, (_server, link), browser) =
        tokio::join!(Flood::of(&app, many), launch(&app, &[]), Browser::desktop());
    let Flood { shop, worker, other } = flood;
    let count = format!("{},{:03}", many / 1000, many % 1000);

    // Which step failed, and why?
    browser.open(&link).await;
    assert_eq!(browser.client.current_url().await.unwrap().query(), None);
    browser.shows("#attention", &["jobs have failed"]).await;
    browser.click("#attention a").await;
    let group = [&count, "checkout", "charge", "the gateway gave HTTP 503 for order #"];
    browser.shows(".groups li", &group).await;
    browser.shows(".groups li + li", &["broken", "no such mailbox"]).await;
    browser.click(".groups li a.name").await;
    browser.shows(".tabs [aria-current]", &["Failed", &count]).await;
    browser.click(".jobs a.name").await;
    browser.shows("#job .banner", &["failed in the step charge", "HTTP 503"]).await;
    browser.shows(".timeline .step", &["reserve", "succeeded"]).await;
    browser.shows(".timeline .step + .step", &["charge", "failed"]).await;

    // Nothing changes without a yes.
    shop.is_gateway_up.store(true, SeqCst);
    browser.click(".sidebar a[href$=failures]").await;
    browser.click(".groups li button").await;
    browser.shows("h1", &[&format!("Retry {count} jobs?")]).await;
    browser.click("button[value=try]").await;
    browser.shows(".dialog", &[&format!("A dry run would change {count} jobs")]).await;
    assert_eq!((app.count("--status failed").await, shop.charged.load(SeqCst)), (many + 1, 0));

    // The queue is paused meanwhile, so that the overview has something to catch up with.
    app.run("pause job checkout").await.exits(0);
    browser.click("button[value=apply]").await;
    browser.shows("h1", &[&format!("Retried {count} jobs")]).await;
    browser.click(".dialog a.primary").await;
    browser.click("button[aria-label='Resume checkout']").await;
    browser.shows("[role=status]", &["Resumed"]).await;
    browser.eval("window.isSamePage = true").await;

    // They go on from the step that failed, and the other failure is left alone.
    until_there_are(&app, Status::Succeeded, many).await;
    assert_eq!((shop.reserved.load(SeqCst), shop.charged.load(SeqCst)), (many, many));
    assert_eq!(other.status().await.unwrap(), Status::Failed);
    browser.shows("#counts .good", &[&count]).await;
    browser.shows(".chart", &["Throughput", &count]).await;
    browser.shows("#attention", &["1 job has failed"]).await;
    assert_eq!(browser.eval("window.isSamePage").await, true);
    tokio::join!(browser.close(), worker.shutdown());
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn keys_and_themes_work_and_another_sites_form_does_not() {
    let app = App::new().await;
    let ((_server, link), browser) = tokio::join!(launch(&app, &[]), Browser::desktop());
    let first = app.job(echo(json!(1)).key("k1"), Status::Queued).await;
    let second = app.job(echo(json!(2)).delay(crate::support::HOUR), Status::Queued).await;
    browser.open(&link).await;
    browser.open(&link.join("jobs").unwrap()).await;
    browser.find(".filters [name=name]").await.send_keys(&format!(" echo {ENTER}")).await.unwrap();
    browser.find(".filters [value=echo]").await;
    browser.find(".jobs").await;
    browser.press("jjx").await;
    browser.shows("#selected", &["1"]).await;
    browser.find("button[value=cancel]").await.send_keys(ENTER).await.unwrap();
    browser.find("button[value=apply]").await.send_keys(ENTER).await.unwrap();
    browser.shows("h1", &["Cancelled 1 job"]).await;
    reaches(&second, Status::Cancelled).await;
    browser.press(&format!("/k1{ENTER}")).await;
    browser.find(".jobs").await;
    browser.press(&format!("j{ENTER}")).await;
    browser.shows("#job", &[&first.id().to_string()]).await;

    let colour = "getComputedStyle(document.body).backgroundColor";
    let before = browser.eval(colour).await;
    browser.click("#theme").await;
    browser.client.refresh().await.unwrap();
    assert_ne!(browser.eval(colour).await, before);

    // From another port of the same host, the browser does send the cookie.
    let form = format!(
        "<form method=post action='{}'><input name=action value=delete>\
         <input name=scope value=matching><button name=stage value=apply>Win</button></form>",
        link.join("change").unwrap()
    );
    browser.open(&serve(Router::new().route("/", get(Html(form)))).await).await;
    browser.click("button").await;
    browser.shows("main", &["came from another site"]).await;
    assert_eq!(first.status().await.unwrap(), Status::Queued);
    browser.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn every_page_fits_a_phone_and_loads_only_its_own_files() {
    let app = App::new().await;
    let (scene, (_server, link), browser) =
        tokio::join!(Scene::new(&app), launch(&app, &[]), Browser::phone());
    browser.open(&link).await;
    for path in scene.pages() {
        browser.open(&link.join(&path).unwrap()).await;
        browser.shows("main", &[&TEXT[..30]]).await;
        let facts = "({
            width: document.documentElement.scrollWidth,
            isScripted: document.documentElement.classList.contains('scripted'),
            isForged: 'forged' in window,
            origins: [...new Set(performance.getEntriesByType('resource').map(e => new URL(e.name).origin))],
        })";
        let origins = [link.origin().ascii_serialization()];
        let expected =
            json!({ "width": 360, "isScripted": true, "isForged": false, "origins": origins });
        assert_eq!(browser.eval(facts).await, expected, "{path}");
    }
    tokio::join!(browser.close(), scene.worker.shutdown());
}
