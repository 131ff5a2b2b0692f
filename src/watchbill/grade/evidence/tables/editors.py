"""How shell commands change files."""

from watchbill.grade.patterns import lazy, words

# Files other than source that count when the agent spells out their text.
SETTINGS = lazy(r"\.(?!done$|lock$|err$|status$|exit$)[\w-]+$", r"/\w+file$", r"/\$\{?(?:f|file|p|path|src)\}?$")

# In an inline script: writes, moves or removes a file.
WRITES = lazy(
    r"""open\([^()\n]*(?:\([^()\n]*\))?,\s*(?:mode=)?['"](?:[wa]|r\+)""",
    r"""\.open\((?:mode=)?['"][wa][bt+]?['"]""",
    r"\.write_(?:text|bytes)\(",
    r"(?:write|append|copy)File(?:Sync)?\(|(?:rm|unlink|rename)Sync\(",
    r"File\.write",
    "file_put_contents",
    "inplace=True",
    r"""\bsed['", ]+-i\b""",
    r"os\.(?:remove|unlink|rename|replace)\(",
    r"\.unlink\(",
    r"shutil\.(?:move|copy|rmtree)",
)

# A file's name in such a script.
FILE_LITERAL = lazy(r"""['"]([\w./~*-]*[\w*]\.[a-z]{1,5})['"]""")

# One that is plainly written to.
WRITTEN_LITERAL = lazy(
    r"""open\(['"]([\w./~*-]*[\w*]\.[a-z]{1,5})['"],\s*['"][wa]""",
    r"""(?:writeFile(?:Sync)?|File\.write)\(['"]([\w./~*-]*[\w*]\.[a-z]{1,5})['"]""",
    r"""['"]([\w./~*-]*[\w*]\.[a-z]{1,5})['"]\)\.write_""",
)

# Programs whose arguments are only names or text, and formatters.
HARMLESS = words(
    "cd pushd ls cat head tail grep egrep rgrep rg find wc echo printf test mkdir which man git openssl "
    "black isort prettier biome ruff rustfmt clang-format gofumpt goimports yapf shfmt dprint"
)

# By program, the arguments with which it changes dependencies or generates code.
_REWRITES = {
    "npm pnpm yarn bun": lazy(
        r"(?:add|remove|uninstall|update|upgrade|(?:install|i)(?=.* [\w@]))(?!.* (?:-g|--global|--no-save)\b)",
        r"pkg (?:set|delete)|version \w|audit fix",
    ),
    "uv poetry pdm cargo bundle composer dotnet": lazy(r"add|require|remove|update|fix|version (?:--bump |)\w"),
    "go": lazy("get|generate|fix|mod edit"),
    "gofmt": lazy("(?:.* )?-r "),
    "fd": lazy(".* (?:-[xX]|--exec) (?:sed -i|sd|rm) "),
    "rails ng nest nx alembic": lazy("g |revision"),
    "protoc jscodeshift rector mockgen mockery stringer comby fastmod rpl": lazy("(?!.*--(?:dry|help|version))"),
    "ast-grep sg semgrep": lazy(r"(?:.* )?(?:-U|--update-all|--autofix)\b"),
}
REWRITES = {program: arguments for programs, arguments in _REWRITES.items() for program in programs.split()}
GENERATES = lazy(
    r"(?:\S+|python manage\.py) (?:generate|(?:\w+\.)?gen|codegen|codemod|scaffold|makemigrations|startapp)\b"
    "(?!.*--(?:dry-run|check|help))"
)

# Commands that edit the files that they are given.
IN_PLACE = lazy(
    r"\S+ (?:.* )?(?:--in-?place|--write|--overwrite|of=\S+)(?: |$)",
    "(?:ed|ex|sd|n?vim?|touch|rename|pyupgrade) |(?:g?awk|yq) (?:.* )?-i |sort (?:.* )?-o ",
)
UNPACKS = lazy(
    r"tar (?:-?[a-z]*x|.* (?:-[a-z]*x|--extract))(?!.*(?:-\w*O|--to-stdout))", r"unzip (?!.*-[a-z]*[lptZ]\b)"
)

# A script tells of a file that it has written.
WROTE = lazy(
    r"(?i:^\W*(?:re)?(?:wrote|writ(?:ing|ten)|generat(?:ed|ing)|updat(?:ed|ing)|creat(?:ed?|ing)|patch(?:ed|ing)"
    r"|modified|fixed|saved)\b[^\n]{0,40}? ([\w./-]+\.\w+)\b)"
)
