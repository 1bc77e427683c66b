"""What is masked and what is not, form by form. All secrets are made up, and stand in «»."""

import re

import pytest

from ctxkeep.common.masking.masker import MARKER, mask

SECRETS = r"""
DB_PASSWORD=«Zq7madeUp91»
aws_secret_access_key = «wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»
["PATH=/bin","POSTGRES_PASSWORD=«Zq7madeUp91»","LANG=C"]
{"log":"DB_PASSWORD=«Zq7madeUp91»\nTOKEN=«Zq7madeUp92»\n"}
{"a":"{\"b\":\"{\\\"password\\\":\\\"«Zq7madeUp91»\\\"}\"}"}
{"password": "«Zq7\"made Up91»"}
password: «Zq7madeUp91» # the old one
password = «swordfish»
password: «supersecret»
password: "«correct horse battery staple»"
passphrase: «correct horse battery staple»
POSTGRES_PASSWORD=«postgres»
MYSQL_ROOT_PASSWORD: «my-secret-pw»
JWT_SECRET=«super-secret-value»
SECRET_KEY = '«django-insecure-x!7&k(2$a)9zq+w#m@4r^t_p0=c8v*b»'
SECRET_KEY_BASE=«3f9a1c77be0d44e1a5c2»
DB_PASSWORD=«p@ss;w0rd&x#(1»
DB_PASSWORD=«123456»
DB_PASSWORD=«Pässw0rt»
DB_PASS='«$uper$ecret9»'
DB_PASSWORD=«Zq7.madeUp91»
password: «Zq7-made-Up91»
password: «Zq7_madeUp_91»
password: «Hunter2»
password: «MyPassword123»
password: «P@ssw0rd!»
password: «s3cr3t»
password: «Tr0ub4dor&3»
password: «admin_pass_2024»
secret: «s3cr3tValue»
token: «Zq7madeUp91»
client-key-data: «LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVk=»
"auth": "«dXNlcjpaN21hZGVVcDkx»"
STRIPE_KEY=«9fQ2mZx81LpVt7KcW3»
ENCRYPTION_KEY=«Zq7madeUp91»
SIGNING_KEY: «Zq7madeUp91»
PGPASSWORD=«Zq7madeUp91» psql -c 'select 1'
PGPASSWORD=«Zq7madeUp91»; psql
+ export 'DB_PASSWORD=«Zq7madeUp91»'
+ export 'DB_PASSWORD=«Zq7 made Up91»'
$env:DB_PASSWORD = "«Zq7madeUp91»"
os.environ["API_KEY"] = "«Zq7madeUp91»"
const password: string = "«Zq7madeUp91»";
'password' => '«Zq7madeUp91»',
password := "«Zq7madeUp91»"
#define WIFI_PASSWORD "«Zq7madeUp91»"
conn.setPassword("«Zq7madeUp91»");
User(name=ann, password=«Zq7madeUp91»)
{User:ann Password:«Zq7madeUp91»}
${DB_PASSWORD:-«Zq7madeUp91»}
Driver={SQL};Uid=sa;Pwd=«Zq7madeUp91»;
DRIVER=x;UID=sa;PWD=«Zq7madeUp91»
jdbc:mysql://db/app?user=a&password=«Zq7madeUp91»
jdbc:oracle:thin:app/«Zq7madeUp91»@db:1521
https://a.blob.core.windows.net/c?sv=2022&sig=«Ab3dE9fGh2%2BjK8LmN0pQ%3D»&se=1
https://s3/x?X-Amz-Signature=«9f86d081884c7d659a2feaa0c55ad015»
https://api/x?key=«9fQ2mZx81LpVt7KcW3»
https://api/x?access_token=«Zq7madeUp91»#top
next=%2Flogin%3Fpassword%3D«Zq7madeUp91»%26a%3D1
https://x-access-token:«Zq7madeUp91»@github.com/a/b.git
https://«9f86d081884c7d659a2feaa0c55ad015»@sentry.example.com/1
redis://:«Zq7madeUp91»@cache:6379
Cookie: session=«Zq7madeUp91»; lang=en
curl -H "Cookie: sid=«Zq7madeUp91»" -H "X-Auth-Token: «Zq7madeUp91»" localhost
curl -H "Authorization: Bearer «Zq7madeUp91»" localhost
curl -d 'user=a&password=«Zq7madeUp91»' localhost
curl -u ann:«swordfish» localhost
Proxy-Authorization: Basic «dXNlcjpwYXNz»
Authorization: «Zq7madeUp91»
[('Authorization', 'Bearer «Zq7madeUp91abc»')]
X-Api-Key:«Zq7madeUp91»
Ocp-Apim-Subscription-Key: «9f86d081884c7d659a2f»
mysql -uroot -p«Zq7madeUp91» app
mysqldump -p«Zq7madeUp91» app
redis-cli -h x -a «Zq7madeUp91» ping
ldapsearch -x -D cn=admin -w «Zq7madeUp91»
sqlcmd -S db -U sa -P «Zq7madeUp91»
https://hooks.slack.com/services/T01/B02/«9fQ2mZx81LpVt7KcW3abcdEF»
sshpass -p «Zq7madeUp91» ssh x
app --password «Zq7madeUp91» --token «Zq7madeUp92»
["app", "--password", "«Zq7madeUp91»"]
java -Ddb.password=«Zq7madeUp91» -jar a.jar
keytool -storepass «Zq7madeUp91»
openssl rsa -passin pass:«Zq7madeUp91»
kubectl create secret generic a --from-literal=password=«Zq7madeUp91»
docker run -e MYSQL_ROOT_PASSWORD=«Zq7madeUp91» mysql
aws configure set aws_secret_access_key «Zq7madeUp91»
requirepass «Zq7madeUp91»
ALTER USER a IDENTIFIED BY '«Zq7madeUp91»';
Using generated security password: «8e557245-73e2-4286-969a-ff57fe326336»
The password is «Zq7madeUp91»
API key: «Zq7madeUp91»
| password | «Zq7madeUp91» |
password    «Zq7madeUp91»
<user name="a" password="«Zq7madeUp91»"/>
<wsse:Password Type="text">«Zq7madeUp91»</wsse:Password>
<key>Password</key><string>«Zq7madeUp91»</string>
~ password = "«Zq7madeUp91»" -> "«Zq7madeUp92»"
数据库密码：«Zq7madeUp91»，请保存
config/db.yml:4:  password: «Zq7madeUp91»
config/db.yml-4-password=«Zq7madeUp91»
config/.env:DB_PASSWORD=«Zq7madeUp91»
secrets.yml:password: «Zq7madeUp91»
-password = «Zq7madeUp91»
-password: «swordfish»
     3	password = «swordfish»
DB_PASSWORD:  «Zq7madeUp91»
CACHE_PASS=«Zq7madeUp91» REGISTRY_TOKEN=«Zq7madeUp91» TEST_TOKEN=«Zq7madeUp91»
{"Name": "/prod/db/password", "Type": "SecureString", "Value": "«Zq7madeUp91»"}
password: «Zq7madeUp91Secret»
"secret": "«correcthorsebattery»"
DB_PASSWORD=«changeme123»
TOKEN_GITHUB=«9fQ2mZx81LpVt7KcW3»
DB_PASSWORD_PROD=«Zq7madeUp91»
DB_PASSWORD_READONLY=«Zq7madeUp91»
""".strip().split("\n")

ON_THE_NEXT_LINE = [
    "env:\n- name: DB_PASSWORD\n  value: «Zq7madeUp91»\n- name: DB_HOST\n  value: db2.internal\n",
    '{\r\n  "name": "API_TOKEN",\r\n  "value": "«Zq7madeUp91»"\r\n}',
    "password: |\n  «Zq7madeUp91»\nuser: app2\n",
    "<name>db.password</name>\n<value>«Zq7madeUp91»</value>",
]

HARMLESS = r"""
password = input()
token: str
secret: ${{ secrets.X }}
password: Optional[str] = None
password=password,
connect(password=db_pass, token=self.token2)
password = os.environ["DB_PASSWORD"]
password = hashed
    password = hashed
password: string;
password: String
password: process.env.DB_PASSWORD,
private_key: Ed25519PrivateKey
let token = lexer.next_token()?;
f"postgresql://{user}:{password}@{host}"
amqp://${U}:${P}@q amqp://$U:$P@q db://%s:%s@h db://%(u)s:%(p)s@h db://{}:{}@h db://{0}:{1}@h
db://{{ user }}:{{pw}}@h db://#{u}:#{p}@h db://<user>:<password>@h db://user:****@h db://%U%:%P%@h
db://$(USER):$(PASS)@h db://user:password@h db://USER:PASSWORD@h db://{cfg.user}:{quote(cfg.pw)}@h
docker://alpine:3.19@sha256:0a1b docker://alpine:edge@sha256:0a1b
git checkout sk-1423-fix-login-redirect-loop sk-ABC-1423-upgrade-oauth2-to-v3
sk-learn-RandomForestClassifier-demo hf_hub_download_with_progress npm_config_registry
CACHE_KEY=node_modules TOKEN_URL=https://example.com/oauth2/token
CACHE_KEY=9f86d081884c7d659a2feaa0c55ad015
GPG_KEY=A035C8C19219BA821ECEA86B64E628F8D684696D
PWD=/home/ann OLDPWD=/tmp
DB_PASSWORD=$DB_PASSWORD DB_PASSWORD="${PW}" TOKEN=$(cat token) TOKEN=`cat t1`
API_KEY=your-api-key-here API_KEY=<key> API_KEY=xxxxxxxx API_KEY=sk-... API_KEY=
API_KEY=YOUR_API_KEY_123 GITHUB_TOKEN=ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
PASSWORD_FILE=/run/secrets/db PASSWORD_MIN_LENGTH=12 MAX_TOKENS=4096
ACCESS_TOKEN = "access_token"
"password": "Password", "password": "Enter your password", "password": "Mot de passe"
"js-tokens": "^4.0.0", "jsonwebtoken": "9.0.2", "registry-auth-token": "5.0.0-rc1"
"nextPageToken": "9fQ2mZx81LpVt7KcW3", PublicKeyToken=b77a5c561934e089
--- PASS: TestLogin2 (0.00s)
PASS src/auth2.test.js
tests/test_auth.py::test_password PASSED
src/password.py:12:import os2
secretName: tls-cert-2024
secret: my-app-secret
id-token: write
password: !vault |
password: *db_password
password = var.db_password
password = "(sensitive value)"
Authorization: Bearer $TOKEN
Authorization: Bearer YOUR_ACCESS_TOKEN
"password=" + password + "&user2=" + user
print("Password: ", pw1, "x")
Unexpected token 'foo123' at line 3
FATAL: password authentication failed for user "app1"
Access denied for user 'a' (using password: YES)
docker run -u 1000:1000 -p 8080:80 mysql:8 && mysql -p app
docker run --name mongo -p 27017:27017 mongo
docker run --name mysql -p3306:3306 mysql
arn:aws:secretsmanager:eu-west-1:1:secret:prod/db-AbC123
--password-stdin --token-file /run/t1 --password PASSWORD
--password string   Password for the registry
password: required
"eos_token": "<|endoftext|>", "token": "variable.other"
SyntaxError: Unexpected token: keyword1
task-management-system-overview risk-assessment-of-the-release
git checkout sk-fix-login-redirect-on-safari https://host:8080?to=a@example.com
http://host:8080/a@b {"url":"http://host:80","to":"a@b"} git@host:repo ssh://git@host
type ArrowToken = ArrowToken$1;
PrivateKey: testP256PrivateKey,
EC_KEY *d2i_EC_PUBKEY_fp(FILE *fp);
type = isNew ? "password" : "public";
master_secret: [0u8; 48],
password = getNS(packet[1:])[0]
$pass1 = $('#pass1');
<input type="password" value="Submit1"> <label for="password">Kennwort2</label>
"password": "Passwort",
for(int pass=0;pass<=1;++pass)
Token token = p11Key.token;
a forged token (GHSA-g3jj-5cmm-3hxx)
FLAG_WITH_PRIVKEY = (1<<19),
sk-ssh-ed25519-cert-v01@openssh.com
DB_PASSWORD=[MASKED] db://app:[MASKED]@host
""".strip().split("\n")


def printed(form):
    return re.sub("[«»]", "", form)


def stored(form):
    return re.sub("«.*?»", MARKER, form)


@pytest.mark.parametrize("form", SECRETS + ON_THE_NEXT_LINE)
def test_the_secret_is_masked_and_nothing_else(form):
    assert mask(printed(form), []) == stored(form)


@pytest.mark.parametrize("text", HARMLESS)
def test_placeholders_code_and_names_are_kept(text):
    assert mask(text, []) == text


@pytest.mark.parametrize("prefix", ["+", "12:", "web-1  | ", "2026-03-01T10:00:00Z [info] ", "İ "])
def test_a_prefix_hides_no_secret(prefix):
    forms = [form for form in SECRETS if "«Zq7madeUp91»" in form]
    masked = [mask(prefix + printed(form), []) for form in forms]
    assert masked == [prefix + stored(form) for form in forms]


def test_no_line_affects_its_neighbours():
    forms = [line for pair in zip(SECRETS, HARMLESS * 3, strict=False) for line in pair]
    assert mask(printed("\n".join(forms)), []).split("\n") == list(map(stored, forms))
