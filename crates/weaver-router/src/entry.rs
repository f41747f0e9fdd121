//! One tool, analysed.

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use weaver_contracts::Tool;

use crate::{
    Vector,
    card::Wording,
    lexical::{Bag, Field, Vocabulary},
    words::{each_word, head},
};

/// How much of any one text is indexed.
const MAX_TEXT_BYTES: usize = 16 * 1024;
/// How much of a text is embedded: about what a small model attends to.
const MAX_PASSAGE_BYTES: usize = 512;

pub(crate) struct Entry {
    pub(crate) tool: Arc<Tool>,
    pub(crate) bag: Bag,
    /// One for each passage, or none yet.
    pub(crate) vectors: Vec<Vector>,
    wordings: OnceLock<Vec<Wording>>,
}

impl Entry {
    pub(crate) fn new(tool: Arc<Tool>, vocabulary: &mut Vocabulary) -> Self {
        let schema = tool.schema();
        let mut texts = vec![
            (Field::Name, tool.name.as_str()),
            (Field::Server, &tool.server),
            (Field::Description, &tool.title),
            (Field::Description, &tool.description),
        ];
        texts.extend(tool.aliases.iter().map(|alias| (Field::Name, alias.as_str())));
        texts.extend(
            tool.tags.iter().chain(&tool.examples).map(|text| (Field::Hint, text.as_str())),
        );
        argument_texts(&schema, &mut texts);
        let bag = vocabulary
            .bag(texts.into_iter().map(|(field, text)| (field, head(text, MAX_TEXT_BYTES))));
        Self { tool, bag, vectors: Vec::new(), wordings: OnceLock::new() }
    }

    /// Whether `tool` has the text that this entry was made from.
    pub(crate) fn describes(&self, tool: &Tool) -> bool {
        fn text(tool: &Tool) -> impl PartialEq {
            let schema = tool.input_schema.as_ref().map(|schema| schema.get());
            let Tool { server, name, title, description, tags, aliases, examples, .. } = tool;
            (server, name, title, description, schema, tags, aliases, examples)
        }
        text(&self.tool) == text(tool)
    }

    /// The texts that stand for the tool in a model's space: its own, then each alias and example.
    pub(crate) fn passages(&self) -> Vec<String> {
        let Tool { server, name, description, aliases, examples, .. } = &*self.tool;
        let mut own = String::new();
        each_word(&format!("{server} {name}"), |word| own.extend([word, " "]));
        own.extend([": ", description]);
        let all = [&own].into_iter().chain(aliases).chain(examples);
        all.map(|text| head(text, MAX_PASSAGE_BYTES).to_owned()).collect()
    }

    /// The ways to show it on a card, fullest first.
    pub(crate) fn wordings(&self) -> &[Wording] {
        self.wordings.get_or_init(|| Wording::all(&self.tool))
    }
}

fn argument_texts<'a>(schema: &'a Value, texts: &mut Vec<(Field, &'a str)>) {
    for (name, property) in
        schema.get("properties").and_then(Value::as_object).into_iter().flatten()
    {
        let description = property.get("description");
        let choices = property.get("enum").and_then(Value::as_array).into_iter().flatten();
        let words = description.into_iter().chain(choices).filter_map(Value::as_str);
        texts.extend(words.chain([name.as_str()]).map(|text| (Field::Argument, text)));
        argument_texts(property.get("items").unwrap_or(property), texts);
    }
}
