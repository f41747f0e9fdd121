//! Surroundings, each with its file's name if it has one. `§` marks the value.

/// Nothing here says what the value is.
pub(super) const ANYWHERE: [(&str, &str); 24] = [
    ("", "§"),
    ("", "I found § in the old wiki page."),
    ("", "The one that we used last week was §."),
    ("", "Try this (§), or else ask again?"),
    ("", "新しい値は§です。"),
    ("", "Er schrieb „§“ und ging."),
    ("notes.md", "- Use `§` for staging\n- **§** is gone\n"),
    ("notes.md", "| env | value |\n|---|---|\n| prod | § |\n"),
    ("app.log", "2031-04-02T10:11:12Z WARN rejected value=§ attempt=3\n"),
    ("", "\u{1b}[31merror\u{1b}[0m: unknown \u{1b}[1m§\u{1b}[0m\n"),
    (
        "",
        "Traceback (most recent call last):\n  File \"a.py\", line 3\nValueError: bad input '§'\n",
    ),
    ("", r#"{"id": 7, "note": "§", "ok": true}"#),
    ("", r#"{"lines": ["first", "§"]}"#),
    ("", r#"{"body": "Hello,\n§\nBye"}"#),
    ("", r#"{"§": {"uses": 3}}"#),
    ("a.yaml", "items:\n  - §\n  - other\n"),
    ("a.csv", "id,note,state\r\n12,§,open\r\n"),
    ("a.tsv", "id\tnote\n12\t§\n"),
    ("a.html", "<tr><td>Value</td><td>§</td></tr>"),
    ("a.xml", r#"<entry kind="old" value="§"/>"#),
    ("a.py", "client = Client(\"§\", timeout=5)\n"),
    ("a.sql", "INSERT INTO notes VALUES (4, '§');\n"),
    ("", "@@ -1,2 +1,2 @@\n-§\n+gone\n"),
    ("", "src/old.txt:14:§\n"),
];

/// See [`name`].
pub(super) const NAMED: [(&str, &str); 30] = [
    ("", r#"{"host": "db", "@snake": "§", "port": 5432}"#),
    ("a.json", "{\n  \"service\": {\n    \"@camel\": \"§\"\n  }\n}\n"),
    ("", r#"{"env": [{"name": "@UPPER", "value": "§"}]}"#),
    ("", "{'user': 'app', '@snake': '§'}"),
    ("a.yaml", "service:\n  @snake: \"§\"\n  retries: 3\n"),
    ("a.yml", "service:\n  @camel: '§' # rotated\n"),
    ("a.yaml", "env:\n  - name: @UPPER\n    value: \"§\"\n"),
    ("a.yaml", "@kebab: >-\n  §\nnext: 1\n"),
    ("compose.yaml", "environment:\n  - @UPPER=§\n"),
    (".env", "PORT=80\n@UPPER=§\nDEBUG=0\n"),
    (".env.local", "\u{feff}@UPPER=\"§\"\r\n"),
    ("", "export @UPPER='§'\n"),
    ("Dockerfile", "FROM debian\nENV @UPPER=§\n"),
    ("", "docker run -e @UPPER=§ app:1.2\n"),
    ("", "deploy --verbose --@kebab=§ --force\n"),
    ("a.ps1", "$env:@UPPER = \"§\"\n"),
    ("a.ini", "[default]\n@snake = §\nregion = eu\n"),
    ("a.properties", "app.@dotted=§\n"),
    ("a.toml", "[service]\n@snake = \"§\"\n"),
    ("a.tf", "resource \"x\" \"y\" {\n  @snake   = \"§\"\n}\n"),
    ("a.xml", "<server><@camel>§</@camel></server>"),
    ("web.config", r#"<add key="@camel" value="§" />"#),
    ("a.py", "@UPPER: str = \"§\"\n"),
    ("a.py", "value = os.environ.get(\"@UPPER\", \"§\")\n"),
    ("a.ts", "const @camel: string = '§';\n"),
    ("a.js", "connect({ retries: 2, @camel: process.env.X || \"§\" });\n"),
    ("a.go", "\t@camel := \"§\"\n"),
    ("A.java", "private static final String @UPPER = \"§\";\n"),
    ("a.php", "<?php\ndefine('@UPPER', '§');\n"),
    ("a.rs", "const @UPPER: &str = \"§\";\n"),
];

/// `¶` is a line break, and `¤` a user and password in base64.
pub(super) const CREDENTIALS: &str = r#"postgres://app:§@db.internal:5432/shop?sslmode=require
could not connect to mysql://root:§@10.0.0.4/shop: timed out
mongodb+srv://reader:§@cluster0.example.net/?retryWrites=true
redis://:§@cache:6379/0
amqps://worker:§@mq.example.com/vhost
origin https://oauth2:§@git.example.com/team/app.git (fetch)
pip install --index-url https://ci:§@packages.example.com/simple app
{"dsn": "postgresql+psycopg://app:§@db/shop"}
https:\/\/deploy:§@example.com\/hook
jdbc:postgresql://db/shop?user=app&password=§&ssl=true
jdbc:oracle:thin:scott/§@db:1521/orcl
app:§@tcp(db:3306)/shop
Server=db;Database=shop;User Id=sa;Password=§;Encrypt=true
host=db user=app password=§ dbname=shop
DefaultEndpointsProtocol=https;AccountName=logs;AccountKey=§;EndpointSuffix=example.net
GET /v1/items?api_key=§&page=2 HTTP/1.1
https://example.com/callback#access_token=§&token_type=bearer
https://files.example.com/a.zip?X-Amz-Expires=60&X-Amz-Signature=§
https://logs.example.net/c/b?sv=2022-11-02&sp=r&sig=§
<a href="https://example.com/reset?user=4&amp;token=§">Reset</a>
grant_type=client_credentials&client_id=shop&client_secret=§
GET / HTTP/1.1¶Authorization: Bearer §¶Accept: */*
> authorization: token §
Authorization: Basic ¤
Proxy-Authorization: Basic ¤
X-Api-Key: §
X-Auth-Token: §
PRIVATE-TOKEN: §
Ocp-Apim-Subscription-Key: §
Cookie: theme=dark; sessionid=§
Set-Cookie: session=§; Path=/; HttpOnly
{"headers": {"Authorization": "Bearer §"}}
{"headers": [{"name": "x-api-key", "value": "§"}]}
{"auths": {"registry.example.com": {"auth": "¤"}}}
request.setHeader("Authorization", "Bearer §");
curl -H 'Authorization: Bearer §' https://example.com
curl -u admin:§ https://example.com
mysql -u root -p§ shop
docker login -u ci -p § registry.example.com
sshpass -p § ssh deploy@host
PGPASSWORD=§ psql -h db
machine example.com login deploy password §
//registry.example.com/:_authToken=§
CREATE USER app WITH PASSWORD '§';
ALTER USER 'app'@'%' IDENTIFIED BY '§';
requirepass §"#;

/// `¤` is the value as JSON, and a number where it can be one.
pub(super) const LABELLED: [(&str, &str); 8] = [
    ("", r#"{"id": 3, "@snake": "§"}"#),
    ("", r#"[{"@camel": ¤}]"#),
    ("a.yaml", "customer:\n  @snake: §\n"),
    ("a.csv", "id,@snake,city\n1,§,Oslo\n"),
    ("a.md", "| Id | @words |\n|---|---|\n| 1 | § |\n"),
    ("a.xml", "<@camel>§</@camel>"),
    ("", "Customer 12\n@words: §\n"),
    ("", "Her @words is §, as she said."),
];

/// Writes the snake-case `name` into `place`, in each case that it asks for.
pub(super) fn name(place: &str, name: &str) -> String {
    let capital = |word: &str| word[..1].to_uppercase() + &word[1..];
    let words = name.split('_').enumerate();
    let camel: String =
        words.map(|(at, word)| if at == 0 { word.into() } else { capital(word) }).collect();
    (place
        .replace("@snake", name)
        .replace("@UPPER", &name.to_uppercase())
        .replace("@camel", &camel))
    .replace("@kebab", &name.replace('_', "-"))
    .replace("@dotted", &name.replace('_', "."))
    .replace("@words", &name.replace('_', " "))
}
