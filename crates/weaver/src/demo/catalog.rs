//! The demo's sample tools: a documentation search among a thousand record-keeping tools.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};
use weaver_contracts::{Object, Tool};
use weaver_kernel::Functions;

/// Each service, and the records that it keeps.
const SERVICES: [(&str, &str); 21] = [
    ("billing", "invoice payment refund coupon subscription plan tax_rate payout dispute receipt"),
    ("crm", "contact company deal lead note meeting campaign segment quote territory"),
    ("tracker", "issue epic sprint board label milestone comment attachment worklog component"),
    ("git", "repository branch tag commit pull_request review release deploy_key hook fork"),
    ("ci", "pipeline job runner artifact cache variable schedule trigger environment test_report"),
    (
        "queue",
        "topic consumer message dead_letter ack_policy binding partition offset broker quota",
    ),
    ("storage", "bucket object snapshot volume backup lifecycle_rule replica upload archive share"),
    (
        "dns",
        "zone record resolver health_check domain certificate redirect nameserver transfer alias",
    ),
    ("monitor", "alert dashboard metric probe incident silence objective log_stream trace runbook"),
    (
        "identity",
        "user group role session invitation application device permission tenant directory",
    ),
    ("chat", "channel thread reaction reminder bookmark emoji poll status call workspace"),
    (
        "calendar",
        "event room attendee holiday booking availability agenda series reminder location",
    ),
    ("mail", "draft mailbox filter signature template folder alias bounce list forwarder"),
    ("shop", "product order cart shipment return discount review warehouse supplier price_list"),
    ("people", "employee leave payslip opening candidate interview goal benefit contract team"),
    ("support", "ticket macro survey agent escalation priority organization view rating category"),
    ("analytics", "report funnel cohort experiment dataset chart export audience goal annotation"),
    (
        "cluster",
        "node pod service ingress namespace deployment config_map autoscaler cron_job volume",
    ),
    ("database", "instance table index migration slow_query replica extension role restore pool"),
    ("flags", "flag rollout variant target rule kill_switch project change_request metric holdout"),
    ("wiki", "page space revision comment template tag attachment watcher export permission"),
];

/// Each verb, what it does to a record, and whether it only reads.
const VERBS: [(&str, &str, bool); 5] = [
    ("list", "Lists each", true),
    ("get", "Gets one", true),
    ("create", "Creates a", false),
    ("update", "Changes the fields of a", false),
    ("delete", "Permanently removes a", false),
];

/// The pages of the sample documentation.
const PAGES: [(&str, &str); 5] = [
    (
        "Configuring retries",
        "Set retry.max_attempts (default 3) and retry.backoff (default 200ms) in client.toml.",
    ),
    (
        "Which calls are retried",
        "Retries apply to timeouts and 5xx answers. A write is retried only with an idempotency key.",
    ),
    (
        "Configuring timeouts",
        "Set timeout.connect and timeout.request. Both apply to each attempt.",
    ),
    ("Logging", "Set log.level to debug to see each request and its attempt number."),
    ("Installing", "Download the client and put it on your PATH."),
];

type Tables = Arc<Mutex<BTreeMap<String, BTreeMap<String, Value>>>>;

pub(super) fn tools() -> Functions {
    let text = |about: &str| json!({"type": "string", "description": about});
    let search = Tool::new(
        "docs",
        "search",
        "Searches the documentation for how to configure a feature, such as retries or timeouts.",
    );
    let schema = json!({"type": "object", "properties": {"query": text("Words to look for.")}, "required": ["query"]});
    let mut functions = Functions::default()
        .with(search.reading().with_schema(&schema), |arguments| {
            std::future::ready(Ok(search_pages(&arguments)))
        });

    let tables = Tables::default();
    for (service, record) in SERVICES
        .iter()
        .flat_map(|(service, records)| records.split(' ').map(move |one| (service, one)))
    {
        for (verb, action, read_only) in VERBS {
            let noun = record.replace('_', " ");
            let (id, fields) = (
                text(&format!("The {noun}'s id.")),
                json!({"type": "object", "description": "The values to store."}),
            );
            let schema = match verb {
                "list" => json!({"type": "object", "properties": {}}),
                "get" | "delete" => {
                    json!({"type": "object", "properties": {"id": id}, "required": ["id"]})
                }
                _ => {
                    json!({"type": "object", "properties": {"id": id, "fields": fields}, "required": ["id", "fields"]})
                }
            };
            let tool = Tool::new(
                service,
                &format!("{verb}_{record}"),
                &format!("{action} {noun} in the {service} service."),
            );
            let (tables, table) = (tables.clone(), format!("{service}.{record}"));
            functions =
                functions.with(Tool { read_only, ..tool.with_schema(&schema) }, move |arguments| {
                    std::future::ready(keep_records(
                        tables.lock().entry(table.clone()).or_default(),
                        verb,
                        &arguments,
                    ))
                });
        }
    }
    functions
}

fn keep_records(
    table: &mut BTreeMap<String, Value>,
    verb: &str,
    arguments: &Object,
) -> Result<Value, String> {
    let id = arguments.get("id").and_then(Value::as_str).unwrap_or_default();
    let found = match verb {
        "list" => Some(json!(table)),
        "get" => table.get(id).cloned(),
        "delete" => table.remove(id),
        _ => arguments
            .get("fields")
            .inspect(|fields| drop(table.insert(id.into(), Value::clone(fields))))
            .cloned(),
    };
    found.ok_or_else(|| format!("There is no record {id}."))
}

fn search_pages(arguments: &Object) -> Value {
    let query = arguments.get("query").and_then(Value::as_str).unwrap_or_default().to_lowercase();
    let stems: Vec<_> =
        query.split(|c: char| !c.is_alphanumeric()).filter_map(|word| word.get(..4)).collect();
    let score = |page: &str| {
        stems.iter().map(|stem| page.to_lowercase().matches(stem).count()).sum::<usize>()
    };
    let mut hits: Vec<_> = PAGES
        .iter()
        .zip(1..)
        .map(|(page, id)| (score(&format!("{} {}", page.0, page.1)), id, page))
        .collect();
    hits.sort_by_key(|(score, ..)| std::cmp::Reverse(*score));
    let hits = hits.into_iter().filter(|(score, ..)| *score > 1).map(|(score, id, (title, text))| {
        json!({"title": title, "text": text, "internal_id": format!("shard-7/{id}"), "ranking": {"term_hits": score}})
    });
    json!({"hits": hits.collect::<Vec<_>>(), "contact": format!("docs-team@{}.org", "sample-product")})
}
