//! Text that spells a value gives the right answer or an error, in a table and in JSON.

use proptest::prelude::*;
use serde_json::{Value, json};
use weaver_data::transform;

use crate::properties::config;
use crate::{Known, pages};

/// The same column as a CSV file, and as JSON records whose values are strings.
fn layouts(name: &str, cells: &[impl AsRef<str>]) -> [Value; 2] {
    let numbered = || cells.iter().map(AsRef::as_ref).enumerate();
    let rows: String = numbered().map(|(id, cell)| format!("{id},\"{cell}\"\n")).collect();
    let records = numbered().map(|(id, cell)| json!({"id": id, name: cell}));
    [format!("id,{name}\n{rows}").into(), records.collect()]
}

fn run(data: &Value, query: &Value) -> Result<Value, String> {
    let query = serde_json::from_value(query.clone()).unwrap();
    transform(data, &query, &Known).map_err(|error| error.to_string())
}

fn ids(data: &Value, query: &Value) -> Result<Vec<u64>, String> {
    let records = run(data, query)?;
    Ok(records.as_array().unwrap().iter().map(|it| it["id"].as_u64().unwrap()).collect())
}

#[test]
fn values_sort_and_compare_by_what_they_spell() {
    let rising: &[(&str, &[&str])] = &[
        ("v", &["-$5", "0", "$9.50", "$40", "$1,200.00", "$1.5M"]),
        ("v", &["($1,200)", "$3", "$20"]),
        ("v", &["9,50 €", "40 €", "1.200,00 €"]),
        ("v", &["-3%", "9.5%", "10%", "100%"]),
        ("v", &["9", "1,000", "12,34,567", "2,000,000"]),
        ("v", &["950", "1.200", "1.200.000"]),
        ("v", &["007", "08", "10", "0100"]),
        ("v", &["512 B", "10 KB", "2 MB", "1.5 GB"]),
        ("v", &["500Ki", "64Mi", "1Gi"]),
        ("v", &["512", "4.0K", "12M", "1.2G"]),
        ("v", &["900ms", "2s", "1m30s", "2 hours", "3 days"]),
        ("v", &["9 kg", "10 kg"]),
        ("v", &["9:05 AM", "12:00 PM", "1:30 PM"]),
        ("v", &["1.2", "1.9.3", "1.10.0-rc.9", "1.10.0-rc.10", "v1.10.0", "2.0.0"]),
        ("v", &["v2", "v10"]),
        ("v", &["0:30", "00:45.5", "4:09", "1:00:00"]),
        ("v", &["kr 5", "kr 40"]),
        ("v", &["Q4 2023", "Q1 2024"]),
        ("v", &["10:00+02:00", "09:00Z"]),
        ("v", &["1st", "2nd", "10th"]),
        ("v", &["2010-11", "2011-12", "2012-13"]),
        ("appVersion", &["1.9", "1.10", "1.11", "2.0"]),
        ("v", &["2024-01-02T01:00:00+09:00", "2024-01-01T20:00:00Z", "2024-01-01 16:00:00-08:00"]),
        ("v", &["Tue, 2 Jan 2024 01:00:00 +0900", "Mon Jan 1 20:00:00 2024 +0000"]),
        ("v", &["31/12/2023", "01/02/2024", "02/02/2024 09:00"]),
        ("v", &["12/31/99", "1/5/02", "11/2/02"]),
        ("v", &["9 Dec 2023", "Feb 1st, 2024", "1-Apr-24"]),
        ("v", &["$9 USD", "$10 USD"]),
        ("v", &["US $9", "US $10"]),
        ("v", &["$9/mo", "$10/mo", "$100/mo"]),
        ("v", &["€9,-", "€10,-"]),
        ("v", &["go1.9", "go1.20"]),
        ("v", &["1.9.x", "1.10.x"]),
        ("v", &["1,000+", "5,000+"]),
        ("v", &["user10", "user9"]),
        ("v", &["Item 10", "Item 9"]),
        ("v", &["10 Main St", "9 Main St"]),
        ("v", &["E11.65", "E11.9"]),
        ("v", &["Alien", "Brazil", "Casablanca", "The $10 Man", "The $9 Man"]),
        ("v", &["FALSE", "true"]),
        ("v", &["1984", "300", "Alien", "Brazil", "Casablanca"]),
    ];
    for (name, cells) in rising {
        let falling: Vec<_> = cells.iter().rev().collect();
        let last = cells.len() as u64 - 1;
        for data in layouts(name, &falling) {
            let sorted = ids(&data, &json!({"sort": name}));
            assert_eq!(sorted, Ok((0..=last).rev().collect()), "{data}");
            let greatest = run(&data, &json!({"aggregate": format!("max({name}) as x")})).unwrap();
            assert_eq!(greatest["x"], run(&data, &json!({"path": "$[0]"})).unwrap()[name]);
            let filter = format!("({name}) >= '{}'", falling[0]);
            assert_eq!(ids(&data, &json!({"where": filter})), Ok(vec![0]), "{data}");
            assert_eq!(ids(&data, &json!({"path": format!("$[?({filter})]")})), Ok(vec![0]));
        }
    }
}

#[test]
fn filters_find_values_however_they_are_spelt() {
    let flags: &[&str] = &["true", "False", "TRUE", ""];
    let cases: &[(&[&str], &str, &[u64])] = &[
        (flags, "v == true", &[0, 2]),
        (flags, "v == 'True'", &[0, 2]),
        (flags, "v in [false]", &[1]),
        (flags, "v", &[0, 2]),
        (flags, "v is null", &[3]),
        (&["True", "unknown", "false"], "v == 'true'", &[0]),
        (&["yes", "no"], "v == false", &[1]),
        (&["02134", "2134", "10001"], "v == '02134'", &[0]),
        (&["02134", "10001"], "v == 2134", &[0]),
        (&["$5.00", "$40.00", "$300.00"], "v > '$100'", &[2]),
        (&["$5.00", "$40.00", "$300.00"], "v > 9 and v != '$40'", &[2]),
        (&["5%", "45%"], "v > 9", &[1]),
        (&["10 KB", "2 MB"], "v > '500 KB'", &[1]),
        (&["5", "N/A", "30"], "v > 1", &[0, 2]),
        (&["5", "N/A", "30"], "v == 'N/A'", &[1]),
        (&["a", "", "b"], "v == ''", &[1]),
        (&["1.9", "1.10", "1.1"], "v == '1.10'", &[1]),
        (&["1.9", "1.10", "1.1"], "v > '1.9.0'", &[1]),
        (&["2024-01-01T12:00:00+02:00", "2024-01-01T12:00:00Z"], "v == '2024-01-01T10:00Z'", &[0]),
        (&["2023-12-31T23:00:00Z", "2024-01-01T01:00:00Z"], "v >= '2024'", &[1]),
        (&["1/13/2024", "2/1/2024"], "v > '2024-01-20'", &[1]),
        (&["01/02/2024", "03/04/2025"], "v > '2024-12-31'", &[1]),
    ];
    for (cells, filter, expected) in cases {
        for data in layouts("v", cells) {
            let found = ids(&data, &json!({"where": filter}));
            assert_eq!(found.as_deref(), Ok(*expected), "{filter} in {data}");
        }
    }
}

#[test]
fn aggregates_read_amounts_and_skip_blanks() {
    let cases: &[(&[&str], &str, &str)] = &[
        (&["$1,200.50", "($200)", "N/A", "0"], "sum(v)", "1000.50"),
        (&["1.200,5", "950"], "sum([v])", "2150.5"),
        (&["10%", "-", "20%"], "mean((v))", "15"),
        (&["True", "false", "TRUE"], "sum(\"v\")", "2"),
        (&["True", "false", "TRUE"], "count_distinct(v)", "2"),
        (&["1", "1.0", "n/a"], "count_distinct(v)", "1"),
        (&["007", "7"], "count_distinct(v)", "2"),
        (&["1.1", "1.10", "1.9"], "count_distinct(v)", "3"),
        (&["2024-01-01T12:00:00+02:00", "2024-01-01T10:00:00Z"], "count_distinct(v)", "1"),
        (&["5", "N/A", "**"], "count(v)", "1"),
        (&["NA", "FR", "DE"], "count(v)", "3"),
    ];
    for (cells, aggregate, expected) in cases {
        for data in layouts("v", cells) {
            let found = run(&data, &json!({"aggregate": [format!("{aggregate} as x")]}));
            assert_eq!(found.unwrap()["x"].to_string(), *expected, "{aggregate} of {data}");
        }
    }
}

#[test]
fn what_is_ambiguous_is_refused_with_its_cause() {
    let sort = || json!({"sort": "v"});
    let sum = || json!({"aggregate": "sum(v)"});
    let filter = |text: &str| json!({"where": text});
    let cases: &[(&[&str], Value, &str)] = &[
        (&["1.200", "950", "2.500"], sum(), "thousands or decimals"),
        (&["1.200", "950"], filter("v > 100"), "thousands or decimals"),
        (&["1,200", "950", "1,5", "3,000", "12,000"], sum(), "thousands or decimals"),
        (&["1.200", "950", "1.5", "3.000"], sum(), "thousands or decimals"),
        (&["unknown", "unknown", "TBD", "9", "10"], json!({"aggregate": "min(v)"}), "same kind"),
        (&["9,000+", "10,000+"], sort(), "quantities"),
        (&["9,000+", "10,000+"], filter("v > '9,500+'"), "quantities"),
        (&["9MiB / 1GiB", "10MiB / 1GiB"], json!({"aggregate": "max(v)"}), "quantities"),
        (&["1GiB / 4GiB", "900MiB / 4GiB"], sort(), "quantities"),
        (&["$90k-$120k", "$100k-$150k"], sort(), "quantities"),
        (&[">=1.9", ">=1.10"], sort(), "quantities"),
        (&["~9 GB", "~10 GB"], sort(), "quantities"),
        (&["on", "off"], filter("v"), "not a boolean"),
        (&["Y", "N", "maybe"], filter("not v"), "not a boolean"),
        (&["5", "12", "7"], filter("v == 5 or 7"), "a value alone"),
        (&["1.9", "1.10"], sort(), "versions or decimals"),
        (&["3.9", "3.12"], filter("v > 3.9"), "versions or decimals"),
        (&["01/02/2024", "02/01/2024"], sort(), "day, month and year"),
        (&["5/13/45", "5/13/75"], sort(), "century"),
        (&["9-Nov", "3-Jan"], sort(), "without a year"),
        (&["3 März 2024", "12 Januar 2024"], sort(), "English month"),
        (&["5 USD", "40 USD"], filter("v == '$40'"), "in that unit"),
        (&["1010 KB", "1 MB"], sort(), "1,024"),
        (&["10 KB", "2 MB"], sum(), "different units"),
        (&["10 KB", "2 MB"], filter("v > 1000"), "no unit"),
        (&["$5", "€9"], sort(), "one unit"),
        (&["$5", "€9"], sum(), "different units"),
        (&["$5", "€9"], filter("v > 6"), "currencies"),
        (&["5%", "60%"], filter("v > 0.5"), "fraction"),
        (&["5", "10", "many"], json!({"aggregate": "max(v)"}), "\"many\""),
        (&["5", "10", "many"], filter("v > '6'"), "\"many\""),
        (&["2024-01-01T10:00Z", "2024-01-01T09:00"], sort(), "time zone"),
        (&["2024-01-01T23:00:00-08:00"; 2], filter("v < '2024-01-02'"), "offset"),
        (&["2024-01-01T10:00:00Z"; 2], filter("v == '2024-01-01'"), "a day"),
        (&["on", "off"], filter("v == true"), "no booleans"),
        (&["a", "b"], filter("id > 0 and \"v\" = 'a'"), "backquotes"),
        (&["a", "b"], filter("not ('v' in ['a'])"), "backquotes"),
        (&["a", "b"], filter("id > 0 and \"v\""), "quoted text"),
        (&["a", "b"], filter("[v] == 'a'"), "square brackets"),
        (&["a", "b"], filter("v == ['a', 'b']"), "use `in`"),
        (&["1", "2"], json!({"aggregate": "sum(v * id)"}), "has a field"),
    ];
    for (cells, query, cause) in cases {
        for data in layouts("v", cells) {
            let found = run(&data, query);
            assert!(
                found.as_ref().is_err_and(|it| it.contains(cause)),
                "{data} {query}: {found:?}"
            );
        }
    }
}

#[test]
fn yaml_versions_are_not_decimals() {
    let yaml = |key: &str| {
        json!(format!("- id: 0\n  {key}: 1.10\n- id: 1\n  {key}: 1.9\n- id: 2\n  {key}: 1.1\n"))
    };
    assert_eq!(ids(&yaml("version"), &json!({"sort": "version"})), Ok(vec![2, 1, 0]));
    let distinct = run(&yaml("version"), &json!({"aggregate": "count_distinct(version) as n"}));
    assert_eq!(distinct, Ok(json!({"n": 3})));
    assert!(ids(&yaml("v"), &json!({"sort": "v"})).unwrap_err().contains("versions or decimals"));
    assert_eq!(ids(&yaml("price"), &json!({"sort": "price"})), Ok(vec![0, 2, 1]));
}

#[test]
fn numbers_chosen_from_a_column_of_words_sort_as_numbers() {
    let cells: Vec<_> = (1..=40).rev().map(|n| n.to_string()).chain(vec!["a".into(); 50]).collect();
    for data in layouts("v", &cells) {
        assert_eq!(ids(&data, &json!({"where": "id < 40", "sort": "-v", "limit": 1})), Ok(vec![0]));
        assert_eq!(ids(&data, &json!({"sort": "v", "limit": 2})), Ok(vec![39, 30]));
    }
}

#[test]
fn the_last_value_decides_the_type_on_every_page() {
    let mut cells = vec!["1.200"; 2000];
    cells.push("1.200.000");
    for data in layouts("v", &cells) {
        let text = data.as_str().map_or_else(|| data.to_string(), str::to_owned);
        let query = json!({"where": "v == 1200", "fields": "id"});
        assert_eq!(pages(&text, &query, 3000).concat().lines().count(), 2000);
    }
}

proptest! {
    #![proptest_config(config(120))]

    #[test]
    fn any_spelling_of_a_number_sorts_and_sums_as_the_number(
        cents in prop::collection::vec(-500_000_000..500_000_000_i64, 2..30),
        (thousands, mark) in prop::sample::select(vec![(",", "."), (".", ","), ("", "."), ("'", ".")]),
        (before, after) in prop::sample::select(vec![("", ""), ("$", ""), ("", " €"), ("", "%"), ("CHF ", "")]),
    ) {
        let spell = |cents: &i64| {
            let whole = (cents.abs() / 100).to_string();
            let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
            let sign = if *cents < 0 { "-" } else { "" };
            format!("{sign}{before}{}{mark}{:02}{after}", groups.join(thousands), cents.abs() % 100)
        };
        let mut order: Vec<_> = (0..cents.len() as u64).collect();
        order.sort_by_key(|&id| cents[id as usize]);
        for data in layouts("v", &cents.iter().map(spell).collect::<Vec<_>>()) {
            prop_assert_eq!(ids(&data, &json!({"sort": "v"})), Ok(order.clone()));
            let sum = run(&data, &json!({"aggregate": "sum(v) as x"})).unwrap();
            prop_assert_eq!(sum["x"].to_string().replace('.', "").parse(), Ok(cents.iter().sum::<i64>()));
        }
    }

    #[test]
    fn no_text_makes_a_query_panic(cells in prop::collection::vec("[0-9]{0,3}[-+.,:/ $%(eKv)Té]{0,2}[0-9]{0,4}[-.,:/ ]?[0-9]{0,2}[ABMhm€]{0,2}", 1..30)) {
        let queries = [
            json!({"sort": "v"}),
            json!({"group_by": "v", "aggregate": "max(v),sum(v)"}),
            json!({"where": format!("v > '{0}' or v == '{0}'", cells[0])}),
        ];
        for data in layouts("v", &cells) {
            for query in &queries {
                prop_assert!(run(&data, query).map_or_else(|it| !it.is_empty(), |it| it.is_array()));
            }
        }
    }
}
