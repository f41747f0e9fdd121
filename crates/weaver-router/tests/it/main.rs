//! The router through its public interface.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod cards;
mod corpus;
mod files;
mod properties;
mod ranking;
mod semantic;

use std::sync::Arc;

use serde_json::{Map, json};
use weaver_contracts::{RoutingDecision, Timestamp, Tool};
use weaver_router::{Request, Router};

/// A tool whose arguments are all required strings.
fn tool(id: &str, description: &str, arguments: &[&str]) -> Tool {
    let (server, name) = id.split_once('.').unwrap_or(("", id));
    let properties: Map<_, _> =
        arguments.iter().map(|name| (name.to_string(), json!({"type": "string"}))).collect();
    Tool::new(server, name, description)
        .with_schema(&json!({"properties": properties, "required": arguments}))
}

fn office() -> Vec<Tool> {
    vec![
        tool("files.read_file", "Reads the text of a file.", &["path"]).reading(),
        tool("files.write_file", "Writes text to a file.", &["path", "content"]),
        tool("files.list_directory", "Lists what a directory holds.", &["path"]).reading(),
        tool("tracker.create_issue", "Opens a new issue.", &["title"]),
        tool("tracker.close_issue", "Closes an issue.", &["issue_id"]),
        tool("tracker.search_issues", "Finds issues by their text.", &["text"]).reading(),
        tool("browser.close_tab", "Closes a tab.", &[]),
        tool("browser.screenshot", "Takes a picture of the page.", &[]).reading(),
        tool("chat.post_message", "Posts a message.", &["channel_id", "text"]),
        tool("chat.list_channels", "Lists the rooms of the workspace.", &[]).reading(),
        tool("sky.forecast", "The weather for the coming days.", &["latitude", "longitude"])
            .reading(),
        tool("sky.geocode", "Turns a place into coordinates.", &["place"]).reading(),
        tool("shop.order", "Buys a product. Call get_sku first.", &["sku"]),
        tool("shop.get_sku", "Gives a stock-keeping unit.", &["label"]).reading(),
        tool("vault.reveal_secret", "Shows a stored password.", &["label"]).reading(),
    ]
}

fn shared(tools: Vec<Tool>) -> Vec<Arc<Tool>> {
    tools.into_iter().map(Arc::new).collect()
}

fn router(tools: Vec<Tool>) -> Router {
    Router::new(shared(tools))
}

fn route_as(
    router: &Router,
    request: &Request,
    visible: &dyn Fn(&Tool) -> bool,
) -> RoutingDecision {
    router.route(request, visible, "d".parse().unwrap(), Timestamp::from_unix_micros(0)).unwrap()
}

fn route(router: &Router, request: &Request) -> RoutingDecision {
    route_as(router, request, &|_| true)
}

/// The capability ids on the card.
fn offered(router: &Router, request: &Request) -> Vec<String> {
    route(router, request).items().filter_map(|item| item.capability_id.clone()).collect()
}

fn kind(decision: &RoutingDecision) -> &str {
    decision.choice_cards[0].metadata.as_ref().unwrap()["kind"].as_str().unwrap()
}
