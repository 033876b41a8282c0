"""A server on loopback that keeps its address when it is killed and started again."""

import json
import os
import random
import socket
import subprocess
import sys
import time
import urllib.request

KEY = "the-right-key"
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def until(condition, seconds=90):
    """Waits for a true value. The limit only turns a hang into a failure."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def free_port():
    """One below those that the system gives out, so that nothing takes it during a restart."""
    while True:
        try:
            with socket.create_server(
                ("127.0.0.1", random.SystemRandom().randrange(20_000, 30_000))
            ) as probe:
                return probe.getsockname()[1]
        except OSError:
            continue


class Server:
    def __init__(self, folder, flags=(), key=KEY):
        self.folder, self.flags, self.key, self.port = folder, flags, key, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        log = self.folder / "server.log"
        listen = f"--listen=127.0.0.1:{self.port}"
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "pgts", "serve", listen, *self.flags],
                cwd=self.folder,
                env={k: v for k, v in os.environ.items() if not k.startswith("PGTS_")}
                | {"PGTS_API_KEY": self.key},
                stderr=errors,
            )
        until(lambda: self.process.poll() is not None or "listening" in log.read_text())
        assert self.process.poll() is None, log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def read(self, method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        with _OPENER.open(request, timeout=60) as answer:
            return answer.read()

    def call(self, method, route="", body=None):
        return json.loads(self.read(method, f"/v1/bandits/shop{route}", body))

    def learnt(self):
        """The trials and successes, once nothing is pending."""
        until(lambda: (state := self.call("GET"))["pending"] == 0 and not state["catching_up"])
        state = self.call("GET")
        return state["learned"], state["successes"]

    def close_windows(self):
        """The log by id, once every window has been closed and learnt."""
        self.call("PUT", "", {"reward_window": "1ms"})
        self.learnt()
        events = [
            json.loads(line) for line in self.read("GET", "/v1/bandits/shop/export").splitlines()
        ]
        log = {event["id"]: event for event in events}
        assert len(log) == len(events)
        return log
