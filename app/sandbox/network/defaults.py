"""The hosts that are open without being named. Package registries are learned instead."""

from app.core.hosts import parse_hosts

# Those that serve code. The APIs and uploads of GitHub, and sites that anyone can host there, are left out.
CODE_HOSTS = parse_hosts(
    *("github.com", "codeload.github.com", "raw.githubusercontent.com", "media.githubusercontent.com"),
    *("objects.githubusercontent.com", "release-assets.githubusercontent.com"),
    *("github-cloud.githubusercontent.com", "gitlab.com", "bitbucket.org", "codeberg.org", "git.sr.ht"),
)

# With the hosts that renew a login. The built-in agent finds its provider by the key.
PROVIDER_HOSTS = {
    "anthropic": parse_hosts("api.anthropic.com", "platform.claude.com"),
    "openai": parse_hosts("api.openai.com", "chatgpt.com", "auth.openai.com"),
    "google": parse_hosts(
        "generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"
    ),
    "copilot": parse_hosts("*.githubcopilot.com"),
    "cerebras": parse_hosts("api.cerebras.ai"),
    "deepseek": parse_hosts("api.deepseek.com"),
    "fireworks": parse_hosts("api.fireworks.ai"),
    "groq": parse_hosts("api.groq.com"),
    "mistral": parse_hosts("api.mistral.ai"),
    "moonshotai": parse_hosts("api.moonshot.ai"),
    "openrouter": parse_hosts("openrouter.ai"),
    "together": parse_hosts("api.together.xyz"),
    "vercel": parse_hosts("ai-gateway.vercel.sh"),
    "xai": parse_hosts("api.x.ai"),
    "zai": parse_hosts("api.z.ai"),
}
WELL_KNOWN_PROVIDERS = tuple(host for hosts in PROVIDER_HOSTS.values() for host in hosts)
