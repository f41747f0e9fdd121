//! Tokens are masked by their shape alone, whatever their random part turns out to be.

use crate::support::*;

/// `{a36}` is 36 letters and digits; `h` is hexadecimal, `c` capitals, `d` digits and `u` URL-safe.
const TEMPLATES: &str = "ghp_{a36} github_pat_{a22}_{a59} glpat-{u20} AKIA{c16} AIza{u35} GOCSPX-{u28} ya29.{u120} \
    sk-{a48} sk-proj-{u120} sk-ant-api03-{u93}AA sk-or-v1-{h64} sk_live_{a24} rk_test_{a99} whsec_{a32} \
    xoxb-{d12}-{d13}-{a24} xapp-1-{c11}-{d13}-{h64} SG.{u22}.{u43} SK{h32} {h32}-us14 key-{h32} npm_{a36} pypi-AgEIcHlwaS5vcmc{u70} \
    hf_{a34} dop_v1_{h64} dapi{h32} shpat_{h32} sq0atp-{u22} lin_api_{a40} ntn_{a46} secret_{a43} PMAK-{h24}-{h34} \
    {d10}:AA{u33} M{a25}.{a6}.{u38} {a14}.atlasv1.{a67} {a3}8Q~{a34} hvs.{u90} dp.pt.{a43} pat{a14}.{h64} ATATT3{u180}={h8} \
    glsa_{a32}_{h8} NRAK-{c27} sntrys_{a120} dckr_pat_{u27} gsk_{a52} r8_{a37} pplx-{a48} xai-{a80} re_{a8}_{a24} sbp_{h40} \
    tskey-auth-{a12}-{a32} pul-{h40} rubygems_{h48} AGE-SECRET-KEY-1{c58} LTAI{a20} figd_{u40} nfp_{a36} pscale_tkn_{u43} \
    EAA{a150} $2b$12${a53} {a52}JQQJ99{a26}";

fn fill(template: &str, seed: u64) -> String {
    let url_safe = format!("{ALPHANUMERIC}-_");
    let part = |(index, part): (usize, &str)| {
        if index % 2 == 0 {
            return part.to_owned();
        }
        let alphabet = match &part[..1] {
            "a" => ALPHANUMERIC,
            "h" => HEX,
            "c" => CAPITALS,
            "d" => "123456789",
            _ => &url_safe,
        };
        random(alphabet, part[1..].parse().unwrap(), seed * 16 + index as u64)
    };
    template.split(['{', '}']).enumerate().map(part).collect()
}

#[test]
fn every_token_of_a_format_is_masked_whole() {
    let mut failures = Vec::new();
    for template in TEMPLATES.split_whitespace() {
        let outlines =
            (0..300).map(|seed| mask(&format!("saw {} here", fill(template, seed))).outline());
        failures.extend(outlines.filter(|outline| outline != "saw ‹secret› here").take(1));
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn the_secret_part_of_a_webhook_or_key_pair_is_masked() {
    let hook = mask(&fill("https://hooks.slack.com/services/T{c8}/B{c8}/{a24}", 1));
    assert_eq!(hook.outline(), "https://hooks.slack.com/services/‹secret›");
    assert_eq!(mask(&fill("AKIA{c16} {a20}/{a19}", 1)).outline(), "‹secret› ‹secret›");
}

#[test]
fn random_data_is_not_a_token() {
    let (base64, url_safe) = (format!("{ALPHANUMERIC}+/"), format!("{ALPHANUMERIC}-_"));
    for alphabet in [HEX, &base64, &url_safe] {
        assert!(mask(&random(alphabet, 2_000_000, 1)).hidden.is_empty(), "{alphabet}");
    }
}
