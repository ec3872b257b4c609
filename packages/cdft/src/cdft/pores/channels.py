"""Which parts of a periodic pore space are channels, and which are closed pockets."""

import numpy as np
from scipy import ndimage


def in_channels(is_open: np.ndarray) -> np.ndarray:
    """The open points of a periodic lattice from which a path leads on through the crystal."""
    labels, count = ndimage.label(is_open)
    links: dict[int, list[tuple[int, np.ndarray]]] = {}
    for axis, step in enumerate(np.eye(3, dtype=int)):
        last, first = labels.take(-1, axis).astype(np.int64), labels.take(0, axis)
        for pair in np.unique((last * (count + 1) + first)[(last > 0) & (first > 0)]).tolist():
            before, after = divmod(pair, count + 1)
            links.setdefault(before, []).append((after, step))
            links.setdefault(after, []).append((before, -step))
    # A walk over the linked regions is in a channel if it meets one region in two different cells.
    is_channel, cells = np.zeros(count + 1, bool), {}
    for start in links:
        if start in cells:
            continue
        cells[start], members, is_endless = np.zeros(3, int), [start], False
        for region in members:
            for other, step in links[region]:
                if other not in cells:
                    cells[other] = cells[region] + step
                    members.append(other)
                is_endless |= bool((cells[other] != cells[region] + step).any())
        is_channel[members] = is_endless
    return is_channel[labels]
