"""Model-labelled samples of where people keep credentials, and of text that only looks so.

In a sample, `<kind>` stands for a secret of that kind. It is drawn anew for each use.
"""

import re
import string
from base64 import b64encode
from uuid import UUID

_BASE62 = string.ascii_letters + string.digits
_WORDS = ("Summer", "Falcon", "Orange", "Winter", "Tiger", "Harbour", "Maple", "Comet")


def _of(alphabet, length):
    return lambda chance: "".join(chance.choices(alphabet, k=length))


KINDS = {
    "hex": _of("0123456789abcdef", 40),
    "key": _of(_BASE62, 32),
    "lower": _of(string.ascii_lowercase + string.digits, 24),
    "urlsafe": _of(_BASE62 + "-_", 43),
    "base64": lambda chance: b64encode(chance.randbytes(32)).decode(),
    "aws": lambda chance: "w" + b64encode(chance.randbytes(30)).decode()[1:],
    "uuid": lambda chance: str(UUID(bytes=chance.randbytes(16), version=4)),
    "pair": lambda chance: b64encode(f"deploy:{KINDS['pw'](chance)}".encode()).decode(),
    "pw": lambda chance: _of(_BASE62, 11)(chance) + _of(string.digits, 1)(chance) + "q",
    "chosen": lambda chance: f"{chance.choice(_WORDS)}{chance.randint(1970, 2030)}!",
    "digits": lambda chance: str(chance.randint(10**5, 10**8)),
    "django": lambda chance: (
        "k" + _of(string.ascii_lowercase + "0123456789!@#%^&*-_=+", 49)(chance)
    ),
    "github": lambda chance: "gho_" + _of(_BASE62, 36)(chance),
    "anthropic": lambda chance: "sk-ant-api03-" + _of(_BASE62 + "-_", 93)(chance) + "AA",
}
_SLOT = re.compile(f"<({'|'.join(KINDS)})>")


def filled(sample, chance):
    return _SLOT.sub(lambda slot: KINDS[slot[1]](chance), sample)


def masked(sample, mask):
    return _SLOT.sub(mask, sample)


CREDENTIALS = [
    # .env and the shell
    "PORT=8080\nENCRYPTION_KEY=<hex>\nDEBUG=1\n",
    "ENCRYPTION_KEY=<base64>",
    'export SIGNING_KEY="<key>"',
    "MAILGUN_KEY=<lower> # production",
    "TOKEN=<uuid>",
    "SECRET_KEY_BASE=<hex>",
    "SECRET_KEY='<django>'",
    "API_KEY_PROD=<key>",
    "DB_PASSWORD=<digits>",
    "SMTP_PASS=<chosen>",
    "MYSQL_PWD=<pw> mysql orders",
    "(PGPASSWORD=<pw>; psql)",
    "    12\tREDIS_PASSWORD=<pw>",
    "+SESSION_SECRET=<urlsafe>",
    'env = ["DB_PASSWORD=<pw>", "PORT=1"]',
    "env = ['DB_PASSWORD=<pw>','PORT=1']",
    "ENV DB_PASSWORD <pw>",
    "Set `API_TOKEN=<key>` first.",
    "the key is <anthropic>",
    # JSON, YAML, TOML, INI and XML
    '{"token": "<key>", "ttl": 60}',
    '{"token":"<uuid>"}',
    '{\\"token\\": \\"<hex>\\"}',
    "{'token': '<lower>'}",
    "service:\n  token: <urlsafe>\n  port: 1\n",
    "service: {token: <key>, port: 1}",
    '{"password": <digits>, "port": 1}',
    '{"password": "<digits>"}',
    "db:\n  password: <digits>\n",
    "db:\n  password: <chosen>  # rotate\n",
    "db:\n  pass: <pw>\n",
    '{"encryptionKey": "<base64>", "clientSecret": "<key>"}',
    "environment:\n  POSTGRES_PASSWORD: <pw>\n  - JWT_SECRET=<key>\n",
    "env:\n  - name: DB_PASSWORD\n    value: <pw>\n",
    '[{"name": "API_TOKEN", "value": "<key>"}]',
    '[registry]\ntoken = "<key>"\n',
    "spring.datasource.password=<chosen>\n",
    "<server><username>ci</username><password><pw></password></server>",
    '<add key="ApiKey" value="<key>" />',
    "define('DB_PASSWORD', '<pw>');",
    "'password' => '<pw>',",
    'client = Client(api_key="<key>", retries=2)',
    "requirepass <pw>\n",
    # The files of common tools
    "//registry.npmjs.org/:_authToken=<uuid>\n",
    "//npm.corp.test/:_password=<pair>\n_auth=<pair>\n",
    'npmAuthToken: "<key>"\n',
    "machine api.corp.test login sam password <pw>\n",
    "machine api.corp.test\n  login sam\n  password <chosen>\n",
    "db.corp.test:5432:orders:app:<pw>\n*:*:*:postgres:<chosen>\n",
    "[pypi]\nusername = sam\npassword = <pw>\n",
    "[client]\nuser=root\npassword=<chosen>\n",
    "https://sam:<key>@git.corp.test\n",
    "https://sam%40corp.test:<pw>@git.corp.test\n",
    "git clone https://<hex>@git.corp.test/a.git",
    '{"auths": {"ghcr.io": {"auth": "<pair>", "identitytoken": "<uuid>"}}}',
    "users:\n- name: ci\n  user:\n    token: <urlsafe>\n    client-key-data: <base64>\n",
    "[default]\naws_secret_access_key = <aws>\naws_session_token = <base64>\n",
    '{"SecretAccessKey": "<aws>", "SessionToken": "<base64>"}',
    '{"client_secret": "<urlsafe>", "refresh_token": "<urlsafe>", "type": "authorized_user"}',
    "github.com:\n    user: sam\n    oauth_token: <github>\n    git_protocol: https\n",
    ":rubygems_api_key: <hex>\n",
    "[Interface]\nPrivateKey = <base64>\n",
    # Headers
    "Authorization: Bearer <key>\r\n",
    "Proxy-Authorization: Basic <pair>",
    "Authorization: <hex>",
    'headers = {"Authorization": "Token <hex>"}',
    "Cookie: theme=dark; sessionid=<lower>; lang=en",
    "Set-Cookie: sid=<urlsafe>; Path=/; HttpOnly",
    "curl -H 'X-Api-Key: <key>' localhost",
    'curl -H "PRIVATE-TOKEN: <key>" localhost',
    "Ocp-Apim-Subscription-Key: <hex>",
    # Commands
    "curl -s -u admin:<pw> https://ci.corp.test",
    "curl --user 'admin:<chosen>' https://ci.corp.test",
    "mysql -h db -u root -p<pw> orders",
    "sshpass -p '<chosen>' scp a b:",
    "redis-cli -h cache -a <pw> ping",
    "docker login -u ci -p <key> ghcr.io",
    "tool --password=<pw> --token <key> run",
    "tool --password <chosen> run",
    "aws configure set aws_secret_access_key <aws>",
    "ALTER USER app WITH PASSWORD '<chosen>';",
    "CREATE USER app IDENTIFIED BY '<pw>';",
    # Connection strings
    "postgres://app:<pw>@db.corp.test:5432/orders",
    "mongodb+srv://app:<chosen>@cluster0.corp.test/?retryWrites=true",
    "(amqp://guest:<digits>@mq), then",
    "Server=db;User Id=sa;Password=<chosen>;Encrypt=true",
    "Driver={ODBC};Uid=sa;Pwd=<pw>;",
    "AccountName=media;AccountKey=<base64>;EndpointSuffix=core.windows.net",
    "jdbc:postgresql://db/orders?user=app&password=<pw>&ssl=true",
    "host=db user=app password=<pw> sslmode=require",
    "app:<pw>@tcp(db:3306)/orders",
    "https://api.corp.test/v1?access_token=<key>&page=2",
    # Prose
    "The admin password is <chosen> for today.",
    "Log in as sam (password: <pw>), then look.",
    "**Password:** <chosen>",
]

CODE = [
    "sign_in(email=email, password=password1)",
    "sign_in(\n    email=email,\n    password=password1,\n)",
    "sign_in(\n    email=email,\n    password=password1\n)",
    "    password = password1\n",
    "password = password1\n",
    "    self.password = form.cleaned_data['password1']\n",
    "    password = candidate2\n",
    "dict(PASSWORD=password1, USER=user1)",
    "PASSWORD = get_secret('db1')",
    "def check(password: SecretStr, token: OAuth2AccessToken | None = None):",
    "class Login:\n    password: string\n    token: Base64EncodedTokenValue\n",
    "user = User(password=hashed_pw2, api_key=settings.API_KEY_V2_PRODUCTION)",
    'login(user, password="password123")',
    'url = "password=" + password1 + "&user=" + user',
    'f"postgres://{user}:{password}@{host}/db"',
    "await signIn({ email, password: password1 });",
    "const body = {\n  email,\n  password: newPassword2\n};",
    "const password = req.body.password1;",
    "const token = await oauth2Client.getAccessToken();",
    "{password:e.pw1,token:t.accessToken2,secret:n}",
    "headers: { Authorization: `Bearer ${accessToken}` }",
    "cfg := Config{User: user1, Password: password1}",
    "\tpassword := os.Args[2]\n",
    "\t\tPassword: pass1234Bytes,\n",
    "\tprivateKey := ed25519.NewKeyFromSeed(seed)\n",
    "let password: Vec<u8> = password1.into();",
    "Login { password: &password1, token: token2.clone() }",
    "let secret = base64::decode(input)?;",
    "this.password = password1;",
    "String password = args[1];",
    "SecretKey secretKey = keyFactory256.generateSecret(spec);",
    "SignIn(email: email, password: password1);",
    "sign_in email: email, password: password1\n",
    "  password: params[:password1],\n",
    "User.create(:password => password1)",
    "@password = password1\n",
    "$password = $_POST['password1'];",
    "['password' => $password1, 'token' => $this->token2]",
    "conn->password = argv1;",
    "char *password = utf8_password;",
    "val password = binding.password1.text",
    "signIn(password: password1!)",
    "UPDATE users SET password = :password1 WHERE id = 1",
    "<Login password={password1} token={token2} />",
    'mysql -u root -p"$DB_PASSWORD" && curl -u "$USER:$TOKEN" localhost',
    "docker run -u 1000:1000 -p 8080:8080 app",
    "PASSWORD=$1",
    "PASSWORD=$(cat /run/secrets/db1)",
    "password: ${{ secrets.DB_PASSWORD }}",
    "password: !vault |",
]

HARMLESS = [
    '{"nextPageToken": "<base64>", "next_token": "<key>", "NextToken": "<urlsafe>"}',
    '{"continuationToken": "<key>", "syncToken": "<key>", "cursor": "<base64>"}',
    '{"pagination": {"token": "<key>"}}',
    "https://api.corp.test/items?page_token=<key>",
    '{"key": "<hex>", "sha": "<hex>", "idempotency_key": "<uuid>"}',
    "CACHE_KEY=<hex>\nPUBLIC_KEY=<base64>\nGPG_KEY=<hex>\n",
    "certificate-authority-data: <base64>",
    '"js-tokens": {"integrity": "sha512-<base64>"}',
    '{"token": "punctuation.definition.string.begin", "max_tokens": 4096}',
    '{"token": "0x<hex>"}',
    "PASSWORD_FILE=/run/secrets/db1\nPASSWORD_MIN_LENGTH=1024\nSSH_KEY=~/.ssh/id_ed25519\n",
    "Fixed the refresh token <hex> (the commit).",
    "All tests pass: test_login2 too. The password is hashed with argon2id.",
    '{"password": "Passwort", "token": "Jeton"}',
    "inet6 2001:4860:abcd:beef:8888\nsam:x:1000:1000:Sam:/home/sam:/bin/sh",
    "Cookie: theme=dark; lang=en-GB",
]
