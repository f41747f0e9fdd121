//! Answers MCP requests from the gateway's meta-tools.

use std::sync::Once;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CustomRequest, CustomResult, ErrorCode, Implementation, ListToolsResult,
        PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig,
    },
    service::{NotificationContext, RequestContext},
};
use serde_json::{Value, json};
use weaver_contracts::Object;
use weaver_kernel::{Call, CallError};

use super::approval::{Asked, Dialogues};
use crate::{
    Gateway,
    meta_tools::{INSTRUCTIONS, Output, definitions},
};

/// `tools/call` as a custom request, which rmcp refuses under its own name.
pub(super) const CALL_TOOL: &str = "weaver/tools/call";

pub(super) struct Handler {
    gateway: Gateway,
    dialogues: Dialogues,
    warmed_up: Once,
}

pub(super) fn is_stateless(context: &RequestContext<RoleServer>) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

fn text_result(text: String, is_error: bool) -> Object {
    let content = json!([{"type": "text", "text": text}]);
    Object::from_iter([("content".to_owned(), content), ("isError".to_owned(), is_error.into())])
}

impl Handler {
    pub(super) fn new(gateway: Gateway) -> Self {
        Self { gateway, dialogues: Dialogues::default(), warmed_up: Once::new() }
    }

    /// Servers start only once the client has its first answer, since they compete for the CPU.
    fn warm_up(&self) {
        self.warmed_up.call_once(|| self.gateway.warm_up());
    }

    async fn call(
        &self,
        mut params: Object,
        context: &RequestContext<RoleServer>,
    ) -> Result<Object, CallError> {
        let (gateway, authority) = (&self.gateway, self.gateway.local_authority().await?);
        let run_approved = async |id: &str| {
            let arguments = Object::from_iter([("approval".to_owned(), id.into())]);
            gateway.meta_tool(&authority, "call_write", arguments, Call::default()).await
        };
        let mut asked = self.dialogues.resume(gateway.kernel(), &params).await?;
        let mut outcome = match &asked {
            Some(id) => run_approved(id).await,
            None => {
                let arguments = match params.get_mut("arguments").map(Value::take) {
                    Some(Value::Object(arguments)) => arguments,
                    Some(Value::String(json)) => serde_json::from_str(&json).unwrap_or_default(),
                    _ => Object::new(),
                };
                let name = params.get("name").and_then(Value::as_str).unwrap_or_default();
                gateway.meta_tool(&authority, name, arguments, Call::default()).await
            }
        };
        // A flow that one answer resumes may stop at another step.
        while let Some(request) = outcome.as_ref().err().and_then(|error| error.approval.clone())
            && asked.replace(request.id.clone()).as_ref() != Some(&request.id)
        {
            match self.dialogues.ask(gateway.kernel(), &request, context).await {
                Asked::Answered => outcome = run_approved(&request.id).await,
                Asked::InResult(result) => return Ok(result),
                Asked::NotPossible => break,
            }
        }
        Ok(match outcome? {
            Output::Text(text) => text_result(text, false),
            Output::Reply(reply) => reply.into_mcp(),
        })
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("weaver", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn on_initialized(&self, _: NotificationContext<RoleServer>) {
        self.warm_up();
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.warm_up();
        let tools = serde_json::from_value(definitions().into());
        tools
            .map(ListToolsResult::with_all_items)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        let (CALL_TOOL, Some(Value::Object(params))) = (request.method.as_str(), request.params)
        else {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None));
        };
        self.warm_up();
        let called = context.ct.run_until_cancelled(Box::pin(self.call(params, &context))).await;
        let mut result = match called
            .ok_or_else(|| ErrorData::internal_error("The call was cancelled.", None))?
        {
            Ok(result) => result,
            Err(error) => {
                let details = json!({"kind": error.kind.as_str(), "approval": error.approval.map(|asked| asked.id)});
                let mut result = text_result(error.message, true);
                result.insert("_meta".into(), json!({"weaver/error": details}));
                result
            }
        };
        if is_stateless(&context) {
            result.entry("resultType").or_insert_with(|| "complete".into());
        }
        Ok(CustomResult(result.into()))
    }
}
