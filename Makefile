# Every target sets up what it needs, with pip, in .venv (test-peers in .venv-peers).
# h5py has no build for Python 3.15 yet.
PYTHON ?= python$(file <.python-version)
BIN := .venv/bin
# Two test processes with one thread each use two cores better than one with two.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest
BENCHMARKS := doa_features doa_peers features_file stream lightning_step checkpointing mrc_memory rss_speed nokia_size studies scaling
PEER_BENCHMARKS := jammer_step mrc_speed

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

# Side by side with other libraries. See docs/performance.md.
bench: .venv/.bench .venv-peers/.peers
	mkdir -p runs/bench
	for name in $(BENCHMARKS); do \
		$(BIN)/python benchmarks/$$name.py > runs/bench/$$name.txt || exit; cat runs/bench/$$name.txt; \
	done
	for name in $(PEER_BENCHMARKS); do \
		.venv-peers/bin/python benchmarks/$$name.py > runs/bench/$$name.txt || exit; cat runs/bench/$$name.txt; \
	done

bench-gpu: .venv/.cuda
	$(BIN)/python benchmarks/doa_gpu.py

.venv/.base: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.dev .venv/.bench .venv/.cuda: .venv/.%: .venv/.base
	$(BIN)/pip install --quiet -c constraints.txt -e '.[$*]'
	touch $@

.venv-peers/.peers: pyproject.toml constraints-peers.txt
	test -x .venv-peers/bin/pip || $(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --no-compile -c constraints-peers.txt \
		-e '.[tsai,mrcpy]' pytest hypothesis
	touch $@
