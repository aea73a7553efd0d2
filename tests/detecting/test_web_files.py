"""A picture or video on a web server gives what it gives from the disk."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from detecting.command import run
from magenta import read_lines
from media.synthetic import drive, scene, write_video
from PIL import Image
from PIL.ExifTags import Base

BOX = 40, 40, 52, 52


class Handler(SimpleHTTPRequestHandler):
    def send_header(self, name, value):
        if name != "Content-Length" or "snapshot" not in self.path:
            super().send_header(name, value)

    def log_message(self, *what):
        pass


@pytest.fixture
def from_both(tmp_path, capsys):
    def lines(source, folder):
        done = run(capsys, "detect", source, "-o", tmp_path / folder)
        assert done.status == 0, done.err
        return [
            line | {"source": None, "overlay": line["overlay"][-4:]}
            for line in read_lines(tmp_path / folder / "detections.jsonl")
        ]

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield lambda name: (
            lines(f" http://127.0.0.1:{server.server_port}/{name}", "web"),
            lines(tmp_path / name, "disk"),
        )
        server.shutdown()


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.avif", "latest", "snapshot"])
def test_a_picture(from_both, tmp_path, name):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    Image.fromarray(scene(BOX)).save(tmp_path / name, None if "." in name else "JPEG", exif=exif)
    web, disk = from_both(name)
    assert web == disk and len(web[0]["objects"]) == 1


def test_a_video_loses_no_frame(from_both, tmp_path):
    write_video(tmp_path / "a.mp4", drive(2, [(0, 0.3, BOX)]), muxer={"movflags": "faststart"})
    web, disk = from_both("a.mp4")
    assert web == disk and len(web[0]["objects"]) == 1
