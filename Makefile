# "make" builds the library and the command. docs/development.md lists the other targets.

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
VERSION := $(shell sed -n 's/.*CLPROF_VERSION "\(.*\)"/\1/p' core/base.h)

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wno-format-nonliteral \
	-Wno-missing-field-initializers $(if $(WERROR),-Werror)
# Structs are walked through their layouts, and numbers from a damaged file may overflow: hence aliasing and wrapv.
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -Iinclude -fno-strict-aliasing -fwrapv -fno-math-errno
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
ALL_CFLAGS = $(LANGUAGE) $(WARNINGS) -pthread -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections \
	$(SANITIZER) $(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,--gc-sections,--as-needed $(SANITIZER) $(CFLAGS) $(LDFLAGS)

objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard $(addsuffix /*.c,$(1))))
SHARED_OBJECTS := $(call objects,core exporters)

.DELETE_ON_ERROR:
.PHONY: all clean
all: $(BUILD)/libclprof.so $(BUILD)/clprof

$(BUILD)/objects/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

# jansson and the unwinder are linked in and hidden, so that they cannot clash with the program's own.
$(BUILD)/libclprof.so: $(SHARED_OBJECTS) $(call objects,preload)
	$(CC) -shared $(ALL_LDFLAGS) -Wl,--exclude-libs,ALL,-z,nodelete,-Bsymbolic,--wrap=stdin -static-libgcc \
		$^ -l:libjansson.a -lm -o $@

$(BUILD)/clprof: $(SHARED_OBJECTS) $(call objects,cli)
	$(CC) $(ALL_LDFLAGS) $^ -l:libjansson.a -ldw -lm -Wl,--no-as-needed -l:libstdc++.so.6 -o $@

$(BUILD)/objects/exporters/html.o: $(wildcard exporters/html/*)

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/objects/*/*.d $(BUILD)/objects/*/*/*.d)
