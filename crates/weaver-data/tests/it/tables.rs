//! Which rows are records: headers, footers, stray quotes, and rows as Python prints them.

use proptest::prelude::*;
use serde_json::{Value, json};
use weaver_data::{FieldRule, python_rows, select};

use crate::properties::config;
use crate::{ANN, digest, page};

fn records(text: &str) -> Value {
    select(text, "$[*]", None).unwrap()
}

#[test]
fn a_header_may_have_several_rows() {
    let body = "north,1,2,3,4\nsouth,5,6,7,8\nwest,9,10,11,12\n";
    let grouped = ["region", "Sales Q1", "Sales Q2", "Costs Q1", "Costs Q2"];
    for (header, names) in [
        ("region,Sales,,Costs,\n,Q1,Q2,Q1,Q2", grouped),
        ("region,Sales,Sales,Costs,Costs\n,Q1,Q2,Q1,Q2", grouped),
        (",Sales,,Costs,\nregion,Q1,Q2,Q1,Q2", grouped),
        (
            "region,a,a,b,b\n,2023,2024,2023,2024",
            ["region", "a 2023", "a 2024", "b 2023", "b 2024"],
        ),
        ("region,a,b,c,d\nregion,a,1,2,3", ["region", "a", "b", "c", "d"]),
        ("region,a,b,c,d\nname,kg,kg,m,(EUR)", ["region", "a", "b", "c", "d"]),
        ("Price,a,b,c,d\nTicker,MSFT,MSFT,AAPL,AAPL\nDate,,,,x1", ["Price", "a", "b", "c", "d"]),
    ] {
        let found = records(&format!("{header}\n{body}"));
        assert_eq!(found.as_array().unwrap().len(), 3, "{header}");
        assert!(found[0].as_object().unwrap().keys().eq(names), "{header}: {found}");
    }
    for (second, count) in [("Nom,Montant", 30), ("Ann,unknown", 31), ("Ann,<5", 31)] {
        let found = records(&format!("Name,Amount\n{second}\n{}", "Bob,7\n".repeat(30)));
        assert_eq!(found.as_array().unwrap().len(), count, "{second}");
    }
    assert_eq!(records("name,a,b\nAnn,absent,absent\nBob,1,2\nCy,3,4\n")[0]["name"], "Ann");
}

fn summary(text: &str, filter: Option<&str>) -> Result<String, String> {
    let mut query = json!({"aggregate": "count,sum(n) as n"});
    if let Some(filter) = filter {
        query["where"] = filter.into();
    }
    let found = page(text, &query, 500).map_err(|error| error.to_string())?;
    let found: Value = serde_json::from_str(&found.text).unwrap();
    Ok(format!("{} {}", found["count"], found["n"]))
}

#[test]
fn valid_csv_is_never_split() {
    for row in
        ["1,ok,\"items:\n2,apple,3\"", "1,\"a,b\nc\",\"d,e\nf\"", "1,\"a,b\n2,c,d\n3,e,f\n4,g\",h"]
    {
        assert_eq!(summary(&format!("n,a,b\n{row}"), None).unwrap(), "1 1", "{row}");
        assert_eq!(summary(&format!("n,a,b\n{row}\n5,x,y\n"), None).unwrap(), "2 6", "{row}");
    }
}

#[test]
fn years_and_units_below_a_header_are_no_record() {
    for row in [",2023,2023", ",(000s),(000s)", "name,$000,$000", ",Jan 2023,Feb 2023"] {
        assert_eq!(summary(&format!("k,n,m\n{row}\na,1,2\nb,3,4"), None).unwrap(), "2 4", "{row}");
    }
    assert_eq!(summary("k,n,m\n,2023,7\na,1,2\nb,3,4", None).unwrap(), "3 2027");
}

#[test]
fn a_row_that_may_be_a_total_is_refused_until_the_filter_decides() {
    let company = "k,n\nShell,2\nBP,3\nTotal,4";
    assert!(summary(company, None).unwrap_err().contains("`k` != \"Total\""));
    assert_eq!(summary(company, Some("(`k` != \"Total\")")).unwrap(), "2 5");
    assert_eq!(summary(company, Some("k != 'Total' or k == 'Total'")).unwrap(), "3 9");
    assert_eq!(summary(company, Some("n < 4")).unwrap(), "2 5");
    assert_eq!(summary("k,n\nShell,2\nTotal,4\nBP,3", None).unwrap(), "3 9");
    for label in ["Subtotal", "North total", "Total"] {
        let text = &format!("k,n\na,2\nb,3\n{label},5\nc,1\nGrand Total,6\n");
        assert!(summary(text, None).unwrap_err().contains(label));
        assert_eq!(summary(text, Some(&format!("k != '{label}'"))).unwrap(), "3 6");
    }
}

#[test]
fn a_rule_drops_a_column_by_any_row_of_its_header() {
    let text = "name,Salary,,Age\n,base,bonus,years\nann,4711,4712,30\nbob,4713,4714,40\n";
    for (name, gone) in [("salary", "471"), ("bonus", "4712")] {
        let left = FieldRule::new(&[], &[name.to_owned()]).unwrap().apply(text).unwrap().unwrap();
        assert!(left.contains("ann") && !left.contains(gone), "{left}");
    }
}

#[test]
fn comments_padding_and_a_single_column_do_not_hide_a_table() {
    let text = &format!("{}city,n\nBonn ,1\nUlm,2\n", "# A comment\n".repeat(70));
    for path in ["$[?(city == 'Bonn')].n", "$[?(city == 'Bonn ')].n", "$[?(city <= 'Bonn ')].n"] {
        assert_eq!(select(text, path, None), Ok(json!([1])), "{path}");
    }
    assert_eq!(select("total\n5\n7\n", "$[*].total", Some("a.csv")), Ok(json!([5, 7])));
}

#[test]
fn a_few_very_wide_rows_are_a_table() {
    let row = |cell: &str| vec![cell.repeat(100); 400].join(",") + "\n";
    assert_eq!(records(&(row("a") + &row("1").repeat(4))).as_array().unwrap().len(), 4);
}

#[test]
fn closing_notes_are_no_records() {
    let text = "k,n\na,1\nb,2\nc,3\nd,4\ne,5\nf,6\ng,7\nh,8\nTotal,36\n\nSource: a survey,\n";
    assert_eq!(records(text).as_array().unwrap().len(), 8);
    assert!(digest(text, 1000).contains("Source: a survey"));
}

#[test]
fn a_row_with_too_many_cells_is_refused_until_it_is_left_out() {
    let text = &format!("k,n\n{}\"say \"hi\", ok\",5\n", "a,1\n".repeat(9));
    let error = page(text, &json!({"where": "n == 5"}), 500).unwrap_err().to_string();
    assert!(error.contains("column_3 is null"), "{error}");
    let sum = json!({"where": "column_3 is null", "aggregate": "count,sum(n)"});
    assert_eq!(page(text, &sum, 500).unwrap().text, "{\"count\":9,\"sum(n)\":9}\n");
}

#[test]
fn a_search_finds_a_cell_as_it_is_written() {
    for pattern in ["1,234", "1234"] {
        let found = page("k,n\na,\"1,234\"\nb,5\n", &json!({"grep": pattern}), 500).unwrap();
        assert_eq!(found.text, "{\"k\":\"a\",\"n\":1234}\n");
    }
}

#[test]
fn pythons_rows_are_records() {
    let text = format!(
        r#"[{{'id': 1, 'a': None, 'b': "it's", 'c': (True, -1.5e-07), 'd': b'\x00', 7: {ANN}}},
 {{'id': 2, 'a': Decimal('1.10'), 'b': 'é\n\'"', 'c': datetime.datetime(2024, 1, 2, 3, 4)}}]"#
    );
    let expected = format!(
        r#"[{{"id":1,"a":null,"b":"it's","c":[true,-1.5e-07],"d":"b'\\x00'","7":"{ANN}"}},{{"id":2,"a":1.10,"b":"é\n'\"","c":"2024-01-02T03:04:00"}}]"#
    );
    assert_eq!(python_rows(&text), Some(expected));
    assert!(digest(&text, 1000).contains("a list of 2 records"));
    assert_eq!(select(&text, "$[*].id", None).unwrap(), json!([1, 2]));
    assert_eq!(select(&json!({"result": text}).to_string(), "$.result[1].id", None).unwrap(), 2);
    let found = page(&text, &json!({"where": "a is null", "fields": "id"}), 500).unwrap();
    assert_eq!(found.text, "{\"id\":1}\n");
    for broken in ["[{'id': 1}", "[{'id': Row(a=1)}]", "[{'id': 1}] more", "[{'a' 1}]", "[{1, 2}]"]
    {
        assert_eq!(python_rows(broken), None, "{broken}");
    }
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn stray_quotes_lose_no_row(
        titles in prop::collection::vec(prop::sample::select(vec![
            "\"Heroes", "Vinyl 12\"", "5\" disk", "\"Up\" and \"Down\"", "a", "b", "c", "d", "e",
        ]), 3..40),
        separator in prop::sample::select(vec!["\t", ",", ";"]),
    ) {
        // Without one quote that is surely stray, the file could be valid CSV.
        let titles = [vec!["5\" disk"; usize::from(separator != "\t")], titles].concat();
        let rows = titles.iter().enumerate().map(|(id, title)| format!("{id}~{title}~1\n"));
        let text = format!("id~title~n\n{}", rows.collect::<String>()).replace('~', separator);
        prop_assert_eq!(select(&text, "$[*].title", None), Ok(json!(titles)));
    }

    #[test]
    fn quoted_cells_keep_their_separators_and_lines(
        notes in prop::collection::vec("[a-c][a-c,\n\"]{0,6}[a-c]", 3..20),
    ) {
        let quoted = notes.iter().map(|note| note.replace('"', "\"\""));
        let rows: String = quoted.enumerate().map(|(id, note)| format!("{id},\"{note}\"\n")).collect();
        prop_assert_eq!(select(&format!("id,note\n{rows}"), "$[*].note", None), Ok(json!(notes)));
    }
}
