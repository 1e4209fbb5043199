//! Headless Chromium, through the `chromedriver` on the `PATH`.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::support::{PATIENCE, eventually, millis, soon};

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // Chromium ends when the pipe closes, so a test that fails leaves none behind.
    "--remote-debugging-pipe",
];

pub struct Browser {
    pub client: Client,
    _driver: Child,
    _profile: TempDir,
}

impl Browser {
    pub async fn desktop() -> Self {
        Self::start(json!({ "width": 1400, "height": 900, "mobile": false, "touch": false })).await
    }

    pub async fn phone() -> Self {
        Self::start(json!({ "width": 360, "height": 740 })).await
    }

    async fn start(screen: Value) -> Self {
        let mut driver = Command::new("chromedriver");
        driver.arg("--port=0").stdout(Stdio::piped()).kill_on_drop(true);
        let mut driver = driver.spawn().expect("`chromedriver` must be on the PATH");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
        let url = loop {
            let line = soon(lines.next_line()).await.unwrap().expect("`chromedriver` ended");
            if let Some((_, port)) = line.split_once("started successfully on port ") {
                break format!("http://127.0.0.1:{}", port.trim_end_matches('.'));
            }
        };

        let profile = tempfile::tempdir().unwrap();
        let mut args = FLAGS.map(str::to_owned).to_vec();
        args.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium does not start as root with its sandbox.
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        args.extend(is_root.then(|| "--no-sandbox".to_owned()));
        let options = json!({ "args": args, "mobileEmulation": { "deviceMetrics": screen } });
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities([("goog:chromeOptions".to_owned(), options)].into_iter().collect());
        let client = soon(builder.connect(&url)).await.unwrap();
        Self { client, _driver: driver, _profile: profile }
    }

    pub async fn open(&self, url: &reqwest::Url) {
        self.client.goto(url.as_str()).await.unwrap();
    }

    /// Waits for an element.
    pub async fn find(&self, selector: &str) -> Element {
        let wait = self.client.wait().at_most(PATIENCE).every(millis(50));
        let element = wait.for_element(Locator::Css(selector)).await;
        element.unwrap_or_else(|error| panic!("{selector}: {error}"))
    }

    /// Clicks again if a live update has just replaced the element.
    pub async fn click(&self, selector: &str) {
        while let Err(error) = self.find(selector).await.click().await {
            assert!(error.is_stale_element_reference(), "{selector}: {error}");
        }
    }

    /// Types wherever the focus is.
    pub async fn press(&self, keys: &str) {
        for key in keys.chars() {
            self.client.active_element().await.unwrap().send_keys(&key.to_string()).await.unwrap();
        }
    }

    pub async fn eval(&self, expression: &str) -> Value {
        self.client.execute(&format!("return {expression}"), Vec::new()).await.unwrap()
    }

    /// Waits until the first element that `selector` finds has all of `parts` in its text.
    pub async fn shows(&self, selector: &str, parts: &[&str]) {
        let (script, mut last) = ("return document.querySelector(arguments[0])?.innerText", None);
        eventually(async || {
            // The call fails if the page is being left.
            let text = self.client.execute(script, vec![selector.into()]).await.unwrap_or_default();
            let has = |part: &&str| text.as_str().is_some_and(|text| text.contains(part));
            if last.replace(text.clone()).as_ref() != Some(&text) {
                println!("{selector}: {text}");
            }
            parts.iter().all(has)
        })
        .await;
    }

    pub async fn close(self) {
        self.client.close().await.unwrap();
    }
}
