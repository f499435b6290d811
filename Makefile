# Paths stay relative, so that the checkout's own may hold spaces and brackets.
PYTHON ?= python3
VENV_PYTHON = .venv/bin/python
EXTRAS = $(if $(shell command -v nvidia-smi),[gpu])
# The files start in the order that tests/conftest.py gives them.
SIDE_BY_SIDE = --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
# Many container images set this. Each of the tests' hundreds of processes would then compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-network test-slow test-slurm test-browser test-conda test-gpu gpu-report lint docs quality

run: .venv/installed
	$(VENV_PYTHON) -m regraft run $(ARGS)

test: .venv/installed-dev
	$(VENV_PYTHON) -m pytest $(SIDE_BY_SIDE) $(ARGS)

test-network: .venv/installed-dev
	$(VENV_PYTHON) -m pytest $(SIDE_BY_SIDE) -m network $(ARGS)

test-slow: .venv/installed-dev
	$(VENV_PYTHON) -m pytest $(SIDE_BY_SIDE) -m slow $(ARGS)

test-slurm: .venv/installed-dev
	tests/cluster $(VENV_PYTHON) -m pytest -m slurm $(ARGS)

test-browser: .venv/installed-dev
	$(VENV_PYTHON) -m pytest -m browser $(ARGS)

test-conda: .venv/installed-dev
	$(VENV_PYTHON) -m pytest -m conda $(ARGS)

test-gpu: .venv/installed-dev
	$(VENV_PYTHON) -m pytest -m gpu $(ARGS)

gpu-report: .venv/installed-dev
	$(VENV_PYTHON) benchmarks/gpu_report.py $(ARGS)

quality: .venv/installed
	$(VENV_PYTHON) benchmarks/quality.py $(ARGS)

lint: .venv/installed-dev
	$(VENV_PYTHON) -m ruff check .
	$(VENV_PYTHON) -m ruff format --check .
	$(VENV_PYTHON) -m mypy
	.venv/bin/lint-imports --no-cache --no-logo

docs: .venv/installed
	$(VENV_PYTHON) docs/make_config.py

.venv/installed: pyproject.toml envs/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "regraft needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(VENV_PYTHON) -m pip install --quiet --requirement envs/requirements.txt --editable '.$(EXTRAS)'
	@touch $@

.venv/installed-dev: .venv/installed envs/requirements-dev.txt
	$(VENV_PYTHON) -m pip install --quiet --requirement envs/requirements-dev.txt
	@touch $@
