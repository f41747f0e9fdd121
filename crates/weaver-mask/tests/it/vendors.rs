//! Tokens are masked by their shape alone, whatever their random part turns out to be.

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::support::*;

/// `{a36}` is 36 letters and digits; `h` is hexadecimal, `c` capitals, `d` digits and `u` URL-safe.
const TEMPLATES: &str = "ghp_{a36} github_pat_{a22}_{a59} glpat-{u20} AKIA{c16} AIza{u35} GOCSPX-{u28} ya29.{u120} \
    sk-{a48} sk-proj-{u120} sk-ant-api03-{u93}AA sk-or-v1-{h64} sk_live_{a24} rk_test_{a99} whsec_{a32} \
    xoxb-{d12}-{d13}-{a24} xapp-1-{c11}-{d13}-{h64} SG.{u22}.{u43} SK{h32} {h32}-us14 key-{h32} npm_{a36} pypi-AgEIcHlwaS5vcmc{u70} \
    hf_{a34} dop_v1_{h64} dapi{h32} shpat_{h32} sq0atp-{u22} lin_api_{a40} ntn_{a46} secret_{a43} PMAK-{h24}-{h34} \
    {d10}:AA{u33} M{a25}.{a6}.{u38} {a14}.atlasv1.{a67} {a3}8Q~{a34} hvs.{u90} dp.pt.{a43} pat{a14}.{h64} ATATT3{u180}={h8} \
    glsa_{a32}_{h8} NRAK-{c27} sntrys_{a120} dckr_pat_{u27} gsk_{a52} r8_{a37} pplx-{a48} xai-{a80} re_{a8}_{a24} sbp_{h40} \
    tskey-auth-{a12}-{a32} pul-{h40} rubygems_{h48} AGE-SECRET-KEY-1{c58} LTAI{a20} figd_{u40} nfp_{a36} pscale_tkn_{u43} \
    EAA{a150} $2b$12${a53} {a52}JQQJ99{a26} A3T{c17} cmVmd{a59} sc_{a12}.{a4}.acc-{a12}.{u60} 4b1d{a38} \
    {d15}|{u27} sat.{u22}.{a24}.{a20} ico-{a32} s-s4t2ud-{h64} {a6}_{a29}_mmk API-{c26} sha256~{u43} sm_pat_{a16} \
    xoxo-{d9}-{d9}-{d9}-{h10} xoxa-2-{a24} sk_prod_{a24} EAAA{u40} {a3}3Q~{a34} pscale_pw_{u20}={u20} \
    {a14}.atlasv1.{a9}={a57} eyI{u17}.eyJ{u40}.{u43} eyJ{u17}.eyJ{a9}/{a30}.{a20}+{a22}=";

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
fn an_encoded_token_is_found_after_a_diffs_sign() {
    let encoded = STANDARD.encode(fill("ghp_{a36}", 1));
    assert_eq!(mask(&format!("+{encoded}\n-{encoded}\n")).outline(), "+‹secret›\n-‹secret›\n");
}

#[test]
fn a_session_cookie_keeps_its_name() {
    assert_eq!(mask(&fill("_gitlab_session={h32};", 1)).outline(), "_gitlab_session=‹secret›;");
}

#[test]
fn an_old_vault_token_is_told_from_a_member() {
    let is_found = |seed: &u64| mask(&fill("saw s.{a24} here", *seed)).hidden.len() == 1;
    assert!((0..300).filter(is_found).count() >= 290);
    for code in ["x := s.defaultAuthorizationCode", "s.GetUserByIDAndOrgIDForTx(id)"] {
        assert_eq!(mask(code).text, code);
    }
}

#[test]
fn stand_ins_names_and_data_with_a_prefix_stay() {
    let templates = [
        "saw AKIA{c9}EXAMPLE here",
        "https://hooks.slack.com/services/T00000000/B00000000/XXXXXXXXXXXXXXXX",
        "xoxb-0000000000-0000000000-xxxxxxxxxxxx",
        "napi_threadsafefunction and sk_test_helper_function",
        "ext_modules.extension_builder.compiler_options.default_include_directories",
        "path.resolve_relative.to_the_current_working_directory.unless_absolute_xyz",
        "7|{d15}|{h32}|ok",
        "data {a30}+1//0{a30}",
        "data {a3}/EAAA{a30}+{a9}",
        "4b1d{h38}",
    ];
    for text in templates.map(|template| fill(template, 1)) {
        assert_eq!(mask(&text).text, text);
    }
}

#[test]
fn an_encoders_alphabet_is_not_a_line_of_a_key() {
    let table: String = ('A'..='Z').chain('a'..='z').chain('0'..='9').collect();
    let source = format!("static const char digits[] =\n\"{table}+/\";\n");
    assert_eq!(mask(&source).text, source);
}

#[test]
fn random_data_is_not_a_token() {
    let (base64, url_safe) = (format!("{ALPHANUMERIC}+/"), format!("{ALPHANUMERIC}-_"));
    for alphabet in [HEX, &base64, &url_safe] {
        assert!(mask(&random(alphabet, 2_000_000, 1)).hidden.is_empty(), "{alphabet}");
    }
}
