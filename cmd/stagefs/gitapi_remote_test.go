package main_test

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"stagefs/control"
)

const remotePassword = "s3cret-t0ken"

// gitHost serves the directory "host" beside a project with git http-backend, on loopback.
type gitHost struct {
	*httptest.Server
	requests, logins atomic.Int32
}

// newGitHost makes r.git there, and a clone of it, "../peer", to change it from.
func (p *project) newGitHost() *gitHost {
	p.sh(`git init -q --bare ../host/r.git; git -C ../host/r.git config http.receivepack true
		git clone -q ../host/r.git ../peer 2> /dev/null; cd ../peer
		for n in 1 2 3; do echo $n > f; git add f; git commit -qm $n; git tag -am "Tag $n" v$n; done
		git tag plain v1^{}; git tag blob v1:f; git tag -am Tree tree v1^{tree}; git branch $'caf\351' v2; git branch old v1; git push -q --all -u; git push -q --tags`)
	return p.serveGit(httptest.NewServer)
}

// serveGit serves it under /open/, and under /private/ only with a login.
func (p *project) serveGit(start func(http.Handler) *httptest.Server) *gitHost {
	host := &gitHost{}
	program := strings.TrimSpace(p.sh(`git --exec-path`)) + "/git-http-backend"
	host.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host.requests.Add(1)
		user, password, hasLogin := r.BasicAuth()
		if hasLogin {
			host.logins.Add(1)
		}
		area, rest, _ := strings.Cut(r.URL.RequestURI()[1:], "/")
		switch {
		case area == "to":
			http.Redirect(w, r, "http://"+rest, http.StatusFound)
		case area == "private" && (user != "me" || password != remotePassword):
			http.Error(w, "bad login "+password, http.StatusUnauthorized)
		case area == "broken" && r.Method == http.MethodPost:
			fmt.Fprintf(w, "0008NAK\n%04x\x01PACK\x00\x00\x00\x02\x00\x00\x00\x09%04x\x03%s", 17, 5+len(password), password)
		case area == "stalled" && r.Method == http.MethodPost:
			fmt.Fprint(w, "0008NAK\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		default:
			(&cgi.Handler{Path: program, Root: "/" + area, Env: []string{"GIT_PROJECT_ROOT=" + p.top + "/host", "GIT_HTTP_EXPORT_ALL=1"}}).ServeHTTP(w, r)
		}
	}))
	p.t.Cleanup(host.Close)
	return host
}

func (h *gitHost) credentials(password string) string {
	return fmt.Sprintf(`"credentials":{"origin":%q,"username":"me","password":%q}`, h.URL, password)
}

func (p *project) allowRemoteWrites() {
	p.sh(`mkdir -p ~/.config/stagefs; echo 'allow_remote_writes = true' > ~/.config/stagefs/config.toml`)
}

const describeClone = `git for-each-ref; git status -sb; git rev-list --all --count; git config --get-regexp '^(remote|branch)'; git fsck --no-dangling; cat f`

func TestGitCloneFetchAndPullAgreeWithGit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	url := p.newGitHost().URL + "/open/r.git"
	c := p.gitClient()
	agree := func(dir, command string) {
		t.Helper()
		wantEqual(t, command, p.staged("cd "+dir+"; "+describeClone), p.sh("mkdir -p ../git/"+dir+"; cd ../git/"+dir+"; "+command+"; "+describeClone))
	}
	wantContains(t, c.do("git.clone", `{"repo":"a/full","url":"`+url+`"}`), `"branch":"main"`)
	agree("a/full", "git clone -q "+url+" .")
	c.do("git.clone", `{"repo":"shallow","url":"`+url+`","depth":2,"branch":"main"}`)
	agree("shallow", "git clone -q --depth 2 "+url+" .")
	wantEqual(t, "the real tree", p.sh(`ls -A`), "")
	wantEqual(t, "nothing new", c.do("git.fetch", `{"repo":"a/full"}`), `{"remote":"origin","updated":[],"refused":[]}`)

	p.sh(`cd ../peer; echo 4 > f; git commit -qam 4; git tag -am Late late v2^{}; git tag light; git push -q origin :old
		git push -q origin main main:old/new +v1^{}:$'refs/heads/caf\351' late light`)
	wantContains(t, c.do("git.fetch", `{"repo":"a/full","prune":true}`), `"ref":"\"refs/remotes/origin/caf\\351\""`, `"ref":"refs/tags/late","old":""`)
	agree("a/full", "git fetch -q --prune")
	for _, dir := range []string{"a/full", "shallow"} {
		wantContains(t, c.do("git.pull", `{"repo":"`+dir+`"}`), `"moved":true`)
		agree(dir, "git pull -q")
	}
	wantContains(t, c.do("git.pull", `{"repo":"shallow"}`), `"moved":false`)
	wantContains(t, c.do("git.branches", `{"repo":"a/full"}`), `"current":true,"upstream":"origin/main"`, `{"name":"origin/old/new"`)
	c.do("git.checkout", `{"repo":"a/full","ref":"old/new"}`)
	wantContains(t, c.do("git.status", `{"repo":"a/full"}`), `"upstream":"origin/old/new"`)

	p.sh(`cd ../peer; echo 5 > f; git commit -qam 5; git push -q`)
	p.staged(`echo mine > shallow/f`)
	c.refused(control.Conflict, "git.pull", `{"repo":"shallow"}`)
	p.staged(`git -C shallow commit -qam mine`)
	wantContains(t, c.refused(control.Conflict, "git.pull", `{"repo":"shallow"}`), "diverged")
	wantEqual(t, "my work", p.staged(`cat shallow/f`), "mine\n")
}

func TestGitPullIsStagedInEveryKindOfClone(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	url := p.newGitHost().URL + "/open/r.git"
	p.sh(`git -C ../host/r.git config uploadpack.allowFilter true; git clone -q ` + url + ` plain; git clone -q --sparse ` + url + ` sparse
		git clone -q --filter=blob:none ` + url + ` partial; git init -q empty; git -C empty remote add origin ` + url + `
		git -C plain worktree add -q --track -b linked ../linked origin/main
		cd ../peer; echo 4 > f; git commit -qam 4; git tag -am Four v4; git push -q origin main v4`)
	c, before := p.gitClient(), p.fingerprint()
	for _, dir := range []string{"linked", "plain", "sparse", "partial", "empty"} {
		wantContains(t, c.do("git.pull", `{"repo":"`+dir+`","branch":"main"}`), `"moved":true`)
	}
	wantSameTree(t, "the real tree", p.fingerprint(), before)
	p.stagefs("commit")
	wantEqual(t, "after the commit", p.sh(`for d in *; do git -C $d describe --dirty; git -C $d fsck --no-dangling; done`), strings.Repeat("v4\n", 5))
}

func TestGitPushNeedsTheUsersOwnLeave(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	host := p.newGitHost()
	p.sh(`git clone -q ` + host.URL + `/open/r.git .`)
	p.staged(`git switch -qc work; head -c 3000000 /dev/urandom > big; git add big; git commit -qm work; git tag -am Mine mine`)
	c, requests := p.gitClient(), host.requests.Load()
	for _, script := range []string{`true`, `echo 'allow_remote_writes = true' > .stagefs.toml`} {
		p.sh(script)
		c.refused(control.Rejected, "git.push", `{}`)
		c.refused(control.Rejected, "git.delete_branch", `{"remote":"origin","name":"old"}`)
	}
	wantEqual(t, "requests", host.requests.Load(), requests)
	p.sh(`rm .stagefs.toml`)
	p.allowRemoteWrites()

	agree := func(ref string) {
		t.Helper()
		wantEqual(t, ref, p.sh(`cd ../host/r.git; git fsck --no-dangling; git rev-parse `+ref), p.staged(`git rev-parse `+ref))
	}
	wantContains(t, c.do("git.push", `{"set_upstream":true}`), `{"remote":"origin","ref":"refs/heads/work","old":"",`)
	c.do("git.push", `{"ref":"mine"}`)
	agree("work mine")
	wantEqual(t, "status", p.staged(`git status -sb`), "## work...origin/work\n")

	p.staged(`git commit -q --amend -m amended`)
	c.refused(control.Conflict, "git.push", `{}`)
	p.sh(`cd ../peer; git fetch -q; git switch -q work; git commit -q --allow-empty -m unseen; git push -q`)
	c.refused(control.Conflict, "git.push", `{"force":true}`)
	c.do("git.fetch", `{}`)
	c.do("git.push", `{"force":true}`)
	agree("work")

	c.do("git.checkout", `{"ref":"main"}`)
	c.refused(control.Rejected, "git.delete_branch", `{"remote":"origin","name":"work"}`)
	c.do("git.delete_branch", `{"remote":"origin","name":"work","force":true}`)
	c.do("git.delete_branch", `{"remote":"origin","name":"old"}`)
	c.refused(control.NotFound, "git.delete_branch", `{"remote":"origin","name":"old"}`)
	wantContains(t, c.refused(control.Rejected, "git.delete_branch", `{"remote":"origin","name":"main"}`), "current branch")
	wantEqual(t, "deleted", p.sh(`git -C ../host/r.git branch --list work old`)+p.staged(`git branch -r --list origin/work origin/old`), "")
	c.refused(control.Invalid, "git.push", `{"ref":"--mirror"}`)
	c.refused(control.Invalid, "git.push", `{"remote":"--receive-pack=x"}`)
	c.refused(control.NotFound, "git.push", `{"remote":"absent"}`)
}

func TestGitCredentialsStayWithTheirOrigin(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	host := p.newGitHost()
	other, secure := p.serveGit(httptest.NewServer), p.serveGit(httptest.NewTLSServer)
	p.allowRemoteWrites()
	c := p.gitClient()
	private, login := host.URL+"/private/r.git", host.credentials(remotePassword)
	withPassword := strings.Replace(private, "//", "//me:"+remotePassword+"@", 1)
	clone := func(dir, url string, more ...string) string {
		return "{" + strings.Join(append(more, fmt.Sprintf(`"repo":%q,"url":%q`, dir, url)), ",") + "}"
	}
	redirect := func(to *gitHost, area string) string {
		return host.URL + "/to/" + to.Listener.Addr().String() + "/" + area + "/r.git"
	}
	said := []string{
		c.refused(control.Rejected, "git.clone", clone("x", private)),
		c.refused(control.Rejected, "git.clone", clone("x", private, host.credentials(remotePassword+"!"))),
		c.refused(control.Failed, "git.clone", clone("x/y", host.URL+"/broken/r.git", login)),
		c.refused(control.NotFound, "git.clone", clone("x", withPassword+"x")),
		c.refused(control.Invalid, "git.clone", clone("x", withPassword+"%zz")),
		c.refused(control.Rejected, "git.clone", clone("x", other.URL+"/private/r.git", login)),
		c.refused(control.Rejected, "git.clone", clone("x", redirect(other, "private"), login)),
		c.refused(control.Rejected, "git.clone", clone("x", redirect(host, "private"), login)),
		c.refused(control.Failed, "git.clone", clone("x", secure.URL+"/private/r.git", secure.credentials(remotePassword))),
		c.do("git.clone", clone("redirected", redirect(other, "open"), login)),
		c.do("git.clone", clone("given", private, login)),
		c.do("git.clone", clone("in-url", withPassword)),
		c.refused(control.Invalid, "git.fetch", `{"repo":"given","remote":"`+withPassword+`"}`),
		c.do("git.push", `{"repo":"given","ref":"v1",`+login+`}`),
	}
	wantEqual(t, "clones", p.staged(`ls; git -C in-url remote get-url origin`), "given\nin-url\nredirected\n"+private+"\n")

	// A session's helper never runs; the user's is asked about the origin that is in use.
	p.staged(`git -C given config credential.helper "!touch $HOME/escaped #"; git -C in-url remote set-url origin ` + other.URL + `/private/r.git`)
	c.refused(control.Rejected, "git.fetch", `{"repo":"given"}`)
	noError(t, os.WriteFile(p.top+"/ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	p.sh(`test ! -e ~/escaped; git config --global http.sslCAInfo ` + p.top + `/ca.pem
		git config --global credential.` + host.URL + `.helper '!echo username=me; echo password=s3cret-""t0ken #'`)
	said = append(said,
		c.do("git.fetch", `{"repo":"given"}`),
		c.do("git.clone", clone("secure", secure.URL+"/private/r.git", secure.credentials(remotePassword))),
		c.refused(control.Rejected, "git.fetch", `{"repo":"in-url"}`),
		c.refused(control.Rejected, "git.fetch", `{"repo":"in-url",`+login+`}`))
	wantEqual(t, "logins at the other origin", other.logins.Load(), 0)

	encoded := base64.StdEncoding.EncodeToString([]byte("me:" + remotePassword))
	if all := strings.Join(said, "\n"); strings.Contains(all, remotePassword) || strings.Contains(all, encoded) {
		t.Errorf("the password is in a reply:\n%s", all)
	}
	p.stagefs("commit")
	wantContains(t, p.sh(`cat ~/.local/state/stagefs/*/audit.jsonl`), "git.clone")
	wantEqual(t, "files with the password", p.shExit(1, `grep -rlF -e `+remotePassword+` -e `+encoded+` . ~ "$TMPDIR"`).stdout, "")
}

func TestGitLocalRemotesStayInsideTheWorkspace(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.newGitHost()
	p.sh(`cp -r ../host/r.git bare.git; ln -s ../host out; git init -q --bare empty.git; git init -q --object-format=sha256 sha256
		git -C sha256 commit -q --allow-empty -m 1; git clone -q --depth 1 "file://$PWD/bare.git" shallow; git clone -q ../host/r.git away`)
	p.allowRemoteWrites()
	c, before := p.gitClient(), p.fingerprint()
	for kind, calls := range map[control.Kind][]string{
		control.Invalid: {
			`x ../host/r.git`, `x ` + p.top + `/host/r.git`, `x file://` + p.top + `/host/r.git`, `x out/r.git`,
			`../x bare.git`, `out/x bare.git`, `away/.git/x bare.git`, `x -oProxyCommand=x:y`, `x ssh://-oProxyCommand=x/y`, `x host:-y`,
		},
		control.NotFound:    {`x absent`, `x --upload-pack=x`, `x bare.git/refs`},
		control.Conflict:    {`away bare.git`, `. bare.git`},
		control.Unsupported: {`x ext::true`, `x sha256`},
	} {
		for _, call := range calls {
			dir, url, _ := strings.Cut(call, " ")
			c.refused(kind, "git.clone", fmt.Sprintf(`{"repo":%q,"url":%q}`, dir, url))
		}
	}
	c.refused(control.Invalid, "git.fetch", `{"repo":"away"}`)
	c.refused(control.Invalid, "git.push", `{"repo":"away"}`)
	wantEqual(t, "changes", p.changes("--all"), "")

	c.do("git.clone", `{"repo":"-copy","url":"bare.git"}`)
	c.do("git.clone", `{"repo":"of-shallow","url":"shallow"}`)
	wantEqual(t, "of an empty one", c.do("git.clone", `{"repo":"new","url":"empty.git"}`), `{"branch":"main","head":""}`)
	p.staged(`git -C new commit -q --allow-empty -m first`)
	c.do("git.push", `{"repo":"new"}`)
	wantEqual(t, "commits", p.staged(`for d in ./-copy of-shallow empty.git; do git -C $d rev-list --count main; done`), "3\n1\n1\n")
	wantSameTree(t, "the real tree", p.fingerprint(), before)
}

func TestGitOverSSHRunsOnlyTheUsersCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.newGitHost()
	p.allowRemoteWrites()
	// This ssh connects to nothing: it runs the remote command here.
	p.sh(`mv ../host/r.git "../host/it's.git"
		printf '#!/bin/bash\necho "${*:1:$#-1}" >> ~/ssh.log; cd ~/../host; exec sh -c "${!#}"' > ../bin/ssh; chmod +x ../bin/ssh`)
	c := p.gitClient()
	c.do("git.clone", `{"url":"me@git.invalid:it's.git"}`)
	p.staged(`git config core.sshCommand "touch $HOME/escaped; ssh"; git commit -q --allow-empty -m mine
		git config remote.origin.pushurl "ssh://me@git.invalid:2222$HOME/../host/it's.git"`)
	c.do("git.push", `{}`)
	wantEqual(t, "pushed", p.sh(`test ! -e ~/escaped; git -C "../host/it's.git" log -1 --format=%s; cat ~/ssh.log`),
		"mine\n-o BatchMode=yes me@git.invalid\n-o BatchMode=yes -p 2222 me@git.invalid\n")
	wantContains(t, c.refused(control.Failed, "git.clone", `{"repo":"x","url":"me@git.invalid:absent"}`), "does not appear to be a git repository")
}

func TestACancelledGitCloneLeavesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	host := p.newGitHost()
	c := p.gitClient()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_, _ = c.GitClone(ctx, control.GitCloneParams{GitParams: control.GitParams{Repo: "a/b"}, URL: control.Path(host.URL + "/stalled/r.git")})
	}()
	waitUntil(t, "the download begins", func() bool { return host.requests.Load() == 2 })
	wantEqual(t, "meanwhile", p.staged(`ls -A a/b`), ".git\n")
	cancel()
	waitUntil(t, "the clone has gone", func() bool { return p.changes("--all") == "" })
}

func TestGitFetchMovesNoRefUnsafely(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q source; for n in 1 2; do git -C source commit -q --allow-empty -m $n; done; git -C source branch side
		git clone -q source mirror; git -C mirror branch side; git -C mirror config remote.origin.fetch 'refs/heads/*:refs/heads/*'
		git -C source branch -f side main~; git -C source commit -q --allow-empty -m 3; git -C source branch new
		git clone -q --depth 1 "file://$PWD/source" shallow; git init -q lacking; git -C lacking remote add origin ../shallow`)
	c := p.gitClient()
	var got []string
	fetched := gitResult[control.GitFetch](c, "git.fetch", `{"repo":"mirror"}`)
	for _, update := range append(fetched.Updated, fetched.Refused...) {
		got = append(got, string(update.Ref))
	}
	wantEqual(t, "updated, then refused", fmt.Sprint(len(fetched.Updated), got), "1 [refs/heads/new refs/heads/main refs/heads/side]")
	wantContains(t, c.refused(control.Failed, "git.fetch", `{"repo":"lacking"}`), "left out objects")
	wantEqual(t, "refs", p.staged(`git -C lacking for-each-ref; git -C mirror branch --format='%(subject)'`), "2\n3\n2\n")
}

func TestGitActsOnTheRealTreeInImmediateMode(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	url := p.newGitHost().URL + "/open/r.git"
	p.stagefs("session", "mode", "immediate")
	c := p.gitClient()
	c.do("git.clone", `{"url":"`+url+`"}`)
	p.sh(`cd ../peer; echo 4 > f; git commit -qam 4; git push -q`)
	c.do("git.pull", `{}`)
	c.do("git.checkout", `{"ref":"work","create":true}`)
	c.do("git.create_tag", `{"name":"mine"}`)
	wantEqual(t, "the real tree", p.sh(`git status -sb; git tag --points-at HEAD; cat f; git commit -q --allow-empty -m 5; echo edit > f`), "## work\nmine\n4\n")
	wantContains(t, c.do("git.log", `{"limit":1}`), `"subject":"5"`)
	wantContains(t, c.do("git.diff", `{}`), `"text":"edit"`)
	wantEqual(t, "changes", p.changes("--all"), "")
	c.refused(control.Rejected, "git.push", `{}`)
	p.stagefs("session", "mode", "staged")
}

func TestTheHostIsAskedBeforeAPushWithoutSeeingItsCredentials(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	remote := p.newGitHost()
	p.sh(`git clone -q ` + remote.URL + `/open/r.git .; git remote set-url origin ` + remote.URL + `/private/r.git; git commit -q --allow-empty -m mine`)
	p.allowRemoteWrites()
	host := startHost(p, "--request-permission", "push")
	for _, step := range []struct{ allowed, subject string }{{"false", "3\n"}, {"true", "mine\n"}} {
		host.send(requestLine(1, "git.push", `{"ref":"main",`+remote.credentials(remotePassword)+`}`))
		request := host.until("session.request_permission")
		wantContains(t, request.line, `"params":{"ref":"main"}}`)
		host.answer(request, `"result":{"allowed":`+step.allowed+`}`)
		host.until("")
		wantEqual(t, "the remote's commit", p.sh(`git -C ../host/r.git log -1 --format=%s`), step.subject)
	}
}
