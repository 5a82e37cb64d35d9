"""Made-up secrets in files and handoffs must come out of no route, page, log, tool or command."""

import hashlib
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from handoff_pickup.redaction import MARK, redact
from tests.builder import Workspace
from tests.cli.running import run
from tests.mcp.agent import agent_in
from tests.server import Server, pickup

# In each text, § stands for the secret.
FILES = {
    ".netrc": "machine api.example.com\n  login deploy\n  password §\n",
    ".pgpass": "db.example.com:5432:shop:app:§\n",
    "kubeconfig": "users:\n- name: admin\n  user:\n    token: §\n",
    "config/master.key": "§\n",
    "terraform.tfstate": '{"resources": [{"attributes": {"id": "db", "password": "§"}}]}\n',
    ".git-credentials": "https://me:§@git.example.com\n",
    ".aws/credentials": "[default]\naws_secret_access_key = §\n",
    ".docker/config.json": '{"auths": {"registry.example": {"auth": "§§"}}}\n',
    ".my.cnf": "[client]\nuser=root\npassword=§\n",
    ".npmrc": "//registry.example/:_authToken=§\n",
    ".vault-token": "§",
    ".env.local": "MAILER_KEY=§\n",
    "secrets/db": "§\n",
    "accessKeys.csv": "Access key ID,Secret access key\nabc,§\n",
    "redis.conf": "port 6379\nrequirepass §\n",
    "wp-config.php": "<?php\ndefine('DB_PASSWORD', '§');\n",
    "settings.xml": "<server><id>x</id><password>§</password></server>\n",
    "wg0.conf": "[Interface]\nPrivateKey = §\n",
    "pod.yaml": "env:\n  - name: API_TOKEN\n    value: §\n",
    "local_settings.py": 'DATABASES = {"default": {"USER": "app", "PASSWORD": "§"}}\n',
}
FORMS = [
    "`curl -u me:§ https://api.example.com/v1`",
    "`mysql -h db -u root -p§ shop`",
    "`deploy --password § --force`",
    "`curl -H 'Authorization: Token §' localhost`",
    "`aws configure set aws_secret_access_key §`",
    "**Secret access key:** §",
    "**Admin password**: `§`",
    "数据库密码：§，不要提交",
    "| Setting | Value |\n| --- | --- |\n| API key | § |",
    "| User | Password | Role |\n| --- | --- | --- |\n| ana | § | admin |",
    "`psql postgres://app:§@db/shop`",
    "`sshpass -p § ssh -p 2222 deploy@host`",
    "`docker login -u ci -p § registry.example`",
    "`redis-cli -h cache -a § ping`",
    "`echo § | docker login -u ci --password-stdin`",
    "`PGPASSWORD=§ psql`",
    "Staging password:\n§",
    '```sh\ncurl https://api.example.com \\\n  -H "X-Api-Key: §"\n```',
    "Log in as admin with the password §.",
    "`CREATE USER app IDENTIFIED BY '§';`",
]


MORE_FORMS = [
    ("`kubectl create secret generic db --from-literal=password=§`", "marmalade"),
    ("`wget --http-user=bob --http-password=§ https://files.example`", "Tulip88"),
    ("`mongosh --host db -u admin -p '§' --eval 'db.stats()'`", "blue moon 7"),
    ("`keytool -list -keystore app.jks -storepass §`", "changeme9"),
    ('`gh secret set DEPLOY_KEY --body "§"`', "k9Lm2Qx7Vb"),
    ('`$env:SQL_PASSWORD = "§"`', "Winter2026!"),
    ("`net use Z: \\\\nas\\share /user:ana §`", "Orchid#42"),
    ("`sqlplus scott/§@orcl`", "t1gerLily"),
    ("`Server=db;User Id=sa;Pwd=§;Encrypt=true`", "Maple!31"),
    ("- *Grafana login*: admin / §", "gr4fanaPw"),
    ("> __Wi-Fi password__ — §", "lemontree55"),
    ("测试账号 admin，密码 §", "Abc12345"),
    ("**访问令牌（生产）**：`§`", "f83hq0zk2m1x"),
    ("| 环境 | 账号 | 密码 |\n|---|---|---|\n| 预发 | ops | `§` |", "qiuqiu"),
    ("<tr><td>SMTP password</td><td>§</td></tr>", "m41lPass"),
    ("Client secret\n: §", "8Qx~v2LmT0pa"),
    ("`curl -d 'grant_type=password&username=a&password=§' https://id.example/token`", "peachy"),
    ('`gpg --batch --passphrase "§" -d backup.gpg`', "four small green doors"),
    ("`echo 'deploy:§' | sudo chpasswd`", "Raven-19"),
    ("The root password on the staging box is now §, rotate it after the demo.", "Kestrel77"),
]
HARMLESS = [
    "`mkdir -p dir && git push -u origin x && ssh -p 2222 host && cp -a src dst`",
    "Fix the login page, then mkdir -p out",
    "`docker run -u 1000:1000 --name mongo -p 27017:27017 mongo`",
    "`docker run -u node:node app` and `rsync -a host:dir .`",
    "`mysql -u root -p shop` and `psql -U app -p 5432`",
    "`docker login --password-stdin < token.txt` and `echo $TOKEN | gh auth login --with-token`",
    '`curl -u "me:${TOKEN}" -H "Authorization: Bearer $TOKEN"` or `--password <your password>`',
    "max_tokens: 2000",
    "The token expires after 3600s, and the password is hashed with bcrypt. Use the --token flag.",
    "Refresh token: 4be1f02 has the fix. The key commit is 4be1f02a9c3d4be1f02a9c3d4be1f02a9c3d4be1.",
    "**Password:** see the vault\n**API key:** missing\nTests pass: 12 of 14",
    "| Requirement | Status | Evidence |\n|---|---|---|\n| Reset password | partial | `tests/test_a2.py` |",
    "密码：见运维文档，令牌已过期",
    "    self.password = new_password\n    token = secrets.token_hex(16)\n    if not token:\n        return",
    "login({user, password: newPassword, token: accessToken})",
]

HANDOFF_ROUTES = ("pickup", "resolve", "validate", "drift", "summary", "changes")


def made_up(seed):
    digest = hashlib.sha256(seed.encode()).hexdigest()
    return f"Zq{digest[:4]}X7{digest[4:8]}"


def filled(text):
    return text.replace("§", made_up(text))


def outputs(world, name):
    """Yield everything that Pickup says about one workspace."""
    server, folder = world.server, world.root / name
    for route in (*HANDOFF_ROUTES, "handoffs", "state", "claims"):
        handoff = {"handoff": "auto"} if route in HANDOFF_ROUTES else {}
        status, body = server.call("GET", f"/v1/{route}", workspace=name, **handoff)
        assert status == 200, body
        yield body
    for lang in ("en", "zh"):
        query = {"workspace": name, "handoff": "auto", "lang": lang}
        yield server.call(
            "GET", "/v1/summary", headers={"Accept": "text/markdown"}, max_tokens=99_999, **query
        )
        yield server.call("GET", "/workspace", **query)
    yield server.call("GET", "/v1/changes", workspace=name, handoff="none")
    results = [world.agent.call(tool, workspace=name) for tool in ("pickup", "changes", "handoffs")]
    for result in (*results, world.agent.call("workspaces")):
        assert not result.is_error, result
        yield result.model_dump()
    commands = [("check", "--handoff", "auto", "--format", form) for form in ("text", "json", "junit")]
    runs = [run(*command, cwd=folder) for command in (*commands, ("brief", "--handoff", "auto"))]
    for done in (*runs, pickup("hook", cwd=folder, input=json.dumps({"cwd": str(folder)}))):
        assert done.returncode in (0, 1), done.stderr
        assert done.stdout
        yield done.stdout + done.stderr


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    root = tmp_path_factory.mktemp("leaks").resolve()
    settings = {"root": root, "transcript_root": root}
    with Server(workers=1, **settings) as server, agent_in(root, **settings) as agent:
        yield SimpleNamespace(root=root, server=server, agent=agent)


def assert_no_leak(world, name, texts, *more):
    said = [*outputs(world, name), *more]
    said += [world.server.call("GET", path) for path in ("/", "/v1/workspaces?handoff=auto", "/metrics")]
    everything = f"{said}{world.server.log}"
    assert [text for text in texts if made_up(text)[2:] in everything] == []
    return everything


@pytest.mark.parametrize("is_the_tasks", [False, True])
def test_no_credential_file_leaks(world, is_the_tasks):
    shop = Workspace.make(world.root / f"files-{is_the_tasks}")
    for name, text in FILES.items():
        shop.write(name, filled(text))
        (shop.path / name).chmod(0o644)
    shop.hand_off(**{"files": list(FILES)} if is_the_tasks else {})
    everything = assert_no_leak(world, shop.path.name, FILES.values())
    assert all(name in everything for name in FILES)
    assert ("machine api.example.com" in everything) == is_the_tasks


@pytest.mark.parametrize("kind", ["snapshot", "plain", "json"])
def test_no_typed_secret_leaks(world, kind):
    shop = Workspace.make(world.root / kind)
    typed = "\n\n".join(map(filled, FORMS))
    steps = [filled(form) for form in FORMS if "\n" not in form]
    shop.write("src/cart.py", typed)
    look_ups, printed = [], []
    if kind == "snapshot":
        log = world.root / "log.txt"
        log.write_text(f"{typed}\n{json.dumps(typed)}\n")
        text = shop.text(more=f"transcript: {log}\n", step="\n- [ ] ".join(steps), stop=steps[0])
        shop.hand_off(f"{text}\n{typed}\n\n## Requirements\n\n{typed}\n")
        draft = Workspace.make(world.root / "draft")
        body = (shop.path / ".agent/handoff/latest.md").read_text().split("---\n", 2)[2]
        written = run("write", "--task", "cart-totals", cwd=draft.path, input=body)
        validated = run("validate", shop.path / ".agent/handoff/latest.md")
        assert written.returncode == 0, written.stderr
        assert "seems to hold a secret" in validated.stdout
        printed = [written.stdout, written.stderr, validated.stdout, validated.stderr]
        for lookup in ({"start": 1, "end": 200}, {"query": "Zq"}):
            inputs = {"workspace": kind, "authorized": True, "reason": steps[2]} | lookup
            look_ups.append(world.server.call("POST", "/v1/transcript", inputs))
        assert [bool(body["lines"]) for _, body in look_ups] == [True, False]
    elif kind == "plain":
        sections = ("Goal", "Next steps", "Blockers", "Key files", "Notes")
        shop.write(
            "HANDOFF.md", f"# {steps[1]}\n\n" + "".join(f"## {name}\n\n{typed}\n\n" for name in sections)
        )
    else:
        env = [{"name": "API_TOKEN", "value": made_up(FORMS[0])}, {"密码": made_up(FORMS[1])}]
        shop.write(
            ".planning/HANDOFF.json", json.dumps({"goal": typed, "next_steps": steps, "env": env}, indent=1)
        )
    assert MARK in assert_no_leak(world, kind, FORMS, *look_ups, *printed)


def test_no_secret_in_a_note_or_in_the_reason_for_a_dismissal_leaks(world):
    server, typed = world.server, "\n\n".join(map(filled, FORMS))
    said = []
    for name, body, query in (("in-body", {"note": typed}, {}), ("in-query", None, {"note": typed})):
        Workspace.make(world.root / name).hand_off()
        state = {"workspace": name, "state_id": server.verdict(workspace=name)["state_id"]}
        _, claim = server.call("POST", "/v1/claims", state | {"holder": "agent-1", "confirmed_by": "ana"})
        assert server.call("DELETE", f"/v1/claims/{claim['id']}", body, outcome="failed", **query)[0] == 204
        dismissal = {"workspace": name, "task": "cart-totals", "dismissed_by": "ana", "reason": typed}
        said += [server.call("POST", "/v1/dismissals", dismissal), server.call("GET", "/v1/dismissals")]
        assert MARK in said[-2][1]["reason"]
        assert MARK in server.verdict(workspace=name)["last_claim"]["note"]
    stored = [file.read_bytes() for file in Path(server.settings["PICKUP_STATE_DIR"]).glob("claims.sqlite*")]
    assert any(MARK.encode() in each for each in stored)
    assert_no_leak(world, "in-body", FORMS, *said, *stored)


@pytest.mark.parametrize("form", FORMS)
def test_only_the_secret_goes(form):
    assert redact(filled(form)) == form.replace("§", MARK) == redact(form.replace("§", MARK))


@pytest.mark.parametrize(("form", "secret"), MORE_FORMS)
def test_other_forms_hide_no_secret(form, secret):
    assert secret not in redact(form.replace("§", secret))


@pytest.mark.parametrize("text", HARMLESS)
def test_commands_and_prose_without_a_secret_stay(text):
    assert redact(text) == text


def test_a_secret_that_one_line_labels_goes_from_the_others_too():
    assert redact("Password: Kestrel77\nType Kestrel77 twice.") == f"Password: {MARK}\nType {MARK} twice."


@pytest.mark.parametrize("secret", ["swordfish", "pw12", "S3c!r#t$9", "SECRET", "top_secret"])
@pytest.mark.parametrize("form", [form for form in FORMS if not form.startswith("Log in")])
def test_a_short_or_plain_password_goes_too(form, secret):
    assert redact(form.replace("§", secret)) == form.replace("§", MARK)
