//! The formats of secrets, and the dice that fill them.
//!
//! `{a20}` is 20 secret characters of one alphabet, and `<a20>` the same but not secret.

/// Formats that identify themselves, by vendor.
pub(super) const PREFIXED: &str = "\
1Password: ops_eyJ{a260} A3-<U6>-{U11}-{U5}-{U5}-{U5}
Adobe: p8e-{a32}
age: AGE-SECRET-KEY-1{B58}
Airtable: pat<a14>.{h64}
Alibaba: LTAI{a20}
Anthropic: sk-ant-api03-{u93}AA sk-ant-admin01-{u93}AA sk-ant-oat01-{u93}AA
Apify: apify_api_{a36}
Atlassian: ATATT3xFfGF0{u171}={H8} ATBB{a24}{H8}
AWS: AKIA{T16} ASIA{T16} ABSK{b126}==
Azure: <a3>8Q~{u34} {a52}JQQJ99<U2>AC<a5>AAA<a9>
Brevo: xkeysib-{h64}-{a16}
Buildkite: bkua_{h40}
CircleCI: CCIPAT_<a22>_{h40}
Clojars: CLOJARS_{h60}
Cloudflare: v1.0-{h24}-{h146}
Contentful: CFPAT-{u43}
crates.io: cio{a32}
Databricks: dapi{h32} dapi{h32}-2
Defined Networking: dnkey-<T26>-{T52}
DigitalOcean: dop_v1_{h64} doo_v1_{h64} dor_v1_{h64}
Discord: MTA<a23>.G<a5>.{u38} https://discord.com/api/webhooks/1<d18>/{u68}
Docker: dckr_pat_{u27}
Doppler: dp.pt.{a43} dp.st.prd.{a43}
Dropbox: sl.B{u135}
Duffel: duffel_live_{u43}
Dynatrace: dt0c01.<U24>.{U64}
EasyPost: EZAK{a54} EZTK{a54}
Figma: figd_{u40}
Flutterwave: FLWSECK-{h32}-X FLWSECK_TEST-{h32}-X
Fly.io: fo1_{u43} fm2_{b150}==
Frame.io: fio-u-{u64}
GitHub: ghp_{a36} gho_{a36} ghu_{a36} ghs_{a36} ghr_{a76} github_pat_11<a20>_{a59}
GitLab: glpat-{u20} gldt-{u20} glrt-{u20} glptt-{h40} glpat-{u51}.01.<l9>
Google: AIzaSy{u33} GOCSPX-{u28} ya29.a0{u160} 1//0{u100}
Grafana: glsa_{a32}_{h8} glc_eyJ{a100}
Groq: gsk_{a52}
HashiCorp: hvs.{u95} hvb.{u140} <a14>.atlasv1.{a67}
Heroku: HRKU-AA{u58}
HubSpot: pat-na1-{g1}
Hugging Face: hf_{L34} api_org_{L34}
JFrog: AKCp{a69} cmVmdGtu{a56}
LangSmith: lsv2_pt_{h32}_{h10}
Linear: lin_api_{a40}
Mailchimp: {h32}-us<d2>
Mailgun: key-{h32}
Mapbox: sk.eyJ1Ijoi<a60>.{u22}
Meta: EAAC{a180} EAAM{a150}
Neon: npg_{a12}
Netlify: nfp_{a36}
New Relic: NRAK-{U27} NRII-{a32}
Notion: ntn_<d11>{a35} secret_{a43}
npm: npm_{a36}
NuGet: oy2{l43}
NVIDIA: nvapi-{u64}
OpenAI: sk-proj-{u74}T3BlbkFJ{u74} sk-svcacct-{u74}T3BlbkFJ{u74} sk-{a20}T3BlbkFJ{a20}
OpenRouter: sk-or-v1-{h64}
Perplexity: pplx-{a48}
Pinecone: pcsk_<a6>_{a63}
PlanetScale: pscale_tkn_{u43} pscale_pw_{u43}
PostHog: phx_{a47}
Postman: PMAK-<h24>-{h34}
Prefect: pnu_{a36}
Pulumi: pul-{h40}
PyPI: pypi-AgEIcHlwaS5vcmc{u150}
Render: rnd_{a28}
Replicate: r8_{a37}
Resend: re_<a8>_{a24}
RubyGems: rubygems_{h48}
Scalingo: tk-us-{u48}
SendGrid: SG.<u22>.{u43}
Sentry: sntryu_{h64} sntrys_eyJpYXQiO<a120>_{b43}
Shippo: shippo_live_{h40}
Shopify: shpat_{h32} shpss_{h32} shpca_{h32} shppa_{h32}
Slack: xoxb-<d12>-<d13>-{a24} xoxp-<d12>-<d12>-<d13>-{h32} xapp-1-A<U10>-<d13>-{h64} xoxe.xoxp-1-{a164} https://hooks.slack.com/services/T<U10>/B<U10>/{a24}
Sonar: squ_{h40} sqp_{h40}
Sourcegraph: sgp_<h16>_{h40}
Square: sq0atp-{u22} sq0csp-{u43} EAAA{u60}
Stripe: sk_live_51{a97} sk_test_{a24} rk_live_51{a97} whsec_{a32}
Supabase: sbp_{h40} sb_secret_{u22}_<a8>
Tailscale: tskey-auth-<a11>CNTRL-{a33} tskey-api-<a11>CNTRL-{a33}
Tavily: tvly-dev-{a32}
Telegram: 6<d9>:AA{u33}
Twilio: SK{h32}
Typeform: tfp_{a44}_{a14}
X: AAAAAAAAAAAAAAAAAAAAA{a30}%3D{a50}
xAI: xai-{a80}
Yandex: AQVN{u36}";

/// Values that only their name gives away.
pub(super) const NAMED: &str = "\
aws_secret_access_key {b40}
aws_session_token {b300}
azure_storage_account_key {b86}==
datadog_api_key {h32}
dd_app_key {h40}
cloudflare_api_token {u40}
twilio_auth_token {h32}
heroku_api_key {g1}
snyk_token {g1}
algolia_admin_key {h32}
mistral_api_key {a32}
okta_client_token 00{u40}
pagerduty_routing_key {h32}
client_secret {u43}
consumer_secret {a50}
refresh_token {u64}
access_token {a40}
secret_key_base {h128}
django_secret_key {p40}
jwt_secret {h64}
webhook_signing_secret {a32}
encryption_key {b43}=
master_key {h32}
private_key {h64}
license_key {U25}
password {p14}
password {w1}{d2}!
db_password {w1}-{w1}-{w1}
db_pass {a12}
smtp_passwd {l16}
mysql_pwd {a10}
admin_password {d10}
keystore_passphrase {w1}{w1}{d1}";

/// A value, and the parts of it that must not be seen.
pub(super) struct Planted {
    pub(super) text: String,
    secret: Vec<String>,
    /// So many characters in a row count as a leak.
    run: usize,
}

impl Planted {
    pub(super) fn whole(text: &str, run: usize) -> Self {
        Self { text: text.into(), secret: vec![text.into()], run }
    }

    pub(super) fn shows_in(&self, masked: &str) -> bool {
        self.secret.iter().any(|part| {
            let characters: Vec<char> = part.chars().collect();
            let mut runs = characters.windows(self.run.min(characters.len()));
            runs.any(|run| masked.contains(&String::from_iter(run)))
        })
    }
}

pub(super) struct Dice(pub(super) u64);

impl Dice {
    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    pub(super) fn pick<'a, T>(&mut self, options: &'a [T]) -> &'a T {
        &options[self.below(options.len())]
    }

    pub(super) fn fill(&mut self, mut shape: &str) -> Planted {
        let (mut text, mut secret, mut is_joined) = (String::new(), Vec::<String>::new(), false);
        while let Some(open) = shape.find(['{', '<']) {
            let close = open + shape[open..].find(['}', '>']).unwrap();
            let (literal, is_secret) = (&shape[..open], shape[open..].starts_with('{'));
            let drawn =
                self.draw(&shape[open + 1..open + 2], shape[open + 2..close].parse().unwrap());
            match secret.last_mut() {
                Some(last) if is_secret && is_joined && literal.len() <= 1 => {
                    last.extend([literal, &drawn])
                }
                _ if is_secret => secret.push(drawn.clone()),
                _ => {}
            }
            text.extend([literal, &drawn]);
            (shape, is_joined) = (&shape[close + 1..], is_secret);
        }
        Planted { text: text + shape, secret, run: 8 }
    }

    fn draw(&mut self, alphabet: &str, length: usize) -> String {
        const WORDS: [&str; 8] =
            ["Marmot", "lantern", "Quartz", "pelican", "Saffron", "tundra", "Walnut", "zeppelin"];
        let (digits, lower) = ("0123456789", "abcdefghijklmnopqrstuvwxyz");
        let upper = lower.to_uppercase();
        let letters = match alphabet {
            "w" => return self.pick(&WORDS).to_string(),
            "g" => return self.fill("{h8}-{h4}-4{h3}-a{h3}-{h12}").text,
            "d" => digits.into(),
            "h" => format!("{digits}abcdef"),
            "H" => format!("{digits}ABCDEF"),
            "l" => format!("{digits}{lower}"),
            "U" => format!("{digits}{upper}"),
            "T" => format!("234567{upper}"),
            "B" => format!("{digits}{upper}").replace(['1', 'B', 'I', 'O'], ""),
            "C" => upper,
            "L" => format!("{lower}{upper}"),
            "a" => format!("{digits}{lower}{upper}"),
            "u" => format!("{digits}{lower}{upper}-_"),
            "b" => format!("{digits}{lower}{upper}+/"),
            "p" => format!("{digits}{lower}{upper}!@%^*-_+=?."),
            other => panic!("no alphabet {other}"),
        };
        (0..length).map(|_| char::from(*self.pick(letters.as_bytes()))).collect()
    }
}
