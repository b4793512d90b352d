# What the report writers embed: pprof's messages, and the files of the web pages.

PROTOC_C ?= protoc-c
GENERATED += $(BUILD)/generated/pprof.pb-c.h

$(BUILD)/generated/%.pb-c.h: src/output/%.proto
	@mkdir -p $(@D)
	$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

WEB_WRITERS := src/output/flame_html.o src/output/flame_svg.o
$(addprefix $(BUILD)/,$(WEB_WRITERS) $(addprefix sanitized/,$(WEB_WRITERS))): \
	$(wildcard src/output/web/*)
# ccache does not see what the assembler embeds, and would hand back an older page.
$(addprefix $(BUILD)/,$(WEB_WRITERS) $(addprefix sanitized/,$(WEB_WRITERS))): export CCACHE_DISABLE := 1
