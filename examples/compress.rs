//! Compresses in parallel, as pigz does: `cargo run --release --example compress -- [FILE] > OUT.gz`.
//!
//! Blocks are deflated on the pool `cpu` and written in order, as one gzip stream. An error leaves
//! the loop, which cancels the blocks that were read ahead.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;

use flate2::{Compress, Compression, Crc, FlushCompress};
use indicatif::{ProgressBar, ProgressStyle};

const BLOCK: usize = 128 << 10;
/// How far back deflate can refer. Each block gets that much of the one before it.
const WINDOW: usize = 32 << 10;
/// Deflate, no name, no time, from Unix.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3];
/// An empty deflate block that is marked as the last.
const LAST_BLOCK: [u8; 2] = [3, 0];

struct Block {
    dictionary: Vec<u8>,
    data: Vec<u8>,
}

#[pool_runtime::main]
fn main() -> ExitCode {
    match run() {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("compress: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run() -> io::Result<()> {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    if paths.len() > 1 || io::stdout().is_terminal() {
        return Err(io::Error::other("usage: compress [FILE] > OUT.gz"));
    }
    let Some(path) = paths.first() else { return compress(io::stdin().lock(), None) };
    let file = File::open(path).map_err(|error| io::Error::other(format!("{path:?}: {error}")))?;
    compress(&file, Some(file.metadata()?.len()))
}

fn compress(input: impl Read, length: Option<u64>) -> io::Result<()> {
    let (mut out, mut total, progress) = (io::stdout().lock(), Crc::new(), progress_bar(length));
    out.write_all(&GZIP_HEADER)?;
    pool_runtime::pool("cpu").map_err(io::Error::other)?.scope(|scope| {
        scope.map(blocks(input), |block| deflate(&block?)).try_for_each(|deflated| {
            let (bytes, crc) = deflated??;
            total.combine(&crc);
            progress.inc(crc.amount().into());
            out.write_all(&bytes)
        })
    })?;
    out.write_all(&LAST_BLOCK)?;
    out.write_all(&total.sum().to_le_bytes())?;
    out.write_all(&total.amount().to_le_bytes())?;
    out.flush()
}

/// It draws only on a terminal.
fn progress_bar(length: Option<u64>) -> ProgressBar {
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length), "{wide_bar} {bytes} of {total_bytes}, {eta}"),
        None => (ProgressBar::no_length(), "{bytes} at {bytes_per_sec}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is valid"))
}

fn blocks(mut input: impl Read) -> impl Iterator<Item = io::Result<Block>> {
    let mut tail = Vec::new();
    std::iter::from_fn(move || {
        let mut data = Vec::with_capacity(BLOCK);
        let length = match input.by_ref().take(BLOCK as u64).read_to_end(&mut data) {
            Ok(0) => return None,
            Ok(length) => length,
            Err(error) => return Some(Err(error)),
        };
        let next_tail = data[length.saturating_sub(WINDOW)..].to_vec();
        Some(Ok(Block { dictionary: std::mem::replace(&mut tail, next_tail), data }))
    })
}

/// The output ends on a byte boundary, so that the next block's can follow it.
fn deflate(block: &Block) -> io::Result<(Vec<u8>, Crc)> {
    let mut deflater = Compress::new(Compression::default(), false);
    deflater.set_dictionary(&block.dictionary)?;
    // Deflate stores what it cannot shrink, at a few bytes for each 16 KiB.
    let mut bytes = Vec::with_capacity(BLOCK + BLOCK / 8);
    deflater.compress_vec(&block.data, &mut bytes, FlushCompress::Sync)?;
    assert!(bytes.len() < bytes.capacity(), "the whole block fits");
    let mut crc = Crc::new();
    crc.update(&block.data);
    Ok((bytes, crc))
}
