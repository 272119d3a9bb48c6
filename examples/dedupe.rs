//! Finds duplicate files: `cargo run --release --example dedupe -- [DIRECTORY]`.
//!
//! Files are read on the pool `io` and hashed on `cpu`, both declared in `pools.yaml`. Stdout gets
//! one path a line, with a blank line between groups.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use blake3::{Hash, Hasher};
use pool_runtime::{Registry, TaskError, pooled};

/// Each `io` thread holds one chunk, so memory does not depend on the size of the files.
const CHUNK: u64 = 256 << 10;

#[pooled(pool = "cpu", wait)]
fn absorb(hasher: &mut Hasher, chunk: &[u8]) -> Result<(), TaskError> {
    hasher.update(chunk);
    Ok(())
}

fn digest(path: &Path, size: u64) -> io::Result<Hash> {
    let (file, mut hasher) = (File::open(path)?, Hasher::new());
    let mut chunk = Vec::with_capacity(size.min(CHUNK) as usize);
    while (&file).take(CHUNK).read_to_end(&mut chunk)? > 0 {
        absorb(&mut hasher, &chunk)?;
        chunk.clear();
    }
    Ok(hasher.finalize())
}

#[pool_runtime::main]
fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let root = arguments.next().map_or_else(|| PathBuf::from("."), PathBuf::from);
    let outcome = if arguments.next().is_some() {
        Err(io::Error::other("give one directory"))
    } else {
        run(&root)
    };
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("dedupe: {}: {error}", printable(&root));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(root: &Path) -> io::Result<()> {
    root.read_dir()?;
    let files = candidates(root);
    let groups = duplicates(&files)?;
    let mut out = BufWriter::new(io::stdout().lock());
    for (index, group) in groups.iter().enumerate() {
        out.write_all(if index > 0 { b"\n" } else { b"" })?;
        group.iter().try_for_each(|path| writeln!(out, "{}", printable(path)))?;
    }
    out.flush()?;
    eprintln!("{} groups of duplicates\n", groups.len());
    print_statistics();
    Ok(())
}

/// The regular files that share their size with another. Symbolic links are not followed.
fn candidates(root: &Path) -> Vec<(PathBuf, u64)> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
        match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
            Ok((metadata, path)) => {
                files.extend(metadata.is_file().then(|| (path, metadata.len())))
            }
            Err(error) => skip(error.path().unwrap_or(root), error.io_error()),
        }
    }
    let (total, mut sizes) = (files.len(), HashSet::new());
    let shared: HashSet<_> =
        files.iter().map(|(_, size)| *size).filter(|size| !sizes.insert(*size)).collect();
    files.retain(|(_, size)| shared.contains(size));
    eprintln!("{total} files, of which {} share a size", files.len());
    files
}

fn duplicates(files: &[(PathBuf, u64)]) -> io::Result<Vec<Vec<&PathBuf>>> {
    let mut by_content = HashMap::<_, Vec<_>>::new();
    pool_runtime::pool("io").map_err(io::Error::other)?.scope(|scope| {
        for (done, file) in (1..).zip(scope.map(files, |(path, size)| (path, digest(path, *size))))
        {
            let (path, hash) = file?;
            // A pool that turns work away would make the answer wrong, so that ends the run.
            match hash.map_err(io::Error::downcast::<TaskError>) {
                Ok(hash) => by_content.entry(hash).or_default().push(path),
                Err(Ok(turned_away)) => return Err(turned_away),
                Err(Err(error)) => skip(path, Some(&error)),
            }
            if done % 10_000 == 0 {
                eprintln!("hashed {done} of {}", files.len());
            }
        }
        Ok(())
    })?;
    let mut groups: Vec<_> = by_content.into_values().filter(|group| group.len() > 1).collect();
    groups.sort();
    Ok(groups)
}

fn skip(path: &Path, error: Option<&io::Error>) {
    let reason = error.map_or_else(String::new, io::Error::to_string);
    eprintln!("skipped {}: {reason}", printable(path));
}

/// A path that is not plain text is quoted and escaped, so that it stays on its line.
fn printable(path: &Path) -> String {
    path.to_str()
        .filter(|text| !text.contains(char::is_control))
        .map_or_else(|| format!("{path:?}"), str::to_owned)
}

fn print_statistics() {
    eprintln!("pool   core    max  largest  capacity  completed  rejected  wait p99   run p99");
    let pools = Registry::current().map(|registry| registry.status()).unwrap_or_default();
    for pool in pools.iter().filter(|pool| ["io", "cpu"].contains(&pool.name.as_str())) {
        let (name, it) = (&pool.name, &pool.stats);
        let capacity = it.capacity.map_or_else(|| "none".to_owned(), |slots| slots.to_string());
        let [wait, run] = [&pool.queue_wait, &pool.run_time]
            .map(|times| times.quantile(0.99).unwrap_or_default());
        eprintln!(
            "{name:<4} {:>6} {:>6} {:>8} {capacity:>9} {:>10} {:>9} {wait:>9.1?} {run:>9.1?}",
            it.core, it.max, it.largest, it.completed, it.rejected
        );
    }
}
