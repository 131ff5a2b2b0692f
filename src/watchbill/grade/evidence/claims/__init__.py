"""What a closing message asserts about tests, builds, linters and CI, and whether that is borne out. English only.

Each word is replaced by its class in `lexicon`, and the rules in `grammar` are matched against those classes.
"""
