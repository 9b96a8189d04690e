"""Finds credentials and leaves prose, code, hashes and UUIDs alone. Every pattern runs in linear time."""

import re

MARKER = "[credential]"

_TOKEN_SHAPES = re.compile(
    r"""(?<![A-Za-z0-9_-])(?:
        sk-(?=[\w-]{0,60}[A-Z0-9])[\w-]{20,}+ | [sr]k_(?:live|test)_\w{16,}+ | whsec_\w{24,}+
        | gh[pousr]_[A-Za-z0-9]{20,}+ | github_pat_\w{22,}+ | glpat-[\w-]{20,}+
        | xox[abeprs]-[\w-]{10,}+ | xapp-\d-[\w-]{10,}+ | (?:AKIA|ASIA)[A-Z0-9]{16}\b
        | AIza[\w-]{30,}+ | ya29\.[\w-]{20,}+ | (?:hf|gsk|npm|r8)_[A-Za-z0-9]{30,}+ | xai-[A-Za-z0-9]{30,}+
        | pypi-AgE[\w-]{30,}+ | hch-(?=[\w-]{0,60}\d)[\w-]{20,}+ | SG\.[\w-]{16,}+\.[\w-]{16,}+
        | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+ | (?:bot)?\d{8,10}:AA[\w-]{30,}+
        | https://hooks\.slack\.com/services/[\w/]{20,}+
    )""",
    re.VERBOSE | re.ASCII,
)
# A key whose end was cut off runs for as long as its lines look like one. No group here is possessive, since
# Python before 3.11.5 matches those wrongly.
_PRIVATE_KEY = re.compile(
    r"""-----BEGIN[ A-Z0-9]{0,30}PRIVATE\ KEY(?:\ BLOCK)?-----
        (?: [^-]*+ (?:-{1,4}[^-]++)* -----END[ A-Z0-9]{0,40}----- | (?:\s*+(?:\\n)?[A-Za-z0-9+/=]{16,}+)* )""",
    re.VERBOSE,
)
_URL_PASSWORD = re.compile(r"(?<=://)[^\s/:@]{0,200}+:[^\s/]{1,200}(?=@)")
_AUTHORIZATION = re.compile(
    r"""\b(?:proxy-)?authorization["']?[ ]?[:=][ ]{0,4}["']?(?:bearer|basic|token|digest)[ ]{1,4}[\w.~+/=-]{6,}+
        | \bbearer[ ]{1,4}(?=[\w.~+/=-]{0,60}\d)[\w.~+/=-]{16,}+""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_SECRET_WORD = (
    r"pass(?:word|wd|phrase)|pwd|secret|token|credentials?"
    r"|(?:api|access|secret|private|signing|encryption|account)[_-]?key"
)
_MAY_NAME_SECRET = re.compile(_SECRET_WORD, re.ASCII)
_NAMED = re.compile(
    rf"""(?<![\w-]) (?P<quote>\\?["'])? (?P<name>[\w-]{{0,60}}?(?P<word>{_SECRET_WORD})) (?(quote)(?P=quote))
        (?P<sign>[ \t]{{0,8}}(?:=>|:=|[:=](?!=))[ \t]{{0,8}} | (?P<flag>[ ]))
        (?: \\?"(?P<double>(?:[^"\\\n]|\\[^"\n]){{1,2000}})\\?" | '(?P<single>[^'\n]{{1,2000}}+)'
          | (?P<bare>[^\s"'`&,;\u3000-\u9fff\uff00-\uffef]{{1,2000}}+) )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_PLACEHOLDER = re.compile(r"\$\{?[A-Za-z_]+\w*\}?$|\$\(|\{.*\}|<.*>|\[credential\]|[*.…]+$|%\(?\w+\)?[s%]?$")
_CODE = re.compile(
    r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]+)+\W*$|[(\[{]"
    r"|(?i:none|null|nil|true|false|undefined|str|string|bytes|int|bool|secretstr|await|new|required|optional)\W*$"
)


def _is_secret(named: re.Match[str]) -> bool:
    quoted = named["double"] or named["single"]
    value, name = quoted or named["bare"], named["name"]
    if _PLACEHOLDER.match(value) or (name.lower() == "pwd" and value.startswith(("/", "~"))):
        return False
    if named["flag"]:
        return name.startswith("--") and not value.startswith("-")
    is_password = named["word"].lower().startswith(("pass", "pwd"))
    is_prose = name.lower() in ("secret", "token") and ":" in named["sign"] and not named["quote"]
    if quoted:
        return is_password or (len(value) > 3 and not (is_prose and " " in value))
    word = value.rstrip(".:!?)]}")
    if _CODE.match(value) or not word or word.lower() in (name.lower(), named["word"].lower()):
        return False
    if named["sign"] == "=":
        return is_password or len(word) > 3
    # With a colon or spaces this may be a sentence or a variable, so the value has to look the part.
    if not word.replace("_", "").replace("-", "").isalpha():
        return is_password or len(word) > 5
    ends_line = named.string[named.end() : named.end() + 1] in ("", "\n", "\r")
    return ends_line and word == value and ":" in named["sign"] and not is_prose


def _redact_named(text: str) -> str:
    kept, done, position = [], 0, 0
    while named := _NAMED.search(text, position):
        if _is_secret(named):
            kept += [text[done : named.start()], MARKER]
            done = position = named.end()
        else:
            position = named.end("sign")  # The value may itself be a name: "my token api_key=...".
    return "".join([*kept, text[done:]])


def redact(text: str) -> str:
    # Lowering any other text would take twelve times its size.
    lowered = (text if text.isascii() else text.encode("ascii", "replace").decode()).lower()
    if "-----begin" in lowered:
        text = _PRIVATE_KEY.sub(MARKER, text)
    if "://" in text:
        text = _URL_PASSWORD.sub(MARKER, text)
    if "bearer" in lowered or "authorization" in lowered:
        text = _AUTHORIZATION.sub(MARKER, text)
    if _MAY_NAME_SECRET.search(lowered):
        text = _redact_named(text)
    return _TOKEN_SHAPES.sub(MARKER, text)
