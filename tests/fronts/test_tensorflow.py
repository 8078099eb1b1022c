"""What is TensorFlow's own: `tf.nn.ctc_loss`'s conventions, tapes, XLA and SavedModels."""

import numpy as np
import pytest
from front_adapters import framework

import pathsum
from pathsum import NgramLm, PathsumWarning, Tokens

tf, ours = framework("tensorflow")

LOGITS = np.random.default_rng(0).standard_normal((9, 3, 5), np.float32)
LABELS, COUNTS, LENGTHS = (
    np.array([[1, 3, 3], [3, 0, 0], [1, 1, 0]], np.int32),
    [3, 1, 2],
    [9, 4, 6],
)


@pytest.fixture(autouse=True)
def _no_warning_so_far():
    ours._ctc._warn_once_of_plain_version.cache_clear()


def with_gradient(loss, logits):
    logits = tf.convert_to_tensor(logits)
    with tf.GradientTape() as tape:
        tape.watch(logits)
        losses = loss(logits)
    return losses, tape.gradient(losses, logits)


def assert_close(found, right):
    for each, other in zip(found, right, strict=True):
        np.testing.assert_allclose(each, other, rtol=1e-5, atol=2e-5)


def dense_loss(logits):
    return ours.ctc_loss(LABELS, logits, COUNTS, LENGTHS)


@pytest.mark.parametrize("blank", [0, 2, -1])
@pytest.mark.parametrize("time_major", [True, False])
def test_it_gives_what_tensorflow_does(blank, time_major):
    logits, sparse = LOGITS if time_major else LOGITS.swapaxes(0, 1), tf.sparse.from_dense(LABELS)

    def through(loss, labels, counts):
        return with_gradient(
            lambda x: loss(labels, x, counts, LENGTHS, time_major, None, blank), logits
        )

    right = through(tf.nn.ctc_loss, sparse, None)
    ragged = tf.ragged.constant([[1, 3, 3], [3], [1, 1]])
    for labels, counts in (
        (sparse, None),
        (LABELS, COUNTS),
        (ragged, None),
        (ragged.to_list(), None),
    ):
        assert_close(through(ours.ctc_loss, labels, counts), right)


def test_sparse_labels_out_of_order_with_gaps_or_none_at_all():
    sparse = tf.SparseTensor(
        [[1, 4], [0, 5], [2, 1], [0, 0], [0, 2], [2, 0]], [3, 3, 1, 1, 3, 1], [3, 6]
    )
    assert_close(
        [ours.ctc_loss(sparse, LOGITS, None, LENGTHS, blank_index=0)], [dense_loss(LOGITS)]
    )
    losses = ours.ctc_loss(tf.sparse.from_dense(0 * LABELS), LOGITS, None, None, blank_index=0)
    assert_close([losses], [-tf.reduce_sum(tf.nn.log_softmax(LOGITS)[..., 0], 0)])
    with pytest.raises(ValueError, match="sparse labels need a blank_index"):
        ours.ctc_loss(sparse, LOGITS, None, LENGTHS)


def test_shapes_that_are_wholly_unknown():
    signature = (
        tf.SparseTensorSpec(None, tf.int32),
        tf.TensorSpec(None),
        tf.TensorSpec(None, tf.int64),
    )

    @tf.function(input_signature=signature)
    def step(labels, logits, lengths):
        return with_gradient(
            lambda x: ours.ctc_loss(labels, x, None, lengths, blank_index=0), logits
        )

    found = step(tf.sparse.from_dense(LABELS), LOGITS, LENGTHS)
    assert_close(found, with_gradient(dense_loss, LOGITS))


def test_tapes_outside_a_function_and_second_derivatives():
    logits, right = tf.Variable(LOGITS), with_gradient(dense_loss, LOGITS)
    for loss in dense_loss, tf.function(dense_loss):
        with tf.GradientTape(persistent=True) as tape:
            losses = loss(logits)
        assert_close([losses, tape.gradient(losses, logits)], right)
        with tf.GradientTape() as outer:
            penalty = with_gradient(loss, logits)[1] ** 2
        with pytest.raises(tf.errors.InvalidArgumentError, match="no second derivative"):
            outer.gradient(penalty, logits)


def test_gradients_through_gather_and_vectorized_map():
    def chosen(loss):
        return with_gradient(lambda x: tf.gather(loss(LABELS, x, COUNTS, LENGTHS), [2, 0]), LOGITS)

    assert_close(chosen(ours.ctc_loss), chosen(tf.nn.ctc_loss))
    with pytest.raises(LookupError, match="vectorized_map; give it the whole batch"):
        with_gradient(lambda x: tf.vectorized_map(dense_loss, x), LOGITS[None])


def test_no_int32_keeps_the_call_on_the_host():
    graph = tf.function(with_gradient).get_concrete_function(dense_loss, tf.constant(LOGITS)).graph
    calls = [each for each in graph.get_operations() if each.type == "EagerPyFunc"]
    assert len(calls) == 2
    assert tf.int32 not in [each.dtype for call in calls for each in (*call.inputs, *call.outputs)]


def test_under_xla_it_warns_once_and_names_the_remedy():
    sparse = tf.sparse.from_dense(LABELS)

    def sparse_loss(logits):
        return ours.ctc_loss(sparse, logits, None, LENGTHS, blank_index=0)

    inner = tf.function(sparse_loss)
    right = with_gradient(sparse_loss, LOGITS)
    with pytest.warns(PathsumWarning, match="jit_compile=False") as caught:  # noqa: PT031
        for loss in inner, dense_loss:
            assert_close(
                tf.function(with_gradient, jit_compile=True)(loss, tf.constant(LOGITS)), right
            )
    assert sum(each.category is PathsumWarning for each in caught) == 1
    graph = pathsum.ctc_graph([1])
    with pytest.raises(RuntimeError, match=r"graph_score: .* jit_compile=False"):
        tf.function(lambda x: ours.graph_score(x, graph), jit_compile=True)(LOGITS)


@pytest.mark.filterwarnings("ignore:ctc_loss. a far slower version")
def test_under_xla_with_a_tape_outside_or_bad_input():
    compiled = tf.function(dense_loss, jit_compile=True)
    assert_close(with_gradient(compiled, LOGITS), with_gradient(dense_loss, LOGITS))
    loss, logits = tf.function(ours.ctc_loss, jit_compile=True), LOGITS.copy()
    logits[1, 2] = -np.inf
    losses = loss(LABELS + np.float32([[0], [0.5], [0]]), logits, COUNTS, LENGTHS)
    assert np.isnan(losses).tolist() == [False, True, True]
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="reshape"):
        loss(LABELS, logits, COUNTS, LENGTHS[:1])


def test_a_saved_model_needs_no_pathsum(tmp_path):
    module = tf.Module()
    module.loss = tf.function(dense_loss, input_signature=[tf.TensorSpec((None, 3, 5))])
    right = with_gradient(module.loss, LOGITS)
    with pytest.warns(PathsumWarning, match="SavedModel"):
        tf.saved_model.save(module, tmp_path)
    assert b"PyFunc" not in (tmp_path / "saved_model.pb").read_bytes()
    assert_close(with_gradient(tf.saved_model.load(tmp_path).loss, LOGITS), right)


def test_trainable_mmi_learns_and_is_checkpointed(tmp_path):
    tokens, lm = Tokens(["<blk>", *"abcd"]), NgramLm.estimate(["a b", "b c a", "d c"], 2)
    loss, restored = (ours.MMILoss(tokens, lm, trainable=True) for _ in range(2))
    arguments = LOGITS.swapaxes(0, 1), LABELS, LENGTHS, COUNTS

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            value = loss(*arguments)
        (gradient,) = tape.gradient(value, loss.trainable_variables)
        loss.lm_scores.assign_sub(0.1 * gradient)
        return value

    assert step() > step()
    tf.train.Checkpoint(loss=restored).restore(tf.train.Checkpoint(loss=loss).save(tmp_path / "a"))
    assert_close([restored(*arguments), ours.MMILoss(tokens, loss.lm)(*arguments)], [step()] * 2)


def test_a_gpu_is_synchronised_round_our_work_and_lends_its_memory(monkeypatch):
    """The host stands in for the GPU."""
    events, calls = [], ours._calls
    monkeypatch.setattr(tf.test.experimental, "sync_devices", lambda: events.append("theirs"))
    monkeypatch.setattr(calls._core, "wait_for_default_stream", lambda _: events.append("ours"))

    def run(inputs, outputs, resources):
        events.append(calls._core.describe_array(resources.allocate(10), "the memory"))

    kernel = calls.Kernel("a kernel", list, run, calls.Resources(1, 100))
    assert calls._run_on_gpu(kernel, ([], []), kernel.resources, 0) == []
    assert events == ["theirs", "theirs", ((3,), "float32"), "ours"]
