PYTHON ?= python3
VENV ?= .venv
RESULTS ?= .results
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
EXTRAS := claude-code,codex,local,mcp,postgres,temporal,testing,tokens,ui
EVERYTHING := '.[dev,$(EXTRAS)]'
# Not called CONDA: GitHub's runners set that to a folder.
INSTALLER ?= $(firstword $(foreach each,micromamba mamba conda,$(shell command -v $(each))))
TEMPORAL := $(VENV)/temporal/bin/temporal
POSTGRES := $(VENV)/postgres/bin/postgres
CLIENTS := $(VENV)/node.done
CHROMIUM := $(BIN)/chromium
LOWEST := .venv-lowest
LOWEST_PIP := VIRTUAL_ENV=$(LOWEST) $(LOWEST)/bin/uv --quiet pip
# Left out are the tests that run other frameworks, which need newer versions.
LOWEST_TESTS ?= --ignore tests/frameworks/test_libraries.py -k 'not (openai_agents or pydantic-ai or a_server_and_a_team)'
TEST_TOOLS := ag-ui-protocol 'anthropic[bedrock,vertex]' attrs bpe-openai dbos fastapi hatchling hypothesis \
	ipykernel marimo mcp-server-git mcp-server-time mypy nbclient opentelemetry-sdk pandas pexpect \
	playwright pytest-xdist sqlalchemy

.PHONY: demo helpdesk test lowest lint generated pictures bench constraints

demo: $(VENV)/demo.done
	$(BIN)/kotto debug examples/extract.py --model local -- \
		"Hi, I'm Ines. I am 31, I live in Porto, and life is wonderful."

helpdesk: $(VENV)/helpdesk.done
	$(BIN)/helpdesk

# Manifests that an earlier run cached may be from before a change to the compiler.
test: lint $(VENV)/peers.done $(TEMPORAL) $(POSTGRES) $(CLIENTS) $(CHROMIUM)
	rm -f examples/*.kotto.json examples/helpdesk/src/*/*.kotto.json tests/*/*.kotto.json
	$(BIN)/pytest --quiet --numprocesses auto --dist worksteal

# Tests with the oldest version of each dependency that pyproject.toml allows. What only the tests
# need is installed afterwards, at versions that fit.
lowest: $(TEMPORAL) $(POSTGRES) $(CLIENTS)
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	ln -s $(abspath $(VENV))/temporal $(abspath $(VENV))/postgres $(abspath $(VENV))/node $(LOWEST)
	$(LOWEST_PIP) install --resolution lowest-direct --editable '.[$(EXTRAS)]'
	$(LOWEST_PIP) freeze --exclude-editable > $(LOWEST)/pins.txt
	$(LOWEST_PIP) install --constraint $(LOWEST)/pins.txt $(TEST_TOOLS)
	$(LOWEST)/bin/pytest --quiet --numprocesses auto --dist worksteal $(LOWEST_TESTS)

lint: $(VENV)/all.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict analyzer runner examples/helpdesk/src
	$(BIN)/lint-imports

generated: $(VENV)/all.done
	rm -f runner/kotto/toolbox/*.kotto.json
	$(BIN)/kottoc build runner/kotto/toolbox
	$(BIN)/pytest --quiet --snapshot-update tests/test_examples.py
	$(BIN)/pytest --quiet --snapshot-update examples/helpdesk/tests/test_prompts.py

pictures: $(VENV)/all.done
	$(BIN)/python docs/pictures/draw.py

# With BFCL=FOLDER it also measures tokens and the embedded model, which takes about an hour on two
# cores. A stopped run goes on from the replies kept in RESULTS.
bench: $(VENV)/all.done $(VENV)/langgraph.done $(TEMPORAL) $(POSTGRES)
	$(BIN)/python benchmarks/overhead.py
	$(BIN)/python benchmarks/observing.py
	$(BIN)/python benchmarks/throughput.py
	$(BIN)/python benchmarks/storm.py
	$(BIN)/python benchmarks/journal.py --langgraph $(VENV)/langgraph/bin/python \
		$(if $(EARLIER),--earlier "$(EARLIER)")
	$(BIN)/python benchmarks/decisions.py
	$(BIN)/python benchmarks/crashes.py
	$(BIN)/python benchmarks/failover.py
	$(BIN)/python benchmarks/mcp_serving.py
	$(BIN)/python benchmarks/front_ends.py
	$(BIN)/python benchmarks/page.py
	$(BIN)/python benchmarks/cluster.py
	$(BIN)/python benchmarks/build.py
	$(BIN)/python benchmarks/notebooks.py
	$(BIN)/python benchmarks/libraries.py
	$(BIN)/python benchmarks/review.py $(if $(REPOSITORY),--repository "$(REPOSITORY)")
ifdef BFCL
	$(BIN)/python benchmarks/tokens.py --bfcl "$(BFCL)"
	$(BIN)/python benchmarks/tool_search.py "$(BFCL)"
	$(BIN)/python benchmarks/context_tokens.py "$(BFCL)"
	$(BIN)/python benchmarks/tables.py --results "$(RESULTS)"
	$(BIN)/python benchmarks/tasks.py --results "$(RESULTS)"
	$(BIN)/python benchmarks/accuracy.py "$(BFCL)" --results "$(RESULTS)"
	$(BIN)/python benchmarks/branching.py --results "$(RESULTS)" --against-own-format
	$(BIN)/python benchmarks/first_use.py
	$(BIN)/python benchmarks/contention.py
endif

# Pins the newest versions, in an environment of its own.
constraints:
	$(PYTHON) -m venv --clear .venv-pins
	.venv-pins/bin/python -m pip install --quiet --editable $(EVERYTHING)
	.venv-pins/bin/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/demo.done: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[local]'
	touch $@

$(VENV)/helpdesk.done: pyproject.toml constraints.txt examples/helpdesk/pyproject.toml | $(BIN)/python
	$(INSTALL) '.[local,postgres,ui]' --editable examples/helpdesk
	touch $@

$(VENV)/all.done: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) $(EVERYTHING)
	touch $@

# strands needs the MCP SDK 1.x, which cannot be installed beside 2.x. The tests compare with both.
$(VENV)/peers.done: tests/frameworks/peers.txt | $(BIN)/python
	$(PYTHON) -m venv --clear $(VENV)/peers
	$(VENV)/peers/bin/python -m pip install --quiet --requirement $<
	touch $@

$(VENV)/langgraph.done: benchmarks/contenders/langgraph.txt | $(BIN)/python
	$(PYTHON) -m venv --clear $(VENV)/langgraph
	$(VENV)/langgraph/bin/python -m pip install --quiet --requirement $<
	touch $@

# A machine that cannot get the server goes on without it, and skips what needs it.
$(TEMPORAL): | $(BIN)/python
	@$(if $(INSTALLER),"$(INSTALLER)" create --quiet --yes --prefix "$(abspath $(VENV))/temporal" \
		--override-channels --channel conda-forge 'temporalio-cli>=1.7',false) \
		|| echo "Temporal's tests are skipped: its server needs micromamba, mamba or conda, and conda-forge."

# Likewise, except that with NEEDS_POSTGRES=1 it is a failure.
$(POSTGRES): | $(BIN)/python
	@$(if $(INSTALLER),"$(INSTALLER)" create --quiet --yes --prefix "$(abspath $(VENV))/postgres" \
		--override-channels --channel conda-forge 'postgresql>=15',false) \
		|| { echo "The tests on Postgres cannot run: its server needs micromamba, mamba or conda, and conda-forge."; \
		test -z "$(NEEDS_POSTGRES)"; }

# The front ends' real clients, and the browser. With NEEDS_BROWSER=1, going without is a failure.
# The tests have a PATH of their own, so both programs are linked where they look.
$(CLIENTS): tests/ui/package.json | $(BIN)/python
	@mkdir -p $(VENV)/node && cp $< $(VENV)/node \
		&& npm install --prefix $(VENV)/node --silent --no-package-lock --no-audit --no-fund --ignore-scripts \
		&& ln -sf "$$(node --print process.execPath)" $(VENV)/node/node && touch $@ \
		|| { echo "The tests with AG-UI's and Vercel's clients cannot run: they need Node.js 20 and npm."; \
		test -z "$(NEEDS_BROWSER)"; }

$(CHROMIUM): | $(BIN)/python
	@found=$$(command -v chromium || command -v chromium-browser) && ln -sf "$$found" $@ \
		|| { echo "The tests in a browser cannot run: there is no chromium on PATH."; \
		test -z "$(NEEDS_BROWSER)"; }
