# install, uninstall and deb. See docs/install.md.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
INCLUDEDIR ?= $(PREFIX)/include
DOCDIR ?= $(PREFIX)/share/doc/bpfprof
UNITDIR ?= $(PREFIX)/lib/systemd/system
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
# It writes the man page's options, so a cross build names one that runs here.
NATIVE_BPFPROF ?= $(BUILD)/bpfprof

INSTALL_DATA := install -D -m 644
DOCUMENTS := $(wildcard README.md) $(shell find docs -type f)

.PHONY: install uninstall deb check-prefix

# The paths go into a unit, a man page and sed, each of which gives other characters a meaning.
check-prefix:
	@for path in '$(BINDIR)' '$(DOCDIR)'; do case $$path in [!/]* | *[![:alnum:]/._+-]*) \
		echo "cannot install to '$$path': give an absolute PREFIX of letters, digits and /._+-" >&2; \
		exit 1;; esac; done

# Nothing is written to $(BUILD), where `sudo make install` would leave files of root's.
install: check-prefix $(BUILD)/bpfprof
	install -D $(BUILD)/bpfprof '$(DESTDIR)$(BINDIR)/bpfprof'
	tables=$$($(NATIVE_BPFPROF) __manual) && printf '%s\n' "$$tables" | \
		sed -e 's|@VERSION@|$(file <VERSION)|; s|@DOCDIR@|$(DOCDIR)|' \
			-e '/^@TABLES@/{r /dev/stdin' -e 'd}' packaging/bpfprof.1.in | \
		$(INSTALL_DATA) /dev/stdin '$(DESTDIR)$(MANDIR)/man1/bpfprof.1'
	sed 's|^ExecStart=bpfprof|ExecStart=$(BINDIR)/bpfprof|' packaging/bpfprof.service | \
		$(INSTALL_DATA) /dev/stdin '$(DESTDIR)$(UNITDIR)/bpfprof.service'
	$(INSTALL_DATA) packaging/bpfprof.bash '$(DESTDIR)$(BASHDIR)/bpfprof'
	$(INSTALL_DATA) packaging/_bpfprof '$(DESTDIR)$(ZSHDIR)/_bpfprof'
	$(INSTALL_DATA) include/bpfprof/labels.h '$(DESTDIR)$(INCLUDEDIR)/bpfprof/labels.h'
	$(INSTALL_DATA) packaging/copyright '$(DESTDIR)$(DOCDIR)/copyright'
	for file in $(DOCUMENTS); do $(INSTALL_DATA) $$file '$(DESTDIR)$(DOCDIR)'/$$file || exit; done

uninstall: check-prefix
	$(RM) '$(DESTDIR)$(BINDIR)/bpfprof' '$(DESTDIR)$(MANDIR)/man1/bpfprof.1' \
		'$(DESTDIR)$(UNITDIR)/bpfprof.service' '$(DESTDIR)$(BASHDIR)/bpfprof' \
		'$(DESTDIR)$(ZSHDIR)/_bpfprof' '$(DESTDIR)$(INCLUDEDIR)/bpfprof/labels.h' \
		$(foreach name,copyright $(DOCUMENTS),'$(DESTDIR)$(DOCDIR)/$(name)')
	[ ! -d '$(DESTDIR)$(INCLUDEDIR)/bpfprof' ] || find '$(DESTDIR)$(INCLUDEDIR)/bpfprof' -type d -empty -delete
	[ ! -d '$(DESTDIR)$(DOCDIR)' ] || find '$(DESTDIR)$(DOCDIR)' -type d -empty -delete

deb: $(BUILD)/bpfprof
	$(RM) -r $(BUILD)/deb
	$(MAKE) -o $< install DESTDIR=$(BUILD)/deb/debian/bpfprof PREFIX=/usr \
		ZSHDIR=/usr/share/zsh/vendor-completions
	packaging/make-deb $(BUILD)
