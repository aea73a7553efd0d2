"""A country road with a ball on it, drawn from geometry and noise. No photograph is involved."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Field = NDArray[np.float32]

WIDTH, HEIGHT = 1280, 720
HORIZON, FOCAL = 330, 1100.0
# Metres: x to the right of the camera, z ahead of it.
CAMERA_HEIGHT = 1.45
_ROAD_CENTRE, _ROAD_HALF_WIDTH = -1.7, 3.7
_BALL, _BALL_RADIUS = (0.35, 8.5), 0.33
DASH = 9
_HAZE = (196, 208, 220)
_TO_SUN = np.array([-0.55, -0.72, -0.42])  # in image axes: left, up, and towards the camera


def draw_scene(
    with_obstacle: bool = True, ball: tuple[float, float] = _BALL
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """The RGB picture, and the ball's mask. It lies so many metres to the right, and ahead."""
    random = np.random.default_rng(4)
    picture = draw_backdrop(random)
    picture[HORIZON:] = draw_ground(random)
    _add_trees(picture, random)
    mask = _add_ball(picture, *ball) if with_obstacle else np.zeros((HEIGHT, WIDTH), bool)
    through_lens = cv2.GaussianBlur(picture, (0, 0), 0.65) + random.normal(0, 1.6, picture.shape)
    return through_lens.clip(0, 255).astype(np.uint8), mask


def draw_backdrop(random: np.random.Generator) -> Field:
    picture = _sky(random)
    _add_hills(picture, random)
    return picture


def road_centre(ahead: Any) -> Any:
    """Metres to the right of the camera."""
    return _ROAD_CENTRE + 0.0004 * np.minimum(ahead, 260) ** 2


def _noise(random: np.random.Generator, height: int, width: int, sizes: Sequence[float]) -> Field:
    """A sum of smooth noise with features of these sizes in pixels, with a standard deviation near 1."""
    total = np.zeros((height, width), np.float32)
    for size in sizes:
        coarse = random.standard_normal((int(height / size) + 2, int(width / size) + 2), np.float32)
        total += cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    return total / np.float32(np.sqrt(len(sizes)))


def _mix(base: ArrayLike, paint: ArrayLike, amount: NDArray[np.floating]) -> Field:
    base = np.asarray(base, np.float32)
    return base + (np.asarray(paint, np.float32) - base) * amount.clip(0, 1).astype(np.float32)[..., None]


def project(x: float, z: float) -> tuple[float, float]:
    return WIDTH / 2 + FOCAL * x / z, HORIZON + FOCAL * CAMERA_HEIGHT / z


def _sky(random: np.random.Generator) -> Field:
    height = np.linspace(1, 1 - HEIGHT / HORIZON, HEIGHT).clip(0)[:, None].repeat(WIDTH, axis=1)
    clouds = _noise(random, 3 * HEIGHT, WIDTH, [260, 260, 120, 50]) + 0.2 * _noise(
        random, 3 * HEIGHT, WIDTH, [20, 9]
    )
    return _mix(_mix(_HAZE, (98, 146, 208), height**0.7), (240, 242, 245), 0.5 * (clouds[::3] - 0.3))


def _add_hills(picture: Field, random: np.random.Generator) -> None:
    rows = np.arange(HEIGHT)[:, None]
    for rise, colour in ((46, (142, 162, 180)), (16, (96, 120, 108))):
        ridge = (
            HORIZON
            - rise * (1 + 0.3 * _noise(random, 1, WIDTH, [420, 170]))
            + _noise(random, 1, WIDTH, [12, 4])
        )
        slope = np.array(colour) + 4 * _noise(random, HEIGHT, WIDTH, [22, 7, 3])[..., None]
        picture[:] = _mix(picture, slope, rows - ridge)


def draw_ground(random: np.random.Generator, travelled: float = 0) -> Field:
    """The rows below the horizon. The dashes repeat every DASH metres."""
    rows, columns = np.mgrid[1 : HEIGHT - HORIZON + 1, :WIDTH].astype(np.float32)
    z = FOCAL * CAMERA_HEIGHT / rows
    metres_a_pixel = z / FOCAL
    across = (columns - WIDTH / 2) * metres_a_pixel - road_centre(z)
    along = z + travelled

    def texture(metres: float, stretch: float = 1) -> Field:
        """Noise that lies on the ground, and fades where it is finer than a pixel."""
        tile = _noise(random, 512, 512, [16, 8, 4])
        u, v = (8 * across / metres) % 512, (8 * along / metres / stretch) % 512
        laid = cv2.remap(
            tile, u.astype(np.float32), v.astype(np.float32), cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
        )
        return laid * np.minimum(1, metres / metres_a_pixel / 4)

    def band(centre: float, half_width: float | Field) -> Field:
        return ((half_width - abs(across - centre)) / metres_a_pixel + 0.5).clip(0, 1)

    grain = _noise(random, len(z), WIDTH, [1, 2]) * np.minimum(1, 7 / z)
    blades = _noise(random, z.shape[0] // 3, WIDTH, [1, 2]).repeat(3, axis=0) * np.minimum(1, 14 / z)
    grass = _mix((78, 104, 48), (138, 138, 78), 0.4 + 0.22 * texture(4) + 0.15 * texture(0.6))
    grass *= (1 + 0.15 * blades + 0.1 * texture(0.2))[..., None]
    gravel = np.array((146, 138, 122)) * (1 + 0.16 * grain + 0.06 * texture(0.15))[..., None]
    tyre_tracks = sum(np.exp(-(((across - x) / 0.35) ** 2)) for x in (-2.5, -0.9, 0.9, 2.5))
    wear = 0.025 * texture(0.4, 25) + 0.015 * texture(1.5) + 0.02 * texture(0.05) + 0.07 * tyre_tracks
    asphalt = np.array((104, 104, 107)) * (1 + wear + 0.07 * grain)[..., None]
    lines = band(-3.4, 0.07) + band(3.4, 0.07) + band(0, 0.06) * ((along % DASH > 5.2) | (z > 90))
    asphalt = _mix(asphalt, (226, 226, 220), lines * (0.85 + 0.08 * grain + 0.06 * texture(0.08)))
    ground = _mix(grass, gravel, band(0, _ROAD_HALF_WIDTH + 0.45 + 0.1 * texture(0.4) + 0.04 * blades))
    ground = _mix(ground, asphalt, band(0, _ROAD_HALF_WIDTH + 0.025 * texture(0.3)))
    return _mix(ground, (150, 165, 160), 1 - np.exp(-z / 420))


def _add_trees(picture: Field, random: np.random.Generator) -> None:
    for z in np.geomspace(260, 24, 46):
        side = random.choice([-1, 1])
        x = road_centre(z) + side * random.uniform(9, 13 + 0.3 * z)
        add_tree(picture, random, x, z)


def add_tree(picture: Field, random: np.random.Generator, x: float, z: float) -> None:
    column, row = project(x, z)
    scale, height, haze = FOCAL / z, random.uniform(5.5, 9), 1 - np.exp(-z / 380)

    def hazy(colours: ArrayLike) -> Any:
        return (np.asarray(colours) * (1 - haze) + np.array(_HAZE) * haze).tolist()

    def pixels(right_and_up: ArrayLike) -> Any:
        return np.rint((column, row) + np.asarray(right_and_up) * (scale, -scale)).astype(int).tolist()

    shadow_axes = round(2.4 * scale), round(0.1 * scale)
    cv2.ellipse(picture, pixels((0.8, 0)), shadow_axes, 0, 0, 360, hazy((48, 66, 38)), -1)
    cv2.line(picture, pixels((0, 0)), pixels((0.1, 0.6 * height)), hazy((58, 48, 40)), round(0.3 * scale))
    green = np.array((74, 102, 48)) * random.uniform(0.85, 1.2, 3) ** 0.6
    # Leaves gather around boughs; both are placed in tree heights from the crown's centre.
    boughs = random.normal(0, 0.135, (46, 1, 2)).clip(-0.3, 0.3)
    leaves = random.normal(0, 0.042, (46, min(220, int(6 * scale)), 2))
    light = 0.85 + leaves @ (-3.5, 5.9) + boughs @ (-0.7, 0.7) + random.normal(0, 0.14, leaves.shape[:2])
    places = ((boughs + leaves + (0, 0.58)) * height).reshape(-1, 2)
    for place, colour in zip(pixels(places), hazy(green * light.clip(0.25, 1.7).reshape(-1, 1)), strict=True):
        cv2.circle(picture, place, max(1, round(0.05 * scale)), colour, -1)


def _add_ball(picture: Field, right: float, ahead: float) -> NDArray[np.bool_]:
    column, row = project(right, ahead)
    radius = FOCAL * _BALL_RADIUS / ahead
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    x, y = (columns - column) / radius, (rows - row) / radius + 0.95
    shadow = np.hypot((x - 0.5) / 1.25, (y - 0.88) / 0.24)
    picture *= (1 - 0.62 * (4 * (1.1 - shadow)).clip(0, 1))[..., None]

    normal = np.dstack([x, y, -np.sqrt((1 - x**2 - y**2).clip(0))])
    pole = np.array([0.42, -0.62, -0.66])
    east = np.cross(pole, [0, 0, 1]) / np.hypot(*pole[:2])
    longitude = np.arctan2(normal @ np.cross(pole, east), normal @ east)
    panels = np.array(
        [(214, 44, 38), (238, 236, 228), (30, 88, 190), (238, 236, 228), (244, 196, 32), (238, 236, 228)]
    )
    colour = panels[np.floor(longitude * 3 / np.pi).astype(int) % 6]
    colour[normal @ pole > 0.985] = panels[1]
    halfway = (_TO_SUN - [0, 0, 1]) / np.linalg.norm(_TO_SUN - [0, 0, 1])
    light = 0.38 - 0.1 * y + 0.62 * (normal @ _TO_SUN).clip(0)
    lit = colour * light[..., None] + 130 * (normal @ halfway).clip(0, 1)[..., None] ** 70
    cover = (1 - np.hypot(x, y)) * radius + 0.5
    picture[:] = _mix(picture, lit, cover)
    return cover > 0.5
