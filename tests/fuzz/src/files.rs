//! Readers of people's files. Beside not panicking, each must keep the promises asserted here.

use std::{collections::HashSet, sync::Arc};

use serde_json::{Value, json};
use url::Url;
use weaver_config::{Environment, Written};
use weaver_context::{Conversation, Format, RawResult};
use weaver_contracts::{Frame, Text, Timestamp};
use weaver_data::tokens;
use weaver_openapi::{Api, Auth, Options};
use weaver_router::{Router, read_catalog, render};

use crate::{BUDGET, first_line, on_windows, secret};

fn now() -> Timestamp {
    Timestamp::from_unix_micros(0)
}

/// The first line is arguments and the rest is a document. Each tool has a name of its own and a
/// valid schema. No request leaves the base URL or changes the credential.
pub(crate) fn openapi(input: &str) {
    let (arguments, document) = first_line(input);
    let base = "https://api.example.com/v1";
    let auth = Some(Auth::Header { name: "X-Key".into(), key: secret() });
    let options = Options { base_url: Some(base.into()), auth, ..Options::default() };
    let Ok(api) = Api::parse("api", document, options) else { return };
    let (arguments, mut ids) =
        (serde_json::from_str(arguments).unwrap_or(json!({})), HashSet::new());
    for tool in api.tools() {
        assert!(ids.insert(&tool.id));
        let schema: Value =
            serde_json::from_str(tool.input_schema.as_ref().unwrap().get()).unwrap();
        jsonschema::draft202012::meta::validate(&schema).unwrap();
        let Ok(request) = api.request(&tool.name, &arguments) else { continue };
        let location = arguments.get("id").and_then(Value::as_str).unwrap_or_default();
        for request in api.redirect(&request, 307, location).into_iter().chain([request]) {
            let url = Url::parse(&request.url).unwrap();
            let rest = url.as_str().strip_prefix(base).unwrap();
            assert!(rest.is_empty() || rest.starts_with(['/', '?']), "{url}");
            assert!(request.headers.iter().all(|(_, value)| !value.contains(['\r', '\n'])));
            let keys =
                request.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("x-key"));
            assert!(keys.map(|(_, key)| key).eq([&secret()]));
        }
    }
}

/// A configuration is the same as Windows saves it, and no error repeats a variable's secret.
pub(crate) fn config(input: &str) {
    // A configuration can name files, and only its own text is under test.
    if ["env_file", "envFile", "cedar"].iter().any(|key| input.contains(key)) {
        return;
    }
    let environment = Environment::default().with("A", "b").with("TOKEN", &secret());
    for name in ["/none/weaver.toml", "/none/mcp.json", "/none/.gemini/settings.json"] {
        let read = |text: &str| Written::parse(name.as_ref(), text)?.resolve(&environment);
        match (read(input), on_windows(input)) {
            (Err(error), _) => assert!(!error.to_string().contains(&secret()), "{error}"),
            (Ok(settings), Some(saved)) => assert_eq!(read(&saved), Ok(settings)),
            (Ok(_), None) => {}
        }
    }
}

/// The first line is a query and the rest is a catalogue.
pub(crate) fn catalog(input: &str) {
    let (query, text) = first_line(input);
    let Ok(tools) = read_catalog(text) else { return };
    if let Some(saved) = on_windows(text) {
        assert_eq!(read_catalog(&saved).unwrap().len(), tools.len());
    }
    let router = Router::new(tools.into_iter().map(Arc::new).collect());
    let request = weaver_router::Request::new(query);
    if let Ok(decision) = router.route(&request, &|_| true, "d".parse().unwrap(), now()) {
        assert!(tokens::fits(&render(&decision), 20 * BUDGET));
    }
}

/// A prompt has the size that is reported for it, within its budget, in every format.
pub(crate) fn events(input: &str) {
    let frame = |raw: RawResult<'_>| {
        let word = |text| Text::or(text, "none");
        Frame::new(word("frame"), word(raw.tool), word(raw.text), now())
    };
    let Ok(conversation) = Conversation::read(input, frame) else { return };
    for format in Format::ALL {
        let request = weaver_context::Request { format, ..weaver_context::Request::new(100) };
        if let Ok(compiled) = conversation.compile(&request, &[]) {
            assert!(compiled.tokens <= request.budget);
            assert!(tokens::fits(&compiled.prompt.to_string(), compiled.tokens));
        }
    }
}
