//! Starts a call of an MCP tool, which always counts as having side effects.

use std::sync::Arc;

use entity::agent::McpTool;
use entity::message::ToolCall;
use workspace::mcp::names;
use workspace::tools::arguments;

use super::Conversation;
use crate::run::RunOrder;
use crate::session::step::Step;
use crate::tools::permission::PermissionCheck;

impl Conversation {
    pub fn mcp_tools(&self) -> &[Arc<McpTool>] {
        self.tools.mcp()
    }

    pub(super) fn start_mcp_call(
        &mut self,
        index: usize,
        tool: usize,
        call: &ToolCall,
        approved: bool,
        step: &mut Step,
    ) -> Result<(), String> {
        let arguments = arguments::object(&call.arguments)?;
        if let Some(reason) = self.check_mcp_permission(tool, call).reason_to_ask.filter(|_| !approved) {
            self.ask_approval(index, call, reason, None, step);
            return Ok(());
        }
        if let Some(run) = &mut self.row.run {
            run.started_call = Some(index);
            self.save(step);
        }
        self.order(
            RunOrder::CallMcpTool { index, tool: self.mcp_tools()[tool].clone(), arguments: Box::new(arguments) },
            step,
        );
        Ok(())
    }

    pub(super) fn check_mcp_permission(&self, tool: usize, call: &ToolCall) -> PermissionCheck {
        PermissionCheck::of_mcp(
            call,
            &self.tree.policy(),
            names::any_matches(&self.tree.mcp_allow, &self.mcp_tools()[tool]),
        )
    }
}
