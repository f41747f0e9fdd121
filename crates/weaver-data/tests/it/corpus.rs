//! Model-labelled questions on real tool outputs. The answers were computed apart, in Python.

use std::path::PathBuf;

use weaver_data::tokens;

use crate::{calls, digest, page};

const BUDGET: usize = 8000;
const QUAKES: &str = "usgs_earthquakes.geojson";
const AIRPORTS: &str = "airports.csv";
const JIRA: &str = "jira_projects.json";
const ISSUES: &str = "github_issues_list.json";
const METRICS: &str = "prometheus_metrics.txt";
const GUIDE: &str = "ripgrep_guide.md";
const DIFF: &str = "ripgrep_guide_history.diff";
const LOG: &str = "ant_build.log";
const HTML: &str = "sphinx_page.html";

/// A file, a question, the calls, and text that the last thing read must hold.
#[rustfmt::skip]
const QUESTIONS: &[(&str, &str, &[&str], &str)] = &[
    (QUAKES, "How many events?", &[], "1707 records"),
    (QUAKES, "The largest magnitude?", &[], "mag: -0.8 to 6.4"),
    (QUAKES, "Where was the strongest?", &[r#"{"sort":"-properties.mag","limit":1,"fields":"properties.place"}"#], "22km NNE of Hualian, Taiwan"),
    (QUAKES, "How many of 5 or more?", &[r#"{"where":"properties.mag >= 5","aggregate":"count"}"#], r#"{"count":39}"#),
    (QUAKES, "The sum of magnitudes?", &[r#"{"aggregate":"sum(properties.mag)"}"#], ":2616.39}"),
    (QUAKES, "How many felt reports?", &[r#"{"aggregate":"sum(properties.felt)"}"#], ":2887}"),
    (QUAKES, "Which was deepest?", &[r#"{"sort":"geometry.coordinates[2] desc","limit":1,"fields":"id"}"#], "us1000cg2m"),
    (QUAKES, "How many in Alaska?", &[r#"{"where":"properties.place contains 'Alaska'","aggregate":"count"}"#], ":313}"),
    (QUAKES, "Which have a tsunami flag?", &[r#"{"where":"properties.tsunami == 1","aggregate":"distinct(id)"}"#], r#"["ak18371148","ak18261217","us2000crq6","us2000crle"]"#),
    (QUAKES, "The largest explosion?", &[r#"{"group_by":"properties.type","aggregate":"max(properties.mag) as top"}"#], r#""explosion","top":2.26}"#),
    (AIRPORTS, "Which state has most?", &[], r#"most often "AK" ×263"#),
    (AIRPORTS, "What is SEA called?", &[r#"{"where":"iata == 'SEA'"}"#], "Seattle-Tacoma Intl"),
    (AIRPORTS, "How many in Ohio?", &[r#"{"where":{"state":"OH"},"aggregate":"count"}"#], ":100}"),
    (AIRPORTS, "The northernmost?", &[r#"{"sort":"-latitude","limit":1}"#], r#""iata":"BRW""#),
    (AIRPORTS, "How many states?", &[r#"{"aggregate":"count(distinct state)"}"#], ":57}"),
    (AIRPORTS, "The commonest named city?", &[r#"{"where":"city != 'NA'","group_by":"city","sort":"-count","limit":1}"#], r#"{"city":"Greenville","count":11}"#),
    (AIRPORTS, "Rhode Island's latitudes summed?", &[r#"{"where":"state = 'RI'","aggregate":"sum:latitude"}"#], ":249.29209055}"),
    (AIRPORTS, "How many are international?", &[r#"{"grep":"international","aggregate":"count"}"#], ":124}"),
    (JIRA, "The largest category?", &[], r#""Incubator" ×67"#),
    (JIRA, "Kafka's id?", &[r#"{"grep":"^kafka$"}"#], r#""id":"12311720""#),
    (JIRA, "How many under Hadoop?", &[r#"{"where":"projectCategory.name == 'Hadoop'","aggregate":"count"}"#], ":7}"),
    (JIRA, "The last key?", &[r#"{"path":"$[-1].key"}"#], "ZOOKEEPER"),
    (JIRA, "How many name Maven?", &[r#"{"where":"'Maven' in name","aggregate":"count"}"#], ":62}"),
    (ISSUES, "The link to number 7?", &[r#"{"path":"$[?(@.number == 7)].html_url"}"#], "paginate-issues/issues/7"),
    (ISSUES, "How many comments in all?", &[r#"{"aggregate":"sum(comments)"}"#], ":546}"),
    (METRICS, "The 15-minute load?", &[r#"{"grep":"^node_load15"}"#], "node_load15 0.39"),
    (METRICS, "Idle seconds over all CPUs?", &[r#"{"grep":"^node_cpu_seconds","limit":3}"#, r#"{"where":"name == 'node_cpu_seconds_total' and labels.mode == 'idle'","aggregate":"sum(value)"}"#], ":89790.01}"),
    (METRICS, "Which disk wrote most?", &[r#"{"grep":"HELP node_disk_writ"}"#, r#"{"where":"name == 'node_disk_written_bytes_total'","sort":"-value","limit":1}"#], r#""device":"sda""#),
    (GUIDE, "Where is encoding covered?", &[], "627: ### File encoding"),
    (GUIDE, "Which variable names the config file?", &[r#"{"lines":"540-560"}"#], "RIPGREP_CONFIG_PATH"),
    (DIFF, "Which files change?", &[r#"{"grep":"^diff "}"#], "1:diff --git a/FAQ.md b/FAQ.md\n260:diff --git a/GUIDE.md"),
    (LOG, "Which class never uses lmpEd?", &[r#"{"grep":"lmpEd is"}"#], "PowerPriceRefilling.lmpEd"),
    (LOG, "How many unused values?", &[r#"{"grep":"is not used","aggregate":"count"}"#], ":6}"),
    (HTML, "Which method lists resources?", &[], "392: get_api_resources"),
    ("k8s_daemonset_list.yaml", "The first set's image?", &[r#"{"path":"$.items[0].spec.template.spec.containers[0].image"}"#], "fred:v0.0.0"),
    ("k8s_pod_list.json", "The first pod's image?", &[], "openshift3/ose-sti-builder:v3.9.25"),
    ("stripe_invoice.json", "How much is due?", &[], r#""amount_due":1000"#),
    ("github_search_issues.json", "How many hits?", &[r#"{"fields":"total_count"}"#], r#"{"total_count":2}"#),
];

fn read(file: &str) -> String {
    let corpus = PathBuf::from(std::env::var_os("WEAVER_CORPUS").unwrap());
    std::fs::read_to_string(corpus.join("outputs").join(file)).unwrap()
}

#[test]
#[ignore = "needs WEAVER_CORPUS"]
fn questions_are_answered_in_few_tokens() {
    let (mut spent, mut raw_total) = (Vec::new(), 0);
    for &(file, question, queries, answer) in QUESTIONS {
        let text = read(file);
        let raw = tokens::count(&text);
        let mut last = if raw <= BUDGET { text.clone() } else { digest(&text, 1000) };
        let mut used = tokens::count(&last);
        assert!(queries.len() <= 2);
        for query in queries {
            let page = page(&text, &serde_json::from_str(query).unwrap(), BUDGET).unwrap();
            used += [query, page.text.as_str(), &page.note.unwrap_or_default()]
                .map(tokens::count)
                .iter()
                .sum::<usize>();
            last = page.text;
        }
        println!("{used:>6} of {raw:>7} tokens  {file}: {question}");
        assert!(last.contains(answer), "{question}\n{last}");
        if raw > BUDGET {
            assert!(used < 3000, "{question}");
            spent.push(used);
            raw_total += raw;
        }
    }
    let (count, total, most) =
        (spent.len(), spent.iter().sum::<usize>(), spent.iter().max().unwrap());
    println!(
        "{count} questions over budget: mean {}, most {most}, raw mean {}",
        total / count,
        raw_total / count
    );
}

#[test]
#[ignore = "needs WEAVER_CORPUS"]
fn every_suggested_call_works() {
    let mut files: Vec<_> = QUESTIONS.iter().map(|question| question.0).collect();
    files.dedup();
    for text in files.into_iter().map(read) {
        let suggested = calls(&digest(&text, 1000));
        assert!(!suggested.is_empty());
        for call in suggested {
            assert!(!page(&text, &call, BUDGET).unwrap().text.is_empty(), "{call}");
        }
    }
}
