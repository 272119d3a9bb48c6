//! Files that were written for an earlier version keep their meaning.

use std::fs;

use pool_runtime::Registry;

#[test]
fn earlier_files_load_to_the_values_that_they_had() {
    let directory =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/earlier")).unwrap();
    let paths = directory.map(|entry| entry.unwrap().path());
    let files: Vec<_> = paths.filter(|path| path.extension().unwrap() == "yaml").collect();
    assert_eq!(files.len(), 6);
    for file in files {
        for line in fs::read_to_string(file.with_extension("tsv")).unwrap().lines() {
            let fields: Vec<_> = line.split('\t').collect();
            let builder = Registry::builder().file(&file).env("POOLS_CPUS", "4");
            let builder = builder.env("POOLS_PROFILE", fields[0].trim_prefix('-'));
            let explanation =
                match builder.env("POOLS_ADMIN__TOKEN", "a-token-for-the-tests").build() {
                    Err(error)
                        if !cfg!(feature = "full")
                            && error.to_string().contains("feature `admin`") =>
                    {
                        continue;
                    }
                    registry => registry.unwrap().explain(),
                };
            let settings = match fields[1].split_once('.') {
                Some(("pools", name)) => &explanation.pools[name],
                Some((_, name)) => &explanation.schedules[name],
                None => &explanation.settings,
            };
            let found: Vec<_> =
                settings.iter().map(|it| format!("{}={}", it.key, it.value)).collect();
            let lost: Vec<_> =
                fields[2..].iter().filter(|it| !found.iter().any(|found| found == *it)).collect();
            assert!(
                lost.is_empty(),
                "{}: {} had {lost:?}, and has {found:?}",
                file.display(),
                fields[1]
            );
        }
    }
}
