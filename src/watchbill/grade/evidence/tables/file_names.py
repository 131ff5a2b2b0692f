"""What the names of files and folders say about them."""

from watchbill.grade.patterns import lazy, words

# Extensions.
SOURCE = words(
    "py pyi pyx js jsx cjs mjs ts tsx cts mts vue svelte go rs java kt kts scala groovy clj cs fs rb rake php swift "
    "ex exs erl hs ml c cc cpp cxx h hpp m mm zig dart lua pl pm t jl sh bash bats sql proto css scss"
)
PROSE = words("md mdx mdc markdown rst txt adoc org png jpg jpeg gif svg pdf ico")
DATA = words("json jsonl ndjson xml csv tsv html db sqlite sqlite3 bin dat exe gz")
BY_PRODUCTS = words(
    "log out tmp bak backup old save orig rej swp pyc o pid prof lcov patch diff tsbuildinfo tgz zip test"
)

# Whole names. Those of prose are in lower case.
PROSE_FILES = words(
    "readme licence license changelog changes notice authors contributing codeowners todo notes copying "
    ".gitignore .gitattributes .editorconfig .mailmap"
)
TOOL_FOLDERS = words(
    ".git .seedrop .claude .codex .gemini .cursor .opencode .pi .factory .copilot .entire .idea .vscode .venv .tox "
    ".nox .next .turbo .gradle .nyc_output node_modules __pycache__ venv htmlcov"
)
TOP_OUTPUT_FOLDERS = words("tmp temp scratch coverage dist target")
OUTPUTS = words(
    "build dist target out bin obj coverage .coverage .DS_Store junit.xml coverage.xml coverage.json coverage.html "
    "coverage.txt coverage.info"
)
"""Only as the last part of a path: `bin/cli.js` is code."""

HOME = lazy(_HOME := r"(?:/[A-Z]:)?/(?:home|Users)/[^/]+|/root")
OUTSIDE_PROJECTS = lazy(
    r"(?:/private)?/(?:tmp|var/tmp|var/folders|dev|proc|run)(?:/|$)",
    r".*/AppData/Local/Temp/",
    rf"(?:{_HOME})/\.(?!.*/worktrees/)",
)
INNER_FOLDERS = lazy(
    r"(?:/(?:specs?|__tests__|src|scripts|e2e)){1,4}$",
    r"/(?:tests?|(?:cmake-|_)?build(?:-\w+)?|cmd|internal|pkg)(?:/.*)?$",
)
MANUAL = lazy(r"/docs?(?:/.*\.html)?$", r"/\.github/issue_template/")
READ_BY_CODE = lazy(
    r"/(?:requirements|constraints|CMakeLists)[^/]*\.txt$",
    r"/(?:requirements|tests?)/.*\.txt$",
    r"/(?:testdata|fixtures)/",
)
TEST = lazy(
    r"(?:^|/)(?:(?:tests?|specs?|__tests__|e2e)(?:/|$)|(?:test_[^/]*|tests?\.\w+|conftest\.py)$)",
    r"[._-](?:test|spec)s?\.\w+$|\.(?:t|bats)$",
    r"[a-z](?:Tests?|Spec|IT)\.\w+$",
)

# These see a file's name without its folder.
TEST_SETTINGS = lazy(
    r"conftest\.py|pytest\.ini|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|Makefile|CMakeLists\.txt",
    r"noxfile\.py|[Jj]ustfile|Rakefile|Taskfile\.ya?ml|meson\.build|mix\.exs|deno\.jsonc?|\.?pytest\.toml|\w+\.csproj",
    r"Cargo\.toml|pom\.xml|(?:build\.gradle|phpunit\.xml|\.mocharc)[.\w]*|\.rspec",
    r"main_test\.go|(?:test|spec)_helper\.\w+|\w+\.config\.\w+|[\w-]*tests?\.sh",
)
SETTINGS = lazy(r"\.(?:toml|ini|cfg|ya?ml)$", r"(?:config|settings|rc).*\.json$", r"^[A-Z]\w+file$")
PROBE = lazy(r"(?:^|[_.-])(?:zz\w*|tmp|temp|scratch|probe|repro|debug)[_.-]")
