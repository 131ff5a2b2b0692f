"""Context assembly: small named steps over one draft, which is then fitted to the window."""
