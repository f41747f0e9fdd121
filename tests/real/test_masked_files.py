"""A repository and a customer table are read, edited, diffed and written back, on real servers."""

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from test_main_job import read, text, write

pytestmark = pytest.mark.anyio

SOURCE = Path(__file__).parents[2] / "crates/weaver-drivers/src"
PLACEHOLDER = re.compile(r"\[\[\w+:[0-9a-f]{12}\]\]")
COMPOSE = """services:
  db:
    image: postgres:18
    environment:
      POSTGRES_USER: postgres
      POSTGRES_PASSWORD: postgres
"""


def fill(world):
    """Commits real source beside a table and settings, and gives the values that must not show."""
    draw = random.Random(15)
    key = "".join(draw.choices("abcdefghjkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789", k=24))
    rows, hidden = ["id,name,email,phone,ssn,password,city"], [key, "Qz7", "Autumn2031"]
    for number in range(40):
        phone, ssn = draw.randrange(2 * 10**9, 10**10), draw.randrange(10**8, 7 * 10**8)
        password = draw.choice(["dragon", "monkey", f"Tiger{draw.randrange(1000, 9999)}"])
        mail = f"Buyer.{number}@{draw.choice(['north', 'south'])}-shop.org"
        rows.append(f"{number},customer{number},{mail},{phone},{ssn},{password},Leeds")
        hidden += [f"Buyer.{number}@", str(phone), str(ssn), f",{password},"]
    files = {
        "customers.csv": "\n".join(rows) + "\n",
        ".env": f'API_KEY={key}\nDB_PASSWORD="Qz7\\$mW4 pLx"\nSMTP_PASSWORD=Autumn2031!\nPORT=1\n',
        "compose.yaml": COMPOSE,
        "app.log": "login with Autumn2031! refused by postgres\n",
    }
    shutil.copytree(SOURCE, world.repo / "src")
    for name, content in files.items():
        (world.repo / name).write_text(content)
    git(world, "add", ".")
    git(world, "commit", "-qm", "Add the shop")
    return hidden


def git(world, *args):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *args]
    return subprocess.check_output(command, cwd=world.repo, env=world.env, text=True)


async def test_no_view_leaks_and_no_byte_changes(world):
    hidden, repo = fill(world), str(world.repo)
    world.servers["files"]["args"] = [repo]
    world.configure("files", "git", after='[policy]\nallow = ["*"]\n[firewall]\nbudget = 100000')

    def safe(result):
        assert not result.is_error, text(result)
        whole = result.model_dump_json()
        assert not [value for value in hidden if value in whole]
        return text(result)

    async def edit(client, name, old, new):
        edits = [{"oldText": old, "newText": new}]
        return safe(await write(client, "files.edit_file", path=f"{repo}/{name}", edits=edits))

    async with world.client() as client:
        for name in git(world, "ls-files").split() * 2:
            masked = safe(await read(client, "files.read_text_file", path=f"{repo}/{name}"))
            if name.startswith("src/"):
                assert masked == (world.repo / name).read_text()
            # The log is read after the settings, so its password is known by then.
            safe(await write(client, "files.write_file", path=name, content=masked))
        assert git(world, "status", "--porcelain") == ""
        compose = safe(await read(client, "files.read_text_file", path="compose.yaml"))
        assert PLACEHOLDER.sub("postgres", compose) == COMPOSE and compose.count("[[") == 1

    async with world.client() as client:
        tail = safe(await read(client, "files.read_text_file", path="customers.csv", tail=5))
        row = tail.splitlines()[1]
        assert re.fullmatch(
            r"\d+,customer\d+,#@\w+-shop.org,#,#,#,Leeds", PLACEHOLDER.sub("#", row)
        )
        assert row in await edit(client, "customers.csv", row, row.replace("Leeds", "York"))
        await edit(client, ".env", "DB_PASSWORD=", "export DB_PASSWORD=")
        password = PLACEHOLDER.findall(safe(await read(client, "files.read_file", path=".env")))[1]
        await edit(client, ".env", password, password)
        assert row in safe(await read(client, "git.git_diff_unstaged", repo_path=repo))
        safe(await read(client, "git.git_show", repo_path=repo, revision="HEAD"))

        paths = [f"{repo}/.env", f"{repo}/customers.csv"]
        both = safe(await read(client, "files.read_multiple_files", paths=paths))
        for path, shown in zip(paths, both.split("\n---\n"), strict=True):
            content = shown.removeprefix(f"{path}:\n").removesuffix("\n")
            safe(await write(client, "files.write_file", path=path, content=content))

    changed = git(world, "diff", "--word-diff=porcelain", r"--word-diff-regex=[^, ]+")
    words = [line for line in changed.splitlines() if re.match(r"[+-]\w", line)]
    assert words == ["+export", "-Leeds", "+York"]


async def test_a_file_seen_only_in_a_diff_is_written_back_unasked(world):
    hidden, repo = fill(world), str(world.repo)
    world.servers["files"]["args"] = [repo]
    world.configure("files", "git", after='[policy]\nallow = ["*"]')
    settings = world.repo / ".env"
    settings.write_text(settings.read_text().replace("PORT=1", "PORT=2"))
    async with world.client() as client:
        diff = text(await read(client, "git.git_diff_unstaged", repo_path=repo))
        assert hidden[0] not in diff
        hunk = diff.split("@@")[-1].splitlines()[1:]
        content = "".join(line[1:] + "\n" for line in hunk if line[0] != "+")
        copied = await write(client, "files.write_file", path=f"{repo}/copy.env", content=content)
        assert copied.is_error and "approval" in text(copied)
        result = await write(client, "files.write_file", path=str(settings), content=content)
        assert not result.is_error, text(result)
    assert git(world, "status", "--porcelain") == ""
