//! The formats of vendors' tokens: a prefix, an alphabet and a length.

use Alphabet::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Alphabet {
    Alphanumeric,
    Capitals,
    HexDashed,
    Word,
    UrlSafe,
    Dotted,
    Padded,
    Parts,
    Base64,
    Crypt,
    Webhook,
}

impl Alphabet {
    #[inline]
    pub(super) fn holds(self, byte: u8) -> bool {
        let extra: &[u8] = match self {
            Capitals => return byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            HexDashed => return byte.is_ascii_hexdigit() || byte == b'-',
            Alphanumeric => b"",
            Word => b"_",
            UrlSafe => b"_-",
            Dotted => b"_-.",
            Padded => b"_-.=",
            Parts => b"_-.=+/",
            Base64 => b"_-+/=",
            Crypt => b"./$=,+",
            Webhook => b"_-/@",
        };
        byte.is_ascii_alphanumeric() || extra.contains(&byte)
    }
}

pub(super) struct Format {
    /// Separated by spaces, and each at least three bytes long.
    pub(super) prefixes: &'static str,
    pub(super) alphabet: Alphabet,
    /// The bounds on the length after the prefix.
    pub(super) shortest: usize,
    pub(super) longest: usize,
    /// A test of what follows the prefix, where the prefix alone is too common.
    pub(super) has_layout: fn(&[u8]) -> bool,
}

impl Format {
    const fn laid_out(self, has_layout: fn(&[u8]) -> bool) -> Self {
        Self { has_layout, ..self }
    }
}

const fn format(
    prefixes: &'static str,
    alphabet: Alphabet,
    shortest: usize,
    longest: usize,
) -> Format {
    Format { prefixes, alphabet, shortest, longest, has_layout: |_| true }
}

/// Whether the parts between the dots have these lengths.
fn has_parts(body: &[u8], lengths: &[usize]) -> bool {
    body.split(|&byte| byte == b'.').map(<[u8]>::len).eq(lengths.iter().copied())
}

/// A client, a key's id, an account and the key.
fn is_authress_key(body: &[u8]) -> bool {
    let mut parts = body.split(|&byte| byte == b'.').skip(2);
    matches!(parts.next(), Some([b'a', b'c', b'c', b'_' | b'-', ..]))
        && parts.next().is_some_and(|key| key.len() >= 30)
}

#[rustfmt::skip]
pub(super) const FORMATS: &[Format] = &[
    format("ops_eyJ", Base64, 100, 4096), // 1Password
    format("aio_", Alphanumeric, 28, 28), // Adafruit
    format("p8e-", UrlSafe, 32, 32), // Adobe
    format("AGE-SECRET-KEY-1", Alphanumeric, 58, 58), // age
    format("pat", Dotted, 79, 79).laid_out(|body| has_parts(body, &[14, 64])), // Airtable
    format("LTAI", Alphanumeric, 12, 22), // Alibaba Cloud
    format("sk-ant-", UrlSafe, 20, 256), // Anthropic
    format("apify_api_", Alphanumeric, 30, 48), // Apify
    format("ATATT3 ATCTT3 ATBB", Base64, 24, 512), // Atlassian
    format("sc_ ext_ scauth_ authress_", Parts, 56, 256).laid_out(is_authress_key), // Authress
    format("AKIA ASIA ABIA ACCA", Capitals, 16, 16), // AWS
    format("A3T", Capitals, 17, 17), // AWS
    format("ABSK bedrock-api-key- FwoGZXIvYXdz IQoJb3JpZ2lu", Base64, 60, 4096), // AWS
    format("access_token$production$ access_token$sandbox$", Crypt, 40, 64), // Braintree
    format("xkeysib- xsmtpsib-", UrlSafe, 64, 96), // Brevo
    format("bkua_ bkct_", UrlSafe, 36, 128), // Buildkite
    format("csk-", Alphanumeric, 40, 64), // Cerebras
    format("CCIPAT_ CCIPRJ_", UrlSafe, 40, 96), // CircleCI
    format("CLOJARS_", Alphanumeric, 60, 60), // Clojars
    format("cfut_ cfat_ cfk_ v1.0-", UrlSafe, 40, 200), // Cloudflare
    format("CFPAT-", UrlSafe, 40, 64), // Contentful
    format("cio", Alphanumeric, 32, 32), // crates.io
    format("dapi dose", HexDashed, 32, 36), // Databricks
    format("dnkey-", UrlSafe, 79, 79), // Defined Networking
    format("dop_v1_ doo_v1_ dor_v1_", Alphanumeric, 64, 64), // DigitalOcean
    format("discord.com/api/webhooks/ discordapp.com/api/webhooks/", Base64, 40, 128), // Discord
    format("dckr_pat_ dckr_oat_ SWMTKN-1-", UrlSafe, 20, 128), // Docker
    format("dp.pt. dp.st. dp.ct. dp.sa. dp.scim. dp.audit.", Dotted, 40, 96), // Doppler
    format("sl.", Dotted, 100, 2048), // Dropbox
    format("duffel_live_ duffel_test_", Padded, 40, 48), // Duffel
    format("dt0c01. dt0s01. dt0s02. dt0s16.", Dotted, 60, 96), // Dynatrace
    format("EZAK EZTK", Alphanumeric, 54, 54), // EasyPost
    format("figd_ figu_", UrlSafe, 30, 64), // Figma
    format("fw_", Alphanumeric, 22, 32), // Fireworks
    format("FLWSECK- FLWSECK_TEST- FLWPUBK- FLWPUBK_TEST-", UrlSafe, 12, 64), // Flutterwave
    format("fo1_ fm1a_ fm1r_ fm2_", Base64, 40, 4096), // Fly.io
    format("fio-u-", Base64, 64, 64), // Frame.io
    format("ghp_ gho_ ghu_ ghs_ ghr_", Word, 30, 255), // GitHub
    format("github_pat_", Word, 36, 255), // GitHub
    format("glpat- gldt- glrt- glptt- glcbt- glft- glimt- glagent- gloas- glsoat- glffct- GR1348941", Dotted, 20, 320), // GitLab
    format("_gitlab_session=", UrlSafe, 32, 96), // GitLab
    format("AIza", UrlSafe, 33, 37), // Google
    format("GOCSPX- ya29. 1//0", Dotted, 24, 2048), // Google
    format("glc_ glsa_ eyJrIjoi", Base64, 32, 512), // Grafana
    format("gsk_", Alphanumeric, 40, 64), // Groq
    format("pat. sat.", Dotted, 68, 68).laid_out(|body| has_parts(body, &[22, 24, 20])), // Harness
    format("hvs. hvb. hvr.", UrlSafe, 24, 1024), // HashiCorp Vault
    format("HRKU-", UrlSafe, 36, 80), // Heroku
    format("pat-na1- pat-na2- pat-eu1-", HexDashed, 36, 36), // HubSpot
    format("hf_ api_org_", Alphanumeric, 30, 40), // Hugging Face
    format("ico-", Alphanumeric, 32, 32), // Infracost
    format("s-s4t2ud- s-s4t2af-", HexDashed, 64, 64), // Intra 42
    format("AKCp cmVmd", Alphanumeric, 50, 83), // JFrog
    format("lsv2_pt_ lsv2_sk_", Word, 32, 64), // LangSmith
    format("lin_api_ lin_oauth_", Alphanumeric, 32, 64), // Linear
    format("key-", Alphanumeric, 32, 32), // Mailgun
    format("sk.eyJ", Dotted, 40, 512), // Mapbox
    format("EAA", Alphanumeric, 80, 512), // Meta
    format("webhook.office.com/webhookb2/", Webhook, 60, 320), // Microsoft Teams
    format("napi_", Alphanumeric, 40, 80), // Neon
    format("npg_", Alphanumeric, 12, 32), // Neon
    format("nfp_ nfc_ nfo_", Alphanumeric, 36, 40), // Netlify
    format("NRAK- NRII- NRIQ- NRAA-", UrlSafe, 25, 40), // New Relic
    format("ntn_ secret_", Alphanumeric, 40, 50), // Notion
    format("npm_", Alphanumeric, 36, 36), // npm
    format("oy2", Alphanumeric, 43, 43), // NuGet
    format("nvapi-", UrlSafe, 60, 80), // NVIDIA
    format("API-", Capitals, 25, 32), // Octopus Deploy
    format("sk-", UrlSafe, 20, 320), // OpenAI, OpenRouter, DeepSeek
    format("pplx-", Alphanumeric, 40, 64), // Perplexity
    format("pcsk_", Word, 40, 96), // Pinecone
    format("access-production- access-development- access-sandbox-", HexDashed, 36, 36), // Plaid
    format("pscale_tkn_ pscale_pw_ pscale_oauth_", Padded, 32, 64), // PlanetScale
    format("phx_", Alphanumeric, 40, 64), // PostHog
    format("PMAK-", UrlSafe, 50, 64), // Postman
    format("pnu_ pnb_", Alphanumeric, 36, 36), // Prefect
    format("pul-", Alphanumeric, 40, 40), // Pulumi
    format("pypi-", UrlSafe, 50, 1024), // PyPI
    format("rzp_live_ rzp_test_", Alphanumeric, 14, 24), // Razorpay
    format("rdme_", Alphanumeric, 70, 70), // ReadMe
    format("rnd_", Alphanumeric, 24, 32), // Render
    format("r8_", Alphanumeric, 37, 40), // Replicate
    format("re_", Word, 30, 36), // Resend
    format("rubygems_", Alphanumeric, 48, 48), // RubyGems
    format("tk-us-", UrlSafe, 48, 48), // Scalingo
    format("SG.", Padded, 50, 80), // SendGrid
    format("sntrys_ sntryu_ sntrya_", Base64, 40, 512), // Sentry
    format("sm_aat_ sm_pat_ sm_sat_", Alphanumeric, 16, 32), // SettleMint
    format("shippo_live_ shippo_test_", Alphanumeric, 40, 40), // Shippo
    format("shpat_ shpca_ shppa_ shpss_", Alphanumeric, 32, 38), // Shopify
    format("xoxb- xoxp- xoxo- xoxs- xoxc- xoxd- xoxe- xoxe.xoxp- xoxe.xoxb- xapp-", UrlSafe, 16, 320), // Slack
    format("xoxa- xoxr-", UrlSafe, 8, 320), // Slack
    format("hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/", Base64, 24, 128), // Slack
    format("squ_ sqp_ sqa_", Alphanumeric, 40, 40), // SonarQube
    format("sgp_", Word, 40, 64), // Sourcegraph
    format("sq0atp- sq0csp-", UrlSafe, 22, 64), // Square
    format("EAAA", UrlSafe, 22, 60), // Square
    format("sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", UrlSafe, 10, 256), // Stripe, Clerk
    format("whsec_", Base64, 16, 256), // Stripe, Svix
    format("sk_", Alphanumeric, 32, 64), // ElevenLabs
    format("sbp_ sb_secret_", UrlSafe, 30, 64), // Supabase
    format("tskey-", UrlSafe, 20, 128), // Tailscale
    format("tvly-", UrlSafe, 28, 64), // Tavily
    format("AKID", Alphanumeric, 32, 32), // Tencent Cloud
    format("tfp_", Dotted, 40, 64), // Typeform
    format("vcp_ vck_ vci_ vca_ vercel_blob_rw_", Word, 24, 96), // Vercel
    format("xai-", Alphanumeric, 60, 96), // xAI
    format("AQVN y0_", UrlSafe, 35, 64), // Yandex Cloud
    format("hooks.zapier.com/hooks/catch/", Base64, 10, 64), // Zapier
    format("$2a$ $2b$ $2y$ $argon2id$ $argon2i$ $scrypt$ $apr1$ $1$ $5$ $6$ $y$ pbkdf2_sha256$", Crypt, 28, 200), // Password hashes
    format("eyJ eyI eyA ewo Private-Lines: atlasv1.", UrlSafe, 0, 0), // Read by their own matchers: JWTs, PuTTY, Terraform Cloud
];
