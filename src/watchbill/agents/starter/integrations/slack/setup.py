"""Slack, over Socket Mode, so that the server needs no public address."""

SETUP = {
    "version": "1",
    "env_vars": [
        {"key": "SLACK_BOT_TOKEN", "required": True, "secret": True, "description": "Begins with xoxb-."},
        {"key": "SLACK_APP_TOKEN", "required": True, "secret": True, "description": "Begins with xapp-."},
        {"key": "SLACK_ALLOWED_SENDERS", "description": "The member ids that may reach a bot, and approve."},
        {"key": "SLACK_BOT", "description": "The bot of new conversations."},
        {"key": "SLACK_API_URL", "default": "https://slack.com/api/", "description": "Another one, for GovSlack."},
    ],
    "python_dependencies": [{"package": "slack-sdk", "import_name": "slack_sdk"}],
    "binding": {"client_id_prefix": "slack:"},
}
