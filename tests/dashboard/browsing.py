"""Starts real `gridsieve dashboard` processes, and looks at them through Chromium."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from scripts.prerequisites import program

expect.set_options(timeout=30_000)


class Dashboard:
    def __init__(self, *words, env=None, port=0, **variables):
        clean = {name: value for name, value in os.environ.items() if not name.startswith("GRIDSIEVE_")}
        env = (env or clean) | {f"GRIDSIEVE_{name}": str(value) for name, value in variables.items()}
        command = [sys.executable, "-m", "gridsieve", "dashboard", *map(str, words), "--port", str(port)]
        self.process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)
        self.port = int(self.process.stdout.readline().rpartition(":")[2].strip("/\n"))
        self.url = f"http://127.0.0.1:{self.port}/"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def ask(self, path, body=None, headers=()):
        """The status and the body. With a `body`, it posts that as JSON."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"Content-Type": "application/json"} | dict(headers)
        )
        try:
            with urllib.request.urlopen(request, timeout=60) as answer:
                return answer.status, answer.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def json(self, path, body=None):
        status, answer = self.ask(path, body)
        assert status == 200, answer
        return json.loads(answer)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@contextmanager
def tab(browser, **options):
    """A page that must end with no script error, no dialog and no breach of its security policy."""
    with browser.new_context(
        viewport={"width": 1600, "height": 1000}, **{"locale": "en-GB"} | options
    ) as context:
        page, troubles = context.new_page(), []
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("dialog", lambda dialog: (troubles.append(dialog), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
        yield page
        assert not troubles


def is_drawn(canvas):
    """Waits until a canvas has coloured pixels: its grid and labels are grey."""
    canvas.page.wait_for_function(
        """(canvas) => {
            const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            const coloured = (red, at) => data[at + 3] > 99 && Math.abs(red - data[at + 2]) > 90;
            return data.some((red, at) => at % 4 === 0 && coloured(red, at));
        }""",
        arg=canvas.element_handle(),
    )
    return True
