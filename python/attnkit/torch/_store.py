"""Where a packed weight's values live, and how an edit is noticed.

The values are packed, and are also floats while anything else needs them so. Every operator but a
product works on those floats, so views of them alias as usual. A write through any alias must be
noticed, and version counters miss `.data` and NumPy. So their storage is marked copy-on-write:
torch clears that mark, without a copy, whenever it hands out a pointer that may be written through.

That pointer may be kept, and written through again without a trace. So once the mark has gone, the
floats are exposed: each product reads them, or checks that they are unchanged. That lasts while an
alias lives, or for good if they were lent, since `weight.data.data_ptr()` outlives its tensor.
"""

import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import torch
from torch import Tensor
from torch._C import DispatchKey
from torch.utils._python_dispatch import _disable_current_modes

import attnkit
from attnkit import PackedWeights, _core
from attnkit.torch._library import hosted

_is_unwritten = torch._C._is_cow_tensor
_changing = threading.RLock()
_by_token: "WeakValueDictionary[int, Store]" = WeakValueDictionary()
# The token of the store that watches each storage, since two must not share one mark.
_claims: "WeakKeyDictionary[torch.UntypedStorage, int]" = WeakKeyDictionary()


def count_aliases(floats: Tensor) -> int:
    """The other tensors on its storage. A NumPy array or a DLPack view holds one."""
    storage = floats.untyped_storage()
    return torch._C._storage_Use_Count(storage._cdata) - 2  # those are `floats` and `storage`


def _mark(floats: Tensor) -> bool:
    """Mark the storage, unless it is not torch's own, as for a mapped file or shared memory."""
    try:
        floats._lazy_clone()
    except RuntimeError:
        return False
    return _is_unwritten(floats)


def _digest(floats: Tensor) -> int:
    return _core.digest(floats.contiguous().view(-1))


@contextmanager
def _outside_modes() -> Iterator[None]:
    """What a store keeps must serve later calls, in whatever mode."""
    with (
        _changing,
        torch.inference_mode(False),
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
        _disable_current_modes(),
    ):
        yield


class Place(NamedTuple):
    """Where a weight is packed. It is replaced whole, since other threads may be reading.

    The binding `eager_layer` reads the first two fields by position.
    """

    packed: PackedWeights | None  # None while the floats serve
    joined: tuple[int, ...] = ()  # the tokens of all weights in `packed`, if there are several
    first_row: int = 0
    thirds: tuple[PackedWeights, ...] = ()  # if it is packed in parts; `joined` is then not empty


def scales_fit(values: Tensor, format: str) -> bool:
    """Whether an f16 scale, subnormal or not, keeps the largest value within half a code."""
    largest_code = {"q8_0": 127, "q4_0": 8}[format]
    peak = max(abs(float(end)) for end in torch.aminmax(values)) if values.numel() else 0.0
    return peak == 0 or largest_code**2 * 2**-24 <= peak <= largest_code * 65504


class Store:
    """The values of one weight: [N,K], or [K,N] if it is `transposed`."""

    place: Place
    _packed_digest: int | None  # of the floats that `place` stands for, if it rounds them

    def __init__(
        self,
        values: Tensor,
        transposed: bool,
        precision: str | None,
        format: str | None,
        is_tied: bool,
    ) -> None:
        self.shape, self.dtype, self.transposed = values.shape, values.dtype, transposed
        self.precision, self.asked_format, self.is_tied = precision, format, is_tied
        self.format = format  # None once an edit has left values that the format cannot hold
        self.width: int = values.shape[transposed]
        self.may_join = True
        self.is_lent = False  # whether an alias that stands for the weight itself may be alive
        self.is_pinned = False  # whether an address was taken from such an alias
        self.floats: Tensor | None = None
        # Random, so that a graph from another process cannot name other weights by chance.
        self.token = secrets.randbits(53)
        _by_token[self.token] = self
        with _outside_modes():
            self._pack(values)
            if not format:
                self.adopt(values)
            elif is_tied:
                self.values()

    @staticmethod
    def named(token: Tensor) -> "Store":
        store = _by_token.get(int(token.item()))
        if store is None:
            raise RuntimeError(
                "weight: the graph refers to packed weights that this process does not hold; keep "
                "the accelerated model alive, and export it again in a new process"
            )
        return store

    def settings(self) -> tuple[bool, str | None, str | None, bool]:
        """The arguments that make a store like this one from the same values."""
        is_packed = self.settle()
        return self.transposed, self.precision, self.format if is_packed else None, self.is_tied

    @property
    def is_rounded(self) -> bool:
        """Whether a product on the floats could differ from one on the packed values."""
        return bool(self.format) or self.precision not in (None, "f32")

    @property
    def keeps_floats(self) -> bool:
        """An embedding reads them in every call, or packing may have rounded them."""
        return self.is_tied or (not self.format and self.precision not in (None, "f32"))

    def by_row(self, values: Tensor) -> Tensor:
        return values.t() if self.transposed else values

    def _packed_from(self, source: Tensor) -> PackedWeights:
        options = {"b_format": self.format, "precision": self.precision}
        return hosted(attnkit.pack_weights, source, transpose_b=True, **options)

    def _pack(self, values: Tensor) -> None:
        source = self.by_row(values)
        if self.format:
            source = hosted(attnkit.quantize, source, self.format)
        self.place = Place(self._packed_from(source))
        # Blocks can be decoded again, if that is ever needed.
        self._packed_digest = _digest(values) if self.is_rounded and not self.format else None

    def adopt(self, values: Tensor) -> None:
        """Keep to the caller's memory if possible, so that earlier aliases stay aliases."""
        storage = values.untyped_storage()
        is_whole = storage.nbytes() == values.nbytes and values.is_contiguous()
        is_free = _claims.get(storage) not in _by_token
        if is_whole and is_free and not values.is_inference():
            self.floats = values.detach()
            _claims[storage] = self.token
            _mark(values)
        elif self.keeps_floats:
            self._keep(values.clone(memory_format=torch.contiguous_format))

    def _keep(self, floats: Tensor) -> None:
        _mark(floats)
        _claims[floats.untyped_storage()] = self.token
        self.floats = floats

    def _watch(self, floats: Tensor) -> None:
        """Mark floats whose address nothing holds, or leave memory such as a mapped file."""
        if _mark(floats):
            return
        if self.keeps_floats:
            self._keep(floats.clone())
        else:
            self.floats = None

    def check_adopted(self, has_address: bool) -> None:
        """Call it once the weight has given up its memory, saying whether an alias may have one."""
        if (floats := self.floats) is None:
            return
        if has_address:
            floats.data_ptr()  # clears the mark
        else:
            with _outside_modes():
                self._watch(floats)
            self.settle()

    def _source(self) -> Tensor:
        """What was packed: [N,K] floats, or blocks."""
        if self.floats is not None and not self.format:
            return self.by_row(self.floats).clone()  # the bindings would clear their mark
        place = self.place
        if place.thirds:
            return torch.cat([hosted(attnkit.unpack_weights, third) for third in place.thirds])
        source: Tensor = hosted(attnkit.unpack_weights, place.packed)
        return source.narrow(0, place.first_row, self.width)

    def _decoded(self) -> Tensor:
        values = torch.empty(self.shape, dtype=self.dtype, device="cpu")
        if self.format:
            hosted(attnkit.dequantize, self._source(), self.format, out=self.by_row(values))
        else:
            hosted(attnkit.copy, self._source(), self.by_row(values))
        return values

    def values(self) -> Tensor:
        """An alias of the floats, which may be written. An address is good while it lives."""
        with _changing, torch.inference_mode(False):
            floats = self.floats
            if floats is None:
                # `__torch_dispatch__` turns this key off, and the search for tangents needs it.
                with (
                    _outside_modes(),
                    torch._C._SetExcludeDispatchKeyGuard(DispatchKey.ADInplaceOrView, False),
                ):
                    self._keep(floats := self._decoded())
            elif self.is_lent and not count_aliases(floats) and _is_unwritten(floats):
                self.is_lent = False
            return floats.detach()

    def lend(self) -> Tensor:
        """An alias that stands for the weight itself: an address from it has to stay good."""
        with _changing:
            if self.floats is not None and not self.is_lent and not _is_unwritten(self.floats):
                self.settle()  # so that an earlier use, such as saving, is not put down to this one
            alias = self.values()
            self.is_lent = True
            return alias

    def reload(self) -> None:
        """Pack the floats again after all were replaced, in the format that was asked for."""
        with _outside_modes():
            assert self.floats is not None
            asked = self.asked_format
            self.format = asked if asked and scales_fit(self.floats, asked) else None
            if self.format:
                self._pack(self.floats)
                self.floats.copy_(self._decoded())
                self._packed_digest = _digest(self.floats)
            else:
                self._packed_digest = None
            self.settle()

    def _is_packed_from(self, floats: Tensor) -> bool:
        """Whether they are known to be unchanged, as after they were only read."""
        if self._packed_digest is None and self.format:
            self._packed_digest = _digest(self._decoded())
        return self._packed_digest is not None and _digest(floats) == self._packed_digest

    def settle(self) -> bool:
        """Bring the packed values up to date, and drop floats that nothing needs.

        Returns False if a product must read the floats.
        """
        floats = self.floats
        if floats is None or (self.keeps_floats and not self.is_lent and _is_unwritten(floats)):
            return True
        with _changing:
            floats = self.floats
            if floats is None:
                return True
            has_aliases = (
                count_aliases(floats) > 0
            )  # first, since another thread's may write and end
            if not _is_unwritten(floats) or self.is_pinned or not self.place.packed:
                return self._settle_written(floats, has_aliases)
            if not has_aliases:
                self.is_lent = False
                self.floats = floats if self.keeps_floats else None
            return True

    def _settle_written(self, floats: Tensor, has_aliases: bool) -> bool:
        self.is_pinned |= self.is_lent or floats.is_shared()
        is_exposed = self.is_pinned or has_aliases
        if is_exposed and not self.is_rounded:  # reading them in place is cheaper than a check
            self.place = Place(None)
            return False
        with _outside_modes():
            if not self._is_packed_from(floats):
                self.format = None
                self._pack(floats)
            if not is_exposed:
                self._watch(floats)
                self.floats = self.floats if self.keeps_floats else None
        return True

    def operand(self) -> PackedWeights | None:
        """gemm's b for this weight alone, or None if the floats must serve."""
        if self.floats is not None and not self.settle():
            return None
        place = self.place
        if place.joined:
            with _outside_modes():
                self.may_join = False  # or a layer that is used both ways would pack in each call
                place = self.place = Place(self._packed_from(self._source()))
        return place.packed

    def third(self, index: int) -> PackedWeights | None:
        """gemm's b for Q's, K's or V's rows of a weight that holds all three.

        None if the floats must serve, or if products use the weight whole as well.
        """
        if not self.settle():
            return None
        place = self.place
        if not place.thirds and self.may_join:
            with _outside_modes():
                thirds = tuple(map(self._packed_from, self._source().chunk(3)))
                place = self.place = Place(thirds[0], (self.token,), 0, thirds)
        return place.thirds[index] if place.thirds else None


def joined_operand(stores: Sequence[Store]) -> PackedWeights | None:
    """gemm's b for these weights side by side, or None if each needs a product of its own."""
    for store in stores:
        if store.floats is not None and not store.settle():
            return None
    tokens = tuple([store.token for store in stores])
    packed, joined = stores[0].place[:2]
    for store in stores:
        if store.place.packed is not packed:
            joined = ()
    if joined == tokens:
        return packed

    kinds = {(s.shape[not s.transposed], s.dtype, s.format, s.precision) for s in stores}
    are_free = all(s.may_join and s.place.joined in ((), tokens) for s in stores)
    if len(kinds) > 1 or len(set(tokens)) < len(tokens) or not are_free:
        return None
    with _outside_modes():
        packed, row = stores[0]._packed_from(torch.cat([store._source() for store in stores])), 0
        for store in stores:
            store.place = Place(packed, tokens, row)
            row += store.width
    return packed
