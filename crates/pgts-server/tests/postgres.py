"""A PostgreSQL of the tests' own, on a socket in its folder, and for TLS on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import quote

from harness import lacking


class Postgres:
    def __init__(self, folder, tls=None):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = debian[-1] if debian else shutil.which("initdb")
        if not initdb:
            lacking("PostgreSQL is not installed")
        self.programs, self.folder = Path(initdb).resolve().parent, folder
        self.names = (f"test{number}" for number in itertools.count())
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        self.run(
            "initdb",
            "data",
            "--username=pgts",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
            "--wal-segsize=1",
        )
        self.options = f"-c listen_addresses= -c unix_socket_directories={folder}"
        if tls:
            self.require(tls)
        self.start()

    def require(self, tls):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        if self.user:
            shutil.chown(tls.key, self.user)
        (self.folder / "data/pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 trust\n")
        self.options += f" -c listen_addresses=127.0.0.1 -p {self.port} -c ssl=on"
        self.options += f" -c ssl_cert_file={tls.chain} -c ssl_key_file={tls.key}"

    def run(self, program, *arguments, check=True, input=None):
        done = subprocess.run(
            [self.programs / program, *arguments],
            cwd=self.folder,
            user=self.user,
            capture_output=True,
            text=True,
            input=input,
            timeout=120,
        )
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done.stdout

    def start(self):
        self.run("pg_ctl", "start", "--pgdata=data", "--log=log", "--options", self.options)

    def stop(self, mode="immediate"):
        self.run("pg_ctl", "stop", "--pgdata=data", "--mode", mode, check=False)

    def url(self, name):
        return f"postgres://pgts@{quote(str(self.folder), safe='')}/{name}"

    def sql(self, url, script):
        return self.run(
            "psql",
            url,
            "--quiet",
            "--tuples-only",
            "--no-align",
            "--set=ON_ERROR_STOP=1",
            input=script,
        )

    def database(self):
        name = next(self.names)
        self.sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)
