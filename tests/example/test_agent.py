import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from support.shared import ROOT


def talk(messages, *flags):
    done = subprocess.run(
        [sys.executable, "-X", "utf8", "-m", "cafe", *flags],
        cwd=ROOT / "examples" / "cafe",
        input="".join(f"{message}\n" for message in messages),
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_it_takes_an_order_with_no_key():
    order, placed = talk(["Two grande capucinos for Ana", "yes"], "--tenant", "seattle")
    assert "2 medium cappuccinos. The total is $9.83." in order
    assert placed.endswith("at the counter under the name Ana.")


def test_odd_messages_each_get_a_reply():
    messages = ["", "☕", "yes", "remove it", "0 lattes", "² mochas", "a latte " * 500, "make it 999", "no"]
    assert len([reply for reply in talk(messages) if reply]) == len(messages)


def test_an_openai_compatible_model_words_the_reply(monkeypatch):
    requests = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append((self.path, self.headers["Authorization"], body))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": "One latte."}}]}).encode())

    monkeypatch.setenv("CAFE_MODEL_KEY", "test-key")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        assert talk(["a latte"], "--model", "small", "--model-url", url) == ["One latte."]
    ((path, authorization, body),) = requests
    assert (path, authorization, body["model"]) == ("/v1/chat/completions", "Bearer test-key", "small")
    assert "The total is €2.50" in body["messages"][-1]["content"]
