"""A loopback HTTP server that answers from a script."""

import http.server
import threading

import pytest

STALL = "stall"


@pytest.fixture
def serve():
    """`serve(answer, ...)`: each request gets the next (status, body, headers); the last one repeats."""
    servers, released = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.server.requests.append(self)
            answers = self.server.answers
            answer = answers.pop(0) if answers[1:] else answers[0]
            if answer == STALL:
                released.wait(60)
                return
            status, body, headers = (*answer, {})[:3]
            self.send_response(status)
            for header in {"Content-Length": len(body.encode()), **headers}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

        do_POST = do_PUT = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    def start(*answers):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.answers, server.requests, server.url = list(answers), [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    released.set()
    for server in servers:
        server.shutdown()
        server.server_close()
