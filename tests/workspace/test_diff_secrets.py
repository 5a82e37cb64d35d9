import pytest

from handoff_pickup.redaction import MARK


@pytest.fixture
def diff(client):
    return lambda: client.get("/v1/changes?workspace=shop").json["diff"]


@pytest.mark.parametrize(
    ("name", "line", "secret"),
    [
        (".env", "DB_PASSWORD={}", "Tr0ub4dor&3xy"),
        (".env", "DB_PASSWORD={}  # staging", "abc"),
        (".env", "# MAILER_KEY={}", "a#b"),
        ("api/.env.production", 'export SMTP_PASS="{}"', "correct horse"),
        ("配置/prod.env", "SECRET_KEY_BASE='{}'", "x y"),
        ("compose.yaml", "  - POSTGRES_PASSWORD={}", "pg"),
        ("config/database.yml.bak", "  password: {}", "hunter2"),
        ("settings.json", '{{"clientSecret":"{}","port":80}}', r"a\"b"),
        ("settings.json", '{{"password":{},"port":80}}', "1234"),
        ("app.properties", "spring.datasource.password = {}", "sa"),
        ("app.toml", 'api-key = "{}"', "k1"),
        (".npmrc", "//registry.example/:_authToken={}", "t0k"),
        ("settings.xml", "<password>{}</password>", "maven"),
    ],
)
def test_a_short_secret_in_a_new_configuration_file_is_redacted(shop, diff, name, line, secret):
    shop.hand_off(files=[name])
    shop.write(name, f"{line.format(secret)}\nPORT=8000\n")
    assert f"+{line.format(MARK)}\n+PORT=8000\n" in diff()


def test_old_values_context_and_hunk_headers_are_redacted_too(shop, diff):
    lines = "A_TOKEN=first\n" + "#\n" * 5 + "B_TOKEN=second\nC_TOKEN={}\n"
    shop.write(".env", lines.format("third"))
    shop.commit()
    shop.hand_off()
    shop.write(".env", lines.format("fourth"))
    assert f"@@ A_TOKEN={MARK}\n #\n #\n B_TOKEN={MARK}\n-C_TOKEN={MARK}\n+C_TOKEN={MARK}\n" in diff()


@pytest.mark.parametrize(
    ("name", "line"),
    [
        (".env", "DB_PASSWORD="),
        (".env", "DB_PASSWORD=${OTHER}"),
        (".env", "PASSWORD_MIN_LENGTH=12"),
        (".env", "# Choose a password: any will do"),
        ("ci.yml", "token: ${{ secrets.TOKEN }}"),
        ("ci.yml", "id-token: write"),
        ("app.yml", "password: /run/secrets/db"),
        ("package.json", '"registry-auth-token": "^5.0.2",'),
        ("schema.json", '"password": {'),
        ("locales/fr.json", '"password": "Mot de passe"'),
        ("src/config.py", "password = form.password"),
        ("src/env.ts", "token: string"),
        ("notes.md", "Password: ask the team"),
    ],
)
def test_what_is_no_secret_stays(shop, diff, name, line):
    shop.hand_off(files=[name, ".a.env"])
    shop.write(".a.env", "TOKEN=abc\n")
    shop.write(name, f"{line}\nnext\n")
    assert f"+{line}\n+next\n" in diff()
