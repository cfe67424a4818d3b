"""`local:` chat models: transformers, one generation at a time, greedy unless a temperature is set."""

import threading
import time
from typing import Any

from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.models import hub
from pytest_memorybench.models.backend import Backend, Draft, Prompt
from pytest_memorybench.models.calls import Failed, Meter, TimedOut, TokenUsage, quoted
from pytest_memorybench.models.thinking import is_mark

# A tokenizer that does not know its model's window gives a huge number.
_LARGEST_WINDOW = 10**8
# Each generation takes all of this process's threads.
_generating = threading.Lock()
# Fast tokenizers fail when two threads use one.
_tokenizing = threading.Lock()


class LocalChat(Backend):
    # A small model that breaks the form does so again, and each try takes all cores.
    tries = 1

    def __init__(self, meter: Meter) -> None:
        super().__init__(meter)
        self._reader_key = ("tokenizer", str(meter.spec.identity()))

    @property
    def repeats_itself(self) -> bool:
        return not self.meter.terms.temperature

    def limits(self, max_tokens: int, *, thinks: bool) -> list[int]:
        return super().limits(max_tokens, thinks=True) if thinks else [max_tokens, 4 * max_tokens]

    def room(self, prompt: Prompt) -> float:
        config, _ = self._reader()
        left = self._window() - len(self._encode(prompt))
        # An encoder's window is for the prompt alone.
        return float("inf") if config.is_encoder_decoder and left >= 0 else left

    def draft(self, prompt: Prompt, max_tokens: int) -> Draft:
        ids = self._encode(prompt)
        if self.room(prompt) < max_tokens:
            raise ModelError(
                f"{self.spec.name}: a prompt of {len(ids)} tokens does not fit its window of {self._window():.0f} "
                f"with a reply of {max_tokens}. Use a larger model, or set context_window under "
                f"{self.meter.table}."
            )
        # The lock comes first, so that calls which wait here hold no ticket.
        with _generating:
            model = hub.load(self.spec.name, ("chat", str(self.spec.identity())), self._load_model)
            return self.meter.call(
                TokenUsage(len(ids), max_tokens), lambda: self._generate(model, ids, max_tokens, prompt.draw)
            )

    def _window(self) -> float:
        config, tokenizer = self._reader()
        stated = getattr(config.get_text_config(), "max_position_embeddings", None) or tokenizer.model_max_length
        return self.meter.terms.context_window or (stated if stated < _LARGEST_WINDOW else float("inf"))

    def _encode(self, prompt: Prompt) -> list[int]:
        _, tokenizer = self._reader()
        with _tokenizing:
            if not tokenizer.chat_template:
                return list(tokenizer(prompt.text, verbose=False, split_special_tokens=True)["input_ids"])
            plain = Prompt(_without_markers(prompt.system, tokenizer), _without_markers(prompt.user, tokenizer))
            terms = self.meter.terms
            effort = {"reasoning_effort": terms.reasoning_effort} if terms.reasoning_effort else {}
            extra = terms.extra_body or {}
            text = _templated(plain, tokenizer, {**effort, **extra.get("chat_template_kwargs", extra)})
            return list(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def _generate(self, model: Any, ids: list[int], max_tokens: int, draw: int) -> tuple[Draft, TokenUsage]:
        import torch

        config, tokenizer = self._reader()
        hub.share_cores_with_torch(self.meter.runtime.workers)
        started, inputs = time.perf_counter(), torch.tensor([ids], device=model.device)
        terms = self.meter.terms
        sampling = {"temperature": terms.temperature, "top_k": 0, "top_p": 1.0} if terms.temperature else {}
        try:
            with torch.inference_mode(), torch.random.fork_rng([], enabled=terms.seed is not None):
                if terms.seed is not None:
                    torch.manual_seed(terms.seed + draw)
                output = model.generate(
                    inputs,
                    attention_mask=torch.ones_like(inputs),
                    max_new_tokens=max_tokens,
                    max_time=terms.timeout,
                    do_sample=bool(sampling),
                    num_beams=1,
                    **sampling,
                )
        except (RuntimeError, ValueError, IndexError, MemoryError) as error:
            raise Failed(f"generation failed: {type(error).__name__} {quoted(str(error))}") from None
        written = output[0].tolist()[1 if config.is_encoder_decoder else len(ids) :]
        ends = model.generation_config.eos_token_id
        # Some models are made to write their end mark at the limit.
        forced = model.generation_config.forced_eos_token_id is not None
        ended = not forced and written[-1] in (ends if isinstance(ends, list) else [ends])
        if not ended and len(written) < max_tokens and time.perf_counter() - started >= terms.timeout:
            raise TimedOut(f"no reply was finished in {terms.timeout:g} s", billed=TokenUsage(len(ids), len(written)))
        with _tokenizing:
            # The marks around thinking may be special tokens too, and have to stay.
            special = tokenizer.added_tokens_decoder.items()
            hidden = {number for number, token in special if token.special and not is_mark(token.content)}
            hidden.update(number for number in tokenizer.all_special_ids if number not in dict(special))
            text = tokenizer.decode([number for number in written if number not in hidden])
        draft = Draft(text, len(written) >= max_tokens and not ended, time.perf_counter() - started)
        return draft, TokenUsage(len(ids), len(written))

    def _reader(self) -> tuple[Any, Any]:
        """The configuration and the tokenizer: all that `fits` needs."""
        return hub.load(self.spec.name, self._reader_key, self._load_reader)

    def _load_reader(self, offline: bool) -> tuple[Any, Any]:
        from transformers import AutoConfig, AutoTokenizer

        hub.silence_transformers()
        options = {"local_files_only": offline, "trust_remote_code": False}
        config = AutoConfig.from_pretrained(self.spec.model, **options)
        tokenizer = AutoTokenizer.from_pretrained(self.spec.model, **options)
        # Without its files, transformers makes up a tokenizer that knows special tokens only.
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise OSError("its tokenizer's files are missing")
        return config, tokenizer

    def _load_model(self, offline: bool) -> Any:
        import torch
        from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

        kind = AutoModelForSeq2SeqLM if self._reader()[0].is_encoder_decoder else AutoModelForCausalLM
        model = kind.from_pretrained(self.spec.model, local_files_only=offline, trust_remote_code=False)
        # Half precision is slow on most CPUs.
        return (model.cuda() if torch.cuda.is_available() else model.float()).eval()


def _without_markers(text: str, tokenizer: Any) -> str:
    """A memory that holds `<|im_end|>` must stay text, and not end the user's turn."""
    for token in tokenizer.added_tokens_decoder.values():
        if token.special:
            text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
    return text


def _templated(prompt: Prompt, tokenizer: Any, variables: dict[str, Any]) -> str:
    from jinja2 import TemplateError

    try:
        return str(
            tokenizer.apply_chat_template(prompt.messages, tokenize=False, add_generation_prompt=True, **variables)
        )
    except TemplateError as error:
        if not prompt.system:
            raise ModelError(f"The model's chat template failed: {quoted(str(error))}") from None
        return _templated(Prompt("", prompt.text), tokenizer, variables)  # some templates have no system role
