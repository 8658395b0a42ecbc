"""As much of ClickHouse's HTTP interface as clickhouse-connect needs, on chDB. For tests only.

Run it with a data folder and a port. It exercises our HTTP client path; it is no ClickHouse server.
"""

import email.parser
import email.policy
import re
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb

_TRANSPORT = {
    *("query", "database", "query_id", "wait_end_of_query", "client_protocol_version"),
    *("send_progress_in_http_headers", "http_headers_progress_interval_ms", "enable_http_compression"),
}
_INSERT = re.compile(rb"(INSERT INTO .+?) FORMAT (\w+)(?:\n|$)")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._answer(200, b"Ok.\n")

    def do_POST(self):
        fields, body = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True)), self._body()
        if (kind := self.headers.get("Content-Type", "")).startswith("multipart/form-data"):
            form = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(
                f"Content-Type: {kind}\r\n\r\n".encode() + body
            )
            for part in form.iter_parts():
                fields[part.get_param("name", header="content-disposition")] = part.get_payload(
                    decode=True
                ).decode()
            body = b""
        statement = b"\n".join(filter(None, (fields.get("query", "").encode(), body)))
        try:
            self._answer(200, _run(statement, fields))
        except RuntimeError as error:
            self._answer(500, str(error).encode())

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _run(statement, fields):
    parameters = {name[6:]: value for name, value in fields.items() if name.startswith("param_")}
    connection = chdb.connect(sys.argv[1])
    try:
        if database := fields.get("database"):
            connection.query(f"USE {database}")
        for name, value in fields.items():
            if name not in _TRANSPORT and not name.startswith("param_"):
                connection.query(f"SET {name} = '{value}'")
        if insert := _INSERT.match(statement):
            with tempfile.NamedTemporaryFile() as data:
                data.write(statement[insert.end() :])
                data.flush()
                connection.query(
                    f"{insert[1].decode()} FROM INFILE '{data.name}' FORMAT {insert[2].decode()}"
                )
            return b""
        return connection.query(statement.decode(), "TabSeparated", params=parameters).bytes() or b""
    finally:
        connection.close()


if __name__ == "__main__":
    keeps_the_engine_open = chdb.connect(sys.argv[1])
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
    print("ready", flush=True)
    server.serve_forever()
