PYTHON ?= python3
BIN := .venv/bin
# pip compiles nothing for an editable install, and some machines keep Python from caching.
COMPILE := @$(BIN)/python -m compileall -q cli console filters gateway mail store train
# The release that the tests are known to pass with. Its CPU build is enough.
TORCH ?= torch==2.13.0

.PHONY: run test lint

run: .venv/.installed
	@echo 'In another terminal, from $(CURDIR), send a sample:'
	@echo
	@echo '    $(BIN)/python samples/send.py samples/zh-spam.eml'
	@echo
	@echo 'Mail arrives in trial/Maildir/new. Ctrl-C stops the gateway.'
	@exec $(BIN)/postlion serve -c deploy/trial.yaml

test: .venv/.installed-dev
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'postlion needs Python 3.11 or later; try: make PYTHON=python3.11'; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	@echo 'Installing postlion into .venv ...'
	$(BIN)/pip install --quiet --disable-pip-version-check -e .
	$(COMPILE)
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	@echo 'Installing postlion and its test tools into .venv ...'
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[deep,dev]' $(TORCH)
	$(COMPILE)
	@touch $@ .venv/.installed
