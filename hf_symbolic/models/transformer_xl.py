"""Transformer-XL (Dai et al., 2019): relative attention over a segment and a memory of the ones before."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import GenerationMixin, PreTrainedConfig, PreTrainedModel, initialization
from transformers.modeling_outputs import CausalLMOutputWithPast

# On a CPU, rows go through the model in groups whose attention scores stay in cache.
_CPU_SCORES_PER_GROUP = 2**21
_WIDTH_MULTIPLE = 32
_SLOTS_PER_GROWTH = 64
_HAS_AVX512 = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


class TransformerXLConfig(PreTrainedConfig):
    """The defaults are the 4M-parameter model of Li, Li and Fazekas (2023).

    A token sees the earlier tokens of its segment and the `memory_length` tokens before that segment.
    `pre_norm` normalises before each block and not after it, which stands higher learning rates.
    """

    model_type = "hf_symbolic_transformer_xl"
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["cache"]

    vocab_size: int = 130
    embedding_size: int = 32
    hidden_size: int = 256
    intermediate_size: int = 1280
    num_hidden_layers: int = 4
    num_attention_heads: int = 8
    segment_length: int = 128
    memory_length: int = 128
    dropout: float = 0.1
    pre_norm: bool = False
    initializer_range: float = 0.02
    tie_word_embeddings: bool = True
    use_cache: bool = True
    pad_token_id: int | None = None
    bos_token_id: int | None = None
    eos_token_id: int | None = None


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. Large CPU products run as a 1 x 1 convolution, which uses AVX-512 where BLAS may not."""
    is_large = inputs.numel() * len(weight) > 2**23
    if not (_HAS_AVX512 and is_large and inputs.is_cpu and inputs.dtype == torch.float32):
        return F.linear(inputs, weight, bias)
    image = inputs.reshape(1, -1, 1, inputs.shape[-1]).permute(0, 3, 1, 2)
    return F.conv2d(image, weight[:, :, None, None], bias).permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)


def _keep_mask(like: Tensor, dropout: float) -> Tensor:
    """Ones and zeros. Torch draws a whole random word for each element on a CPU; this shares one among four."""
    words = torch.empty(-(-like.numel() // 4), dtype=torch.int64, device=like.device).random_(-(2**63), None)
    draws = words.view(torch.int16)[: like.numel()].view(like.shape)
    return draws.ge_(round(dropout * 2**16) - 2**15).to(like.dtype)


def _dropout(inputs: Tensor, dropout: float) -> Tensor:
    if not dropout or not inputs.is_cpu:
        return F.dropout(inputs, dropout)
    return inputs * _keep_mask(inputs, dropout).div_(1 - dropout)


def _mix_rows(weights: Tensor, tables: Tensor) -> Tensor:
    """Each vector of `weights` times the first rows of its own table.

    On a CPU, thousands of tiny products are slow, but the same sums as a bag of embeddings run at memory speed.
    """
    count, (height, width) = weights.shape[-1], tables.shape[-2:]
    if not tables.is_cpu or tables.dtype != torch.float32:
        return (weights[..., None, :].to(tables.dtype) @ tables[..., :count, :]).squeeze(-2)
    rows = torch.arange(0, tables.numel() // width, height, dtype=torch.int32)[:, None] + torch.arange(count).int()
    sums = F.embedding_bag(rows, tables.view(-1, width), mode="sum", per_sample_weights=weights.reshape(-1, count))
    return sums.view(*weights.shape[:-1], width)


class TransformerXLCache:
    """Each row's keys and values for its memory and its current segment, oldest first.

    `values` is (layers, rows, heads, slots, head size), and `keys` has the last two the other way round.
    """

    is_compileable = is_croppable = False
    is_linear = (False,)  # transformers 5.24 asks

    def __init__(self, config: TransformerXLConfig, rows: int, position_keys: list[Tensor]) -> None:
        self.segment_length, self.memory_length = config.segment_length, config.memory_length
        self.position_keys = position_keys
        self.columns_seen = 0
        # Kept on the CPU, so that decoding never waits for a device to say where it is.
        self.lengths = torch.zeros(rows, dtype=torch.long)
        heads, _, head_size = position_keys[0].shape
        self.values = position_keys[0].new_zeros(len(position_keys), rows, heads, 0, head_size)
        self.keys = self.values.mT

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self.columns_seen

    def reorder_cache(self, beam_idx: Tensor) -> None:
        self.lengths = self.lengths[beam_idx.cpu()]
        rows = beam_idx.to(self.keys.device)
        self.keys, self.values = self.keys.index_select(1, rows), self.values.index_select(1, rows)

    def slots(self, positions: Tensor) -> Tensor:
        """Where the token at each position is kept while its segment lasts."""
        offsets = positions % self.segment_length
        return (positions - offsets).clamp(max=self.memory_length) + offsets

    def reserve(self, width: int) -> None:
        if width > (held := self.values.shape[3]):
            more = (
                min(-(-width // _SLOTS_PER_GROWTH) * _SLOTS_PER_GROWTH, self.memory_length + self.segment_length) - held
            )
            self.keys, self.values = F.pad(self.keys, (0, more)).contiguous(), F.pad(self.values, (0, 0, 0, more))

    def store(self, rows: Tensor, states: Tensor) -> None:
        """Keep whole segments' keys and values, given as (layers, 2, rows, heads, slots, head size)."""
        span = states.shape[4]
        self.reserve(span)
        self.keys.mT[:, rows, :, :span], self.values[:, rows, :, :span] = states.detach().to(self.keys.dtype).unbind(1)

    def advance(self, rows: Tensor, counts: Tensor | int) -> None:
        """Count new tokens. A row that has finished a segment keeps only the memory for its next."""
        self.lengths[rows] += counts
        lengths = self.lengths[rows]
        for row in rows[(lengths % self.segment_length == 0) & (lengths > self.memory_length)].tolist():
            stop = int(self.slots(self.lengths[row] - 1)) + 1
            for states in (self.keys.mT[:, row], self.values[:, row]):
                states[:, :, : self.memory_length] = states[:, :, stop - self.memory_length : stop].clone()


class TransformerXLLayer(nn.Module):
    def __init__(self, config: TransformerXLConfig) -> None:
        super().__init__()
        size, self.heads = config.hidden_size, config.num_attention_heads
        self.head_size, self.pre_norm = size // self.heads, config.pre_norm
        self.query = nn.Linear(size, size, bias=False)
        self.key_value = nn.Linear(size, 2 * size, bias=False)
        self.position_key = nn.Linear(size, size, bias=False)
        self.content_bias = nn.Parameter(torch.empty(self.heads, self.head_size))
        self.position_bias = nn.Parameter(torch.empty(self.heads, self.head_size))
        self.attention_output = nn.Linear(size, size, bias=False)
        self.attention_norm = nn.LayerNorm(size)
        self.expand = nn.Linear(size, config.intermediate_size)
        self.contract = nn.Linear(config.intermediate_size, size)
        self.output_norm = nn.LayerNorm(size)

    def forward(
        self, hidden: Tensor, memory: Tensor, position_keys: Tensor, future: Tensor, dropout: float
    ) -> tuple[Tensor, Tensor]:
        """One segment, and its keys and values with the memory's. `future` is -inf where a query may not look."""
        rows, width, _ = hidden.shape
        span = memory.shape[1] + width
        inputs = self._before(self.attention_norm, hidden)
        key_value = _linear(inputs, self.key_value.weight)
        if span > width:
            remembered = _linear(self._before(self.attention_norm, memory), self.key_value.weight)
            key_value = torch.cat([remembered, key_value], dim=1)
        # Heads come first, so that every row shares one product with the position keys.
        key_value = key_value.view(rows, span, 2, self.heads, -1).permute(2, 3, 0, 1, 4).contiguous()
        keys, values = key_value.flatten(1, 2)
        content_queries, position_queries = self._queries(inputs)

        by_distance = position_queries @ position_keys[:, -span - 1 :].mT
        # With one spare column, reading the table back in shorter rows shifts each row to its own distances.
        scores = by_distance.view(self.heads * rows, -1)[:, width:].view(-1, width, span) + future
        scores = scores.to(keys.dtype).baddbmm_(content_queries.view(-1, width, self.head_size).to(keys.dtype), keys.mT)
        attended = (scores.softmax(-1) @ values).view(self.heads, rows, width, -1).permute(1, 2, 0, 3)
        return self._mix(hidden, attended.reshape(hidden.shape), dropout), key_value.transpose(1, 2)

    def step(self, hidden: Tensor, memory: list[Tensor], slots: Tensor, columns: Tensor) -> Tensor:
        """One token for each row. `memory` is the keys, values and position keys, and takes this token's at `slots`."""
        keys, values, position_keys = memory
        rows, span = columns.shape
        inputs = self._before(self.attention_norm, hidden)
        key, value = (
            _linear(inputs, self.key_value.weight).detach().to(keys.dtype).view(rows, 2, self.heads, -1).unbind(1)
        )
        places = slots.view(-1, 1, 1, 1).expand(*key.shape, 1)
        keys.scatter_(3, places, key[..., None])
        values.scatter_(2, places.mT, value[:, :, None])
        content_queries, position_queries = self._queries(inputs)

        by_distance = F.pad(position_queries @ position_keys[:, -span:].mT, (0, 1), value=-math.inf).transpose(0, 1)
        scores = by_distance.gather(2, columns[:, None].expand(-1, self.heads, -1))
        scores = scores + _mix_rows(content_queries.transpose(0, 1), keys)[..., :span]
        return self._mix(hidden, _mix_rows(scores.softmax(-1), values).reshape(hidden.shape), 0.0)

    def _queries(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Scaled queries for content and for position, as (heads, tokens, head size)."""
        scale = self.head_size**-0.5
        queries = _linear(hidden, self.query.weight).view(-1, self.heads, self.head_size).transpose(0, 1).contiguous()
        return (
            torch.add(self.content_bias[:, None] * scale, queries, alpha=scale),
            torch.add(self.position_bias[:, None] * scale, queries, alpha=scale),
        )

    def _mix(self, hidden: Tensor, attended: Tensor, dropout: float) -> Tensor:
        hidden = hidden + _dropout(_linear(attended, self.attention_output.weight), dropout)
        hidden = self._after(self.attention_norm, hidden)
        inner = _linear(self._before(self.output_norm, hidden), self.expand.weight, self.expand.bias)
        weight = self.contract.weight
        if dropout:
            # ReLU passes no gradient through a zero, so this mask need not be kept for the backward pass.
            inner.detach().mul_(_keep_mask(inner, dropout))
            weight = weight / (1 - dropout)
        hidden = hidden + _dropout(_linear(inner.relu(), weight, self.contract.bias), dropout)
        return self._after(self.output_norm, hidden)

    def _before(self, norm: nn.LayerNorm, hidden: Tensor) -> Tensor:
        return norm.forward(hidden) if self.pre_norm else hidden

    def _after(self, norm: nn.LayerNorm, hidden: Tensor) -> Tensor:
        return hidden if self.pre_norm else norm.forward(hidden)


class TransformerXLForCausalLM(PreTrainedModel, GenerationMixin):
    """Takes sequences of any length and splits them into segments itself.

    Segments are counted from each row's first real token, so a token's logits do not depend on
    padding, nor on whether it is scored whole or decoded from the cache.
    """

    config: TransformerXLConfig
    _tied_weights_keys = {"lm_head.weight": "embedding.weight"}  # noqa: RUF012
    _is_stateful = True

    def __init__(self, config: TransformerXLConfig) -> None:
        super().__init__(config)
        if config.hidden_size % config.num_attention_heads or config.hidden_size % 2:
            raise ValueError("hidden_size must be even and a multiple of num_attention_heads")
        if config.segment_length < 1 or config.memory_length < 0 or not 0 <= config.dropout < 1:
            raise ValueError("segment_length must be positive, memory_length not negative, and dropout from 0 to 1")
        self.embedding = nn.Embedding(config.vocab_size, config.embedding_size)
        self.input_projection = nn.Linear(config.embedding_size, config.hidden_size, bias=False)
        self.layers = nn.ModuleList(TransformerXLLayer(config) for _ in range(config.num_hidden_layers))
        self.final_norm = nn.LayerNorm(config.hidden_size) if config.pre_norm else nn.Identity()
        self.output_projection = nn.Linear(config.hidden_size, config.embedding_size, bias=False)
        self.lm_head = nn.Linear(config.embedding_size, config.vocab_size)
        # Declaring this lets the Trainer load a checkpoint, which holds a tied table once, without a warning.
        self._keys_to_ignore_on_save = set(self._tied_weights_keys) if config.tie_word_embeddings else set()
        self.post_init()
        self.generation_config.update(do_sample=True, top_k=0)  # the library's top-k of 50 would truncate

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, TransformerXLLayer):
            initialization.zeros_(module.content_bias)
            initialization.zeros_(module.position_bias)

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embedding

    def set_input_embeddings(self, value: Any) -> None:
        self.embedding = value

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        cache: TransformerXLCache | None = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        if any(kwargs.get(name) is not None for name in ("past_key_values", "mems", "state")):
            raise TypeError("pass the state of an earlier call as `cache`")
        rows, columns = input_ids.shape
        # While decoding, the mask covers the past too.
        real = torch.ones(rows, columns, dtype=torch.bool)
        real = real if attention_mask is None else attention_mask[:, -columns:].cpu().bool()
        if cache is not None:
            hidden = torch.stack([self._step(input_ids[:, n], real[:, n], cache) for n in range(columns)], dim=1)
        else:
            position_keys = self._position_keys()
            if use_cache if use_cache is not None else self.config.use_cache and labels is None and not self.training:
                cache = TransformerXLCache(self.config, rows, [keys.detach() for keys in position_keys])
            hidden = self._score(input_ids, real, position_keys, cache)
        if cache is not None:
            cache.columns_seen += columns

        logits = self.lm_head(hidden)
        loss = None if labels is None else self.loss_function(logits, labels, self.config.vocab_size, **kwargs)
        return CausalLMOutputWithPast(loss=loss, logits=logits, cache=cache)  # type: ignore[arg-type]

    @property
    def _dropout_rate(self) -> float:
        return self.config.dropout if self.training else 0.0

    def _embed(self, ids: Tensor) -> Tensor:
        # Mixed precision would otherwise keep the sum over the layers in 16 bits.
        hidden = (
            self.input_projection(self.embedding(ids)).to(self.embedding.weight.dtype) * self.config.hidden_size**0.5
        )
        return _dropout(hidden, self._dropout_rate)

    def _project(self, hidden: Tensor) -> Tensor:
        return F.linear(_dropout(self.final_norm(hidden), self._dropout_rate), self.output_projection.weight)

    def _position_keys(self) -> list[Tensor]:
        """For each layer, (heads, distances, head size), from the longest distance down to 0."""
        # A replica under nn.DataParallel has no `device` or `dtype` of its own.
        size, device, dtype = self.config.hidden_size, self.embedding.weight.device, self.embedding.weight.dtype
        distances = torch.arange(self.config.memory_length + self.config.segment_length, -1, -1, device=device)
        angles = torch.outer(distances, 10000 ** -(torch.arange(0, size, 2, device=device) / size))
        sinusoids = _dropout(torch.cat([angles.sin(), angles.cos()], dim=1).to(dtype), self._dropout_rate)
        shape = len(distances), self.config.num_attention_heads, -1
        return [layer.position_key(sinusoids).view(shape).transpose(0, 1).contiguous() for layer in self._layers]

    @property
    def _layers(self) -> list[TransformerXLLayer]:
        return [layer for layer in self.layers if isinstance(layer, TransformerXLLayer)]

    def _score(
        self, input_ids: Tensor, real: Tensor, position_keys: list[Tensor], cache: TransformerXLCache | None
    ) -> Tensor:
        """Whole rows. They are sorted by length, with real tokens first, so ended rows drop off the end."""
        config = self.config
        lengths, row_order = real.sum(1).sort(descending=True, stable=True)
        column_order = (~real[row_order]).to(torch.uint8).argsort(dim=1, stable=True)
        places = (row_order[:, None] * real.shape[1] + column_order).to(input_ids.device)
        ids = F.pad(input_ids.flatten()[places], (0, _WIDTH_MULTIPLE))
        # Whatever is computed for padding goes to one spare place.
        places = F.pad(
            places.masked_fill(~real.to(places.device).flatten()[places], -1), (0, _WIDTH_MULTIPLE), value=-1
        )

        width = min(config.segment_length, real.shape[1])
        scores_per_row = config.num_attention_heads * width * min(width + config.memory_length, real.shape[1])
        group = max(_CPU_SCORES_PER_GROUP // scores_per_row, 1) if input_ids.is_cpu else len(ids)
        outputs, filled = [], []
        for first in range(0, len(ids), group):
            group_lengths = lengths[first : first + group]
            memories = [position_keys[0].new_zeros(len(group_lengths), 0, config.hidden_size)] * len(self.layers)
            for start in range(0, max(int(group_lengths[0]), 1), config.segment_length):
                counts = (group_lengths - start).clamp(max=config.segment_length)
                live = max(int((counts > 0).sum()), 1)
                width = min(-(-max(int(counts[0]), 1) // _WIDTH_MULTIPLE) * _WIDTH_MULTIPLE, config.segment_length)
                block = slice(first, first + live), slice(start, start + width)
                hidden, states = self._segment(ids[block], memories, position_keys)
                outputs.append(self._project(hidden).flatten(0, 1))
                filled.append(places[block].flatten())
                if cache is not None:
                    cache.store(row_order[block[0]], torch.stack(states))
                    cache.advance(row_order[block[0]], counts[:live])
        output = torch.cat(outputs)
        spread = output.new_zeros(real.numel() + 1, output.shape[1]).index_put((torch.cat(filled),), output)
        return spread[:-1].view(*real.shape, -1)

    def _segment(self, ids: Tensor, memories: list[Tensor], position_keys: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Run one segment through every layer, and move `memories` on past it."""
        hidden = self._embed(ids)
        rows, width = ids.shape
        remembered = memories[0].shape[1]
        future = position_keys[0].new_full((width, remembered + width), -math.inf).triu(remembered + 1)
        states = []
        for index, layer in enumerate(self.layers):
            memory = memories[index][:rows].to(hidden.dtype)
            seen = torch.cat([memory, hidden.detach()], dim=1)
            memories[index] = seen[:, max(seen.shape[1] - self.config.memory_length, 0) :]
            hidden, key_value = layer(hidden, memory, position_keys[index], future, self._dropout_rate)
            states.append(key_value)
        return hidden, states

    def _step(self, ids: Tensor, real: Tensor, cache: TransformerXLCache) -> Tensor:
        """One token for each row. Padding does not advance its row, so the next real token overwrites it."""
        slots = cache.slots(cache.lengths)
        span = int(slots.max()) + 1
        cache.reserve(span)
        slots = slots.to(ids.device)
        # Where each slot's distance stands among the position keys. One past their end marks an empty slot.
        columns = (torch.arange(span, device=ids.device) + (span - 1 - slots[:, None])).clamp_(max=span)
        hidden = self._embed(ids)
        for layer, *memory in zip(self._layers, cache.keys, cache.values, cache.position_keys, strict=True):
            hidden = layer.step(hidden, memory, slots, columns)
        cache.advance(real.nonzero()[:, 0], 1)
        return self._project(hidden)
