//! An application that has its own figment. No other test here may use the process's registry.

use std::fs::{self, File};

use pool_runtime::ConfigErrorKind;
use pool_runtime::figment::Figment;
use pool_runtime::figment::providers::Format;

use crate::support::{assert_mentions, settles_to, thread_name};

struct Json;

impl Format for Json {
    type Error = serde_json::Error;
    const NAME: &'static str = "JSON";

    fn from_str<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, Self::Error> {
        serde_json::from_str(text)
    }
}

/// As in a library. The application does not declare its pool, and starts all the same.
#[pool_runtime::pooled(pool = "thumbnails", fallback = "db")]
fn thumbnail() -> String {
    thread_name()
}

#[test]
fn its_files_are_watched_and_named_in_the_log() {
    let directory = tempfile::tempdir().unwrap();
    let [base, local, log] = ["app.json", "local.json", "log"].map(|it| directory.path().join(it));
    let text = |max| {
        format!(r#"{{ "port": 80, "threads": {{ "pools": {{ "db": {{ "max": {max} }} }} }} }}"#)
    };
    fs::write(&base, r#"{ "threads": { "watch": true } }"#).unwrap();
    fs::write(&local, text("2")).unwrap();
    let figment = {
        let (base, local) = (base.clone(), local.clone());
        move || Figment::from(Json::file(&base)).merge(Json::file(&local)).focus("threads")
    };
    let neither = pool_runtime::init_with(Figment::new()).unwrap_err();
    assert_mentions(neither, &["thumbnail` names the pool `db`, which is not declared"]);
    pool_runtime::init_with(figment).unwrap();
    let late = pool_runtime::init_with(Figment::new()).unwrap_err();
    assert_eq!(late.kind(), ConfigErrorKind::AlreadyConfigured);

    // As under `#[main]`, the subscriber comes after the configuration is loaded.
    let subscriber = tracing_subscriber::fmt().with_writer(File::create(&log).unwrap()).finish();
    let [db, _] = tracing::subscriber::with_default(subscriber, || {
        ["db", "io"].map(|name| pool_runtime::pool(name).unwrap())
    });
    let log = fs::read_to_string(log).unwrap();
    assert_eq!(log.lines().count(), 1, "{log}");
    assert_mentions(log, &["using a figment of", "app.json", "local.json", "profile: none"]);

    fs::write(&local, text("3")).unwrap();
    settles_to(3, || db.stats().max);
    let registry = pool_runtime::Registry::current().unwrap();
    let refusal = || registry.refused_reload().map(|error| error.kind());
    fs::write(&local, text("\"many\"")).unwrap();
    settles_to(Some(ConfigErrorKind::Invalid), refusal);
    assert_mentions(registry.refused_reload().unwrap(), &["not a count", "local.json"]);
    fs::remove_file(&local).unwrap();
    settles_to(Some(ConfigErrorKind::UnknownPool), refusal);
    fs::write(&local, text("4")).unwrap();
    settles_to((4, None), || (db.stats().max, refusal()));

    assert_eq!(thumbnail().join().unwrap(), "db-1");
    fs::write(&local, text("4").replace(r#""db""#, r#""thumbnails": {}, "db""#)).unwrap();
    settles_to(Some(ConfigErrorKind::NeedsRestart), refusal);
}
