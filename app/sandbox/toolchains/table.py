"""What each toolchain needs in the sandbox. To support another, add its row.

Paths are relative to the home folder, and named closely: their parents hold logins. A pattern that finds
addresses holds them in its groups.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Question:
    """A command that prints the registry in use, without a connection. It runs in an empty folder."""

    command: str
    answer: str = r"(?m)^(https?://\S+)"
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class IndexPage:
    """A page that any such registry has, and that shows where it sends downloads."""

    path: str
    downloads: str
    copies: str = ""  # a glob for the toolchain's own copies of that page


@dataclass(frozen=True)
class Toolchain:
    name: str
    programs: tuple[str, ...] = ()  # shown read-only
    settings: tuple[str, ...] = ()  # files, shown without their secrets; an absolute one is only read
    default_settings: Mapping[str, str] = field(default_factory=dict)  # lines put in front of those
    caches: tuple[str, ...] = ()  # each leads to a folder of the session's own
    path_variables: str = ""  # passed on, and the paths in them shown read-only
    registry_variables: str = ""  # passed on without their logins; they name registries
    option_variables: str = ""  # passed on without the options that hold a secret
    variables: str = ""  # passed on
    sets: Mapping[str, str] = field(default_factory=dict)  # variables, unless the session has them
    named_registries: str = ""  # finds registries in `settings`
    project_files: Mapping[str, str] = field(default_factory=dict)  # globs, and what finds registries there
    questions: tuple[Question, ...] = ()  # the first that gets an answer counts
    index_page: IndexPage | None = None


def _value_of(keys: str) -> str:
    """The rest of a line that sets one of these keys, with the lines that continue it as a list."""
    return rf"""(?im)(?:^|[\s{{,:."'-])(?:{keys})["']?[ \t=:](.*(?:\n[ \t]+["']?https?://.*)*)"""


def _quoted(keys: str) -> str:
    return rf"""\b(?:{keys})"?\s*[=:]?\s*["']([^"'\s]+)"""


_PIP_INDEXES = _value_of(r"(?:extra[-_])?index[-_]url|find[-_]links")
_TOML_INDEXES = _quoted("url|registry|index|git") + r"|(?:index-url|find-links)\s*=\s*(\[[^]]*|.*)"
_NPM_REGISTRIES = _value_of(r"registry|npmRegistryServer|disturl|\w+[-_]mirror")
_MAVEN_REPOSITORIES = r"<(?:mirror|repository|pluginRepository)>(?s:.{0,2000}?)<url>([^<]+)"
_SIMPLE_INDEX = IndexPage("pip/", r"""(?:href=|"url":\s*)["'](https?://[^"']+\.whl)""")
_PIP_DEFAULT = r"--index-url .*\(default (\S+)\)"
_PIP_OF_A_NEW_VENV = "import os, venv; venv.create('v', with_pip=True); os.system('v/bin/pip download -h')"
_NPM_INDEX = IndexPage("npm/latest", _quoted("tarball"))

_PNPM_STORE = ".local/share/pnpm/store"

# A proxy, in any toolchain's settings.
PROXY_SETTING = r"""(?im)^[ \t]*(?:https?[-_]?)?proxy[ \t=:]+["']?(\S+)"""
# What is passed in of git's own settings.
GIT_KEYS = r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol)|filter\.lfs\.[a-z]+)$"

TOOLCHAINS = (
    Toolchain(
        "any",
        programs=(".local/bin", ".local/lib"),
        path_variables=r"SSL_CERT_(FILE|DIR)|(REQUESTS|CURL|AWS)_CA_BUNDLE|GIT_SSL_CA(INFO|PATH)"
        r"|NIX_SSL_CERT_FILE|DOTNET_ROOT",
        variables=r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMPDIR|LANG|LANGUAGE|LC_\w+|(HTTPS?|ALL|NO)_PROXY",
    ),
    Toolchain(
        "git",
        programs=(".config/git/ignore", ".config/git/attributes"),
        # `.git` is read-only. LFS would write there to compare a file, and these to install hooks.
        default_settings={".gitconfig": "[lfs]\nstorage = /tmp/git-lfs\n"},
        sets={"HUSKY": "0", "SKIP_INSTALL_SIMPLE_GIT_HOOKS": "1"},
    ),
    Toolchain(
        "mise and asdf",
        programs=(".local/share/mise", ".asdf", ".tool-versions"),
        settings=(".config/mise/config.toml",),
        sets={"MISE_TRUSTED_CONFIG_PATHS": "/"},  # a project's code runs in the sandbox anyway
    ),
    Toolchain(
        "pip",
        programs=(".pyenv", ".local/pipx", ".local/share/pipx"),
        settings=(".config/pip/pip.conf", ".pip/pip.conf", "/etc/pip.conf", "/etc/xdg/pip/pip.conf"),
        caches=(".cache/pip", ".cache/pre-commit"),
        path_variables=r"PIP_(CERT|CONFIG_FILE|FIND_LINKS|CONSTRAINT)|PYENV_ROOT",
        registry_variables=r"PIP_((EXTRA_)?INDEX_URL|FIND_LINKS)",
        variables=r"PIP_(NO_INDEX|TRUSTED_HOST|DEFAULT_TIMEOUT|DISABLE_PIP_VERSION_CHECK)",
        named_registries=_PIP_INDEXES,
        project_files={
            "*requirements*.txt": rf"{_PIP_INDEXES}|(?:^-[ife]|\s@)\s*(\S+)",
            "requirements/*.txt": _PIP_INDEXES,
            "pylock*.toml": _TOML_INDEXES,
            "Pipfile": _TOML_INDEXES,
        },
        questions=(
            Question("pip download --help", _PIP_DEFAULT, {"COLUMNS": "999"}),
            Question("python3 ask.py", _PIP_DEFAULT, {"COLUMNS": "999"}, {"ask.py": _PIP_OF_A_NEW_VENV}),
        ),
        index_page=_SIMPLE_INDEX,
    ),
    Toolchain(
        "uv",
        programs=(".local/share/uv/python", ".local/share/uv/tools"),
        settings=(".config/uv/uv.toml", "/etc/uv/uv.toml"),
        caches=(".cache/uv",),
        sets={"UV_LINK_MODE": "copy"},  # no hard link can cross from the cache's mount
        path_variables=r"UV_(FIND_LINKS|CONSTRAINT|PYTHON_INSTALL_DIR)",
        registry_variables=r"UV_(INDEX|(EXTRA_)?INDEX_URL|DEFAULT_INDEX|FIND_LINKS|PYTHON_INSTALL_MIRROR)",
        variables=r"UV_(NO_INDEX|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS|OFFLINE|HTTP_TIMEOUT)",
        named_registries=_TOML_INDEXES,
        project_files=dict.fromkeys(("uv.lock", "uv.toml", "pyproject.toml"), _TOML_INDEXES),
        questions=(
            Question(
                "uv pip compile - --emit-index-url --offline --no-header --no-cache", r"--index-url (\S+)"
            ),
        ),
        index_page=_SIMPLE_INDEX,
    ),
    Toolchain(
        "Poetry",
        settings=(".config/pypoetry/config.toml",),
        programs=(".local/share/pypoetry",),
        caches=(".cache/pypoetry/cache", ".cache/pypoetry/artifacts"),  # for its environments, see poetry.py
        registry_variables=r"POETRY_REPOSITORIES_\w+_URL|POETRY_PYPI_MIRROR_URL",
        named_registries=_TOML_INDEXES,
        project_files={"poetry.lock": _TOML_INDEXES},
        # Poetry never prints its default. It is that of the pip which it puts in a new environment.
        questions=(
            Question(
                "poetry run pip download --help",
                _PIP_DEFAULT,
                {"COLUMNS": "999", "PIP_CONFIG_FILE": "/dev/null", "POETRY_VIRTUALENVS_IN_PROJECT": "true"},
                {"pyproject.toml": "[tool.poetry]\npackage-mode = false\n"},
            ),
        ),
        index_page=_SIMPLE_INDEX,
    ),
    Toolchain(
        "npm",
        programs=(".nvm", ".volta", ".local/share/fnm", ".cache/ms-playwright"),
        settings=(".npmrc",),
        caches=(".npm", ".cache/node"),
        path_variables=r"NODE_EXTRA_CA_CERTS|NPM_CONFIG_CAFILE|NVM_DIR|VOLTA_HOME",
        registry_variables=r"(NPM_CONFIG|COREPACK_NPM)_REGISTRY",
        named_registries=_NPM_REGISTRIES,
        project_files={
            ".npmrc": _NPM_REGISTRIES,
            **dict.fromkeys(("package-lock.json", "npm-shrinkwrap.json"), _quoted("resolved")),
        },
        questions=(Question("npm config get registry --no-update-notifier"),),
        index_page=_NPM_INDEX,
    ),
    Toolchain(
        "pnpm",
        settings=(".config/pnpm/rc", ".config/pnpm/config.yaml"),
        # It would move its store into the project, as no hard link can cross from the cache's mount.
        default_settings={".config/pnpm/rc": f"store-dir=~/{_PNPM_STORE}\n"},
        sets={"pnpm_config_store_dir": f"~/{_PNPM_STORE}"},
        caches=(_PNPM_STORE, ".cache/pnpm"),
        registry_variables=r"PNPM_CONFIG_REGISTRY",
        named_registries=_NPM_REGISTRIES,
        project_files={"pnpm-lock.yaml": r"\btarball: ([^\s,}]+)"},
        questions=(Question("pnpm config get registry"),),
        index_page=_NPM_INDEX,
    ),
    Toolchain(
        "Yarn",
        settings=(".yarnrc", ".yarnrc.yml"),
        caches=(".cache/yarn", ".yarn/berry"),
        registry_variables=r"YARN_(NPM_)?REGISTRY(_SERVER)?",
        named_registries=_NPM_REGISTRIES,
        project_files={
            "yarn.lock": _quoted("resolved"),
            **dict.fromkeys((".yarnrc", ".yarnrc.yml"), _NPM_REGISTRIES),
        },
        questions=(
            Question("yarn config get registry", env={"YARN_ENABLE_TELEMETRY": "0"}),
            Question("yarn config get npmRegistryServer", env={"YARN_ENABLE_TELEMETRY": "0"}),
        ),
        index_page=_NPM_INDEX,
    ),
    Toolchain("Bun and Deno", programs=(".bun/bin", ".deno/bin"), caches=(".bun/install",)),
    Toolchain(
        "Go",
        programs=("go/bin",),
        settings=(".config/go/env",),
        caches=(".cache/go-build", "go/pkg"),
        path_variables=r"GOROOT",
        registry_variables=r"GOPROXY",
        variables=r"GO(PRIVATE|SUMDB|NOSUMDB|NOPROXY|INSECURE|FLAGS|TOOLCHAIN)",
        named_registries=_value_of("GOPROXY"),
        questions=(Question("go env GOPROXY GOSUMDB", r"(?m)^(https?://\S+|[\w-]+\.[\w.-]+)"),),
    ),
    Toolchain(
        "Cargo",
        programs=(".rustup", ".cargo/bin"),
        settings=(".cargo/config.toml", ".cargo/config"),
        caches=(".cargo/registry", ".cargo/git"),
        path_variables=r"CARGO_HTTP_CAINFO|RUSTUP_HOME",
        registry_variables=r"CARGO_REGISTRIES_\w+_INDEX",
        named_registries=_TOML_INDEXES,
        project_files={".cargo/config.toml": _TOML_INDEXES, "Cargo.lock": _quoted("source")},
        # Only its log names the index, as a part of the path of its cache.
        questions=(
            Question(
                "cargo info --offline no-such-crate",
                r"/registry/index/([\w.-]+)-[0-9a-f]{16}/",
                {"CARGO_LOG": "cargo::sources::registry=debug"},
            ),
        ),
        index_page=IndexPage("config.json", _quoted("dl"), ".cargo/registry/index/*/config.json"),
    ),
    Toolchain(
        "Maven",
        programs=(".sdkman",),
        settings=(".m2/settings.xml",),
        caches=(".m2/repository", ".m2/wrapper", ".gradle"),
        option_variables=r"JAVA_TOOL_OPTIONS|JDK_JAVA_OPTIONS|(JAVA|MAVEN|GRADLE)_OPTS",
        path_variables=r"JAVA_HOME",
        named_registries=_MAVEN_REPOSITORIES,
        project_files={
            "pom.xml": _MAVEN_REPOSITORIES,
            "*-wrapper.properties": _value_of("distributionUrl|wrapperUrl"),
        },
        questions=(
            Question(
                "mvn --batch-mode --offline -Dmaven.repo.local=. no:such:1:plugin",
                r"Cannot access \S+ \((\S+)\)",
            ),
        ),
    ),
    Toolchain(
        "Ruby and Haskell", programs=(".rbenv", ".ghcup"), project_files={"Gemfile.lock": _value_of("remote")}
    ),
)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(filter(None, patterns)), re.IGNORECASE)


PATH_VARIABLES = _any_of(*(each.path_variables for each in TOOLCHAINS))
REGISTRY_VARIABLES = _any_of(*(each.registry_variables for each in TOOLCHAINS))
OPTION_VARIABLES = _any_of(*(each.option_variables for each in TOOLCHAINS))
VARIABLES = _any_of(
    *(each.pattern for each in (PATH_VARIABLES, REGISTRY_VARIABLES, OPTION_VARIABLES)),
    *(each.variables for each in TOOLCHAINS),
)
SET_IN_SANDBOX = {name: value for each in TOOLCHAINS for name, value in each.sets.items()}
CACHES = tuple(name for each in TOOLCHAINS for name in each.caches)
