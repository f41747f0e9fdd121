//! Masking speed, first use and memory: `WEAVER_CORPUS=… cargo bench -p weaver-mask`.

use std::{error::Error, fs, hint::black_box, path::Path, time::Instant};

use weaver_mask::{Kind, Known, MaskKey, Masker, Rules};

/// This thread's time on a core so far, which other work on the machine does not lengthen.
fn cpu_seconds() -> Option<f64> {
    // The kernel brings the figure up to date when the thread yields.
    std::thread::yield_now();
    let stats = fs::read_to_string("/proc/thread-self/schedstat").ok()?;
    Some(stats.split(' ').next()?.parse::<f64>().ok()? / 1e9)
}

/// The best time of several runs, in seconds.
fn time(text: &str, known: &Known, runs: usize) -> f64 {
    let (key, rules) = (MaskKey::new([7; 32]), Rules::default());
    let run = |_| {
        let (cpu, start) = ((text.len() > 100_000).then(cpu_seconds).flatten(), Instant::now());
        if let Err(error) =
            black_box(Masker::new(&key, &rules, &[known]).mask_text(black_box(text)))
        {
            print!("(refused: {error:?}) ");
        }
        let wall = start.elapsed().as_secs_f64();
        cpu.and_then(|cpu| Some(cpu_seconds()? - cpu)).unwrap_or(wall)
    };
    (0..runs).map(run).fold(f64::MAX, f64::min)
}

fn speed(text: &str, known: &Known, runs: usize) -> f64 {
    text.len() as f64 / 1e6 / time(text, known, runs)
}

fn repeated(unit: &str, size: usize) -> String {
    (0..size / unit.len()).map(|index| unit.replace('§', &index.to_string())).collect()
}

/// The most memory that the process has held, where the system tells.
fn peak_megabytes() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kilobytes.parse::<f64>().ok()? / 1e3)
}

fn main() -> Result<(), Box<dyn Error>> {
    let none = Known::default();
    // `cargo bench --bench mask -- 'password=x§y\n'` times one text alone, for a profiler.
    if let Some(unit) = std::env::args().skip(1).find(|argument| !argument.starts_with("--")) {
        let text = repeated(&unit.replace("\\n", "\n"), 4_000_000);
        println!("{:.1} MB/s", speed(&text, &none, 20));
        return Ok(());
    }
    println!("first use: {:.0} µs", time("api_key: sk-none, password=hunter22", &none, 1) * 1e6);
    for text in ["the build has passed", r#"{"id":17,"ok":true} "#, "mail ann@example.com"] {
        println!("{text:?}: {:.0} ns", time(text, &none, 10_000) * 1e9);
    }

    let mut known = Known::default();
    for index in 0..100u32 {
        known.insert(&blake3::hash(&index.to_le_bytes()).to_hex(), Kind::Secret);
    }
    let corpus =
        std::env::var("WEAVER_CORPUS").map_err(|_| "set WEAVER_CORPUS to the corpus folder")?;
    let (mut megabytes, mut plain, mut with_known, mut all) = (0.0, 0.0, 0.0, String::new());
    for entry in fs::read_dir(Path::new(&corpus).join("outputs"))? {
        let entry = entry?;
        let Ok(text) = fs::read_to_string(entry.path()) else { continue };
        let (size, seconds) = (text.len() as f64 / 1e6, time(&text, &none, 20));
        println!("{:32} {:5.0} MB/s", entry.file_name().display(), size / seconds);
        (megabytes, plain) = (megabytes + size, plain + seconds);
        with_known += time(&text, &known, 20);
        all.extend([&text, "\nowner: ann@example.com\n"]);
    }
    println!(
        "all outputs: {:.0} MB/s; with 100 known values: {:.0} MB/s",
        megabytes / plain,
        megabytes / with_known
    );

    let large = all.repeat(100_000_000 / all.len() + 1);
    println!("{} MB: {:.0} MB/s", large.len() / 1_000_000, speed(&large, &none, 1));
    if let Some(peak) = peak_megabytes() {
        println!(
            "peak memory, the text included: {:.2} times its size",
            peak * 1e6 / large.len() as f64
        );
    }
    drop(large);

    println!("repeats, where § counts up: MB/s at 0.4 MB and at 4 MB");
    for unit in [
        "0123456789abcdef",
        "u§@example.com ",
        r#"{"id":§,"name":"Ann Lee","mail":"u§@example.com","role":"admin"}"#,
        "password=x§y\n",
        "password=",
        "password ",
        "password:\n",
        "password,",
        "token: \"",
        "<password>",
        "Cookie: a=",
        "kind: Secret\n",
        "x,password,§\n",
        "| password | x |\n",
        "a.b:§:password=x,y\n",
        "- name: password\n",
        "<th>password</th>",
        "('password', ",
        "(password) VALUES ('",
        "CREATE TABLE t§ (password); t§ VALUES (1)",
        "==> token <==\n",
        "1 ",
        "1111 ",
        "@",
        "a:b@",
        "\\",
        "\\\"",
        "%41",
        "[",
        "{\"a\":",
        "sk-",
        "eyJ",
        " -p",
        "\u{200b}a",
        "QUFB",
        "4142",
        &format!("{}\n", "8qZ/".repeat(16)),
        "-----BEGIN PRIVATE KEY-----",
    ] {
        println!(
            "{:32} {:6.1} {:6.1}",
            format!("{unit:?}"),
            speed(&repeated(unit, 400_000), &none, 3),
            speed(&repeated(unit, 4_000_000), &none, 1)
        );
    }
    Ok(())
}
