"""The built-in tools. Their names stand here too, so that `check` knows them without loading the whole server."""

BUILT_IN = {
    "tools.file": ["file"],
    "tools.exec_command": ["exec_command"],
    "tools.client_tools": ["shell_exec", "client_action"],
    "tools.clock": ["get_current_time", "get_current_local_time"],
    "tools.search_history": ["search_history"],
    "tools.server_setup": ["manage_carapace", "manage_bot", "manage_channel", "get_system_status"],
    "tools.web": ["fetch_url", "web_search"],
    "context.tools": [
        "get_skill",
        "get_workspace_skill",
        "get_tool_info",
        "get_memory_file",
        "read_conversation_history",
        "list_workspace_channels",
    ],
    "retrieval.tools": [
        "search_workspace",
        "reindex_workspace",
        "search_memory",
        "search_bot_memory",
        "search_channel_workspace",
        "search_channel_archive",
    ],
    "tasks.tools": [
        "schedule_task",
        "delegate_to_agent",
        "list_tasks",
        "get_task_result",
        "cancel_task",
        "update_task",
    ],
    "heartbeats.running": ["post_heartbeat_to_channel", "get_last_heartbeat"],
    "workflows.tools": ["manage_workflow"],
}
"""By their module under `watchbill.agents`, which has them in a list `TOOLS`."""
