# Builds the page. The project's build runs this, and embeds what it makes in the command.

INSTALLED := node_modules/.package-lock.json

.PHONY: lint format

dist/index.html: $(INSTALLED) $(shell find src) index.html vite.config.ts
	npm run -s build

$(INSTALLED): package-lock.json
	@command -v npm >/dev/null || { echo "Studio needs Node.js and npm: run make packages, or build with -DWEIR_STUDIO=OFF"; exit 1; }
	npm ci --loglevel=error

lint format: $(INSTALLED)
	npm run -s $@
