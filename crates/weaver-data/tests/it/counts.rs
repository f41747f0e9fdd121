//! Token counts, against those of the `bpe-openai` crate.

use bpe_openai::o200k_base;
use proptest::prelude::*;
use weaver_data::tokens;

use crate::properties::{config, soup};

fn check(text: &str) {
    let count = o200k_base().count(text);
    assert_eq!(tokens::count(text), count, "{text:?}");
    assert_eq!(tokens::count_up_to(text, count), Some(count), "{text:?}");
    if count > 0 {
        assert_eq!(tokens::count_up_to(text, count - 1), None, "{text:?}");
    }
    assert!(o200k_base().count(tokens::prefix(text, count / 2)) <= count / 2, "{text:?}");
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn any_text_counts_the_same(text in ".{0,80}|[ -~\n]{0,300}") {
        check(&text);
    }

    #[test]
    fn words_count_the_same(text in soup(&[" information", " don't", "'ll", " Between", "é", "\n", ", ", "2030"], 60)) {
        check(&text);
    }

    #[test]
    fn long_pieces_count_the_same(text in "[a-z]{0,400}|[abn]{0,400}|[-=*#]{0,400}|[ \t]{0,400}|[一-丿あ-ん]{0,150}") {
        check(&text);
    }
}

#[test]
fn runs_of_one_character_count_the_same() {
    for unit in [" ", "\n", "-", "=", "/", "a", "ab", "0", "😀"] {
        [47, 48, 49, 127, 128, 129, 300, 2001]
            .into_iter()
            .for_each(|times| check(&unit.repeat(times)));
    }
}

#[test]
#[ignore = "needs WEAVER_CORPUS"]
fn real_outputs_count_the_same() {
    let folder = std::env::var("WEAVER_CORPUS").unwrap() + "/outputs";
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let texts: Vec<_> = paths.filter_map(|path| std::fs::read_to_string(path).ok()).collect();
    assert!(texts.len() > 10);
    texts.iter().for_each(|text| check(text));
}
