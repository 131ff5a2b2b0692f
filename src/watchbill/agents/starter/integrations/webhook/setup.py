"""Signed webhooks: messages in; replies, results and events out."""

SETUP = {
    "version": "1",
    "env_vars": [
        {"key": "WEBHOOK_SECRET", "required": True, "secret": True, "description": "Signs both directions."},
        {"key": "WEBHOOK_ALLOWED_SENDERS", "description": "The senders who may reach a bot."},
        {"key": "WEBHOOK_BOT", "description": "The bot of new conversations."},
        {"key": "WEBHOOK_REPLY_URL", "description": "Where replies go, and results that name no address."},
        {"key": "WEBHOOK_EVENT_URL", "description": "Where events go."},
        {"key": "WEBHOOK_EVENTS", "description": "Which events; by default all."},
    ],
    "webhook": {"path": "/integrations/webhook/messages", "description": "Takes signed messages."},
    "binding": {"client_id_prefix": "webhook:"},
}
