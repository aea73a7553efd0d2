"""An RTSP camera on loopback: RTP packets from FFmpeg, interleaved on the control connection."""

import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import av

FPS = 50
DESCRIPTION = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
    "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\na=control:video\r\n"
)


@contextmanager
def rtsp_camera(*sessions):
    """Yields its URL. Each session is (images, event): it plays, falls silent until the event, and hangs up."""
    server = socket.create_server(("127.0.0.1", 0))
    server.settimeout(60)

    def serve():
        with server:
            for images, hang_up in sessions:
                with suppress(OSError), server.accept()[0] as client:
                    _negotiate(client)
                    _play(client, images)
                    hang_up.wait(60)

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield f"rtsp://user:secret@127.0.0.1:{server.getsockname()[1]}/live"
    finally:
        for _, hang_up in sessions:
            hang_up.set()
        thread.join(5)


def _negotiate(client):
    lines, method = client.makefile(newline="\r\n"), None
    while method != "PLAY":
        method = lines.readline().partition(" ")[0]
        headers = dict(line.strip().split(": ", 1) for line in iter(lines.readline, "\r\n"))
        body = DESCRIPTION if method == "DESCRIBE" else ""
        transport = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n" if method == "SETUP" else ""
        head = f"RTSP/1.0 200 OK\r\nCSeq: {headers['CSeq']}\r\nSession: 1\r\n{transport}"
        client.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())


def _play(client, images):
    wire = SimpleNamespace(
        write=lambda packet: client.sendall(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
    )
    options = {"rtpflags": "skip_rtcp", "packetsize": "1400"}
    with av.open(wire, "w", "rtp", container_options=options) as sender:
        tuning = {"preset": "ultrafast", "tune": "zerolatency", "g": "5"}
        stream = sender.add_stream("libx264", FPS, tuning, width=96, height=64)
        for image in images:
            sender.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            time.sleep(1 / FPS)
