# Installing and packaging. docs/install.md describes the targets and the variables.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system

DOCDIR := $(DATADIR)/doc/lbrstack
BASH_COMPLETION := $(DATADIR)/bash-completion/completions/lbrstack
ZSH_COMPLETION := $(DATADIR)/zsh/site-functions/_lbrstack

# Only root may tell the loader of a library, and a staged tree is not the loader's business.
REFRESH_LOADER = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || /sbin/ldconfig)

.PHONY: man install uninstall deb check-install
man: $(BUILD)/man/lbrstack.1

$(BUILD)/man/lbrstack.1: $(BUILD)/lbrstack $(wildcard packaging/man/*)
	packaging/man/generate $< $(@D)

install: all man
	install -D $(BUILD)/lbrstack -t "$(DESTDIR)$(BINDIR)"
	install -D -m 644 $(BUILD)/$(LIBRARY) -t "$(DESTDIR)$(LIBDIR)"
	cp -P $(BUILD)/$(SONAME) $(BUILD)/liblbrstack.so "$(DESTDIR)$(LIBDIR)"
	install -D -m 644 include/lbrstack/*.h -t "$(DESTDIR)$(INCLUDEDIR)/lbrstack"
	sed $(foreach name,PREFIX LIBDIR INCLUDEDIR VERSION,-e 's|@$(name)@|$($(name))|') \
		packaging/lbrstack.pc.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/lbrstack.pc"
	install -D -m 644 $(BUILD)/man/*.1 -t "$(DESTDIR)$(DATADIR)/man/man1"
	install -D -m 644 packaging/completion/lbrstack.bash "$(DESTDIR)$(BASH_COMPLETION)"
	install -D -m 644 packaging/completion/lbrstack.zsh "$(DESTDIR)$(ZSH_COMPLETION)"
	sed 's|^ExecStart=|&$(BINDIR)/|' packaging/systemd/lbrstack.service | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/lbrstack.service"
	install -D -m 644 docs/*.md examples/*.c -t "$(DESTDIR)$(DOCDIR)"
	$(REFRESH_LOADER)

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/lbrstack" "$(DESTDIR)$(LIBDIR)/pkgconfig/lbrstack.pc" \
		$(foreach file,$(LIBRARY) $(SONAME) liblbrstack.so,"$(DESTDIR)$(LIBDIR)/$(file)") \
		"$(DESTDIR)$(DATADIR)"/man/man1/lbrstack.1 "$(DESTDIR)$(DATADIR)"/man/man1/lbrstack-*.1 \
		"$(DESTDIR)$(BASH_COMPLETION)" "$(DESTDIR)$(ZSH_COMPLETION)" \
		"$(DESTDIR)$(UNITDIR)/lbrstack.service"
	rm -rf "$(DESTDIR)$(INCLUDEDIR)/lbrstack" "$(DESTDIR)$(DOCDIR)"
	$(REFRESH_LOADER)

# dpkg-buildpackage cleans its tree and writes beside it, so it gets a copy.
deb:
	rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/source
	cp -r $(filter-out build $(BUILD),$(wildcard *)) $(BUILD)/deb/source
	cd $(BUILD)/deb/source && env -u MAKEFLAGS -u BUILD dpkg-buildpackage --build=binary --no-sign

check-install:
	scripts/check-install
