"""Checkpoints on the Hugging Face Hub."""

from pathlib import Path

import huggingface_hub

from galm.errors import hub_errors
from galm.paths import CHECKPOINT_FILE, CURVE_FILE

FILES = [
    CHECKPOINT_FILE,
    "README.md",
    CURVE_FILE,
    "adapter.safetensors",
    "modules.safetensors",
    "rescorer.safetensors",
    "cities/*.safetensors",
]


def pull(repository: str) -> Path:
    """The checkpoint's folder in the Hub's cache."""
    with hub_errors(f"find {repository} as a folder or on the Hub"):
        return Path(huggingface_hub.snapshot_download(repository, allow_patterns=FILES))


def push(folder: Path, repository: str, private: bool) -> None:
    with hub_errors(f"upload to {repository}"):
        huggingface_hub.create_repo(repository, private=private, exist_ok=True)
        huggingface_hub.upload_folder(repo_id=repository, folder_path=folder, allow_patterns=FILES)
