"""An HTTP server with a thread for each connection. /slow waits for a lock that a sleeper holds."""

import ctypes
import http.server
import threading
import time

PR_SET_NAME = 15
lock = threading.Lock()


def hold_lock(held):
    ctypes.CDLL(None).prctl(PR_SET_NAME, b"holder")
    with lock:
        held.set()
        time.sleep(0.15)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.path == "/slow":
            held = threading.Event()
            threading.Thread(target=hold_lock, args=[held]).start()
            held.wait()
        with lock:
            self.send_response(204)
            self.end_headers()

    def log_message(self, *_):
        pass


with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
    print(server.server_port, flush=True)
    server.serve_forever()
