"""What is JAX's own: optax's conventions, `vmap`, sharding, and the wrong version."""

import re
import subprocess
import sys

import numpy as np
import pytest
from front_adapters import framework, require

import pathsum
from pathsum import NgramLm, Tokens

jax, ours = framework("jax")
jnp, P = jax.numpy, jax.sharding.PartitionSpec


def batch(size=8):
    random = np.random.default_rng(0)
    return (
        random.standard_normal((size, 11, 5), np.float32),
        (np.arange(11) >= random.integers(7, 12, (size, 1))).astype(np.float32),
        random.integers(1, 5, (size, 3), np.int32),
        (np.arange(3) >= random.integers(4, size=(size, 1))).astype(np.float32),
    )


PRIORS = np.linspace(-2, -1, 5, dtype=np.float32)


def assert_close(found, right):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5, atol=2e-5), found, right)


def with_priors(priors, *arrays):
    return (ours.ctc_loss(*arrays, log_priors=priors) ** 2).mean() / 100


STEP = jax.value_and_grad(with_priors, (0, 1))


@pytest.mark.parametrize("compile", [jax.jit, lambda function: function])
@pytest.mark.parametrize("anywhere", [False, True])
def test_it_gives_what_optax_does(compile, anywhere):
    require("optax")
    import optax

    logits, paddings, labels, label_paddings = batch()
    if anywhere:
        paddings = np.random.default_rng(1).permuted(paddings, axis=1)

    def step(loss):
        def total(scores, skipped):
            return loss(scores, skipped, labels - 1, label_paddings, blank_id=4).sum()

        return compile(jax.value_and_grad(total))(logits, paddings)

    assert_close(step(ours.ctc_loss), step(optax.ctc_loss))


def test_labels_may_be_skipped_anywhere():
    logits, paddings, *_ = batch(1)
    labels = np.array([[9, 2, 9, 3]])
    loss = jax.jit(ours.ctc_loss)(logits, paddings, labels, labels == 9)
    assert_close(loss, ours.ctc_loss(logits, paddings, [[2, 3]], [[0, 0]]))


def test_vmap_makes_one_call(monkeypatch):
    arrays = [each.reshape(2, 2, 2, *each.shape[1:]) for each in batch()]
    calls, forward = [], pathsum._core.ctc_forward
    monkeypatch.setattr(
        pathsum._core, "ctc_forward", lambda *all_: calls.append(all_[0].shape) or forward(*all_)
    )
    gradient = jax.grad(lambda *all_: ours.ctc_loss(*all_).sum())
    found = jax.jit(jax.vmap(jax.vmap(gradient)))(*arrays).block_until_ready()
    assert calls == [(8, 11, 5)]
    assert_close(found.reshape(8, 11, 5), gradient(*batch()))
    outside = jax.grad(lambda x: jax.vmap(ours.ctc_loss)(x, *(a[0] for a in arrays[1:])).sum())
    assert_close(outside(arrays[0][0]), found[0])


@pytest.mark.parametrize("axes", [(0, None, None, None, None), (None, 0, None, 0, None)])
def test_vmap_over_some_arguments(axes):
    first = PRIORS, *batch(2)
    second = PRIORS - 1, first[1] * 2, first[2], first[3][::-1], first[4]
    second = [a if axis is None else b for a, b, axis in zip(first, second, axes, strict=True)]
    both = [
        a if axis is None else np.stack([a, b])
        for a, b, axis in zip(first, second, axes, strict=True)
    ]
    right = jax.tree.map(lambda *each: np.stack(each), STEP(*first), STEP(*second))
    assert_close(jax.jit(jax.vmap(STEP, axes))(*both), right)


def mesh_of(shape, kind):
    if len(jax.devices("cpu")) < 4:
        pytest.skip("JAX had started with too few devices")
    names, kind = ("data", "model")[: len(shape)], getattr(jax.sharding.AxisType, kind)
    return jax.make_mesh(shape, names, axis_types=(kind,) * len(shape), devices=jax.devices("cpu"))


def spread(mesh, arrays):
    return jax.device_put(arrays, jax.NamedSharding(mesh, P("data")))


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
@pytest.mark.parametrize("shape", [(4,), (2, 2)])
def test_a_sharded_batch_is_not_gathered(shape, kind):
    mesh = mesh_of(shape, kind)
    arrays = spread(mesh, batch())
    priors = jax.device_put(PRIORS, jax.NamedSharding(mesh, P()))
    step = jax.jit(STEP).lower(priors, *arrays).compile()
    assert "[8,11,5]" not in step.as_text()
    assert_close(step(priors, *arrays), STEP(PRIORS, *batch()))
    assert_close(ours.ctc_loss(*arrays), ours.ctc_loss(*batch()))


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_vmap_over_a_sharded_axis(kind):
    mesh, gradient = mesh_of((2, 2), kind), jax.grad(lambda *all_: ours.ctc_loss(*all_).sum())
    arrays = spread(mesh, [each[:, None] for each in batch()])
    with jax.set_mesh(mesh):
        step = jax.jit(jax.vmap(gradient)).lower(*arrays).compile()
        found = np.asarray(step(*arrays))
    assert not re.search(r"\[8,(1,)?11,5\]", step.as_text())
    assert_close(found[:, 0], gradient(*batch()))


def test_a_batch_that_only_jit_shards():
    mesh = mesh_of((4,), "Auto")
    shardings = [jax.NamedSharding(mesh, spec) for spec in (P(), *[P("data")] * 4)]
    with jax.set_mesh(mesh):
        step = jax.jit(STEP, in_shardings=shardings).lower(PRIORS, *batch()).compile()
        found = step(PRIORS, *batch())
    assert "[8,11,5]" not in step.as_text()
    assert_close(found, STEP(PRIORS, *batch()))


def test_within_shard_map_and_pmap():
    mesh, right = mesh_of((4,), "Auto"), STEP(PRIORS, *batch())
    mapped = jax.shard_map(
        lambda *all_: jax.lax.pmean(with_priors(*all_), "data"),
        mesh=mesh,
        in_specs=(P(), *[P("data")] * 4),
        out_specs=P(),
    )
    assert_close(jax.jit(jax.value_and_grad(mapped, (0, 1)))(PRIORS, *batch()), right)
    parts = [each.reshape(4, 2, *each.shape[1:]) for each in batch()]
    gradient = jax.pmap(STEP, in_axes=(None, 0, 0, 0, 0), backend="cpu")(PRIORS, *parts)[1][1]
    assert_close(np.reshape(gradient, (8, 11, 5)) / 4, right[1][1])


def test_one_devices_bad_label_does_not_strand_the_others(caplog):
    logits, paddings, labels, label_paddings = batch()
    labels[5, 0], label_paddings[5] = 7, 0
    arrays = spread(mesh_of((4,), "Auto"), (logits, paddings, labels, label_paddings))
    assert np.isnan(jax.jit(STEP)(PRIORS, *arrays)[0])
    assert re.search("holds .*7.* at position 0", caplog.text)


def test_trainable_mmi_and_alignment_on_a_mesh():
    tokens, lm = Tokens(["<blk>", *"abcd"]), NgramLm.estimate(["a b", "b c a", "d c"], 2)
    loss, (logits, _, labels, _) = ours.MMILoss(tokens, lm, trainable=True), batch()

    def total(lm_scores, scores, targets):
        return loss(scores, targets, lm_scores=lm_scores), ours.align(scores, targets)

    step = jax.value_and_grad(total, (0, 1), has_aux=True)
    right = step(loss.lm_scores, logits, labels)
    arrays = spread(mesh_of((4,), "Auto"), (logits, labels))
    compiled = jax.jit(step).lower(loss.lm_scores, *arrays).compile()
    assert "[8,11,5]" not in compiled.as_text()
    assert_close(compiled(loss.lm_scores, *arrays), right)
    learnt = loss.lm_with(loss.lm_scores - 0.01 * right[1][0])
    assert ours.MMILoss(tokens, learnt)(logits, labels) < right[0][0]
    decoder = pathsum.Decoder(tokens)
    assert decoder.decode(arrays[0], from_logits=True) == decoder.decode(logits, from_logits=True)


def test_a_second_derivative_is_refused():
    logits, *rest = batch(2)
    graph = pathsum.ctc_graph([1])
    for total in (
        lambda x: ours.ctc_loss(x, *rest).sum(),
        lambda x: ours.graph_score(x, graph).sum(),
    ):
        with pytest.raises(NotImplementedError, match="no second derivative"):
            jax.grad(lambda x: (jax.grad(total)(x) ** 2).sum())(logits)  # noqa: B023


def test_errors_name_the_argument():
    logits, paddings, labels, label_paddings = batch(2)
    for arguments, error, text in [
        ((logits[0], paddings, labels, label_paddings), ValueError, r"logits has shape \[11, 5\]"),
        ((logits, paddings.T, labels, label_paddings), ValueError, r"logit_paddings .* \[2, 11\]"),
        ((logits, paddings, labels[:1], label_paddings), ValueError, r"labels has shape \[1, 3\]"),
        ((labels[..., None], paddings, labels, label_paddings), TypeError, "logits is int32"),
        ((logits, paddings, labels + np.int64(2**32), 0 * labels), ValueError, "utterance 0"),
    ]:
        with pytest.raises(error, match=text):
            ours.ctc_loss(*arguments)


@pytest.mark.parametrize(
    ("stand_in", "text"),
    [
        ("types.SimpleNamespace(__version__='0.4.30')", "but 0.4.30 is installed"),
        ("None", "run: pip"),
    ],
)
def test_a_jax_that_is_old_or_missing(stand_in, text):
    code = f"import sys, types; sys.modules['jax'] = {stand_in}; import pathsum.jax"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search(f"Error: pathsum.jax needs jax .* or later.*{text}", done.stderr)
