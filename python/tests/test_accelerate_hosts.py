"""An accelerated model under torch's compilers, modes and hooks."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.autograd import forward_ad

import attnkit
from attnkit.torch import accelerate
from attnkit.torch._fused_calls import chain
from attnkit.torch._library import hosted
from torch_models import IDS, SETTINGS, assert_near, each_setting, pair, tiny

pytestmark = pytest.mark.filterwarnings("ignore")
INT8 = SETTINGS["int8"][0]


@pytest.fixture(autouse=True)
def no_grad():
    torch.compiler.reset()
    with torch.no_grad():
        yield


@pytest.mark.parametrize(
    ("backend", "setting"), [("eager", "f16"), ("aot_eager", "default"), ("inductor", "q4_0")]
)
def test_compiled_as_one_graph_that_follows_edits(backend, setting):
    settings, error = SETTINGS[setting]
    model, stock = pair(tiny(), **settings)
    compiled = torch.compile(model, backend=backend, fullgraph=True)
    assert_near(compiled(IDS), stock(IDS), error)
    for each in (model, stock):
        each.block.v.weight.data.mul_(-2)
        each.embed.weight.data[5] = 1
    assert_near(compiled(IDS), stock(IDS), error)


def test_a_graph_serves_each_model_its_own_weights():
    for seed in (0, 1):
        model = accelerate(tiny(seed), **INT8)
        compiled = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
        assert torch.equal(compiled(IDS[:, seed:]), model(IDS[:, seed:]))


@pytest.mark.parametrize("strict", [False, True])
def test_export(strict):
    model = accelerate(tiny(), weights="q8_0")
    shapes = [{1: torch.export.Dim.DYNAMIC}]
    program = torch.export.export(model, (IDS,), dynamic_shapes=shapes, strict=strict)
    assert "ops.attnkit" in program.graph_module.code
    assert_near(program.module()(IDS[:, 2:]), model(IDS[:, 2:]))
    if not strict:
        assert_near(program.run_decompositions().module()(IDS), model(IDS))


def test_an_exported_program_is_saved_with_its_weights():
    model, file = accelerate(tiny(), weights="q8_0"), io.BytesIO()
    expected = model(IDS)
    torch.export.save(torch.export.export(model, (IDS,)), file)
    model.load_state_dict(tiny(1).state_dict())
    file.seek(0)
    assert_near(torch.export.load(file).module()(IDS), expected)


@pytest.mark.parametrize("compiled", [False, True])
def test_with_gradients_on_only_backward_is_refused(compiled):
    model = accelerate(tiny(), **INT8)
    expected = model(IDS)
    with torch.enable_grad():
        out = (torch.compile(model, backend="aot_eager", fullgraph=True) if compiled else model)(
            IDS
        )
        assert torch.equal(out, expected)
        with pytest.raises(RuntimeError, match=r"^backward: attnkit computes no gradients"):
            out.sum().backward()


def test_backward_through_a_residual_alone_is_refused():
    block, x = accelerate(tiny().block.requires_grad_(False)), torch.ones(3, 64)
    with torch.enable_grad():
        assert not block(x[None]).requires_grad
        out = chain(block.o, x, ("add", x.clone().requires_grad_(), False))
        with pytest.raises(RuntimeError, match=r"^backward: "):
            out.mul_(2).sum().backward()


@pytest.mark.parametrize("grad", [False, True])
def test_vmap(grad):
    (model, stock), x = pair(tiny().block), torch.randn(3, 2, 5, 64)
    with torch.set_grad_enabled(grad):
        assert_near(torch.vmap(model)(x), torch.vmap(stock)(x))


@pytest.mark.parametrize("grad", [False, True])
def test_a_tangent_is_not_dropped(grad):
    models, x = pair(tiny().mlp), torch.randn(5, 64)
    with torch.set_grad_enabled(grad), forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x.flip(0))
        assert_near(*(forward_ad.unpack_dual(dual + model(dual)).tangent for model in models))


def test_a_result_from_before_may_still_be_alive():
    model = tiny()
    with torch.enable_grad():
        before = model(IDS)
        assert_near(accelerate(model)(IDS), before)


@each_setting
def test_autocast(settings, error):
    model, stock = pair(tiny(), **settings)
    with torch.autocast("cpu"):
        assert_near(model(IDS), stock(IDS), error + 4 * torch.finfo(torch.bfloat16).eps)


@each_setting
def test_inference_mode_from_start_to_end(settings, error):
    with torch.inference_mode():
        model, stock = pair(tiny(), **settings)
        model.load_state_dict(stock.to("cpu").state_dict())
        assert_near(model.to("cpu")(IDS), stock(IDS), error)
    assert_near(model(IDS), stock(IDS), error)


def test_in_training_mode_dropout_applies_again():
    model, stock = pair(tiny())
    outs = []
    for each in (model, stock):
        torch.manual_seed(0)
        outs.append(each.train()(IDS))
    assert_near(*outs)


@pytest.mark.parametrize("name", [name for name, _ in tiny().named_modules()])
@pytest.mark.parametrize("kind", ["forward_hook", "forward_pre_hook"])
def test_a_hook_fires_and_takes_effect(name, kind):
    model, stock = pair(tiny())
    hooks = {
        "forward_hook": lambda module, args, out: out * 2,
        "forward_pre_hook": lambda module, args: args[0].flip(1),
    }
    handles = [
        getattr(m.get_submodule(name), f"register_{kind}")(hooks[kind]) for m in (model, stock)
    ]
    assert_near(model(IDS), stock(IDS))
    for handle in handles:
        handle.remove()
    assert_near(model(IDS), stock(IDS))


def test_a_global_hook_sees_every_module():
    model, stock = pair(tiny())
    seen = []
    with nn.modules.module.register_module_forward_hook(lambda m, *_: seen.append(repr(m))):
        model(IDS), stock(IDS)
    assert seen[: len(seen) // 2] == seen[len(seen) // 2 :]


def test_it_follows_torchs_thread_count():
    class Spy(torch.overrides.TorchFunctionMode):
        """The bindings allocate each result through torch, just before they compute it."""

        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func in (
                torch.empty,
                torch.empty_like,
                torch.Tensor.new_empty,
                torch.Tensor.new_empty_strided,
            ):
                seen.append(attnkit.get_num_threads())
            return func(*args, **kwargs or {})

    model, seen, threads = accelerate(tiny().block), [], torch.get_num_threads()
    x, own = torch.ones(1, 3, 64), attnkit.get_num_threads()
    torch.set_num_threads(own + 1)
    try:
        with Spy():
            model(x)
    finally:
        torch.set_num_threads(threads)
    assert seen == [own + 1] * 8
    assert attnkit.get_num_threads() == own


def test_packing_within_a_call_leaves_it_on_torchs_thread_count():
    threads, own = torch.get_num_threads(), attnkit.get_num_threads()
    torch.set_num_threads(own + 1)
    try:
        seen = hosted(lambda: (hosted(attnkit.get_num_threads), attnkit.get_num_threads()))
    finally:
        torch.set_num_threads(threads)
    assert seen == (own + 1, own + 1)
    assert attnkit.get_num_threads() == own


def test_threads_share_a_model_while_it_is_saved():
    model = accelerate(tiny(), **INT8)
    expected = model(IDS)

    def work(index):
        with torch.no_grad():
            torch.save(model.state_dict(), io.BytesIO())
            return model(IDS)

    with ThreadPoolExecutor(4) as pool:
        assert all(torch.equal(out, expected) for out in pool.map(work, range(40)))


@pytest.mark.parametrize("shape", [(32,), (0, 32), (2, 3, 32), (2, 1, 2, 1, 2, 1, 2, 32)])
@pytest.mark.parametrize("build", [lambda: nn.Linear(32, 5), lambda: nn.LayerNorm(32)])
def test_any_input_shape(build, shape):
    (model, stock), x = pair(build()), torch.randn(shape)
    assert_near(model(x), stock(x))
    assert_near(model(input=x.flip(0).T.contiguous().T), stock(x.flip(0)))


@pytest.mark.parametrize(
    "x", [torch.ones(2, 31), torch.ones(2, 32).half(), torch.ones(2, 32).long()]
)
def test_a_wrong_input_gets_torchs_error(x):
    with pytest.raises(RuntimeError, match=r"mat1|m1"):
        accelerate(nn.Linear(32, 5).eval())(x)


def unaligned(x):
    memory = bytearray(1) + x.numpy().tobytes()
    return torch.frombuffer(memory, dtype=x.dtype, offset=1).view(x.shape)


@pytest.mark.parametrize("disguise", [unaligned, lambda x: torch._neg_view(-x), nn.Parameter])
@pytest.mark.parametrize("name", ["block", "block.q", "block.norm", "block.rms"])
def test_an_input_whose_memory_is_unusual(name, disguise):
    model, x = accelerate(tiny()).get_submodule(name), torch.randn(2, 3, 64)
    assert_near(model(disguise(x)), model(x))


@pytest.mark.parametrize("shape", [(1, 1), (2, 1), (1, 3), (2, 3)])
def test_joined_projections_at_any_size(shape):
    (model, stock), x = pair(tiny().block), torch.randn(*shape, 64)
    assert_near(model(x), stock(x))


def test_a_tensor_subclass_keeps_its_class():
    class Mine(torch.Tensor):
        pass

    (model, stock), x = pair(tiny().block), torch.randn(1, 3, 64)
    out = model(x.as_subclass(Mine))
    assert type(out) is Mine
    assert_near(out, stock(x))
