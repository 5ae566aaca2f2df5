"""The model is transformers' own GPT-NeoX. Its config also says how it was shown the traces."""

from collections.abc import Mapping
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPTNeoXConfig, GPTNeoXForCausalLM, PreTrainedTokenizerFast

from varselect.cdcl_trace import CHECKPOINT_KIND
from varselect.cdcl_trace.language import WORDS, Token
from varselect.checkpoints.folders import FORMAT_VERSION, locate_kind
from varselect.checkpoints.weights import load_weights, loading_errors
from varselect.runtime.files import PathLike

# Added to the attention scores of what a token must not see. It is finite in fp16 too.
UNSEEN = -3e4


def new_model(backbone: Mapping[str, Any]) -> GPTNeoXForCausalLM:
    ours = {"vocab_size": len(WORDS), "format_version": FORMAT_VERSION}
    ours |= {"bos_token_id": Token.BOS, "eos_token_id": Token.RETURN, "pad_token_id": Token.PAD}
    with loading_errors("backbone"):
        config = GPTNeoXConfig.from_dict({**backbone, **{k: int(v) for k, v in ours.items()}})
        return GPTNeoXForCausalLM(config)


def load_model(model: PathLike) -> GPTNeoXForCausalLM:
    return load_weights(GPTNeoXForCausalLM, locate_kind(model, *CHECKPOINT_KIND))


def build_tokenizer() -> PreTrainedTokenizerFast:
    words = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return PreTrainedTokenizerFast(
        tokenizer_object=words, bos_token="[BOS]", pad_token="[PAD]", unk_token="[UNK]"
    )
