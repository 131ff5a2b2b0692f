"""What a command sees of this machine beyond its workspace: programs and dependency caches, and no credentials."""

import os
import sys
from glob import glob
from pathlib import Path

from watchbill.agents.tools.workspace import Workspace
from watchbill.base.home import home

_SYSTEM = """
    /usr /bin /sbin /lib /lib32 /lib64 /opt /nix/store /snap /home/linuxbrew/.linuxbrew
    /etc/alternatives /etc/ld.so.* /etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts /etc/resolv.conf
    /etc/localtime /etc/timezone /etc/os-release /etc/protocols /etc/services /etc/mime.types /etc/fonts
    /etc/ssl/certs /etc/ssl/openssl.cnf /etc/ca-certificates /etc/pki/tls/certs /etc/pki/ca-trust
    /etc/java* /etc/maven/m2.conf /etc/maven/logging /etc/python3* /etc/perl /etc/php /sys/devices/system/cpu
""".split()  # noqa: SIM905

# A tool's own variable, the folder that it defaults to, and the parts of that folder which hold no credentials.
_TOOLCHAINS: list[tuple[str, str, list[str]]] = [
    ("VIRTUAL_ENV", "", ["."]),
    ("CONDA_PREFIX", "", ["."]),
    ("PYENV_ROOT", "~/.pyenv", ["."]),
    ("UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python", ["."]),
    ("UV_TOOL_DIR", "~/.local/share/uv/tools", ["."]),
    ("PIPX_HOME", "~/.local/share/pipx", ["venvs"]),
    ("PYTHONUSERBASE", "~/.local", ["lib"]),
    ("POETRY_CACHE_DIR", "~/.cache/pypoetry", ["virtualenvs"]),
    ("NVM_DIR", "~/.nvm", ["versions"]),
    ("VOLTA_HOME", "~/.volta", ["."]),
    ("BUN_INSTALL", "~/.bun", ["bin"]),
    ("COREPACK_HOME", "~/.cache/node/corepack", ["."]),
    ("PNPM_HOME", "~/.local/share/pnpm", ["."]),
    ("CARGO_HOME", "~/.cargo", ["bin", "registry", "git"]),
    ("RUSTUP_HOME", "~/.rustup", ["."]),
    ("GOROOT", "", ["."]),
    ("GOPATH", "~/go", ["bin", "pkg/mod"]),
    ("JAVA_HOME", "", ["."]),
    ("SDKMAN_DIR", "~/.sdkman", ["candidates"]),
    ("MAVEN_USER_HOME", "~/.m2", ["repository", "wrapper"]),
    ("RBENV_ROOT", "~/.rbenv", ["."]),
    ("GEM_HOME", "", ["."]),
    ("DOTNET_ROOT", "~/.dotnet", ["."]),
    ("NUGET_PACKAGES", "~/.nuget/packages", ["."]),
    ("ASDF_DATA_DIR", "~/.asdf", ["."]),
    ("MISE_DATA_DIR", "~/.local/share/mise", ["."]),
]

_VENVS = (".venv", "venv")
_PASSED_ON = ["PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "PYENV_VERSION", "PYTHONPATH", "RUSTUP_TOOLCHAIN"]

# Python trusts bytecode whose source has the same size and second, so a quick edit could be tested as the old code.
_FIXED = {"TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "PYTHONDONTWRITEBYTECODE": "1"}


def environment(workspace: Workspace) -> dict[str, str]:
    names = [*_PASSED_ON, *(variable for variable, _, _ in _TOOLCHAINS), *workspace.options.env_passthrough]
    variables = {"PATH": os.defpath} | {name: os.environ[name] for name in names if name in os.environ} | _FIXED
    own = [workspace.root / name / "bin" for name in _VENVS if (workspace.root / name / "pyvenv.cfg").exists()]
    if own and "VIRTUAL_ENV" not in variables:
        variables["PATH"] = f"{own[0]}{os.pathsep}{variables['PATH']}"
    return workspace.secrets | variables


def mounts(workspace: Workspace) -> list[Path]:
    """The folders and files to show read-only, outermost first.

    Nothing in the workspace has a say, since the bot could point it at anything.
    """
    found = [Path(path) for pattern in _SYSTEM for path in glob(pattern)] + [Path(sys.base_prefix)]
    for variable, default, parts in _TOOLCHAINS:
        if folder := os.environ.get(variable) or default:
            found += [Path(folder, part).expanduser() for part in parts]
    for folder in os.get_exec_path():
        if not Path(folder).is_relative_to(workspace.root):
            found += _installation(Path(folder))
    found += workspace.settings.folders(workspace.settings.sandbox_mounts)
    shown: list[Path] = []
    for path in sorted(set(found)):
        usable = path.is_absolute() and os.path.exists(path) and not path.is_relative_to(workspace.root)
        if usable and not Path.home().is_relative_to(path) and not any(map(path.is_relative_to, shown)):
            shown.append(path)
    return shown


def private_folders(workspace: Workspace) -> list[Path]:
    """Those that must be covered even where a mount holds them."""
    return [home().resolve(), workspace.settings.config]


def _installation(programs: Path) -> list[Path]:
    """A folder on PATH, with the rest of its Python environment if it is part of one."""
    prefix = programs.parent
    if os.path.exists(prefix / "pyvenv.cfg") or os.path.exists(prefix / "conda-meta"):
        return [prefix, (programs / "python").resolve().parent.parent]
    return [programs]
