//! Delivery by webhook.

use relino::alerts::Webhook;

use super::servers::{PEM, WebServer, listen};
use super::*;

fn hook(scheme: &str, address: std::net::SocketAddr) -> Webhook {
    let url = format!("{scheme}://ops:{SECRET}@{address}/hooks/{SECRET}?key={SECRET}");
    Webhook::new(url).unwrap().header("X-Token", format!("{SECRET}\n")).unwrap()
}

/// The `text` that `alert` is posted with.
async fn text(alert: Alert) -> String {
    let server = WebServer::http(&[]).await;
    soon(hook("http", server.address).notify(alert)).await.unwrap();
    server.posts()[0].body["text"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_refused_alert_is_posted_again_with_the_same_key_by_one_of_two_nodes() {
    let server = WebServer::https(&[503]).await;
    deliver_after_a_refusal(hook("https", server.address).trust_only(PEM).unwrap(), 503).await;

    let [refused, taken] = server.posts().try_into().unwrap();
    assert_eq!((&refused.headers, &refused.body), (&taken.headers, &taken.body));
    assert_eq!(taken.path, "/hooks/s3cret?key=s3cret");
    assert_eq!(taken.headers["idempotency-key"], taken.body["id"].as_str().unwrap());
    assert_eq!(taken.headers["x-token"], SECRET);
    assert_eq!(taken.headers["authorization"], "Basic b3BzOnMzY3JldA==");
    let problem = &taken.body["problems"][0];
    assert_eq!((&problem["kind"], &problem["queue"]), (&json!("backlog"), &json!("reports")));
    assert!(taken.body["text"].as_str().unwrap().contains("the queue 'reports'"), "{taken:?}");
}

#[tokio::test]
async fn a_redirect_is_an_error_and_is_not_followed() {
    let server = WebServer::http(&[307]).await;
    assert!(undelivered(&hook("http", server.address)).await.contains("307"));
    assert_eq!(server.posts().len(), 1);
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let (_listener, address) = listen().await;
    let reason = undelivered(&hook("http", address).timeout(Duration::ZERO)).await;
    assert_eq!(reason, "the webhook did not answer within 100ms");
}

#[tokio::test]
async fn nothing_is_posted_to_a_server_whose_certificate_is_not_trusted() {
    let server = WebServer::https(&[]).await;
    let reason = undelivered(&hook("https", server.address)).await;
    assert!(reason.contains("certificate") && server.posts().is_empty(), "{reason}");
}

#[tokio::test]
async fn an_error_cannot_mention_or_mark_up_in_chat() {
    let error = "```\n<!channel> @here *a* & \u{1b}[2J\u{202e}b";
    let line = "2 'sync' jobs failed: ''' &lt;!channel&gt; @\u{200b}here *a* &amp;  [2J b";
    assert_eq!(text(alert(error, 1)).await, format!("[shop] 2 failed jobs\n```\n{line}\n```"));
}

#[tokio::test]
async fn a_long_text_says_how_much_it_leaves_out() {
    let text = text(alert(&"x".repeat(200), 50)).await;
    let left = 50 - text.matches("jobs failed").count();
    assert!(text.len() < 4000 && text.ends_with(&format!("and {left} more\n```")), "{text}");
}

#[test]
fn bad_settings_are_refused_and_not_quoted() {
    assert_refused(Webhook::new("127.0.0.1/s3cret"), "URL is not valid");
    assert_refused(Webhook::new("https://127.0.0.1:s3cret/"), "invalid port");
    assert_refused(Webhook::new("ftp://127.0.0.1/s3cret"), "must start with");
    let hook = |scheme| Webhook::new(format!("{scheme}://127.0.0.1/s3cret")).unwrap();
    assert_refused(hook("http").header("X-Token: s3cret", ""), "name is not valid");
    assert_refused(hook("http").header("X-Token", "s3cret\r\nX-More: 1"), "line break");
    assert_refused(hook("http").header("Idempotency-Key", SECRET), "itself");
    assert_refused(hook("http").trust_only(PEM), "https://");
    assert_refused(hook("https").trust_only(SECRET), "no certificate");
}
