# Every target sets up what it needs, with pip, in .venv (test-peers in .venv-peers).
PYTHON ?= python3
BIN := .venv/bin
# Two test processes with one thread each use two cores better than one with two.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest

.PHONY: demo test test-slurm test-slow test-peers test-gpu lint bench bench-gpu

demo: .venv/.base
	$(BIN)/aoa run localize --out=runs/demo --restart

test: .venv/.dev
	$(PYTEST) -n 2 --dist=loadfile

test-slurm: .venv/.dev
	tests/private-network env $(PYTEST) -m slurm

test-slow: .venv/.dev
	$(PYTEST) -n 2 -m slow

test-peers: .venv-peers/.peers
	.venv-peers/bin/pytest -m peers tests/peers

test-gpu: .venv/.dev .venv/.cuda
	$(BIN)/pytest -m gpu

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p aoa_lightning
	$(BIN)/lint-imports

.venv/.base: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.dev .venv/.cuda: .venv/.%: .venv/.base
	$(BIN)/pip install --quiet -c constraints.txt -e '.[$*]'
	touch $@

.venv-peers/.peers: pyproject.toml constraints-peers.txt
	test -x .venv-peers/bin/pip || $(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --no-compile -c constraints-peers.txt \
		-e '.[tsai,mrcpy]' pytest hypothesis
	touch $@
