//! How far a value is matched from where it was found.

use weaver_mask::{Kind, Known, Masker, Reach, Rules, Sighting, Sightings, placeholders};

use crate::support::KEY;

/// Masks `first`, and then gives `later` as a view of the same resource, with `#` for each mask.
fn view(first: &str, later: &str) -> String {
    let rules = Rules::default();
    let mut masker = Masker::new(&KEY, &rules, &[]);
    masker.mask_text(first).unwrap();
    let mut earlier = Sightings::default();
    for sighting in masker.finish().sightings {
        let mut stored = Vec::new();
        sighting.to_bytes(&mut stored);
        earlier.insert(&Sighting::from_bytes(&stored).unwrap());
    }
    outline(&Masker::new(&KEY, &rules, &[]).after(&[&earlier]).mask_text(later).unwrap())
}

fn outline(masked: &str) -> String {
    let ranges: Vec<_> = placeholders(masked).map(|(range, _)| range).collect();
    ranges.into_iter().rev().fold(masked.to_owned(), |mut text, range| {
        text.replace_range(range, "#");
        text
    })
}

#[test]
fn a_value_reaches_as_far_as_it_is_unlikely() {
    let cases = [
        (
            Reach::Place,
            "root postgres HTTPClient XMLHttpRequest OAuth2Client S3BucketV2 Ed25519PrivateKey \
             getElementById snake_case_name MAX_RETRY_COUNT kebab-case-name eu-central-1 \
             ap-southeast-2b db01.prod.acme.com cache.k3j9xmqp2vbt.cloud.net:6379 10.0.12.7 \
             https://api.acme.com/v2/items /var/run/postgresql x86_64-unknown-linux-gnu v1.28.3-rc1 \
             2024-03-01T10:00:00Z ORD-2024-0001 abc123 password123 P@ssw0rd! Admin@123 test1234 \
             12345678 0123456789abcdef a1b2c3d4e5f6 xxxxxxxxxxxx 00000000-0000-0000-0000-000000000000 \
             $userName *HttpClient String? retries=3 application/json ops1@acme.com strengths \
             PostgreSQLSSLConfig sha256WithRSAEncryption Base32URL AES128CTR IPv6Addr secp384r1 \
             lodash@4.17.21 1qaz2wsx YWRtaW4xMjM= 2031-05-06T10:00:00+02:00 HmacSHA512 Python312 \
             ubuntu2204 getCfgStrPtr edge-proxy-tls-cert Strict-Transport-Security-Policy",
        ),
        (Reach::Resource, "sunshine99 48291736"),
        (
            Reach::Principal,
            "Summer2024 Autumn_2031 autumn2031 marigold!! Arsenal7 MyPuppyRover2019 G0ldf1sh Blue-Falcon-77 lunar-maple-carpet-whistle 7c9e6679-7425-40de-944b-e07fc1f90ae7 9fceb02d0ae598e95dc970b74767f19372d61af8",
        ),
        (
            Reach::Everyone,
            "Summer2024! Pq7!xR Otter(42)x! Ключик2031! Herbst2031€ Tr0ub4dor&3 Blue#Falcon winter$2031 Wq4nZ8xKp2Rs k3j9xmqp2vbt \
             5c1d7e9a3b2f48c0 7KQ2-M9XD-4TBW-C8HN https://hooks.acme.com/x/Wq4nZ8xKp2RsT6yUb1Lm",
        ),
    ];
    for (reach, values) in cases {
        let wrong = values.split_whitespace().filter(|it| Reach::of(Kind::Secret, it) != reach);
        assert_eq!(wrong.collect::<Vec<_>>(), [""; 0], "{reach:?}");
    }
}

#[test]
fn nearly_every_random_key_is_matched_everywhere() {
    let base62 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let url_safe = format!("{base62}-_");
    let alphabets = [base62, &url_safe, "0123456789abcdef", "abcdefghijklmnopqrstuvwxyz0123456789"];
    let mut bytes = blake3::Hasher::new().finalize_xof();
    for alphabet in alphabets.map(str::as_bytes) {
        for (length, most_missed) in [(12, 50), (16, 20), (24, 5), (32, 2), (48, 0)] {
            let mut key = || {
                let mut drawn = vec![0; length];
                bytes.fill(&mut drawn);
                let letter = |byte: &u8| char::from(alphabet[usize::from(*byte) % alphabet.len()]);
                drawn.iter().map(letter).collect::<String>()
            };
            let keys = std::iter::repeat_with(&mut key).take(1000);
            let missed: Vec<_> =
                keys.filter(|key| Reach::of(Kind::Secret, key) != Reach::Everyone).collect();
            assert!(missed.len() <= most_missed, "{} of 1000: {missed:?}", missed.len());
        }
    }
}

#[test]
fn a_token_is_not_matched_inside_a_word_or_a_number() {
    let mut known = Known::default();
    known.insert_token("Wq4nZ8xKp2Rs", Kind::Secret);
    known.insert_token("48291736", Kind::Secret);
    let rules = Rules::default();
    let text = "Wq4nZ8xKp2Rs aWq4nZ8xKp2Rs Wq4nZ8xKp2Rs0 id_Wq4nZ8xKp2Rs. 48291736 0.48291736";
    let masked = Masker::new(&KEY, &rules, &[&known]).mask_text(text).unwrap();
    assert_eq!(outline(&masked), "# aWq4nZ8xKp2Rs Wq4nZ8xKp2Rs0 id_#. # 0.48291736");
}

#[test]
fn a_word_is_masked_only_where_it_is_a_password() {
    let compose = "image: postgres\nPOSTGRES_USER: postgres\nPOSTGRES_PASSWORD: postgres\n";
    assert_eq!(
        view(compose, compose),
        "image: postgres\nPOSTGRES_USER: postgres\nPOSTGRES_PASSWORD: #\n"
    );
    let list = "- name: DB_USER\n  value: postgres\n- name: DB_PASSWORD\n  value: postgres\n";
    assert_eq!(
        view(list, list),
        "- name: DB_USER\n  value: postgres\n- name: DB_PASSWORD\n  value: #\n"
    );
    let users = "login,password,role\nadmin,admin,admin\nroot,dragon,user\n";
    assert_eq!(view(users, users), "login,password,role\nadmin,#,admin\nroot,#,user\n");
}

#[test]
fn a_view_without_the_header_masks_what_the_whole_did() {
    let table = "login,password,phone,pet\nann,dragon,4155550132,dragon\n";
    for (later, expected) in [
        ("ann,dragon,4155550132,dragon", "ann,#,#,dragon"),
        ("+anna,dragon,4155550132,dragon,new\n", "+anna,#,#,dragon,new\n"),
        ("     2\tann,dragon,4155550132,dragon\r\n", "     2\tann,#,#,dragon\r\n"),
        ("a.csv:2:ann,dragon,4155550132,dragon", "a.csv:2:ann,#,#,dragon"),
        (r#"{"out":"x\nann,dragon,4155550132,dragon\n"}"#, r#"{"out":"x\nann,#,#,dragon\n"}"#),
        ("x\\t4155550132 \\033[1m4155550132", "x\\t# \\033[1m#"),
        ("dragon\n- dragon\n", "#\n- dragon\n"),
        ("a dragon, and 41555501320", "a dragon, and 41555501320"),
    ] {
        assert_eq!(view(table, later), expected);
    }
    let insert = "INSERT INTO u (name, password) VALUES\n('a', 'dragon'),\n('b', 'monkey');\n";
    assert_eq!(view(insert, "('b', 'monkey');\n+('c', 'monkey'),"), "('b', '#');\n+('c', '#'),");
    let secret = "kind: Secret\nstringData:\n  mode: strict\n";
    assert_eq!(view(secret, "-  mode: strict\n+  lint: strict\n"), "-  mode: #\n+  lint: strict\n");
}

#[test]
fn a_placeholder_beside_a_telling_name_is_no_secret() {
    let rules = Rules::default();
    let text = format!("DB_PASSWORD={}\n", KEY.placeholder(Kind::Secret, "x"));
    let masked = Masker::new(&KEY, &rules, &[]).mask_text(&text).unwrap();
    assert!(masked.starts_with("DB_PASSWORD=[[literal:"), "{masked}");
    let url = format!("postgres://app:{}@db/shop", KEY.placeholder(Kind::Secret, "x"));
    assert_eq!(view("", &url), "postgres://app:#@db/shop");
}
