# The page's script is its modules, each after those it imports, less their import statements.
# So the build needs no JavaScript tools; tests/views.mk lints and type-checks the modules.

PAGE_DIR     := exporter/views/page
PAGE_MODULES := $(patsubst %,$(PAGE_DIR)/%.js,format dom address paint history list overview rows scene timeline \
		request flame participation main)
PAGE_SCRIPT  := $(BUILD)/gen/page.js

$(PAGE_SCRIPT): $(PAGE_MODULES)
	@mkdir -p $(@D)
	@sed '/^import /{:more;/;$$/!{N;bmore};d}' $^ >$@

$(BUILD)/obj/exporter/views/page.o: $(PAGE_SCRIPT) $(PAGE_DIR)/body.html $(PAGE_DIR)/style.css
$(BUILD)/obj/exporter/views/page.o $(BUILD)/tidy/exporter/views/page.c.ok: \
	C_OPTIONS += -DPAGE_SCRIPT='"$(PAGE_SCRIPT)"'
