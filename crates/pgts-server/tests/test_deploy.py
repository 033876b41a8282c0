"""The files in deploy/. No container engine is needed, since their commands run on this machine."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import yaml
from harness import COMMAND, KEY, lacking, until

ROOT = Path(__file__).resolve().parents[3]
DEPLOY = ROOT / "deploy"
SCRIPTS = str(Path(COMMAND).parent)


def instructions(name):
    return re.findall(rf"^{name} (.*)", (DEPLOY / "Dockerfile").read_text(), re.M)


def test_the_image_copies_all_that_its_build_reads(tmp_path):
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    for copy in (line for line in instructions("COPY") if "--from" not in line):
        *sources, target = copy.split()
        assert set(sources) <= set(allowed)
        subprocess.run(["cp", "-R", *sources, tmp_path / target], cwd=ROOT, check=True)
    check = ["cargo", "tree", "--locked", "--workspace", "--depth=0"]
    subprocess.run(check, cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    for source in tmp_path.glob("crates/*/src/**/*.rs"):
        compiled = re.sub(r"#\[cfg\(doctest\)\].*?[;}]\n", "", source.read_text(), flags=re.S)
        for name in re.findall(r'include_(?:str|bytes)!\("(.*?)"', compiled):
            assert (source.parent / name).exists(), (source, name)
    [version] = re.findall(r'rust-version = "(.*)"', (ROOT / "Cargo.toml").read_text())
    assert instructions("FROM")[0].startswith(f"rust:{version}-")


def becomes_healthy_and_stops(command, folder, **variables):
    """Runs a server's command on a free loopback port, beside the image's health check."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def here(words):
        return [re.sub(r"[\d.]+:8080", address, word) for word in words]

    [check] = instructions("HEALTHCHECK")
    check = here(json.loads(check.partition("CMD")[2]))
    env = {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}", **variables}
    with subprocess.Popen(here(command), cwd=folder, env=env) as server:
        try:
            until(lambda: server.poll() is not None or subprocess.run(check).returncode == 0)
            assert server.poll() is None
        finally:
            server.terminate()
    assert server.returncode == 0 and subprocess.run(check).returncode != 0


def image_command():
    return [word for name in ("ENTRYPOINT", "CMD") for word in json.loads(*instructions(name))]


def test_the_image_s_command_keeps_its_data_in_its_folder(tmp_path):
    becomes_healthy_and_stops(image_command(), tmp_path, PGTS_API_KEY=KEY)
    assert (tmp_path / "pgts.db").exists()
    assert instructions("WORKDIR")[-1] == instructions("VOLUME")[0]


def test_the_compose_file_s_variables_reach_its_database(tmp_path, postgres):
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    given, of_database = (services[name]["environment"] for name in ("pgts", "postgres"))
    assert given["PGPASSWORD"] == of_database["POSTGRES_PASSWORD"]
    postgres.sql(postgres.url("postgres"), f"CREATE DATABASE {of_database['POSTGRES_DB']}")
    host = re.search("@[^/]*/", postgres.url(""))[0]
    variables = {name: re.sub(r"\$\{.*\}", KEY, value) for name, value in given.items()}
    variables["PGTS_DATABASE"] = variables["PGTS_DATABASE"].replace("@postgres/", host)
    becomes_healthy_and_stops(image_command(), tmp_path, **variables)
    assert postgres.sql(variables["PGTS_DATABASE"], "SELECT name FROM pgts_bandits") == "default\n"
    # The container's own files are read-only.
    assert not any(tmp_path.iterdir())


def test_systemd_reads_the_unit_and_its_command_serves(tmp_path):
    if not shutil.which("systemd-analyze"):
        lacking("systemd-analyze is not installed")
    unit = (DEPLOY / "pgts.service").read_text().replace("/usr/local/bin", SCRIPTS)
    (tmp_path / "pgts.service").write_text(unit)
    verify = ["systemd-analyze", "verify", tmp_path / "pgts.service"]
    done = subprocess.run(verify, capture_output=True, text=True)
    # A misspelt directive is only a warning.
    assert done.returncode == 0 and "pgts.service" not in done.stderr, done.stderr
    [listen], [start] = (re.findall(rf"^{x}=(.*)", unit, re.M) for x in (".*=LISTEN", "ExecStart"))
    command = shlex.split(start.replace("${LISTEN}", listen))
    becomes_healthy_and_stops(command, tmp_path, PGTS_API_KEY=KEY)
