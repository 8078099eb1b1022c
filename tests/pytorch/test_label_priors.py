"""`LabelPriorCTCLoss`."""

import copy
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

import pathsum
from pathsum.torch import LabelPriorCTCLoss, ctc_loss


def batch(seed, device="cpu", classes=6, frames=40):
    """Padding holds NaN, so that counting it would show."""
    random = torch.Generator().manual_seed(seed)
    log_probs = (2 * torch.randn(frames, 5, classes, generator=random)).log_softmax(-1)
    lengths = torch.randint(8, frames + 1, (5,), generator=random)
    log_probs[torch.arange(frames)[:, None] >= lengths] = torch.nan
    targets = torch.randint(1, classes, (5, 4), generator=random)
    return log_probs.to(device).requires_grad_(), targets, lengths, [4] * 5


def log_mean(*batches):
    frames = torch.cat([log_probs.detach().flatten(0, 1) for log_probs, *_ in batches])
    return frames.double().exp().nanmean(0).log().float()


def trained(*seeds):
    module = LabelPriorCTCLoss(6)
    for seed in seeds:
        module.update_priors()
        module(*batch(seed))
    return module


@pytest.mark.parametrize("classes", [3, 6, 301])
def test_priors_are_the_mean_probabilities_since_the_last_update(device, classes):
    module = LabelPriorCTCLoss(classes, 0.4).to(device)
    first, second, third = (batch(seed, device, classes) for seed in range(3))
    assert module(*first) == ctc_loss(*first)
    module(*second)
    module.update_priors()
    assert_close(module.log_priors, log_mean(first, second))

    loss, expected = module(*third), ctc_loss(third[0] - 0.4 * module.log_priors, *third[1:])
    assert_close(loss, expected)
    assert_close(torch.autograd.grad(loss, third[0]), torch.autograd.grad(expected, third[0]))
    module.update_priors()
    assert_close(module.log_priors, log_mean(third))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_logits_with_the_batch_first(device, dtype):
    log_probs, *rest = batch(0, device, 40, 900)
    logits = (log_probs + 3).to(dtype)
    module = LabelPriorCTCLoss(40, batch_first=True, from_logits=True).to(device)
    module(logits.transpose(0, 1).contiguous(), *rest)
    module.update_priors()
    assert_close(module.log_priors, log_mean([logits.double().log_softmax(-1)]))


def test_what_does_not_count(device):
    module = LabelPriorCTCLoss(6).to(device)
    counted, spoiled = batch(0, device), batch(1, device)
    module(*counted)
    spoiled[0].detach()[0, 0, 3] = torch.inf
    module(*spoiled)
    with pytest.raises(ValueError, match="target length"):
        module(*batch(2, device)[:3], [9] * 5)
    module(torch.zeros(9, 0, 6, device=device), [], [], [])
    module.eval()(*batch(3, device))
    for _ in range(2):  # an update without frames changes nothing
        module.update_priors()
        assert_close(module.log_priors, log_mean(counted))


def test_a_class_that_never_occurs_gets_the_floor(device):
    log_probs, *rest = batch(0, device)
    module = LabelPriorCTCLoss(6, min_log_prior=-9).to(device)
    module(log_probs.index_fill(2, torch.tensor([2], device=device), -torch.inf), *rest)
    with pytest.warns(pathsum.PathsumWarning, match="added up to 0.797.*from_logits"):
        module.update_priors()
    assert module.log_priors[2] == -9
    assert module(log_probs, *rest).isfinite()


@pytest.mark.parametrize("convert", ["half", "bfloat16", "float", "double"])
def test_state_keeps_its_precision(real_device, convert):
    module = trained(0, 1)
    expected = copy.deepcopy(module.state_dict())
    getattr(torch.nn.Sequential(module), convert)().to(real_device)
    assert_close(
        module.state_dict(), expected, rtol=0, atol=0, check_dtype=False, check_device=False
    )
    assert {module.log_priors.device.type, module.state_dict()["_totals"].device.type} == {
        real_device.type
    }


@pytest.mark.parametrize("made_on", ["cpu", "meta"])
def test_training_resumes_in_the_middle_of_an_epoch(made_on):
    saved = torch.nn.Sequential(trained(0, 1)).state_dict()
    with torch.device(made_on):
        model = torch.nn.Sequential(LabelPriorCTCLoss(6))
    model.to_empty(device="cpu").load_state_dict(saved)
    assert_close(model[0].log_priors, log_mean(batch(0)))
    model[0](*batch(2))
    model[0].update_priors()
    assert_close(model[0].log_priors, log_mean(batch(1), batch(2)))
    assert len(saved) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"_format_version": torch.tensor(2)}, "format_version is 2.*upgrade"),
        ({"_totals": torch.zeros(9)}, "size mismatch for _totals"),
        ({"_totals": torch.full((7,), 1e6).half()}, "_totals is not finite"),
        ({"_totals": None}, 'Missing key.*"_totals"'),
    ],
)
def test_state_that_does_not_fit_is_refused(change, message):
    state = {
        key: value
        for key, value in {**trained(0).state_dict(), **change}.items()
        if value is not None
    }
    with pytest.raises(RuntimeError, match=message):
        LabelPriorCTCLoss(6).load_state_dict(state)


def test_the_distributed_checkpoint_interface():
    from torch.distributed.checkpoint.state_dict import get_model_state_dict, set_model_state_dict

    model = torch.nn.Sequential(LabelPriorCTCLoss(6))
    set_model_state_dict(model, get_model_state_dict(torch.nn.Sequential(trained(0, 1))))
    model[0].update_priors()
    assert_close(model[0].log_priors, log_mean(batch(1)))


def test_a_compiled_module_accumulates_too(real_device):
    module = LabelPriorCTCLoss(6).to(real_device)
    compiled = torch.compile(module, fullgraph=True, backend="aot_eager")
    batches = [batch(seed, real_device) for seed in range(2)]
    for each in batches:
        compiled(*each).backward()
    module.update_priors()
    assert_close(module.log_priors, log_mean(*batches))
    assert_close(compiled(*batches[0]), module(*batches[0]))


WORKER = """
import sys, torch
from pathsum.torch import LabelPriorCTCLoss

rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", init_method=sys.argv[2], rank=rank, world_size=2)

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.shift = torch.nn.Parameter(torch.zeros(2))
        self.loss = LabelPriorCTCLoss(2)

    def forward(self, log_probs):
        return self.loss(log_probs + self.shift, [1], len(log_probs), 1)

model = torch.nn.parallel.DistributedDataParallel(Model())
for _ in range(3):
    model(torch.tensor([[[0.9, 0.1]] * 3, [[0.1, 0.9]]][rank]).log()).backward()
model.module.loss.update_priors()
print(*model.module.loss.log_priors.exp().tolist())
torch.distributed.destroy_process_group()
"""


def test_distributed_workers_pool_their_frames(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    store = (tmp_path / "store").as_uri()
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER, str(rank), store], stdout=subprocess.PIPE)
        for rank in range(2)
    ]
    for worker in workers:
        printed = worker.communicate(timeout=180)[0]
        assert [float(word) for word in printed.split()[-2:]] == pytest.approx([0.7, 0.3])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: LabelPriorCTCLoss(0), "num_classes is 0"),
        (lambda: LabelPriorCTCLoss(4, blank=4), "blank is 4"),
        (lambda: LabelPriorCTCLoss(4, torch.nan), "prior_scale is nan"),
        (lambda: LabelPriorCTCLoss(4, min_log_prior=1e-6), "must be negative"),
        (lambda: LabelPriorCTCLoss(7)(*batch(0)), "num_classes, which is 7"),
    ],
)
def test_a_wrong_argument_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
