# make install   the program, its manual page, completions and systemd unit; PREFIX, DESTDIR
# make deb       the same as build/waitspan_VERSION_ARCH.deb
# make dist      the same with its libraries, for any distribution, as build/waitspan-VERSION-*.tar.gz

PREFIX         ?= /usr/local
DEB_MAINTAINER ?= waitspan
PACKAGING      := user/cli/packaging
DEB_TREE       := $(BUILD)/deb/debian/waitspan
INSTALLED      := bin/waitspan share/man/man1/waitspan.1 lib/systemd/system/waitspan@.service \
		  share/bash-completion/completions/waitspan
# Right for /usr/local. Debian's own folder has another name.
ZSH_FUNCTIONS  ?= share/zsh/site-functions

DIST_NAME      := waitspan-$(VERSION)-linux-x86_64
DIST_TREE      := $(BUILD)/dist/$(DIST_NAME)
LAUNCHER       := $(BUILD)/obj/$(PACKAGING)/launcher.o
CLI_OBJECTS    := $(filter-out $(LAUNCHER),$(CLI_OBJECTS))
# The libraries that have no shared form are inside the program, and glibc is inside the launcher.
LINKED_IN       = $(foreach name,$(patsubst -l%,lib%,$(filter -l%,$(LIB_LDLIBS))),\
		  $(if $(filter /%,$(shell $(CC) -print-file-name=$(name).so)),,$(name).a)) \
		  libc.a libgcc.a

.PHONY: install uninstall deb dist

$(BUILD)/waitspan.1: $(PACKAGING)/waitspan.1.in $(PACKAGING)/make-manual $(BUILD)/waitspan
	$(PACKAGING)/make-manual $(BUILD)/waitspan <$< >$@

install: to = "$(DESTDIR)$(PREFIX)"
install: $(BUILD)/waitspan $(BUILD)/waitspan.1
	install -D -m 755 $(BUILD)/waitspan $(to)/bin/waitspan
	install -D -m 644 $(BUILD)/waitspan.1 $(to)/share/man/man1/waitspan.1
	install -D -m 644 $(PACKAGING)/completion.bash $(to)/share/bash-completion/completions/waitspan
	install -D -m 644 $(PACKAGING)/completion.zsh $(to)/$(ZSH_FUNCTIONS)/_waitspan
	sed 's|@PREFIX@|$(PREFIX)|' $(PACKAGING)/waitspan@.service.in >$(BUILD)/waitspan@.service
	install -D -m 644 $(BUILD)/waitspan@.service $(to)/lib/systemd/system/waitspan@.service
	install -D -m 644 -t $(to)/share/doc/waitspan README.md $(PACKAGING)/alerts.yml
	install -D -m 644 -t $(to)/share/doc/waitspan/docs $(wildcard docs/*.*)
	install -D -m 644 -t $(to)/share/doc/waitspan/docs/images $(wildcard docs/images/*)

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && rm -rf $(INSTALLED) $(ZSH_FUNCTIONS)/_waitspan share/doc/waitspan

# dpkg-shlibdeps reads the dependencies off the program, and wants a debian/control to be there.
deb: $(BUILD)/waitspan $(BUILD)/waitspan.1
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(DEB_TREE) PREFIX=/usr ZSH_FUNCTIONS=share/zsh/vendor-completions
	strip $(DEB_TREE)/usr/bin/waitspan
	gzip -9n $(DEB_TREE)/usr/share/man/man1/waitspan.1
	install -d -m 755 $(DEB_TREE)/DEBIAN
	sed 's|@MAINTAINER@|$(DEB_MAINTAINER)|' $(PACKAGING)/control.in >$(BUILD)/deb/debian/control
	printf 'waitspan ($(VERSION)) unstable; urgency=low\n\n  * Release.\n\n -- %s <>  %s\n' \
		waitspan "$$(date -R)" >$(BUILD)/deb/debian/changelog
	cd $(BUILD)/deb && dpkg-shlibdeps debian/waitspan/usr/bin/waitspan && \
		dpkg-gencontrol -Pdebian/waitspan
	dpkg-deb --root-owner-group --build $(DEB_TREE) $(BUILD)

all: $(LAUNCHER)

$(BUILD)/launcher: $(LAUNCHER)
	$(CC) -static -s -o $@ $<

# It runs from any folder. Only the systemd unit has a path in it, which is /opt/waitspan.
dist: $(BUILD)/waitspan $(BUILD)/waitspan.1 $(BUILD)/launcher
	rm -rf $(BUILD)/dist
	$(MAKE) install DESTDIR=$(BUILD)/dist PREFIX=/opt/waitspan
	mv $(BUILD)/dist/opt/waitspan $(DIST_TREE)
	strip $(DIST_TREE)/bin/waitspan
	$(PACKAGING)/bundle $(DIST_TREE)/bin/waitspan $(BUILD)/launcher $(DIST_TREE) >$(BUILD)/dist/taken
	ln -sf ../waitspan $(DIST_TREE)/bin/waitspan
	for name in $(LINKED_IN); do $(CC) -print-file-name=$$name; done >>$(BUILD)/dist/taken
	$(PACKAGING)/collect-licences $(DIST_TREE)/licences <$(BUILD)/dist/taken
	tar --create --gzip --file $(BUILD)/dist/archive --sort=name --owner=0 --group=0 \
		--numeric-owner --mode=a+rX,go-w --directory $(BUILD)/dist $(DIST_NAME)
	mv $(BUILD)/dist/archive $(BUILD)/$(DIST_NAME).tar.gz
