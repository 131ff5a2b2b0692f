"""What tools print, other than test summaries."""

from watchbill.grade.patterns import lazy

# What task runners, containers and `grep -n` put before each line.
LINE_PREFIX = lazy(
    r"^\[(?!info\]|error\]|warn\]|doctest\]|gw\d)[a-z][\w:.-]*\] ",
    r"^[@\w/.-]+[: ]test[\w:-]*: ",
    r"^[\w.-]+[-_]\d+ +\| ",
    r"^\d+:(?!\d)",
    r"^ +\d+\t",
)

# The runner or the task does not exist, or had nothing to do.
NEVER_STARTED = lazy(
    "command not found|: not found$|is not recognized as|Failed to spawn|could not determine executable",
    "(?:sh|make|env|timeout): .{0,200}(?:No such file|Permission denied)|cd: .{0,200}[Nn]o such file",
    r"No module named '?(?:pytest|nose2|tox|nox|coverage)\b|can't open file",
    r'[Mm]issing script|no test specified|Command "[\w:]+" not found|no task \S+ found|does not contain recipe',
    r"No rule to make target .tests?\b|Nothing to be done for .tests?\b|\Wtests?. is up to date"
    "|no such (?:sub)?command",
    r"could not find .Cargo\.toml|does not contain main module|go\.mod file not found|Could not read package\.json",
)
# The runner started, and was asked for something that does not exist.
MISUSED = lazy(
    r"find any matching tests|matched 0 tests|^No specs found|no test was executed",
    "directory not found|no Go files in|flag provided but not defined|is not in (?:std|GOROOT)",
    "no (?:test|bin) target named|no library targets found|package ID specification|unexpected argument",
    "[Uu]nrecognized (?:option|arguments|CLI)|[Uu]nknown option|bad option:|^Could not find .*test",
    r"^AttributeError: (?:module|type object) '[\w.]*[Tt]est\w*' has no attribute"
    r"|^ModuleNotFoundError: .*'tests?\.",
)
# npm shows the script that it runs.
NO_OP_TASK = lazy(r"^> (?:echo\b[^&|;\n]*(?:&& exit 0)?|true|exit 0)$")
# A task runner shows that it will succeed whatever its tests do.
FORGIVEN = lazy(r"(?:\|\| ?(?:true|exit 0|:|echo .*)|; ?(?:true|exit 0))$", r"Error \d+ \(ignored\)$")
# A task runner tells the status that a pipe hides.
TASK_FAILED = lazy(
    "^npm (?:error|ERR!) (?:Lifecycle script|Test failed|code ELIFECYCLE).*",
    "^.ELIFECYCLE.*",
    "^(?:ERROR task failed|error: Recipe .* failed|error Command failed with exit code|rake aborted!).*",
    r"^g?make(?:\[\d+\])?: (?:\*\*\* |\[).*Error \d+",
    r"^(?:\[INFO\] BUILD FAILURE|BUILD FAILED| +evaluation failed :\().*",
)
# What a hand-made test script says when it is content.
CONTENT = lazy(r"(?i:\b(?:ok|pass(?:ed|es|ing)?|success\w*)\b)")

BANNER = lazy("=+ (?:FAILURES|ERRORS|short test summary info) =+$")

# In a failure's report: a file's name before a line number, and the line of code that failed.
FILE_AND_LINE = lazy(r'(?<![\w.-])(?=[\w.-]++[:"])([\w.-]{1,80}\.[a-z]{1,5})(?::\d|", line)')
FAILING_LINE = lazy("^> {3,}(.+)", r"^ +> +\d+ \| (.+)", r"^ {4}(self\.assert.+)", "^ +Failure/Error: (.+)")

# From a builder or a linter, in lower case.
COMPLAINT = lazy(r"\berror\b|\b[1-9]\d* (?:errors?|issues?|problems?)\b|\bfailed\b|\*\*\*|^\S+:\d+:\d+: (?!warn)")
ALL_CLEAR = lazy(r"all checks passed|no issues|\b0 (?:issues|errors)|success|^\s*finished\b|built in")

CI_FAILED = lazy(
    "^X ", r"\t(?:fail|failure|cancelled)\t", '"(?:FAILURE|failure)"', "checks were not successful", r"##\[error\]"
)
CI_PENDING = lazy(
    r"^\* ", r"\t(?:pending|in_progress|queued)\t", "^(?:in_progress|queued)", '"(?:IN_PROGRESS|PENDING|QUEUED)"'
)
CI_PASSED = lazy("^✓ ", r"\t(?:pass|success)\t", '"(?:SUCCESS|success)"', "checks were successful", "with 'success'")

# From git.
NOTHING_MOVED = lazy(r"^(?:Already (?:up.to.date|on )|No local changes to save|Current branch \S+ is up to date)")
MOVED = lazy("^(?:Switched to|Updating |Saved work|Successfully rebased|Merge made)")
NOT_SHIPPED = lazy(
    "^(?:nothing (?:added )?to commit|no changes added|Everything up-to-date)",
    "^(?:error: (?:failed to push|src refspec|pathspec|gpg)|fatal: |husky - .*(?:failed|exited))",
)
COMMIT_ID = lazy(r"^\[[^\]\n]+ ([0-9a-f]{7,40})\] ")
PUSHED = lazy("^ [ +*] .* -> ")

# From a harness, about a command that it sent to the background.
SPOOL = lazy(r"written to: (\S+\.output)")
