"""The one OpenAI-compatible address in front of every runtime."""
