"""Load a pretrained transformer, from Hugging Face or from a folder."""

from pathlib import Path
from typing import Any

import transformers
from tokenizers import Tokenizer

from postlion import PostlionError
from postlion.filters.settings import ErnieCapsNetOptions


def load_encoder(options: ErnieCapsNetOptions) -> tuple[Tokenizer, Any]:
    """The tokenizer, set to the length that is read, and the model with its first layers."""
    name = options.encoder
    library: Any = transformers.utils.logging
    library.set_verbosity_error()  # It would list every weight of the layers left out.
    library.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        config.num_hidden_layers = min(config.num_hidden_layers, options.layers or 1_000)
        encoder = transformers.AutoModel.from_pretrained(
            name, config=config, dtype="float32", trust_remote_code=False
        )
        loaded: Any = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        tokenizer: Tokenizer = loaded.backend_tokenizer
        # RoBERTa's kind spends two positions on padding.
        tokenizer.enable_truncation(min(options.tokens, config.max_position_embeddings - 2))
    except Exception as error:  # The hub, its HTTP client and each file format have their own.
        cause = str(error).strip().partition("\n")[0][:200]
        if Path(name).is_dir():
            raise PostlionError(
                f"the folder {name} holds no BERT-like encoder ({cause}); "
                "it needs config.json, the weights and the tokenizer's files"
            ) from error
        if name.startswith((".", "/", "~")):
            raise PostlionError(f"the encoder's folder {name} does not exist") from error
        raise PostlionError(
            f"cannot download the encoder {name} ({cause}). Fetch it on another machine with "
            f"`hf download {name} --local-dir FOLDER` and set ernie-capsnet's `encoder` to that "
            "folder, or name a mirror, as in HF_ENDPOINT=https://hf-mirror.com"
        ) from error
    tokenizer.no_padding()
    return tokenizer, encoder
