//! A flow on plain Rust functions.

use std::sync::Arc;

use serde_json::json;
use weaver_contracts::Tool;
use weaver_flow::{Checker, Flow};
use weaver_flow_runner::{Functions, MemoryJournal, Runner, Start};

const FLOW: &str = r#"
steps:
  - {id: orders, tool: shop.orders}
  - id: late
    transform: {from: "${orders}", where: "days > 5", sort: "-days"}
  - id: sent
    tool: mail.send
    for_each: "${late}"
    args: {text: "Order ${item.id} is ${item.days} days old"}
output: "${sent}"
"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let orders = json!([{"id": 1, "days": 2}, {"id": 2, "days": 6}, {"id": 3, "days": 9}]);
    let functions = Functions::default()
        .with(Tool::new("shop", "orders", "Lists open orders").reading(), move |_| {
            Ok(orders.clone())
        })
        .with(Tool::new("mail", "send", "Sends a note"), Ok);

    let plan = Checker::new(&functions, &[]).check(&Flow::parse(FLOW)?)?;
    let runner = Runner::new(Arc::new(functions), Arc::new(MemoryJournal::default()));
    let result = runner.run(&plan, Start::default()).await?;

    println!("{}{}", plan.flow().outline(), result.final_output);
    assert_eq!(
        result.final_output,
        json!([{"text": "Order 3 is 9 days old"}, {"text": "Order 2 is 6 days old"}])
    );
    Ok(())
}
