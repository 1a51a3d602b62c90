"""Secrets that are known by their own shape, wherever they stand: issuers' prefixes, private keys and hashes."""

from agenttrail.redaction.rule import by_pattern
from agenttrail.redaction.values import is_long_and_random, is_placeholder

# Nothing else begins like these, so any long enough tail makes a secret.
_UNMISTAKABLE = {
    "1Password": "ops_eyJ",
    "age": "AGE-SECRET-KEY-",
    "agenttrail": "agt_",
    "Alibaba Cloud": "LTAI",
    "Anthropic, OpenAI, OpenRouter, Langfuse": "sk-(?:ant|proj|svcacct|admin|or|lf)-",
    "Atlassian": "AT[AC]TT3",
    "Brevo": "x(?:key|smtp)sib-",
    "Buildkite": "bk(?:ua|ct)_",
    "CircleCI": "CCI(?:PAT|PRJ)_",
    "Clojars": "CLOJARS_",
    "DigitalOcean": "do[opr]_v1_",
    "Docker": "dckr_[po]at_|SWMTKN-1-",
    "Figma": "figd_",
    "GitHub": "gh[pousr]_|github_pat_",
    "GitLab": "gl(?:pat|rt|dt|ptt|cbt|oas|soat|ft|imt|agent)-|GR1348941",
    "Google": "AIza|GOCSPX-",
    "Grafana": "gl(?:sa|c)_|eyJrIjoi",
    "JFrog": "AKCp|cmVmdGtu",
    "LangSmith": "lsv2_(?:pt|sk)_",
    "Linear": "lin_(?:api|oauth)_",
    "Netlify": "nf[pcou]_",
    "New Relic": "NR(?:AK|AA|II|IQ)-",
    "NVIDIA": "nvapi-",
    "Pinecone": "pcsk_",
    "PlanetScale": "pscale_(?:tkn|pw|oauth)_",
    "Postman": "PMAK-",
    "PyPI": "pypi-Ag",
    "Sentry": "sntry[su]_",
    "Shopify": "shp(?:at|ca|pa|ss)_",
    "Slack": "xox[abcdeprs]-|xapp-",
    "SonarQube": "sq[apu]_",
    "Sourcegraph": "sgp_",
    "Square": "sq0(?:atp|csp)-",
    "Stripe": "[sr]k_(?:live|test|prod)_|whsec_",
    "Supabase": "sbp_|sb_secret_",
    "Tailscale": "tskey-",
    "Tavily": "tvly-",
}
# Names in code begin like these too, so the tail must look random.
_AMBIGUOUS = {
    "Cerebras": "csk-",
    "crates.io": "cio",
    "Databricks": "dapi",
    "DeepSeek, OpenAI and others": "sk[-_]",
    "Firecrawl": "fc-",
    "Fireworks": "fw_",
    "Groq": "gsk_",
    "Heroku": "HRKU-",
    "HubSpot": "pat-(?:na|eu)\\d-",
    "Hugging Face": "hf_|api_org_",
    "Mailgun": "key-",
    "Neon": "napi_",
    "Notion": "ntn_|secret_",
    "npm": "npm_",
    "NuGet": "oy2",
    "Perplexity": "pplx-",
    "PostHog": "phx_",
    "Pulumi": "pul-",
    "Render": "rnd_",
    "Replicate": "r8_",
    "Resend": "re_",
    "RubyGems": "rubygems_",
    "RunPod": "rpa_",
    "xAI": "xai-",
}
# These have dots, or the whole alphabet of base64.
_DOTTED = {
    "Amazon Bedrock": "ABSKQmVk",
    "AWS sessions": "[IF][Qw]o[JG](?:b3JpZ2lu|ZXIvYXdz)",
    "Doppler": r"dp\.(?:pt|st|sa|ct|scim|audit)\.",
    "Dynatrace": r"dt0[cs]\d\d\.",
    "Fly.io": "fm[12][ar]?_|fo1_",
    "Google": r"ya29\.|1//0",
    "Mapbox": r"sk\.eyJ",
    "Meta, Square": "EAA[A-Z]",
    "SendGrid": r"SG\.",
    "Vault": r"hv[sbr]\.",
}
# Each has a hint, and then its whole shape.
_SHAPES = {
    "Airtable": (r"\bpat\w*\.[0-9a-f]{4}", r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}"),
    "AWS": ("A[KS]IA", r"A[KS]IA[A-Z0-9]{16}\b"),
    "Discord": (r"\b[MNO][DTjz]", r"[MNO][DTjz][\w-]{21,26}\.[\w-]{6}\.[\w-]{27,}"),
    "Entra ID": (r"\dQ~", r"[\w~.]{3}\dQ~[\w~.-]{31,}"),
    "JSON Web Tokens": (r"\.eyJ", r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    "Mailchimp": (r"[0-9a-f]-us\d", r"[0-9a-f]{32}-us\d\d?\b"),
    "Twilio": (r"\bSK[0-9a-f]", r"SK[0-9a-f]{32}\b"),
    "Terraform": (r"\.atlasv1\.", r"\w{14}\.atlasv1\.[\w=-]{20,}"),
}

_SURE = "|".join(_UNMISTAKABLE.values())
_UNSURE = "|".join(_AMBIGUOUS.values())
_LONG = "|".join(_DOTTED.values())
_SHAPE_HINTS = "|".join(hint for hint, _ in _SHAPES.values())
_WHOLE_SHAPES = "|".join(shape for _, shape in _SHAPES.values())
_KEY_MARK = r" [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----"
_KEY_ROW = r"[A-Za-z0-9+/=]{16,}"
_KEY_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*"
_GUTTER = r"[\s\d|?:>+-]+"  # Between a key's rows: line numbers, borders and a diff's signs.
# This stops at the next five dashes. Otherwise each of many BEGIN lines would be read to the end of the text.
_UP_TO_DASHES = r"(?:[^-]|-{1,4}[^-])*?-?"
_HASH_SCHEME = r"\$(?:2[abxy]|apr1|[156y]|argon2(?:id|i|d)|scrypt)\$"
# "PRIVATE KEY-----" in base64, at each of the three offsets that it can have.
_ENCODED_KEY_MARK = "UFJJVkFURSBLRVktLS0t|BSSVZBVEUgS0VZLS0t|QUklWQVRFIEtFWS0tLS0"


def _is_filled_in(key: str) -> bool:
    """Say whether the tail is more than a placeholder or the rest of a variable's name."""
    tail = key[-16:]
    return not is_placeholder(key) and not (tail.replace("_", "").replace("-", "").isalpha() and _is_a_name(tail))


def _is_a_name(text: str) -> bool:
    return ("_" in text or "-" in text) and (text.islower() or text.isupper())


RULES = (
    by_pattern(rf"\b(?:{_SURE})", rf"\b((?:{_SURE})[\w-]{{16,}}(?:[+/.][\w+/-]{{12,}})*=*)", _is_filled_in),
    by_pattern(
        rf"\b(?:{_UNSURE})[a-z]*[A-Z\d]", rf"(?:^|[^\w/-]|(?:^|\s)-)((?:{_UNSURE})\w{{20,}}[\w-]*)", is_long_and_random
    ),
    by_pattern(rf"\b(?:{_LONG})", rf"(?:^|[^\w+/]|\s\+)((?:{_LONG})[\w+/.-]{{24,}}[\w+/-]=*)", is_long_and_random),
    by_pattern(_SHAPE_HINTS, rf"\b({_WHOLE_SHAPES})"),
    by_pattern(r"\d:AA", r"(\d{8,12}:AA[\w-]{30,})"),  # Telegram's, which follows "bot" in an address.
    by_pattern(_HASH_SCHEME, rf"({_HASH_SCHEME}[\w./$=,+]{{20,}})"),
    by_pattern(_ENCODED_KEY_MARK, rf"(LS0tLS1CRUdJTi[A-Za-z0-9+/]{{0,24}}(?:{_ENCODED_KEY_MARK})[A-Za-z0-9+/]*=*)"),
    by_pattern(
        "PRIVATE KEY",
        rf"(-----BEGIN{_KEY_MARK}"
        rf"(?:{_UP_TO_DASHES}-----END{_KEY_MARK}|(?:{_GUTTER}{_KEY_HEADER})*(?:{_GUTTER}{_KEY_ROW})+))",
    ),
    by_pattern("PRIVATE KEY", rf"((?:{_KEY_ROW}{_GUTTER})+(?:[A-Za-z0-9+/=]+{_GUTTER})?-----END{_KEY_MARK})"),
    by_pattern("Private-Lines: ", rf"Private-Lines: \d+{_GUTTER}?({_KEY_ROW}(?:{_GUTTER}{_KEY_ROW})*)"),
)
# This finds the start of a secret, for a screen that may show only a part of one.
PARTIAL_RULE = by_pattern(
    rf"\b(?:{_SURE}|A[KS]IA|eyJ|sk-|npm_|hf_|gsk_)",
    rf"\b(A[KS]IA[A-Z0-9]{{4,}}|(?:{_SURE}|eyJ)[\w.-]{{4,}}|(?:sk-|npm_|hf_|gsk_)[a-z]*[A-Z0-9][A-Za-z0-9]{{7,}})",
    _is_filled_in,
)
