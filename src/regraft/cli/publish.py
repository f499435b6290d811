"""`regraft publish`: gives a child to others, on the Hugging Face hub or as a package for Argos Translate."""

import argparse
from pathlib import Path

from huggingface_hub import HfApi, ModelCard
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from regraft.base.errors import InputError, gist
from regraft.cli.outputs import refuse_to_replace, whole_file
from regraft.cli.parser import Parser
from regraft.cli.translator_options import add_model_arguments
from regraft.config.data_schema import HUB
from regraft.parents.model_folder import ModelFolder, open_model


def main(arguments: list[str]) -> int:
    args = _parse(arguments)
    model = open_model(args.model, args.results)
    if not model.directions or not (model.path / "README.md").exists():
        raise InputError(f"{args.model} is no child with a model card. Give an experiment, or its folder model.")
    if args.place.startswith(HUB):
        print(f"Published {'publicly' if args.public else 'privately'}: {_upload(model, args)}")
    elif args.place.endswith(".argosmodel"):
        from regraft.models.argos import write_package  # it loads transformers

        if not args.overwrite:
            refuse_to_replace(Path(args.place).expanduser())
        with whole_file(Path(args.place).expanduser()) as file:
            write_package(model, file)
        print(f"Written: {args.place}")
    else:
        raise InputError(f"{args.place}: give {HUB}NAME for the hub, or FILE.argosmodel for Argos Translate.")
    card = ModelCard.load(model.path / "README.md").data
    licence = card.get("license_name") or card.get("license") or "unknown"
    print(f"The parent's licence is {licence}. Its terms and those of your data may bind this model.")
    return 0


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser("regraft publish", description="Share a child. Its memory and its test sentences stay with you.")
    add_model_arguments(parser)
    parser.add_argument("place", metavar=f"{HUB}NAME|FILE.argosmodel", help="a repository on the hub, or a file")
    parser.add_argument("--public", action="store_true", help="let everyone see the repository")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    return parser.parse_args(arguments)


def _upload(model: ModelFolder, args: argparse.Namespace) -> str:
    """Only the model's own files go, and none that a user has put beside them."""
    name, api = args.place.removeprefix(HUB), HfApi()
    files = [path.name for path in model.files() if path.parent == model.path]
    try:
        url = api.create_repo(name, private=not args.public, exist_ok=True)
        if bool(api.model_info(url.repo_id).private) == args.public:
            remedy = (
                "Leave out --public, or change that on the hub." if args.public else "Add --public, or name another."
            )
            raise InputError(f"{url.repo_id} exists, and is {'private' if args.public else 'public'}. {remedy}")
        api.upload_folder(repo_id=url.repo_id, folder_path=model.path, allow_patterns=files)
    except HFValidationError:
        raise InputError(f"{args.place} is no name of a repository. Write it as {HUB}USER/NAME.") from None
    except HfHubHTTPError as error:
        needs_login = error.response.status_code in (401, 403)
        remedy = "Run `hf auth login` with a token that may write there." if needs_login else "Try again."
        raise InputError(f"The hub refused {name} ({gist(error)}). {remedy}") from None
    except httpx.HTTPError as error:
        raise InputError(f"The hub cannot be reached ({gist(error)}). Check the network, and try again.") from None
    return str(url)
