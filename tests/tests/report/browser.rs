//! The status page in Chromium. Screenshots are left in cargo's `tmp` folder.

use std::path::Path;

use axum::Router;
use resilience_core::test_util::isolate;
use resilience_core::tower::StatusPage;
use tokio::process::Command;

use crate::{incidents, peers, status};

async fn chromium(url: &str, arguments: &[&str]) -> String {
    let profile = tempfile::tempdir().unwrap();
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--no-sandbox",
        "--hide-scrollbars",
        "--no-proxy-server",
        "--disable-background-networking",
    ]);
    browser.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    let output = browser
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .args(arguments)
        .arg(url)
        .output();
    let output = output.await.expect("Debian's package `chromium`");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Shows the page in a frame of the size in its query, and reports on it after the page should have renewed itself.
const MEASURE: &str = r#"<body><script>
    const [width, height] = location.search.slice(1).split("x"), frame = document.createElement("iframe");
    let loads = 0;
    Object.assign(frame, { width, height, src: "/status", onload() {
        const page = frame.contentDocument, { scrollWidth, scrollHeight } = page.documentElement;
        document.title = `loads ${++loads > 1 ? "again" : "once"}, ${scrollWidth <= width ? "no wider" : "wider"}, `
            + `${scrollHeight <= height ? "no taller" : "taller"}, ${page.querySelectorAll("img, script, #key").length} injected`;
    } });
    document.body.append(frame);
</script>"#;

#[tokio::test(start_paused = true)]
#[ignore = "needs chromium"]
async fn five_incidents_fit_one_screen_and_a_phone() {
    let (_env, page) = (isolate(), StatusPage::new());
    incidents::run(200, &[]).await;
    incidents::run(98, &incidents::ALL).await;
    tokio::time::resume();
    let app = Router::new()
        .route_service("/status", page)
        .fallback(async || axum::response::Html(MEASURE));
    let url = peers::serve(app).await.trim_end_matches('/').to_owned();
    for (name, size) in [("status.png", "1280,900"), ("status-phone.png", "390,1900")] {
        let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        chromium(
            &format!("{url}/status"),
            &[&format!("--screenshot={}", file.display()), &format!("--window-size={size}")],
        )
        .await;
    }
    let measure = async |size| {
        let page =
            chromium(&format!("{url}/?{size}"), &["--dump-dom", "--virtual-time-budget=7000"])
                .await;
        page.split(['<', '>']).find(|text| text.starts_with("loads")).unwrap_or_default().to_owned()
    };
    assert_eq!(measure("1280x900").await, "loads again, no wider, no taller, 0 injected");
    status::fail_under_hostile_names().await;
    assert_eq!(measure("360x740").await, "loads again, no wider, taller, 0 injected");
}
