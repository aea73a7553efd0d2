"""Camera messages of ROS and Foxglove."""

import re
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.media.arrays import bits_used
from oddroad.media.bags.fields import MALFORMED, read_fields, type_of
from oddroad.media.bags.raw_pixels import check_encoding, decode_raw, raw_samples
from oddroad.media.bags.storage import Channel
from oddroad.media.images.stills import decode_image

_RAW_TYPES = ("sensor_msgs/Image", "foxglove_msgs/RawImage")
_VIDEO_TYPES = ("foxglove_msgs/CompressedVideo", "ffmpeg_image_transport_msgs/FFMPEGPacket")
_CAMERA_TYPES = (*_RAW_TYPES, *_VIDEO_TYPES, "sensor_msgs/CompressedImage", "foxglove_msgs/CompressedImage")
# Messages name the codec, or the encoder that was used, such as libx264 or hevc_nvenc.
_VIDEO_CODECS = {
    r"[hx]\.?264|avc": "h264",
    r"[hx]\.?265|hevc": "hevc",
    r"vp9": "vp9",
    r"vp8|libvpx": "vp8",
    r"av1|rav1e": "libdav1d",
    r"mpeg4": "mpeg4",
    r"mpeg2": "mpeg2video",
}
_PICTURE_LIKE = re.compile(
    r"(Image|Video|H26[45]|(Camera|Compressed)Frame)(Packet|Frame|Data|Stream|Msg)?\d*$|theora"
)


@dataclass(frozen=True)
class CameraMessage:
    stamp_ns: int
    data: Any
    format: str
    """The compression, or the pixel encoding of a raw image."""
    raw_layout: tuple[int, int, int, bool] | None
    """Width, height, step and whether big-endian; None if compressed."""

    @property
    def is_depth(self) -> bool:
        return self.format.upper().startswith(("16UC1", "32FC1")) or "compressedDepth" in self.format

    @property
    def video_codec(self) -> str | None:
        """FFmpeg's name for the decoder, if this is a packet of a video."""
        names = (name for pattern, name in _VIDEO_CODECS.items() if re.search(pattern, self.format.lower()))
        return None if self.raw_layout else next(names, None)

    def check(self, channel: Channel) -> None:
        """Raises if no message of this form can be read."""
        if self.raw_layout:
            check_encoding(self.format)
        if type_of(channel) in _VIDEO_TYPES and not self.video_codec and "jpeg" not in self.format:
            raise OddroadError(f"the codec {self.format!r} is not supported")

    def bits_used(self) -> int:
        if self.raw_layout and "16" in self.format:
            return bits_used(raw_samples(self.data, self.format, *self.raw_layout))
        return 8

    def pixels(self, least_bits: int = 8) -> NDArray[np.uint8]:
        if self.raw_layout:
            return decode_raw(self.data, self.format, *self.raw_layout, least_bits)
        image = decode_image(BytesIO(self.data), "the message")
        # image_transport compresses a Bayer mosaic as a grey picture: "bayer_rggb8; jpeg compressed ".
        original, _, compression = self.format.partition(";")
        if original.startswith("bayer_") and "bgr" not in compression and "rgb" not in compression:
            height, width, _ = image.shape
            return decode_raw(image[..., 0].tobytes(), re.sub(r"\d+", "8", original), width, height, width)
        return image


def is_camera(channel: Channel) -> bool:
    return type_of(channel) in _CAMERA_TYPES


def looks_like_camera(channel: Channel) -> bool:
    """By the name of its type. Such a topic is not left out in silence."""
    return bool(_PICTURE_LIKE.search(channel.message_type)) and not re.search(
        "Disparity|Depth|Range", channel.message_type
    )


def parse(channel: Channel, data: bytes) -> CameraMessage:
    fields = read_fields(channel, data)
    try:
        stamp_ns, payload = int(fields["stamp_ns"]), np.frombuffer(fields["data"], np.uint8)
        if type_of(channel) not in _RAW_TYPES:
            return CameraMessage(
                stamp_ns, payload, str(fields.get("format", fields.get("encoding", ""))), None
            )
        width, height, step = (int(fields[name]) for name in ("width", "height", "step"))
        layout = width, height, step, bool(fields.get("is_bigendian"))
        return CameraMessage(stamp_ns, payload, str(fields["encoding"]), layout)
    except MALFORMED as error:
        raise OddroadError(f"a {channel.message_type} message is corrupt") from error
