"""Where a model fits, and where a request goes. Everything here is a pure function of a picture."""
