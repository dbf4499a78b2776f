"""Cameras and web servers on loopback, just enough for FFmpeg to play from."""

import base64
import io
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress

import av

from clips import panning

TS_PACKET = 188


def transport_stream(count, width=64, height=48, start=0):
    """H.264 at 25 frames a second, with a key frame every five."""
    with av.open(written := io.BytesIO(), "w", format="mpegts") as container:
        settings = {"g": "5", "preset": "ultrafast", "tune": "zerolatency", "threads": "1"}
        stream = container.add_stream("libx264", 25, settings, width=width, height=height)
        for number, frame in enumerate(panning(count, width, height), start):
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return written.getvalue()


def pieces(data, size=7 * TS_PACKET):
    return [data[start : start + size] for start in range(0, len(data), size)]


@contextmanager
def serving(handle, tls=None):
    """Calls `handle(reader, send)` for each connection, then hangs up. Yields host:port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                connection = tls.wrap_socket(self.request, server_side=True) if tls else self.request
                with connection, connection.makefile("rb") as reader:
                    handle(reader, connection.sendall)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def in_turn(*streams):
    """A raw TCP source that sends one stream to each connection, then has nothing."""
    left = list(streams)
    return lambda reader, send: left and send(left.pop(0))


def read_request(reader):
    words, headers = reader.readline().decode().split(), {}
    while line := reader.readline().decode().strip():
        name, _, value = line.partition(": ")
        headers[name.lower()] = value
    return words, headers


def _knows(headers, login):
    return login is None or headers.get("authorization") == f"Basic {base64.b64encode(login.encode()).decode()}"


def web(files, login=None, cut=None):
    """`files` maps paths to bytes. `cut` hangs up after that many."""

    def handle(reader, send):
        words, headers = read_request(reader)
        if not words:
            return
        body = files.get(words[1].partition("?")[0])
        if not _knows(headers, login):
            send(b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm="x"\r\n\r\n')
        elif body is None:
            send(b"HTTP/1.0 404 Not Found\r\n\r\n")
        else:
            send(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body[:cut])

    return handle


def playlist(names, seconds, finished):
    head = f"#EXTM3U\n#EXT-X-TARGETDURATION:{seconds}\n#EXT-X-MEDIA-SEQUENCE:0\n"
    return (head + "".join(f"#EXTINF:{seconds},\n{name}\n" for name in names) + "#EXT-X-ENDLIST\n" * finished).encode()


def rtsp_camera(data, login, linger=0.0):
    """Plays a transport stream to its first viewer, as RTP inside the RTSP connection."""
    description = "v=0\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\na=control:video\r\n"
    played = threading.Event()

    def handle(reader, send):
        while not played.is_set() and (request := read_request(reader))[0]:
            (method, *_), headers = request
            status, extra, body = "200 OK", "Session: 1\r\n", description if method == "DESCRIBE" else ""
            if not _knows(headers, login):
                status, extra, body = "401 Unauthorized", 'WWW-Authenticate: Basic realm="x"\r\n', ""
            elif method == "SETUP":
                extra += "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
            head = f"RTSP/1.0 {status}\r\nCSeq: {headers['cseq']}\r\n{extra}Content-Length: {len(body)}\r\n\r\n"
            send((head + body).encode())
            if method == "PLAY":
                played.set()
                for number, piece in enumerate(pieces(data)):
                    send(struct.pack(">cBHBBHII", b"$", 0, 12 + len(piece), 0x80, 33, number, number, 1) + piece)
                time.sleep(linger)

    return handle
