# The page's script and styles are linted and type-checked by tools from npm.

NODE_BIN := $(CACHE)/node/node_modules/.bin

.PHONY: setup-node lint-page format-page
setup: setup-node
lint: lint-page
format: format-page

setup-node: setup-packages
	tests/setup/install-node $(CACHE)/node

lint-page:
	cd $(PAGE_DIR) && $(NODE_BIN)/biome ci --error-on-warnings && $(NODE_BIN)/tsc

format-page:
	cd $(PAGE_DIR) && $(NODE_BIN)/biome check --write
