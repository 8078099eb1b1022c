"""The transducer by listing its paths, and by a recursion that autograd differentiates."""

import itertools

import numpy as np
import torch
from numpy.testing import assert_allclose

FORMS = ["regular", "modified", "constrained"]


def paths(frames, labels, form):
    """Each is a list of arcs: (frame, labels so far, whether it writes one)."""
    steps = frames + labels if form == "regular" else frames
    for writing in itertools.combinations(range(steps), labels):
        arcs, frame, written = [], 0, 0
        for step in range(steps):
            arcs.append((frame, written, step in writing))
            if step in writing and form == "constrained":
                arcs.append((frame, written + 1, False))
            written += step in writing
            frame += step not in writing or form != "regular"
        if all(frame < frames for frame, _, _ in arcs):
            yield arcs


def by_brute_force(scores, target, frames, blank, form, delay_penalty=0.0, starts=None):
    """One utterance's loss, from a tensor of [time, rows, classes]."""
    starts = [0] * frames if starts is None else starts
    totals = [
        sum(
            (
                scores[t, u - starts[t], target[u]] + delay_penalty * ((frames - 1) / 2 - t)
                if writes
                else scores[t, u - starts[t], blank]
                for t, u, writes in path
            ),
            scores.new_zeros(()),
        )
        for path in paths(frames, len(target), form)
        if all(0 <= u - starts[t] < scores.shape[1] for t, u, _ in path)
    ]
    return -torch.stack(totals).logsumexp(0) if totals else scores.new_tensor(torch.inf)


def by_recursion(scores, target, frames, blank, form):
    """The same, a frame at a time, for sizes that brute force cannot reach."""
    count = len(target)
    stay = scores[:frames, : count + 1, blank]
    write = scores[:frames, torch.arange(count), list(target)]
    alpha = torch.cat([stay.new_zeros(1), stay.new_full((count,), -1e30)])
    for t in range(frames):
        if form == "regular":
            so_far = torch.cat([stay.new_zeros(1), write[t].cumsum(0)])
            alpha = (alpha - so_far).logcumsumexp(0) + so_far + stay[t]
        else:
            moved = alpha[:-1] + write[t] + (stay[t, 1:] if form == "constrained" else 0)
            alpha = alpha + stay[t]
            alpha = torch.cat([alpha[:1], torch.logaddexp(alpha[1:], moved)])
    return -alpha[-1]


def expected(
    method, logits, targets, lengths, blank=-1, form="regular", from_logits=True, **options
):
    """The losses and their gradient in float64. Padding must be finite."""
    leaf = torch.tensor(np.asarray(logits, np.float64), requires_grad=True)
    scores = leaf.log_softmax(-1) if from_logits else leaf
    starts = options.pop("starts", None)
    losses = torch.stack(
        [
            method(
                scores[at],
                target,
                lengths[at],
                blank,
                form,
                **options,
                **({} if starts is None else {"starts": starts[at]}),
            )
            for at, target in enumerate(targets)
        ]
    )
    (losses[losses.isfinite()].sum() + 0 * leaf.nan_to_num(0, 0, 0).sum()).backward()
    return losses.detach().numpy(), leaf.grad.numpy()


def assert_matches(found, right, tolerance=2e-6):
    assert_allclose(found[0], right[0], rtol=tolerance, atol=tolerance)
    assert_allclose(np.asarray(found[1], np.float64), right[1], rtol=0, atol=tolerance)


def random_batch(random, lengths, label_counts, classes, rows=None, dtype=np.float32):
    """Logits and targets, for a blank that is last."""
    shape = len(lengths), max(lengths), rows or max(label_counts) + 1, classes
    targets = [random.integers(classes - 1, size=count).tolist() for count in label_counts]
    return (2 * random.standard_normal(shape)).astype(dtype), targets
