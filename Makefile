# Each target does all the set-up it needs. INSTALLER=pip (or micromamba, mamba, conda) chooses
# how .venv is made; the default is the first of those that exists, pip last.
PYTHON := .venv/bin/python
RECIPE := pyproject.toml environment.yml scripts/make-env.sh
NPM := PATH="$(CURDIR)/.venv/bin:$$PATH" npm
WORKERS ?= 3
export INSTALLER

.PHONY: help env env-dev lab demo check test test-slow lint docs pictures

help:
	@echo "make lab        open the course in JupyterLab"
	@echo "make demo       run the main job without a browser"
	@echo "make check      rerun the course, or ARGS=my.ipynb, and compare the results"
	@echo "make test       run the quick tests"
	@echo "make test-slow  run the others: browsers, installs, large matrices and the notebooks"
	@echo "make lint       check style and types"
	@echo "make docs       build the manual as a site, in build/site"
	@echo "make pictures   retake the pictures of the panels"
	@echo "make env        only create .venv"

env: .venv/.has-lab
env-dev: .venv/.has-dev

.venv/.has-lab .venv/.has-dev: .venv/.has-%: $(RECIPE)
	@sh scripts/make-env.sh $*

# An environment holds absolute paths, so it is out of date once the checkout has moved.
ifneq ($(shell head -n 1 .venv/.made-from 2> /dev/null || pwd -P),$(shell pwd -P))
.PHONY: .venv/.has-lab .venv/.has-dev
endif

# Installing bundles the front end. Here and in `test`, it follows any change to its sources.
lab: env
	@$(PYTHON) scripts/bundle.py || true
	$(PYTHON) -m oclnb lab $(ARGS)

demo: env
	$(PYTHON) -m oclnb demo $(ARGS)

check: env
	$(PYTHON) -m oclnb check $(ARGS)

# With loadscope, the cells of a notebook stay on one worker, as do tests that share a fixture.
# Idle threads of OpenBLAS and OpenMP would spin on the cores that the other workers need.
PYTEST = OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive \
	$(PYTHON) -m pytest -n $(WORKERS) --dist loadscope --no-loadscope-reorder

test: env-dev
	$(PYTHON) scripts/bundle.py
	$(PYTEST) -m "not slow" tests $(ARGS)

test-slow: env-dev
	$(PYTHON) scripts/bundle.py
	$(PYTEST) -m slow tests $(ARGS)
	$(PYTEST) --nbval --nbval-current-env \
		--nbval-sanitize-with oclnb/testing/nbval.cfg -p oclnb.testing.nbval_numbers notebooks

lint: env-dev
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(CC) -std=c11 -O2 -Wall -Wextra -Wshadow -Wconversion -Werror -shared -fPIC \
		oclnb/intercept/native/layer/*.c -o .venv/layer-lint.so
	$(NPM) ci --ignore-scripts --no-audit --no-fund
	$(NPM) run lint

# From scratch, since Sphinx checks the links of only those pages that have changed.
docs: env-dev
	rm -rf build/site build/sphinx docs/_api
	$(PYTHON) -m sphinx --quiet --fail-on-warning --conf-dir docs/site \
		--doctree-dir build/sphinx . build/site
	@echo "Open build/site/index.html"

pictures: env-dev
	$(PYTHON) -m scripts.screenshot $(ARGS)
