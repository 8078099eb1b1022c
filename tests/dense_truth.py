"""The dense intersection done plainly, in float64, with every arc kept until the end."""

import math
from collections import defaultdict

import numpy as np
import torch

from pathsum import k2

UNPRUNED = (math.inf, math.inf, 0, 2**62)


def rows_of(frames):
    """[frames, classes] as the core reads it: column 0, and a last row, are for final arcs."""
    rows = np.full((len(frames) + 1, frames.shape[1] + 1), -math.inf, np.float32)
    rows[:-1, 1:], rows[-1, 0] = frames, 0
    return rows


def next_beam(beam, active, frames_left, pruning, ending):
    search_beam, _, least, most = pruning
    is_closing = ending != "open" and frames_left < 5
    if is_closing and frames_left == 0:
        return math.inf
    if active > most:
        return beam if is_closing else 0.8 * min(beam, search_beam)
    if active < (max(least, most / 2) if is_closing else least):
        return 1.25 * max(beam, search_beam)
    return 0.8 * beam + 0.2 * search_beam


def lattice_of(arcs, frames, pruning=UNPRUNED, ending="final"):
    """From a graph's (source, destination, label, score) rows, the lattice's, in order.

    Each also has its arc of the graph, or the complement of a state that ends, and its frame.
    """
    rows, last, end = rows_of(frames).astype(float), len(frames), (math.inf, 0)
    forward, links, beam = [{0: 0.0} if arcs else {}], [], pruning[0]
    for frame in range(last + (ending != "open")):
        beam = next_beam(beam, len(forward[-1]), last - frame, pruning, ending)
        reached = defaultdict(lambda: -math.inf)
        for at, (source, destination, label, score) in enumerate(arcs):
            gain = score + rows[frame, label + 1]
            if source in forward[frame] and gain > -math.inf:
                reached[destination] = max(reached[destination], forward[frame][source] + gain)
                onward = end if label == -1 else (frame + 1, destination)
                links.append(((frame, source), onward, label, gain, at))
        best = max(reached.values(), default=0)
        forward.append({state: score for state, score in reached.items() if score >= best - beam})
    if ending == "open" or (ending == "partial" and not forward[-1]):
        best = max(forward[last].values(), default=0)
        for state, score in sorted(forward[last].items()):
            links.append(((last, state), end, -1, best - score if ending == "open" else 0, ~state))

    backward = defaultdict(lambda: -math.inf, {end: 0})
    for source, destination, _, gain, _ in reversed(links):
        backward[source] = max(backward[source], gain + backward[destination])
    kept = [
        link
        for link in links
        if forward[link[0][0]][link[0][1]] + link[3] + backward[link[1]]
        > backward[0, 0] - pruning[1]
    ]
    number = {key: at for at, key in enumerate(sorted({end, *(link[0] for link in kept)}))}
    return [(number[source], number[to], *rest, source[0]) for source, to, *rest in kept]


def random_graph(seed, states=6, arcs=20, classes=4):
    """Unsorted, with cycles and shut arcs. Scores are eighths, which float32 adds exactly."""
    random = np.random.default_rng(seed)
    ends = [(*random.integers(states, size=2), random.integers(classes)) for _ in range(arcs)]
    ends += [(state, states, -1) for state in random.integers(states, size=1 + states // 8)]
    ends += [(0, 0, 0)]
    scores = np.where(
        random.random(len(ends)) < 0.05, -math.inf, random.integers(-16, 4, len(ends))
    )
    rows = [(*map(int, each), score / 8) for each, score in zip(ends, scores, strict=True)]
    return sorted(rows, key=lambda row: row[0])


def random_frames(seed, count, classes=4):
    frames = np.random.default_rng(seed).integers(-24, 0, (count, classes)) / 8
    return np.where(frames < -2.9, -math.inf, frames).astype(np.float32)


def k2_graphs(lists, device="cpu"):
    """A batch of pathsum.k2's, from each one's rows."""
    members = []
    for rows in lists:
        bits = torch.tensor([row[3] for row in rows], dtype=torch.float32).view(torch.int32)
        members.append(
            k2.Fsa(torch.column_stack([torch.tensor([row[:3] for row in rows]), bits]).int())
        )
    return k2.create_fsa_vec(members).to(device)


def segments(lengths):
    return torch.tensor([(at, 0, length) for at, length in enumerate(lengths)], dtype=torch.int32)


def plain_total(arcs, arc_scores, frames, is_log=True):
    """The forward algorithm in PyTorch, for its gradient. A floor stands in for -inf."""
    floor = -1e5
    sources, destinations, labels = torch.tensor([arc[:3] for arc in arcs], device=frames.device).T
    states = torch.arange(int(destinations.max()) + 1, device=frames.device)
    forward = torch.where(states == 0, 0, floor).double()
    for row in [*frames, None]:
        heard = (
            torch.where(labels < 0, 0, floor)
            if row is None
            else row[labels].masked_fill(labels < 0, floor)
        )
        ends = forward[sources] + arc_scores.clamp_min(floor) + heard
        terms = ends.where(destinations == states[:, None], floor)
        forward = terms.logsumexp(1) if is_log else terms.amax(1)
    return forward[-1].where(forward[-1] > floor / 2, -math.inf)
