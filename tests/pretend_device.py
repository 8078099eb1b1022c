"""A device that the core cannot use, on a machine that has none.

Its tensors claim to be "meta" ones, and keep their values on the host. As on a GPU, they cannot be
mixed with the host's, and their memory cannot be read from there.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
_MAY_MIX = ("copy_", "index", "index_put_")


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        remote = torch.Tensor._make_wrapper_subclass(
            cls,
            values.shape,
            values.stride(),
            values.storage_offset(),
            dtype=values.dtype,
            device=DEVICE,
        )
        remote.on_host = values
        return remote

    def tolist(self):
        return self.cpu().tolist()

    def data_ptr(self):
        return self.on_host.data_ptr()

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), keywords=None):
        return _run(function, arguments, keywords or {})


def _run(function, arguments, keywords):
    tensors = [
        leaf for leaf in tree_leaves((arguments, keywords)) if isinstance(leaf, torch.Tensor)
    ]
    remotes = [tensor for tensor in tensors if isinstance(tensor, Remote)]
    is_remote = keywords["device"] == DEVICE if keywords.get("device") else bool(remotes)
    if not remotes and not is_remote:
        return function(*arguments, **keywords)
    name = function.overloadpacket.__name__
    if name not in _MAY_MIX and any(
        not isinstance(t, Remote) and t.dim() for t in tensors if remotes
    ):
        raise RuntimeError(f"{function} was given tensors on two devices")
    arguments, keywords = tree_map_only(
        Remote, lambda remote: remote.on_host, (arguments, keywords)
    )
    result = function(*arguments, **keywords | ({"device": "cpu"} if "device" in keywords else {}))
    if function._schema.is_mutable:
        return next((remote for remote in remotes if remote.on_host is result), result)
    return tree_map_only(torch.Tensor, Remote, result) if is_remote else result


class Dispatch(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        return _run(function, arguments, keywords or {})


class Literals(TorchFunctionMode):
    """These two fill their results without going through the dispatcher."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if function is torch.tensor and keywords.get("device") == DEVICE:
            return function(*arguments, **keywords | {"device": "cpu"}).to(DEVICE)
        if function is torch.Tensor.new_tensor and isinstance(arguments[0], Remote):
            return arguments[0].on_host.new_tensor(*arguments[1:], **keywords).to(DEVICE)
        return function(*arguments, **keywords)
