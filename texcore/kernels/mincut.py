"""Minimum cuts on a grid with eight neighbours, by the two search trees of Boykov and Kolmogorov (2004)."""

import numpy as np
from numpy.typing import NDArray

from texcore.arrays import Floats, Mask
from texcore.kernels.compiling import inlined, kernel

Ints = NDArray[np.int32]
Bytes = NDArray[np.int8]

STEPS = ((0, 1), (1, 0), (1, 1), (1, -1))
"""(rows, columns) to a neighbour. Direction `d + 4` is the reverse of direction `d`, so `d ^ 4` turns either round."""
ROOT, ORPHAN = 8, 9
FAR = 1 << 30


def source_side(pull: Floats, capacity: Floats) -> Mask:
    """The smallest set of nodes that minimises the capacity leaving it minus the `pull` inside it.

    `pull` is (height, width) and `capacity` is (height, width, 8). Both must be 0 on the outermost nodes and on
    edges to them, and both are overwritten.
    """
    width = pull.shape[1]
    offsets = np.array([sign * (dy * width + dx) for sign in (1, -1) for dy, dx in STEPS])
    side: Mask = _grow_trees(pull.reshape(-1), capacity.reshape(-1, 8), offsets).reshape(pull.shape) > 0
    return side


@inlined
def _room(capacity: Floats, side: int, parent: int, child: int, direction: int) -> float:
    """What can still flow along a tree's edge: away from the source's roots, or towards the sink's."""
    return capacity[parent, direction] if side > 0 else capacity[child, direction ^ 4]  # type: ignore[no-any-return]


@inlined
def _depth(node: int, parents: Bytes, offsets: Ints, stamps: Ints, depths: Ints, now: int) -> int:
    """Steps to the node's root, or `FAR` if an orphan is on the way. What is found is remembered until `now` ends."""
    steps, at = 0, node
    while stamps[at] != now and parents[at] < ROOT:
        at += offsets[parents[at]]
        steps += 1
    if parents[at] == ORPHAN:
        return FAR
    if stamps[at] != now:
        stamps[at], depths[at] = now, 0
    steps += int(depths[at])
    at, depth = node, steps
    while stamps[at] != now:
        stamps[at], depths[at] = now, depth
        at += offsets[parents[at]]
        depth -= 1
    return steps


@kernel("i1[::1](f4[::1], f4[:,::1], i8[::1])")
def _grow_trees(pull: Floats, capacity: Floats, offsets: Ints) -> Bytes:
    """Each node's tree once the flow is greatest: 1 for the source's, -1 for the sink's, 0 for neither."""
    count = len(pull)
    trees, parents = np.zeros(count, np.int8), np.full(count, ROOT, np.int8)
    stamps, depths = np.zeros(count, np.int32), np.zeros(count, np.int32)
    queue, queued, orphans = np.empty(count + 1, np.int32), np.zeros(count, np.bool_), np.empty(count, np.int32)
    head = tail = now = 0
    for node in range(count):
        if pull[node] != 0:
            trees[node], queued[node], queue[tail] = 1 if pull[node] > 0 else -1, True, node
            tail += 1

    while head != tail:
        node, bridge = queue[head], -1
        side = trees[node]
        for direction in range(8 if side else 0):
            other = node + offsets[direction]
            if trees[other] != side and _room(capacity, side, node, other, direction) > 0:
                if trees[other]:
                    bridge = direction
                    break
                trees[other], parents[other] = side, direction ^ 4
                stamps[other], depths[other] = stamps[node], depths[node] + 1
                if not queued[other]:
                    queued[other], queue[tail] = True, other
                    tail = tail + 1 if tail < count else 0
        if bridge < 0:
            queued[node] = False
            head = head + 1 if head < count else 0
            continue

        # The trees touch: push what the path through the bridge can carry.
        start, end = node, node + offsets[bridge]
        if side < 0:
            start, end, bridge = end, start, bridge ^ 4
        flow = capacity[start, bridge]
        for side, at in ((1, start), (-1, end)):
            while parents[at] != ROOT:
                up = at + offsets[parents[at]]
                flow = min(flow, _room(capacity, side, up, at, parents[at] ^ 4))
                at = up
            flow = min(flow, abs(pull[at]))
        capacity[start, bridge] -= flow
        capacity[end, bridge ^ 4] += flow
        waiting = 0
        for side, at in ((1, start), (-1, end)):
            while True:
                direction, up = parents[at], -1
                if direction == ROOT:
                    pull[at] -= side * flow
                    left = pull[at]
                else:
                    up = at + offsets[direction]
                    capacity[up, direction ^ 4] -= side * flow
                    capacity[at, direction] += side * flow
                    left = _room(capacity, side, up, at, direction ^ 4)
                if left == 0:
                    parents[at], orphans[waiting] = ORPHAN, at
                    waiting += 1
                if up < 0:
                    break
                at = up

        # Nodes that were cut off take the nearest parent that still has a root, or leave their tree.
        now += 1
        while waiting:
            waiting -= 1
            orphan, nearest, chosen = orphans[waiting], FAR, ORPHAN
            side = trees[orphan]
            for direction in range(8):
                other = orphan + offsets[direction]
                if trees[other] == side and _room(capacity, side, other, orphan, direction ^ 4) > 0:
                    depth = _depth(other, parents, offsets, stamps, depths, now)
                    if depth < nearest:
                        nearest, chosen = depth, direction
            if chosen != ORPHAN:
                parents[orphan], stamps[orphan], depths[orphan] = chosen, now, nearest + 1
                continue
            trees[orphan] = 0
            for direction in range(8):
                other = orphan + offsets[direction]
                if trees[other] == side:
                    if not queued[other] and _room(capacity, side, other, orphan, direction ^ 4) > 0:
                        queued[other], queue[tail] = True, other
                        tail = tail + 1 if tail < count else 0
                    if parents[other] == direction ^ 4:
                        parents[other], orphans[waiting] = ORPHAN, other
                        waiting += 1
    return trees
