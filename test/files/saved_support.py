"""A standing tag's ranges, to be spelt in many ways."""

import numpy as np

ANCHORS = {"7B00": (0, 0, 2.4), "7B01": (7.5, 0, 0.5), "7B02": (7.5, 5.5, 2.4), "7B03": (0, 5.5, 0.5)}
PLACE = (2.6, 3.3, 1.0)
RANGES = np.linalg.norm(np.array(list(ANCHORS.values())) - PLACE, axis=1).round(2)
TIMES = 52 + np.arange(10) / 10
BARE_SITE = "anchors:\n" + "".join(f"  {name}: {list(place)}\n" for name, place in ANCHORS.items())
SITE = BARE_SITE + "bodies: {robot: {tags: {T7: }, height: [0, 2]}}\n"
LEC = "DIST,4," + ",".join(
    f"AN{k},{name},0.00,0.00,0.00,{metres:.2f}"
    for k, (name, metres) in enumerate(zip(ANCHORS, RANGES, strict=True))
)


def long(header, row="{s:.3f},T7,{anchor},{m:.3f}", times=TIMES):
    cells = [{"s": s, "anchor": name, "m": m} for s in times for name, m in zip(ANCHORS, RANGES, strict=True)]
    return header + "\n" + "".join(row.format(**c, ms=c["s"] * 1e3, mm=c["m"] * 1e3) + "\n" for c in cells)


def wide(header, scale=1, decimals=2):
    return (
        header
        + "\n"
        + "".join(f"{s:.1f}," + ",".join(f"{m * scale:.{decimals}f}" for m in RANGES) + "\n" for s in TIMES)
    )


CLEAN = long("time,tag,anchor,range")
MILLIS = long("time,tag,anchor,range", "{ms:.0f},T7,{anchor},{m}")


def assert_clean(log, times=TIMES):
    np.testing.assert_allclose(log.time, np.repeat(times, 4), rtol=0, atol=1e-6)
    np.testing.assert_allclose(log.range, np.tile(RANGES, len(times)))
    assert ([log.anchors[index] for index in log.anchor], log.tags) == (list(ANCHORS) * len(times), ("T7",))
