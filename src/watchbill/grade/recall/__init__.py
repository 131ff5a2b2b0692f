"""Questions about past sessions, answered without a model and with a receipt for each answer."""
