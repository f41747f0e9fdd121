//! Every fuzz target in one program, so that one build serves them all. `FUZZ_TARGET` picks one.

#![no_main]
#![expect(clippy::unwrap_used, reason = "a panic is how a target reports a find")]

mod files;
mod languages;
mod masking;
mod tokens;

use std::sync::LazyLock;

type Target = fn(&str);

const BUDGET: usize = 300;
const TARGETS: [(&str, Target); 10] = [
    ("catalog", files::catalog),
    ("config", files::config),
    ("events", files::events),
    ("flow", languages::flow),
    ("mask", masking::mask),
    ("openapi", files::openapi),
    ("predicate", languages::predicate),
    ("query", languages::query),
    ("result", masking::result),
    ("token", tokens::token),
];

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap();
    TARGETS.iter().find(|(name, _)| *name == wanted).unwrap().1
});

fn first_line(input: &str) -> (&str, &str) {
    input.split_once('\n').unwrap_or((input, ""))
}

/// The text as Windows saves it, unless it already has such line ends.
fn on_windows(text: &str) -> Option<String> {
    (!text.contains(['\r', '\u{feff}'])).then(|| format!("\u{feff}{}", text.replace('\n', "\r\n")))
}

/// A credential, which targets put where their input has `§`.
fn secret() -> String {
    ["Zq8", "vK2", "xW5", "mR7", "tJ4", "nB9", "cH3", "yD6"].concat()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let input = String::from_utf8_lossy(bytes);
    // libFuzzer learns the secret from comparisons, and a copy that it wrote is no leak.
    if !input.to_ascii_lowercase().contains(&secret().to_ascii_lowercase()) {
        TARGET(&input);
    }
});
