"""Programs that run the command in their arguments."""

from msgspec import Struct

from watchbill.grade.evidence.tables import by_program


class Wrapper(Struct, frozen=True):
    programs: str
    verbs: str = ""
    """The words of its subcommand, each with its alternatives: `compose run|exec`."""
    valued: str = ""
    """Options that take the next word."""
    operands: int = 0
    """How many of its own come before the command."""
    folder: str = ""
    part: str = ""
    module: str = ""
    """The option whose value is the program."""
    unless: str = ""
    tools_only: bool = False
    """It runs the project's tasks too, so only a known tool counts as wrapped."""


_DOCKER = (
    "-e --env -v --volume -w --workdir -u --user -f --file -p --name --network --platform --entrypoint --env-file "
    "--profile --mount"
)
_ROWS = [
    Wrapper(
        "time nohup exec builtin setsid caffeinate unbuffer chronic winpty stdbuf cross-env corepack c8 nyc rtk",
        valued="-f -o --reporter",
    ),
    Wrapper("command", unless="-v -V"),
    Wrapper("timeout gtimeout", valued="-k -s --kill-after --signal", operands=1),
    Wrapper("flock taskset", valued="-w", operands=1),
    Wrapper("env", valued="-u --unset", folder="-C --chdir"),
    Wrapper("sudo doas nice ionice xvfb-run valgrind dotenv", valued="-u -g -n -c -s -e"),
    Wrapper("xargs", valued="-I -n -P -L -d"),
    Wrapper("python", valued="-W -X -c", module="-m"),
    Wrapper("coverage", verbs="run", valued="--source --rcfile --include --omit", module="-m"),
    Wrapper(
        "uv",
        verbs="run",
        valued="--with -w --python -p --extra --group --env-file --with-requirements --with-editable --only-group",
        folder="--directory",
        part="--package --project",
    ),
    Wrapper("uv", verbs="tool run", valued="--with --from --python -p"),
    Wrapper("uvx", valued="--with --from --python -p"),
    Wrapper(
        "poetry pipenv pipx conda mamba micromamba",
        verbs="run",
        valued="-n --name -p --prefix",
        folder="-C --directory",
    ),
    Wrapper("pdm hatch rye pixi", verbs="run", valued="-e --environment", tools_only=True),
    Wrapper("npx bunx pnpx", valued="-p --package", folder="--prefix", part="-w --workspace"),
    Wrapper(
        "npm pnpm yarn bundle asdf composer pyenv rbenv opam",
        verbs="exec",
        folder="-C --dir --prefix --cwd",
        part="--filter -F -w --workspace",
    ),
    Wrapper("pnpm yarn", verbs="dlx"),
    Wrapper("yarn", verbs="workspace", part="--workspace", operands=1, tools_only=True),
    Wrapper("yarn bun", verbs="run", folder="--cwd", tools_only=True),
    Wrapper("bun", verbs="x"),
    Wrapper("pnpm yarn bun php", valued="-d", folder="-C --dir --cwd", part="--filter -F", tools_only=True),
    Wrapper("mise", verbs="exec|x"),
    Wrapper("direnv", verbs="exec", operands=1),
    Wrapper("rustup", verbs="run", operands=1),
    Wrapper("nix", verbs="develop"),
    Wrapper("docker podman docker-compose", verbs="run|exec", valued=_DOCKER, operands=1),
    Wrapper("docker podman", verbs="compose run|exec", valued=_DOCKER, operands=1),
]
WRAPPERS = by_program(_ROWS)
