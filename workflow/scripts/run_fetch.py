import hydra
from omegaconf import DictConfig

from regraft.workflow.job import run


@hydra.main(config_path=None, config_name="config", version_base="1.3")
def main(frozen: DictConfig) -> None:
    run(frozen, "regraft.steps.fetch:fetch")


if __name__ == "__main__":
    main()
