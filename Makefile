# make          build build/waitspan
# make demo     install what is missing, and explain a real RocksDB write stall
# make test     install what is missing, then run linters, unit and end-to-end tests
# Further targets live beside what they run, in the *.mk files included at the end.

BUILD   ?= build
CACHE   ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/waitspan
CLANG   ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
CFLAGS  ?= -O2 -g
JOBS    ?= $(shell nproc)
VERSION := 0.2.0

LIBRARIES  = glib-2.0 gio-2.0 libbpf libelf libdw libdebuginfod libprotobuf-c libcurl jansson \
	     zlib libzstd liblz4 liblzma libmicrohttpd \
	     $(shell pkg-config --exists msgpack-c && echo msgpack-c || echo msgpack)
# Expanded on first use, since "make demo" starts before the libraries are installed.
LIB_CFLAGS = $(eval LIB_CFLAGS := $(patsubst -I%,-isystem %,\
	     $(shell pkg-config --cflags $(LIBRARIES))))$(LIB_CFLAGS)
LIB_LDLIBS = $(eval LIB_LDLIBS := -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES)) \
	     -lZydis -liberty -lsnappy -lm -pthread)$(LIB_LDLIBS)
WARNINGS  := -Wall -Wextra -Werror
# Debian 12's GLib, whichever is installed: a newer call is an error, and a newer deprecation is not.
GLIB_API  := -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 \
	     -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74
C_OPTIONS  = -std=gnu17 -D_GNU_SOURCE -DWAITSPAN_VERSION='"$(VERSION)"' $(GLIB_API) -I. -Iuser \
	     -isystem $(BUILD)/gen $(LIB_CFLAGS) $(CPPFLAGS)

SOURCES     := $(sort $(shell find user exporter -name '*.c'))
CLI_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter user/cli/%,$(SOURCES)))
LIB_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out user/cli/%,$(SOURCES)))
# A folder's own *.mk adds its generated headers here, and generated objects to LIB_OBJECTS.
GENERATED   :=

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all clean
include $(sort $(shell find $(wildcard bpf user exporter) -name '*.mk'))

all: $(BUILD)/waitspan

$(BUILD)/waitspan: $(CLI_OBJECTS) $(BUILD)/libwaitspan.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIB_LDLIBS)

$(BUILD)/libwaitspan.a: $(LIB_OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(C_OPTIONS) $(WARNINGS) $(CFLAGS) -MD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

include $(sort $(shell find tests $(wildcard docs) -name '*.mk'))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
