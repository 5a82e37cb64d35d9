import base64
import json
import random

import pytest

from handoff_pickup.redaction import MARK, printable, redact, secret_lines

# Assembled here, so that no scanner takes this file for a leak.
RANDOM = "q7Zk" + "R2mX9vTb" * 8
KEY_LINE = RANDOM[:64]
PRIVATE_KEY = f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{KEY_LINE}\nc2hvcnQ=\n-----END RSA {'PRIVATE'} KEY-----"
GITHUB_TOKEN = "ghp" + "_" + RANDOM[:36]
SECRETS = [
    GITHUB_TOKEN,
    "AKIA" + "Q7ZKR2MX9VTBR2MX",
    "AIza" + RANDOM[:35],
    "github_pat" + "_" + RANDOM,
    "glpat" + "-" + RANDOM[:20],
    "sk-" + "ant-api03-" + RANDOM,
    "sk-" + "proj-ab_cd-" + RANDOM,
    "sk-" + RANDOM[:48],
    "hf" + "_" + RANDOM[:34],
    "xoxb" + "-1234567890-" + RANDOM[:24],
    "sk_" + "live_" + RANDOM[:24],
    f"eyJ{RANDOM[:20]}.eyJ{RANDOM[:30]}.{RANDOM[:43]}",
]


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:8])
@pytest.mark.parametrize("around", ["use {} now", "密钥是{}。", '"line\\n{}\\n"', "KEY={}", "?next=a%3D{}"])
def test_tokens_are_redacted(secret, around):
    assert redact(around.format(secret)) == around.format(MARK)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgres://app:s3cr@t@db:5432/x", f"postgres://app:{MARK}@db:5432/x"),
        ("redis://:hunter_two@cache", f"redis://:{MARK}@cache"),
        (f"aws_secret_access_key = {RANDOM[:40]}", f"aws_secret_access_key = {MARK}"),
        (f"Authorization: Bearer {RANDOM[:30]}", f"Authorization: Bearer {MARK}"),
        (f"a\n{PRIVATE_KEY}\nb", f"a\n{MARK}\n\n\n\nb"),
        (PRIVATE_KEY.replace("\n", "\\n"), MARK),
        (f"{PRIVATE_KEY[:96]}\nnext", f"{MARK}\n\nnext"),
        (f"+{KEY_LINE}\n", f"+{MARK}\n"),
        (f"@@ -8,7 +8,7 @@ {KEY_LINE}\n", f"@@ -8,7 +8,7 @@ {MARK}\n"),
        (f'-    "{KEY_LINE}\\n" +', f'-    "{MARK}\\n" +'),
        (f"  {RANDOM[:22]}==", f"  {MARK}"),
        (f" c2hvcnQx\n {PRIVATE_KEY[-29:]}", f" {MARK}\n {PRIVATE_KEY[-29:]}"),
        ("amqp://me@corp.example:s3cret@mq/", f"amqp://me@corp.example:{MARK}@mq/"),
        ("jdbc:mysql://db/x?user=u&password=s3cret&a=1", f"jdbc:mysql://db/x?user=u&password={MARK}&a=1"),
    ],
)
def test_passwords_and_keys_are_redacted_and_lines_keep_their_numbers(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "commit 4be1f02a9c3d4be1f02a9c3d4be1f02a9c3d4be1",
        "4be1f02a" * 8,
        "https://user:${DB_PASSWORD}@db",
        "https://user:<password>@db",
        "https://user:password@db",
        "GITHUB_TOKEN=ghp_" + "x" * 36,
        "API_KEY=your-api-key-goes-here-123",
        "sk-learn-upgrade-to-version-2-and-more",
        "task-1234567890123456789012345",
        "http://localhost:8000/@scope/name",
        "token = os.environ['TOKEN']",
        "ssh://git@example.com:2222/team/shop.git",
    ],
)
def test_hashes_and_placeholders_are_left_alone(text):
    assert redact(text) == text


def test_secrets_are_located():
    assert list(secret_lines(f"a\n{GITHUB_TOKEN}\n\n{PRIVATE_KEY}")) == [
        (2, "GitHub token"),
        (4, "private key"),
    ]


def test_control_characters_and_stray_bytes_are_spelled_out():
    assert printable("a\x1b[2J\r\u202e\udcff\n\t") == "a\\x1b[2J\\x0d\\u202e\\xff\n\t"


@pytest.mark.parametrize(
    "path",
    [
        "src/auth/oauth2/refresh_handler.py",
        "/run/secrets/db_password_v2",
        "services/auth2/token-store/",
        "Sources/Auth/OAuth2TokenStore.swift",
        "oauth2_refresh_token_handler.py",
    ],
)
@pytest.mark.parametrize(
    "around", ["Refresh token: `{}`", "password: {}.", 'api_key = "{}"', "Bearer {} has it", "secret={}:12"]
)
def test_a_path_is_no_secret(path, around):
    assert redact(around.format(path)) == around.format(path)


@pytest.mark.parametrize("around", ["token: {}", "Bearer {}", "secret=prod/{}"])
def test_base64_with_a_slash_is_no_path(around):
    chance = random.Random(1)
    keys = (base64.b64encode(chance.randbytes(30)).decode() for _ in range(3000))
    for key in keys:
        if "/" in key and any(map(str.isdigit, key)):
            assert key not in redact(around.format(key))


def test_escapes_hide_no_secret():
    assert redact(json.dumps(f"密钥{GITHUB_TOKEN}。")) == f'"\\u5bc6\\u94a5{MARK}\\u3002"'
    assert redact(f'"\\u0067{GITHUB_TOKEN[1:]}"') == f'"{MARK}"'
    assert redact(f'"token": "{RANDOM[:8]}\\/{RANDOM[:30]}"') == f'"token": "{MARK}"'


@pytest.mark.parametrize(
    ("path", "is_shown"), [("src/auth/oauth2/refresh_handler.py", True), (f"keys/{RANDOM[:30]}.py", False)]
)
def test_a_path_after_a_secrets_name_stays_the_tasks(shop, ask, path, is_shown):
    shop.write(path)
    shop.commit()
    shop.hand_off(step=f"Refresh token: `{path}`")
    assert (path in json.dumps(ask())) == is_shown
    shop.write(path, "edited\n")
    assert ask(tolerate="unrelated")["decision"] == "confirm"


def test_a_secret_that_may_be_a_path_reaches_no_output(shop, ask, client):
    shop.hand_off(step=f"Use the token: `{RANDOM[:12]}/{RANDOM[:30]}.py`")
    shop.commit("later", "src/cart.py")
    changes = client.get("/v1/changes?workspace=shop")
    assert changes.status_code == 200
    assert RANDOM[:12] not in json.dumps(ask()) + changes.text


@pytest.mark.parametrize("depth", range(5))
@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("curl -H\nBearer {}\nnext", RANDOM[:30]),
        ("\x1b[32m{}\x1b[0m", GITHUB_TOKEN),
        ("token\x1b(B\x1b[1;32m{}\x1b[0mend", GITHUB_TOKEN),
        ("\x1b[1mapi_key\x1b[0m: \x1b[32m{}\x1b[0m", RANDOM[:30]),
        ('{{"api_key": "{}"}}', RANDOM[:30]),
        ("a\f{}\bb", SECRETS[-1]),
        ("$ cat .env\nDB_PASSWORD={}\nPORT=80", "Tr0ub4dor&3xy"),
    ],
)
def test_a_secret_is_found_at_any_depth_of_json(around, secret, depth):
    text, expected = around.format(secret), around.format(MARK)
    for _ in range(depth):
        text, expected = json.dumps(text), json.dumps(expected)
    assert redact(text) == expected


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("{}", f"{GITHUB_TOKEN[:9]}\x1b[m{GITHUB_TOKEN[9:]}"),  # as grep marks a match
        (r"printf '\033[32m{}\e[0m'", GITHUB_TOKEN),
        ("?db=postgres%3a%2f%2fapp%3a{}%40db", "s3cret"),
        (r"C:\token={}", RANDOM[:30]),
        ("export PGPASSWORD='{}' && psql", "correcthorse"),
        ("Run it with `SMTP_PASS={}`.", "hunter22"),
    ],
)
def test_other_spellings_hide_no_secret(around, secret):
    assert redact(around.format(secret)) == around.format(MARK)


@pytest.mark.parametrize(
    "around",
    [
        "`ConvertTo-SecureString '§' -AsPlainText -Force`",
        "`lftp -u ana,§ sftp://files.example`",
        "`xfreerdp /u:ana /p:§ /v:desk`",
        "`htpasswd -cb users ana §`",
        "wrangler secret put API_TOKEN <<EOF\n§\nEOF",
        'db.setPassword("§")',
        "echo ${PASSWORD:-§}",
        "| Service | Login | Pass |\n|---|---|---|\n| Grafana | admin | § |",
        "| Service | User / password |\n|---|---|\n| Grafana | admin / § |",
        "user;password;role\nana;§;admin",
        "USER     PASSWORD    ROLE\nana      §   admin",
        "│ name │ token │\n│ ci │ § │",
        "Passwort: §",
        "Пароль: §",
        "パスワード：§",
        "TOTP seed: §",
        "Recovery code: §",
        "**Token** ➜ §",
        "Password........: §",
        "Use `§` as the admin password.",
        "Sign in with ana@example.com / §.",
    ],
)
def test_a_place_gives_a_secret_away(around):
    assert redact(around.replace("§", "Otter204x")) == around.replace("§", MARK)


@pytest.mark.parametrize(
    "text",
    [
        "connect(password=new_password, token=session_token)",
        "dict(API_KEY=settings.api_key, TOKEN=getenv('TOKEN'))",
        "TOKEN=$(cat ~/.token) PASSWORD=$DB_PASSWORD SECRET=${SECRET}/x",
        "PWD=/home/someone BYPASS=everything MAX_TOKENS=10000000 PASSWORD_FILE=passwords",
        "The password: whatever you chose. Set DB_PASSWORD= in the file.",
        "PASSWORD=${PASSWORD:-} TOKEN=${TOKEN:?missing} SECRET=${SECRET:-$OTHER}",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "Use `${TOKEN}` as the password, `argon2id` as the password hash, and `user_id` as the key.",
        "API key: 1Password",
        "Ask ana@example.com / bo2@example.com",
        "validate_password('weak') and get_secret('db_password_v2')",
        "cat > secret.yaml <<EOF\napiVersion: v1\nEOF",
        "| Feature | Since |\n|---|---|\n| API key | v2.1-beta |",
        "| Suite | Pass |\n|---|---|\n| unit | test_a2 |",
        "NAME        TYPE     DATA\ndb-secret   Opaque   2",
        "Fixed the token refresh in 4be1f02, and the password reset in src/auth/password_v2.py:40-88.",
    ],
)
def test_code_and_prose_about_secrets_stay(text):
    assert redact(text) == text
