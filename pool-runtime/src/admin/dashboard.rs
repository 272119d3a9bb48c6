//! The dashboard's files, which are compiled in as they are.

use axum::Router;
use axum::http::header;
use axum::response::Html;
use axum::routing::get;

macro_rules! source {
    ($($name:literal),+) => {
        include_str!(concat!("../../dashboard/src/", $($name),+))
    };
}

macro_rules! modules {
    ($($name:literal)+) => {
        [$((concat!("/assets/", $name, ".js"), source!($name, ".js"))),+]
    };
}

const PAGE: &str = concat!(source!("index.html"), "<style>", source!("style.css"), "</style>");

/// The hash is that of the one line of script in `index.html`.
pub(super) const CONTENT_POLICY: &str = "default-src 'none'; \
    script-src 'self' 'sha256-cEIBIwAftae+PTIzKI9hLHKJDAmeBiHUdcxCWbKCu7c='; \
    style-src 'unsafe-inline'; img-src data:; connect-src 'self'; \
    form-action 'none'; base-uri 'none'; frame-ancestors 'none'";

pub(super) fn routes() -> Router {
    let modules = modules! {
        "api" "charts" "dom" "events" "format" "incidents" "main" "pools" "retune" "schedules"
        "selection" "table" "work"
    };
    let script = [(header::CONTENT_TYPE, "text/javascript; charset=utf-8")];
    let page = Router::new().route("/", get(Html(PAGE)));
    modules
        .into_iter()
        .fold(page, |routes, (path, text)| routes.route(path, get((script.clone(), text))))
}
