//! Lists what is masked in each text file under the given folders, to judge it by eye.
//!
//! ```text
//! cargo run --release -p weaver-mask --example survey -- [--unnamed] [--mask KIND]… PATH…
//! ```
//!
//! Each mask is a line of four fields parted by tabs: kind, `file:line`, value, and the text
//! around it. Totals go to standard error. `--unnamed` keeps the files' names from the masker, as
//! a shell tool would. Values are printed in the clear.

use std::{
    collections::{BTreeMap, HashMap},
    error::Error,
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use weaver_mask::{Kind, MaskKey, Masker, Rules, placeholders};

/// How many bytes are shown of a value, and of the text on either side of it.
const SHOWN: usize = 70;

#[derive(Default)]
struct Survey {
    rules: Rules,
    is_unnamed: bool,
    bytes: usize,
    counts: BTreeMap<Kind, usize>,
}

impl Survey {
    fn visit(&mut self, path: &Path, out: &mut impl Write) -> io::Result<()> {
        if path.is_file() {
            // What is not UTF-8 is not text.
            return fs::read_to_string(path).map_or(Ok(()), |text| self.list(path, &text, out));
        }
        let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| !path.is_symlink() && !path.ends_with(".git"));
        paths.sort();
        paths.iter().try_for_each(|path| self.visit(path, out))
    }

    fn list(&mut self, path: &Path, text: &str, out: &mut impl Write) -> io::Result<()> {
        let file = path.to_string_lossy();
        let key = MaskKey::new([7; 32]);
        let name = if self.is_unnamed { "" } else { &file };
        let mut masker = Masker::new(&key, &self.rules, &[]).file_name(name);
        let masked = match masker.mask_text(text) {
            Ok(masked) => masked,
            Err(error) => return writeln!(out, "refused\t{file}:1\t\t{error}"),
        };
        self.bytes += text.len();
        let hidden = masker.finish().hidden;
        let values: HashMap<_, _> =
            hidden.iter().map(|it| (it.placeholder(), it.value())).collect();
        let (mut line, mut counted) = (1, 0);
        for (range, placeholder) in placeholders(&masked) {
            let value = values.get(&placeholder).copied().unwrap_or("?");
            line += masked.get(counted..range.start).map_or(0, |gap| gap.matches('\n').count());
            counted = range.start;
            let before = masked.get(..range.start).map_or("", end_of);
            let after = masked.get(range.end..).map_or("", start_of);
            let around = format!("{before}«»{after}").replace(char::is_control, " ");
            let kind = placeholder.kind();
            let shown = start_of(value).replace(char::is_control, " ");
            writeln!(out, "{kind}\t{file}:{line}\t{shown}\t{}", around.trim())?;
            line += value.matches('\n').count();
            *self.counts.entry(kind).or_default() += 1;
        }
        Ok(())
    }
}

/// The start of the first line.
fn start_of(text: &str) -> &str {
    let (start, _) = text.split_at(text.floor_char_boundary(SHOWN));
    start.split_once('\n').map_or(start, |(line, _)| line)
}

/// The end of the last line.
fn end_of(text: &str) -> &str {
    let (_, end) = text.split_at(text.ceil_char_boundary(text.len().saturating_sub(SHOWN)));
    end.rsplit_once('\n').map_or(end, |(_, line)| line)
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut survey = Survey::default();
    let mut paths = Vec::new();
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--unnamed" => survey.is_unnamed = true,
            "--mask" => survey.rules.mask(arguments.next().ok_or("--mask needs a kind")?.parse()?),
            _ => paths.push(PathBuf::from(argument)),
        }
    }
    let mut out = BufWriter::new(io::stdout().lock());
    match paths.iter().try_for_each(|path| survey.visit(path, &mut out)).and_then(|()| out.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
        listed => listed?,
    }
    let megabytes = survey.bytes as f64 / 1e6;
    let mut totals = io::stderr().lock();
    writeln!(totals, "{megabytes:.1} MB of text")?;
    for (kind, count) in survey.counts {
        writeln!(totals, "{kind}: {count} masks, {:.2} a MB", count as f64 / megabytes)?;
    }
    Ok(())
}
