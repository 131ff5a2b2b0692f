"""The OpenAI-compatible API, for chat clients that know no other."""
