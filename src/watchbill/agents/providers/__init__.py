"""Model providers: one file for each wire protocol, and the choice among them."""
