package main_test

import (
	"debug/elf"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
)

// newInstallProject can build stagefs from the checkout at $CHECKOUT, which another user may own.
func newInstallProject(t *testing.T) *project {
	t.Parallel()
	p := newProject(t)
	p.timeout = 20 * time.Minute
	p.setenv("CHECKOUT", checkoutPath("."))
	p.sh(`git config --global safe.directory '*'`)
	return p
}

// wantWorkingInstall runs the main job with the program under prefix, and tries what came with it.
func wantWorkingInstall(p *project, prefix string) {
	t := p.t
	noError(t, os.Remove(p.top+"/bin/stagefs"))
	noError(t, os.Symlink(prefix+"/bin/stagefs", p.top+"/bin/stagefs"))
	p.setenv("SHARE", prefix+"/share")

	wantContains(t, p.stagefs("version"), strings.TrimSpace(p.sh(`git -C "$CHECKOUT" rev-parse --short=12 HEAD`)))
	p.sh(`echo old | tee kept dropped`)
	p.staged(`echo new | tee kept dropped`)
	wantEqual(t, "before commit", p.sh(`cat kept dropped`), "old\nold\n")
	wantContains(t, p.stagefs("diff"), "-old\n+new\n")
	wantEqual(t, "after commit", p.sh(`{ stagefs discard dropped; stagefs commit; } > /dev/null; cat kept dropped`), "new\nold\n")

	wantContains(t, p.sh(`zcat -f "$SHARE"/man/man1/stagefs-commit.1* | groff -t -man -Tascii -P-cbou`), "stagefs commit", "--ignored")
	wantContains(t, p.sh(`fish --no-config -c 'source $SHARE/fish/vendor_completions.d/stagefs.fish; complete -C "stagefs disc"'`), "discard")
	wantContains(t, p.sh(`. "$SHARE/bash-completion/completions/stagefs"; complete -p stagefs`), "stagefs")
	wantEqual(t, "zsh's completer", p.sh(`zsh -fc 'fpath=($SHARE/zsh/* $fpath); autoload compinit; compinit -uD; echo $_comps[stagefs]'`), "_stagefs\n")
}

func TestInstallFromAClone(t *testing.T) {
	p := newInstallProject(t)
	p.sh(`cd ..; git clone -q "file://$CHECKOUT" clone
		make -C clone install DESTDIR="$PWD/staging area" PREFIX=/opt/stagefs; rm -rf clone`)
	wantWorkingInstall(p, p.top+"/staging area/opt/stagefs")
}

func TestInstallThePackage(t *testing.T) {
	p := newInstallProject(t)
	p.sh(`cd ..; make -C "$CHECKOUT" dist DIST="$PWD/dist" VERSION=1.2.3; cd dist; sha256sum --check SHA256SUMS`)
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		name := "stagefs_1.2.3_" + arch
		wantEqual(t, "the package's architecture", p.sh(`cd ../dist; tar -xf `+name+`.tar.gz; dpkg-deb --field `+name+`.deb Architecture`), arch+"\n")
		program, err := elf.Open(p.top + "/dist/" + name + "/bin/stagefs")
		noError(t, err)
		wantEqual(t, "the program's architecture", program.Machine, machine)
		wantEqual(t, "linked statically", program.Section(".interp") == nil, true)
		noError(t, program.Close())
	}

	// A root of our own, with the machine's list of packages so that dependencies are checked.
	const dpkg = `dpkg --root="$PWD/root" --log=/dev/null --force-not-root --force-script-chrootless `
	p.sh(`cd ..; mkdir -p root/var/lib/dpkg root/etc/apparmor.d/abi; cp /var/lib/dpkg/status root/var/lib/dpkg
		install() { ` + dpkg + `--install dist/*_` + runtime.GOARCH + `.deb; }
		install; test ! -e root/etc/apparmor.d/stagefs
		touch root/etc/apparmor.d/abi/4.0; install; grep -q userns root/etc/apparmor.d/stagefs`)
	wantWorkingInstall(p, p.top+"/root/usr")
	wantContains(t, p.stagefs("version"), "1.2.3")

	p.stagefs("daemon", "stop")
	wantEqual(t, "left after removal", p.sh(`cd ..; `+dpkg+`--remove stagefs > /dev/null; find root -name '*stagefs*' ! -path 'root/var/*'`), "")
	p.skipFsck = true // The program is gone.
}

func TestDemo(t *testing.T) {
	t.Parallel()
	output := newProject(t).execute(0, checkoutPath("scripts/demo")).stdout
	wantContains(t, output, "cookiejar/jar.go", `+		return "I'm a coffee pot"`, " M status.go\n")
}
