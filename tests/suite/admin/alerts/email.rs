//! Delivery by e-mail.

use relino::alerts::Email;

use super::servers::{MailServer, PEM, Security, listen};
use super::*;

const FROM: &str = "Jobs <jobs@example.com>";
const TO: [&str; 2] = [" ops@example.com\n", "Zoë <zoe@example.com>"];

fn email(scheme: &str, server: &MailServer, query: &str) -> Email {
    let url = format!("{scheme}://ops:{SECRET}%2F%40@{}{query}", server.address);
    Email::new(url, FROM, TO).unwrap()
}

/// How often the login came in clear text, and how often under TLS.
fn logins(server: &MailServer) -> [usize; 2] {
    ["clear", "tls"].map(|how| server.commands.count(&format!("{how} {}", MailServer::LOGIN)))
}

fn header<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    let mut headers = message.lines().take_while(|line| !line.is_empty());
    headers.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

#[tokio::test]
async fn a_refused_alert_is_mailed_again_with_the_same_id_by_one_of_two_nodes() {
    let server = MailServer::start(Security::StartTls, 1).await;
    deliver_after_a_refusal(email("smtp", &server, "").trust_only(PEM).unwrap(), 451).await;

    let [refused, taken] = server.messages.events().try_into().unwrap();
    assert_eq!(header(&refused, "Message-ID").unwrap(), header(&taken, "Message-ID").unwrap());
    assert!(header(&taken, "Subject").unwrap().ends_with("] 1 backlog"), "{taken}");
    assert!(taken.contains("jobs in the queue `reports` have waited for"), "{taken}");
    assert_eq!(logins(&server), [0, 2]);
    for command in ["MAIL FROM:<jobs@", "RCPT TO:<ops@", "RCPT TO:<zoe@"] {
        assert_eq!(server.commands.count(&format!("tls {command}example.com>")), 2, "{command}");
    }
}

#[tokio::test]
async fn smtps_has_tls_from_the_start() {
    let server = MailServer::start(Security::Tls, 0).await;
    let email = email("smtps", &server, "").trust_only(PEM).unwrap();
    soon(email.notify(alert("down", 1))).await.unwrap();
    assert_eq!((logins(&server), server.messages.events().len()), ([0, 1], 1));
}

#[tokio::test]
async fn a_password_goes_in_clear_text_only_if_the_url_says_so() {
    let server = MailServer::start(Security::Clear, 0).await;
    assert!(undelivered(&email("smtp", &server, "")).await.contains("STARTTLS"));
    assert_eq!((logins(&server), server.messages.events().len()), ([0, 0], 0));

    soon(email("smtp", &server, "?tls=none").notify(alert("down", 1))).await.unwrap();
    assert_eq!((logins(&server), server.messages.events().len()), ([1, 0], 1));
}

#[tokio::test]
async fn a_server_whose_certificate_is_not_trusted_gets_no_password() {
    for (scheme, security) in [("smtp", Security::StartTls), ("smtps", Security::Tls)] {
        let server = MailServer::start(security, 0).await;
        let reason = undelivered(&email(scheme, &server, "")).await;
        assert!(reason.contains("certificate") && logins(&server) == [0, 0], "{reason}");
    }
}

#[tokio::test]
async fn a_servers_words_are_quoted_only_if_it_was_told_no_password() {
    let server = MailServer::start(Security::Clear, 1).await;
    let email = |login| Email::new(format!("smtp://{login}{}?tls=none", server.address), FROM, TO);
    assert_eq!(
        undelivered(&email("ops:old-s3cret@").unwrap()).await,
        "the mail server refused with code 535; check the user name and the password"
    );
    assert!(undelivered(&email("").unwrap()).await.ends_with("(451): later"));
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let (_listener, address) = listen().await;
    let email = Email::new(format!("smtp://{address}?tls=none"), FROM, TO).unwrap();
    let reason = undelivered(&email.timeout(Duration::ZERO)).await;
    assert_eq!(reason, "the mail server did not answer within 100ms");
}

#[tokio::test]
async fn an_error_stays_on_its_own_line_of_the_body() {
    let server = MailServer::start(Security::Clear, 0).await;
    let alert = alert("a\r\nBcc: b@example.com\r\n.\r\n\0c", 1);
    soon(email("smtp", &server, "?tls=none").notify(alert)).await.unwrap();

    let [message] = server.messages.events().try_into().unwrap();
    assert_eq!(header(&message, "Subject"), Some("[shop] 2 failed jobs"));
    assert_eq!(header(&message, "Content-Type"), Some("text/plain; charset=utf-8"));
    let (_, body) = message.split_once("\n\n").unwrap();
    assert_eq!(body.trim_end(), "2 `sync` jobs failed: a  Bcc: b@example.com  .   c");
}

#[test]
fn bad_settings_are_refused_and_not_quoted() {
    for (url, cause) in [
        ("", "URL is not valid"),
        ("smtp://ops:s3cret/x@127.0.0.1", "invalid port"),
        ("smtp://ops:1/s3cret@127.0.0.1", "percent-encode"),
        ("smtp://ops:1#s3cret@127.0.0.1", "percent-encode"),
        ("smtp://ops:s3cret@127.0.0.1:465", "write `smtps://`"),
        ("smtp:s3cret", "no valid host"),
        ("imap://ops:s3cret@127.0.0.1", "must start with"),
        ("smtps://ops:s3cret@127.0.0.1?tls=none", "takes only"),
        ("smtp://ops:s3cret@127.0.0.1?tls=opportunistic", "takes only"),
        ("smtp://s3cret@127.0.0.1?tls=none", "both a user name and a password"),
        ("smtp://ops:s3cret%ff@127.0.0.1?tls=none", "UTF-8"),
    ] {
        assert_refused(Email::new(url, FROM, TO), cause);
    }
    let url = "smtp://ops:s3cret@127.0.0.1?tls=none";
    assert_refused(Email::new(url, url, TO), "the sender");
    assert_refused(
        Email::new(url, FROM, [TO[0], "\"a\r\nBcc: b\" <c@example.com>"]),
        "recipient 2",
    );
    assert_refused(Email::new(url, FROM, ["a@example.com, b@example.com"]), "recipient 1");
    assert_refused(Email::new(url, FROM, &TO[..0]), "no recipient");
    assert_refused(Email::new(url, FROM, TO).unwrap().trust_only(PEM), "tls=none");
    assert_refused(
        Email::new("smtps://127.0.0.1", FROM, TO).unwrap().trust_only(SECRET),
        "no certificate",
    );
}
