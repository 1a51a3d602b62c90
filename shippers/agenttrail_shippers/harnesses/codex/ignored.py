"""The known parts of a rollout that give no event, because they repeat another record or are Codex's bookkeeping."""

IGNORED_RECORDS = ("session_meta", "world_state", "inter_agent_communication_metadata")
IGNORED_RESPONSE_ITEMS = (
    "additional_tools",
    "ghost_snapshot",
    "compaction",
    "compaction_summary",
    "context_compaction",
)
IGNORED_EVENTS = (
    "agent_message",
    "agent_reasoning",
    "agent_reasoning_raw_content",
    "collab_agent_interaction_end",
    "collab_agent_spawn_end",
    "collab_close_end",
    "collab_resume_end",
    "collab_waiting_end",
    "context_compacted",
    "dynamic_tool_call_request",
    "dynamic_tool_call_response",
    "guardian_assessment",
    "image_generation_end",
    "mcp_tool_call_end",
    "raw_response_completed",  # The approval reviewer's usage, which its own log has.
    "sub_agent_activity",
    "thread_goal_updated",
    "undo_completed",
    "view_image_tool_call",
    "web_search_end",
)
IGNORED_ITEMS = (
    "AgentMessage",
    "ContextCompaction",
    "Extension",
    "FunctionCallOutput",
    "HookPrompt",
    "ImageGeneration",
    "ImageView",
    "Reasoning",
    "Sleep",
    "WebSearch",
)
