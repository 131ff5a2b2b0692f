"""Test runners, task runners, builders and linters."""

from functools import cached_property
from typing import Literal

from msgspec import Struct

from watchbill.grade.evidence.tables import by_program
from watchbill.grade.patterns import words

SWITCHES = words("--lib --bins --doc --ignored --onlyChanged --changed --stale -short")
"""The options among a tool's `parts`, `marks` and `extras` that take no value."""


class Tool(Struct, dict=True):
    """One use of a test runner, task runner, builder or linter. Most fields list options."""

    programs: str
    kind: Literal["test", "task", "build", "lint", "ci", "other"]
    family: str = ""
    """Names the summaries that it prints. A pass of one family clears no failure of another."""
    verb: str = ""
    """Its subcommands, which are not operands, with `|` between them. An empty one means that it may be left out."""
    needs: str = ""
    """This use has one of these options."""
    operands: Literal["paths", "patterns", "names", "modules", "packages", "goals", "ignored"] = "paths"
    valued: str = ""
    """Take a value that does not matter here."""
    idle: str = ""
    """With one of these, nothing is checked."""
    builds: str = ""
    """With one of these, tests are compiled and not run."""
    folder: str = ""
    paths: str = ""
    names: str = ""
    """Select tests by name."""
    marks: str = ""
    """Select tests by a mark, which their names do not show."""
    excludes: str = ""
    inverts: str = ""
    """Turn the selection by name into an exclusion."""
    parts: str = ""
    """Narrow the run to a package, target or environment."""
    extras: str = ""
    """Turn on tests that a plain run leaves out."""
    failed_only: str = ""
    tests_by_default: bool = False
    """With no task named, it runs the tests."""
    forwards: bool = False
    """What follows a task's name is given to the runner behind it."""
    forgives: str = ""
    """Exit with 0 although tests fail."""
    fixes: str = ""
    """Rewrite code."""

    @cached_property
    def takes_values(self) -> str:
        sometimes = words(f"{self.parts} {self.marks} {self.extras}") - SWITCHES
        return " ".join([self.valued, self.folder, self.paths, self.names, self.excludes, *sometimes])


_ROWS = [
    # Python
    Tool(
        "pytest",
        "test",
        "python",
        valued="-n -p -o -c -W -r --tb --maxfail --rootdir --cov --cov-report --cov-fail-under --durations "
        "--timeout --junitxml --junit-xml --color --log-level --log-cli-level --import-mode --basetemp "
        "--dist --reruns --count --capture --override-ini --ds",
        idle="--collect-only --co --collectonly --fixtures --markers --setup-plan --setup-only -V",
        names="-k",
        marks="-m",
        excludes="--deselect --ignore --ignore-glob",
        failed_only="--lf --last-failed",
    ),
    Tool(
        "unittest nose2 nosetests trial",
        "test",
        "python",
        verb="discover|",
        operands="modules",
        valued="-t --top-level-directory",
        paths="-s --start-directory",
        names="-k",
        parts="-p --pattern",
    ),
    Tool(
        "manage.py django-admin django",
        "test",
        "python",
        verb="test",
        operands="modules",
        valued="--settings --parallel -v --verbosity",
        names="-k",
        marks="--tag",
        excludes="--exclude-tag",
    ),
    Tool(
        "tox nox",
        "task",
        "python",
        tests_by_default=True,
        verb="run|r|p|",
        operands="goals",
        valued="-c -p",
        idle="-l -a --list --listenvs --notest",
        names="-k",
        parts="-e -s --session",
    ),
    Tool("ruff", "lint", verb="format", needs="--check --diff"),
    Tool("ruff", "other", verb="format|rule|config|version|clean"),
    Tool(
        "ruff",
        "lint",
        verb="check|",
        valued="--select --ignore --config --output-format --extend-select",
        fixes="--fix --fix-only",
    ),
    Tool("mypy pyright basedpyright ty pyrefly flake8 pylint bandit pycodestyle pyflakes lint-imports", "lint"),
    Tool(
        "autoflake autopep8 pyupgrade 2to3",
        "other",
        fixes="-i --in-place -w --py3-plus --py38-plus --py39-plus --py310-plus --py311-plus",
    ),
    Tool("black isort prettier rustfmt clang-format gofmt gofumpt", "lint", needs="--check --check-only --dry-run"),
    Tool("py_compile compileall", "build"),
    Tool("pre-commit prek", "task", verb="run", operands="ignored"),
    # JavaScript
    Tool(
        "jest",
        "test",
        "js",
        operands="patterns",
        valued="-c --config --maxWorkers -w --testTimeout --reporters --env --rootDir --outputFile",
        idle="--listTests --showConfig --init --clearCache",
        paths="--testPathPattern --testPathPatterns",
        names="-t --testNamePattern",
        excludes="--testPathIgnorePatterns",
        parts="--selectProjects --onlyChanged --shard --findRelatedTests",
        failed_only="--onlyFailures -f",
        forgives="--testFailureExitCode",
    ),
    Tool("vitest", "other", verb="list|init|bench"),
    Tool(
        "vitest",
        "test",
        "js",
        verb="run|watch|",
        operands="patterns",
        valued="-c --config --reporter --pool --environment --testTimeout",
        folder="--root -r",
        paths="--dir",
        names="-t --testNamePattern",
        excludes="--exclude",
        parts="--project --changed --shard",
    ),
    Tool(
        "mocha _mocha ava tap jasmine uvu",
        "test",
        "js",
        valued="-r --require -R --reporter -t --timeout --config --ui",
        idle="--dry-run",
        names="-g --grep -f --fgrep -m --match --filter",
        inverts="--invert -i",
        excludes="--ignore --exclude",
    ),
    Tool(
        "node tsx",
        "test",
        "js",
        needs="--test",
        valued="--import --require -r --loader --test-reporter --test-concurrency",
        names="--test-name-pattern",
        excludes="--test-skip-pattern",
    ),
    Tool("node", "lint", needs="--check -c"),
    Tool(
        "bun deno react-scripts ng",
        "test",
        "js",
        verb="test",
        operands="patterns",
        valued="--timeout --preload --config",
        builds="--no-run",
        names="-t --test-name-pattern --filter",
        excludes="--ignore",
    ),
    Tool(
        "playwright",
        "test",
        "browser",
        verb="test",
        operands="patterns",
        valued="-c --config --reporter --workers --timeout --retries",
        idle="--list",
        names="-g --grep",
        excludes="--grep-invert",
        parts="--project",
        failed_only="--last-failed",
    ),
    Tool("cypress", "test", "browser", verb="run", valued="--browser --config", paths="--spec -s"),
    Tool("tsc tsgo vue-tsc webpack rollup esbuild tsup", "build", idle="--init -v"),
    Tool("vite next ng astro nuxt", "build", verb="build"),
    Tool("eslint oxlint stylelint standard xo", "lint", valued="-c --config --ext --rule", fixes="--fix"),
    Tool("biome deno next", "lint", verb="check|lint|ci", fixes="--write --apply --fix --apply-unsafe"),
    Tool(
        "npm pnpm yarn bun",
        "other",
        verb="install|i|ci|add|remove|uninstall|update|view|info|ls|list|why|audit|outdated|init|config|pack|link",
    ),
    Tool(
        "npm pnpm yarn bun",
        "task",
        "js",
        verb="run-script|run|",
        operands="patterns",
        valued="--reporter --maxWorkers --config",
        idle="--listTests --list",
        folder="--prefix -C --dir --cwd",
        paths="--testPathPattern --testPathPatterns",
        names="-t --testNamePattern -g --grep --test-name-pattern",
        excludes="--testPathIgnorePatterns --exclude --grep-invert --test-skip-pattern --ignore",
        inverts="--invert",
        parts="-w --workspace --filter -F",
        fixes="--fix",
    ),
    Tool(
        "turbo nx lerna deno",
        "task",
        "js",
        verb="run|run-many|affected|task|",
        operands="goals",
        idle="--dry-run --dry",
        parts="--filter -F --scope --projects",
    ),
    # Go
    Tool(
        "go",
        "test",
        "go",
        verb="test",
        operands="packages",
        valued="-count -timeout -p -parallel -cpu -coverprofile -covermode -coverpkg -bench -benchtime -o "
        "-ldflags -gcflags -shuffle -fuzz -fuzztime -mod --format -f --junitfile",
        idle="-list -n",
        builds="-c -exec",
        folder="-C",
        names="-run --run -test.run",
        excludes="-skip --skip",
        marks="-short",
        extras="-tags --tags",
    ),
    Tool(
        "gotestsum ginkgo",
        "test",
        "go",
        operands="packages",
        valued="-count -timeout -p -parallel -cpu -coverprofile -covermode -coverpkg -bench -benchtime -o "
        "-ldflags -gcflags -shuffle -fuzz -fuzztime -mod --format -f --junitfile",
        names="-run --focus",
        excludes="-skip --skip",
        extras="-tags --tags",
    ),
    Tool("go", "build", verb="build|install"),
    Tool("go", "lint", verb="vet"),
    Tool("golangci-lint", "lint", verb="run", fixes="--fix"),
    Tool("staticcheck govulncheck", "lint"),
    # Rust
    Tool(
        "cargo cross",
        "test",
        "rust",
        verb="test|t|nextest run|llvm-cov|tarpaulin",
        idle="--list",
        builds="--no-run",
        operands="names",
        valued="-j --jobs --target --target-dir --profile --color --test-threads --manifest-path --format",
        names="-E --filterset",
        excludes="--skip --exclude",
        parts="-p --package --lib --bin --bins --test --doc --example",
        extras="--features -F --ignored",
    ),
    Tool("cargo", "build", verb="build|b|check|c"),
    Tool("cargo", "lint", verb="clippy", fixes="--fix"),
    Tool("cargo", "lint", verb="fmt", needs="--check"),
    # JVM
    Tool(
        "mvn mvnw mvnd",
        "task",
        "jvm",
        operands="goals",
        valued="-T -s -f",
        idle="-v",
        builds="-DskipTests -Dmaven.test.skip",
        names="-Dtest -Dit.test",
        forgives="-Dmaven.test.failure.ignore -DtestFailureIgnore -fn --fail-never",
        marks="-Dgroups",
        excludes="-DexcludedGroups",
        parts="-pl --projects",
        extras="-P",
    ),
    Tool(
        "gradle gradlew sbt mill lein",
        "task",
        "jvm",
        operands="goals",
        valued="--console",
        idle="-m --dry-run -v",
        folder="-p --project-dir",
        names="--tests",
        excludes="-x --exclude-task",
    ),
    Tool("javac kotlinc scalac", "build"),
    # .NET
    Tool(
        "dotnet",
        "test",
        "dotnet",
        verb="test|vstest",
        valued="-c --configuration -f --framework -v --verbosity -l --logger --collect --results-directory",
        idle="--list-tests -t",
        names="--filter",
    ),
    Tool("dotnet", "build", verb="build|publish"),
    # Ruby
    Tool(
        "rspec",
        "test",
        "ruby",
        valued="-f --format -r --require -I --seed --order -o --out",
        idle="--dry-run --init",
        names="-e --example",
        marks="-t --tag",
        excludes="--exclude-pattern",
        failed_only="--only-failures --next-failure",
    ),
    Tool("rails", "test", "ruby", verb="test|t", names="-n --name", excludes="-e --exclude"),
    Tool("rubocop standardrb", "lint", fixes="-a -A --autocorrect --auto-correct --autocorrect-all --fix"),
    # PHP
    Tool(
        "phpunit pest paratest",
        "test",
        "php",
        valued="-c --configuration --bootstrap",
        idle="--list-tests --list-suites --list-groups",
        names="--filter",
        marks="--group",
        excludes="--exclude-group --exclude-filter",
        parts="--testsuite",
    ),
    Tool("artisan", "test", "php", verb="test", names="--filter", parts="--testsuite"),
    Tool("phpstan psalm phpcs", "lint"),
    # Swift and Dart
    Tool("swift", "other", verb="test list"),
    Tool(
        "swift",
        "test",
        "swift",
        verb="test",
        operands="ignored",
        idle="--list-tests -l",
        folder="--package-path",
        names="--filter",
        excludes="--skip",
    ),
    Tool(
        "xcodebuild",
        "task",
        "swift",
        operands="goals",
        valued="-scheme -project -workspace -destination -configuration -sdk",
        idle="-list -version",
    ),
    Tool("swift dart flutter", "build", verb="build"),
    Tool("swiftlint", "lint", fixes="--fix --autocorrect"),
    Tool("dart flutter", "test", "dart", verb="test", names="-n --name -N --plain-name"),
    # Elixir
    Tool(
        "mix",
        "test",
        "elixir",
        verb="test",
        valued="--seed --max-failures",
        marks="--only",
        excludes="--exclude",
        parts="--stale",
        extras="--include",
        failed_only="--failed",
    ),
    Tool("mix", "build", verb="compile"),
    Tool("mix", "lint", verb="credo|dialyzer"),
    # C and C++
    Tool(
        "ctest",
        "test",
        "c",
        operands="ignored",
        valued="-j -C --test-dir --preset --timeout",
        idle="-N --show-only",
        names="-R --tests-regex",
        marks="-L",
        excludes="-E --exclude-regex -LE",
        failed_only="--rerun-failed",
    ),
    Tool("cmake", "task", needs="--build", operands="ignored", valued="--build --config -j", parts="--target -t"),
    Tool("cc c++ gcc g++ clang clang++ rustc swiftc", "build"),
    Tool("clang-tidy cppcheck shellcheck actionlint hadolint yamllint", "lint", fixes="--fix -fix"),
    # Any language
    Tool("bats prove", "test", "tap", names="-f --filter"),
    Tool(
        "meson bazel bazelisk cabal stack zig",
        "test",
        verb="build test|test",
        operands="names",
        valued="-C",
        idle="--list",
        names="--test_filter",
    ),
    Tool("zig", "build", verb="build"),
    Tool(
        "make ninja",
        "task",
        forgives="-i --ignore-errors",
        operands="goals",
        valued="-f --file -j -l",
        idle="-n --dry-run --just-print --recon -q --question -p",
        folder="-C --directory",
    ),
    Tool("rake", "task", tests_by_default=True, operands="goals", idle="-n --dry-run -T --tasks"),
    Tool(
        "just task poe invoke inv mage rebar3 dune",
        "task",
        forwards=True,
        operands="goals",
        idle="-n --dry-run --dry -l --list -T --show --summary",
        folder="-d --dir",
    ),
    Tool(
        "mise composer pdm hatch rye pixi",
        "task",
        verb="run-script|run|r",
        forwards=True,
        operands="goals",
        idle="-n --dry-run",
        folder="-C --cd",
    ),
    Tool("mise composer pdm hatch rye pixi", "other", verb="install"),
    Tool("mise composer pdm hatch rye pixi", "task", operands="patterns", idle="-n --dry-run"),
    Tool("gh", "ci", verb="pr checks|run watch|run view|run list"),
    Tool("glab", "ci", verb="ci status"),
]
TOOLS = by_program(_ROWS)

ANY_RUNNER = Tool(
    "",
    "test",
    operands="goals",
    valued=TOOLS["pytest"][0].valued,
    idle=TOOLS["pytest"][0].idle,
    names="-k -t -g -run --grep --filter --name --testNamePattern",
    marks="-m",
    excludes="--deselect --ignore --ignore-glob --exclude --skip -skip --grep-invert",
    failed_only="--lf --last-failed",
)
"""How to read the options of a script or a task, which passes them on to a runner that the command does not name."""
